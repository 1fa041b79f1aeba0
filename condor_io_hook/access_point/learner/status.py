"""The learner's sign of life, for doctor: the time of its latest pass, and what went wrong in it.

It is on a tmpfs, so a full SPOOL can be reported too. The schedd's ad would be five minutes late.
"""

from __future__ import annotations

import contextlib
import re
import time

from condor_io_hook.common.accounts import condor_uid, daemon_uids, read_owned
from condor_io_hook.common.atomic import own_directory, replace_file
from condor_io_hook.condor.config import Config
from condor_io_hook.node.store.state import state_directory


class LearnerStatus:
    def __init__(self, config: Config) -> None:
        self._directory = state_directory(config.knobs.get("RUN", ""), condor_uid())
        self._path = f"{self._directory}/learner{config.local_name.lower()}"

    def write(self, problem: str) -> None:
        with contextlib.suppress(OSError):
            own_directory(self._directory)
            replace_file(self._path, f"{time.monotonic():.0f} {problem}".encode(errors="replace"))

    def read(self) -> tuple[float, str] | None:
        """Return its age and its problem."""
        with contextlib.suppress(OSError):
            if found := re.match(rb"(\d{1,12}) (.*)", read_owned(self._path, daemon_uids(), 2000)):
                return time.monotonic() - int(found[1]), found[2].decode(errors="replace")
        return None
