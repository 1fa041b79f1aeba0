"""The governor's files: its status for the hook, its undo list, and the lock that makes it the one.

Both are bare JSON lists. A governor reads what the one before an upgrade has left, so fields can
only be added to them.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
from collections.abc import Iterator

from condor_io_hook.common import codec
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.files import read
from condor_io_hook.governor.writer import CgroupWriter, Entry
from condor_io_hook.node.read import governed
from condor_io_hook.node.sample import Governed


def write_status(path: str, status: Governed) -> None:
    replace_file(path, codec.encode(status))


class UndoFile:
    def __init__(self, path: str) -> None:
        self._path = path

    def load(self) -> list[Entry]:
        try:
            return codec.build(list[Entry], codec.parsed(read(self._path) or "[]"))
        except ValueError:
            return []

    def save(self, entries: list[Entry]) -> None:
        replace_file(self._path, codec.encode(entries, list[Entry]))


class AlreadyRunning(Problem):
    pass


@contextlib.contextmanager
def locked(status_path: str) -> Iterator[CgroupWriter]:
    if os.geteuid() != 0:
        raise Problem("only root can set limits: --dry-run shows them")
    os.makedirs(governed.DIRECTORY, exist_ok=True)
    os.chmod(governed.DIRECTORY, 0o755)
    lock = os.open(status_path + ".lock", os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning("a governor already runs for this startd") from None
        yield CgroupWriter(UndoFile(status_path + ".journal"))
    finally:
        os.close(lock)


def release(writer: CgroupWriter, status_path: str) -> list[str]:
    """Take back every limit in the undo list. Return why any remains."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(status_path)
    return [f"{place.directory}: {why}" for place, why in writer.apply({}).items()]


def release_abandoned() -> list[str]:
    """Clean up after every governor that no longer runs. This needs no configuration."""
    failures = []
    for lock in glob.glob(f"{governed.DIRECTORY}/*.status.lock"):
        status_path = lock.removesuffix(".lock")
        with contextlib.suppress(AlreadyRunning), locked(status_path) as writer:
            failures += release(writer, status_path)
    return failures
