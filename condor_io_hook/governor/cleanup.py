"""One governor for each startd, and nothing left behind by one that has gone."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
from collections.abc import Iterator

from condor_io_hook.errors import Problem
from condor_io_hook.governor.writer import Writer
from condor_io_hook.store.governor_status import DIRECTORY


class AlreadyRunning(Problem):
    pass


@contextlib.contextmanager
def locked(status_path: str) -> Iterator[Writer]:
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
        yield Writer(status_path + ".journal")
    finally:
        os.close(lock)


def release(writer: Writer, status_path: str) -> list[str]:
    """Take back every limit in the journal. Return why any remains."""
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
