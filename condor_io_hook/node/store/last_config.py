"""The last configuration that the hook could read, for a hook that cannot read it again."""

from __future__ import annotations

import contextlib
import json
import os
import zlib

from condor_io_hook.common import codec
from condor_io_hook.common.accounts import read_owned
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.condor.config import Config
from condor_io_hook.node.store.state import own_directory, state_directory

FORMAT = 1
MAX_BYTES = 1 << 20
USUAL_RUN = "/run/condor"  # the knob RUN is itself a part of the configuration


class LastConfig:
    """It lies on a tmpfs, so no disk can block it. Without it, the hook asks the startd."""

    def __init__(self, local_name: str) -> None:
        self._directory = state_directory(USUAL_RUN, os.geteuid())
        owner = os.fsencode(f"{local_name.upper()} {os.environ.get('CONDOR_CONFIG', '')}")
        self.path = f"{self._directory}/config-{zlib.crc32(owner):08x}"

    def save(self, config: Config) -> None:
        stored = {"format": FORMAT, "knobs": config.knobs, "unparsable": config.unparsable}
        with contextlib.suppress(OSError):
            own_directory(self._directory)
            replace_file(self.path, json.dumps(stored).encode())

    def added_to(self, bare: Config) -> Config | None:
        """`bare` says which startd runs now, and has no knobs."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            stored = json.loads(read_owned(self.path, {os.geteuid()}, MAX_BYTES))
            if stored["format"] == FORMAT:
                return bare._replace(
                    knobs=codec.build(dict[str, str], stored["knobs"]),
                    unparsable=codec.build(list[str], stored["unparsable"]),
                )
        return None
