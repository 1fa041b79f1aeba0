"""The governor's files: its status for the hook, its undo list, and the lock that makes it the one.

Both are bare JSON lists. A governor reads what the one before an upgrade has left, so fields can
only be added to them.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import zlib
from collections.abc import Iterator

from condor_io_hook.common import codec
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.files import read
from condor_io_hook.governor.writer import CgroupWriter, Entry
from condor_io_hook.node.sample import Governed

DIRECTORY = "/run/condor-io-hook"
STALE_S = 60


def status_file(local_name: str, execute: str) -> str:
    """Each startd has a governor of its own."""
    owner = f"{local_name.upper()} {execute}".encode(errors="surrogateescape")
    return f"{DIRECTORY}/{zlib.crc32(owner):08x}.status"


def write_status(path: str, status: Governed) -> None:
    replace_file(path, codec.encode(status))


def read_status(path: str, clock: float) -> Governed | None:
    """Return None unless a governor is at work."""
    try:
        status = codec.build(Governed, codec.parsed(read(path) or ""))
    except ValueError:
        return None
    return status if abs(clock - status.clock) <= STALE_S else None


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
    os.makedirs(DIRECTORY, exist_ok=True)
    os.chmod(DIRECTORY, 0o755)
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
    for lock in glob.glob(f"{DIRECTORY}/*.status.lock"):
        status_path = lock.removesuffix(".lock")
        with contextlib.suppress(AlreadyRunning), locked(status_path) as writer:
            failures += release(writer, status_path)
    return failures
