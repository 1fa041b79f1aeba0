"""The governor's files: its status for the hook, its undo list, and the lock that makes it the one.

The status is a bare JSON list that a hook of another release may read, so fields can only be added.
"""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator

from condor_io_hook.common import codec
from condor_io_hook.common.atomic import only_writer, replace_file
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.stored_file import Form, StoredFile
from condor_io_hook.governor.writer import CgroupWriter, Entry
from condor_io_hook.node.read import governed
from condor_io_hook.node.sample import Governed

JOURNAL = Form("journal", 2, list[Entry], first_had_header=False)


def write_status(path: str, status: Governed) -> None:
    replace_file(path, codec.encode(status))


class UndoFile(StoredFile[list[Entry]]):
    def __init__(self, path: str) -> None:
        super().__init__(path, JOURNAL, [os.geteuid()])

    def load(self) -> list[Entry]:
        return self.read() or []

    def save(self, entries: list[Entry]) -> None:
        """No limit may be set that could not be taken back."""
        if not self.write(entries):  # guard
            assert self.trouble
            raise Problem(self.trouble.text, self.trouble.fix)


class AlreadyRunning(Problem):
    pass


@contextlib.contextmanager
def locked(status_path: str) -> Iterator[CgroupWriter]:
    if os.geteuid() != 0:  # guard
        raise Problem("only root can set limits: --dry-run shows them")
    os.makedirs(governed.DIRECTORY, exist_ok=True)
    os.chmod(governed.DIRECTORY, 0o755)
    refusal = AlreadyRunning("a governor already runs for this startd")
    with only_writer(f"{status_path}.lock", refusal):
        yield CgroupWriter(UndoFile(f"{status_path}.journal"))


def release(writer: CgroupWriter, status_path: str) -> list[str]:
    """Take back every limit in the undo list. Return why any remains."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(status_path)
    return [failure.text for failure in writer.apply({}).values()]


def release_abandoned() -> list[str]:
    """Clean up after every governor that no longer runs. This needs no configuration."""
    failures = []
    for lock in glob.glob(f"{governed.DIRECTORY}/*.status.lock"):
        status_path = lock.removesuffix(".lock")
        with contextlib.suppress(AlreadyRunning), locked(status_path) as writer:
            failures += release(writer, status_path)
    return failures
