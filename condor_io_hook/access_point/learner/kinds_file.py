"""The file in which an access point keeps what it has learned of its kinds of job."""

from __future__ import annotations

import os

from condor_io_hook.access_point.learner.kinds import Kind, Kinds
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.common.stored_file import Damaged, Form, Newer

KINDS = Form("kinds", 1, dict[str, Kind])
MOST_BYTES = 32 << 20


class KindsFile:
    """A file that cannot be used costs only the memory: the history teaches much of it again."""

    def __init__(self, spool: str, local_name: str = "") -> None:
        name = "-".join(filter(None, ("kinds", local_name.lower())))
        self.path = os.path.join(spool, "io-hook", name)
        self.problem = ""
        self._is_newer = False
        self._saved_changes = 0

    def load(self) -> Kinds:
        try:
            with open(self.path, "rb") as file:
                return Kinds(KINDS.decode(file.read(MOST_BYTES)))
        except FileNotFoundError:
            pass
        except (OSError, Damaged, Newer) as error:
            why = error.strerror if isinstance(error, OSError) else error
            self.problem, self._is_newer = f"cannot use {self.path}: {why}", type(error) is Newer
        return Kinds()

    def save(self, kinds: Kinds) -> None:
        """A newer release's file is never overwritten."""
        if self._is_newer or (kinds.changes == self._saved_changes and not self.problem):
            return
        try:
            os.makedirs(os.path.dirname(self.path), 0o755, exist_ok=True)
            replace_file(self.path, KINDS.encode(kinds.by_key))
        except OSError as error:
            self.problem = f"cannot write {self.path}: {error.strerror}"
        else:
            self.problem, self._saved_changes = "", kinds.changes
