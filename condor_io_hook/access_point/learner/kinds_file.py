"""The file in which an access point keeps what it has learned of its kinds of job."""

from __future__ import annotations

import os
from typing import Any

from condor_io_hook.access_point.learner.kinds import Kind, Kinds
from condor_io_hook.common import codec
from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.stored_file import Form, StoredFile


def _from_format_1(kinds: Any, _: int) -> Any:
    """It took a run for whole if a third was measured. None of those may show a light kind."""
    found = codec.build(dict[str, Kind], kinds)
    for kind in found.values():
        kind.runs = [run._replace(is_whole=False) for run in kind.runs]
    return codec.parsed(codec.encode(found, dict[str, Kind]))


KINDS = Form("kinds", 2, dict[str, Kind], _from_format_1)


class KindsFile:
    """A file that cannot be used costs only the memory: the history teaches much of it again."""

    def __init__(self, spool: str, local_name: str = "") -> None:
        name = "-".join(filter(None, ("kinds", local_name.lower())))
        self.path = os.path.join(spool, "io-hook", name)
        self._file = StoredFile(self.path, KINDS, daemon_uids(), outlasts_boot=True)
        self._saved_changes = 0

    @property
    def problem(self) -> str:
        return self._file.trouble.text if self._file.trouble else ""

    def load(self) -> Kinds:
        return Kinds(self._file.read() or {})

    def save(self, kinds: Kinds) -> None:
        if kinds.changes != self._saved_changes and self._file.write(kinds.by_key):
            self._saved_changes = kinds.changes
