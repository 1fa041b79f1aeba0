"""Touching an execute directory, or a disk's settings, without ever waiting on a hung one."""

from __future__ import annotations

import errno
import functools
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from condor_io_hook.common.children import serve
from condor_io_hook.common.threads import Worker

T = TypeVar("T")

PATIENCE_S = 0.5
HANG_S = 8  # of a named path, which may first have to be mounted
FEWEST_INODES = 16  # about what a starter needs for an empty sandbox
NO_ANSWER = "does not answer"

_stuck: dict[str, Worker[Any]] = {}


def without_waiting(place: str, work: Callable[[], T]) -> T | None:
    """Return its result, or None if that is late. At most one thread is stuck at each place."""
    worker: Worker[T] = _stuck.pop(place, Worker())
    if worker.begin(work) and worker.ends_within(PATIENCE_S):
        return worker.result()
    _stuck[place] = worker
    return None


class Answer(NamedTuple):
    real_path: str
    problem: str = ""
    fault: str = ""
    out_of_inodes: bool = False
    is_pending: bool = False  # no look has ended yet


class DirectoryProbe:
    """Follows the directory's links in a thread. At most one thread is ever stuck."""

    has_had_errors = False  # then it is asked for more, which can take a read of the disk

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._answer = Answer(os.path.normpath(directory), is_pending=True)
        self._worker: Worker[None] = Worker()

    def patient_answer(self) -> Answer:
        """However often we ask, only a look that has lasted HANG_S is a fault."""
        if self._worker.busy_s > HANG_S:
            return Answer(self._answer.real_path, fault=NO_ANSWER)
        return self._answer

    @staticmethod
    def look(probes: list[DirectoryProbe]) -> list[Answer]:
        """Return the latest answers. Only a wait that outlasts a whole sample is a fault."""
        begun = [probe._worker.begin(probe._touch) for probe in probes]
        deadline = time.monotonic() + PATIENCE_S
        for probe, fresh in zip(probes, begun):
            if fresh:
                probe._worker.ends_within(deadline - time.monotonic())
        return [
            probe._answer if fresh else Answer(probe._answer.real_path, fault=NO_ANSWER)
            for probe, fresh in zip(probes, begun)
        ]

    def _touch(self) -> None:
        path = self._answer.real_path
        try:
            path = os.path.realpath(self._directory)
            os.stat(path + "/")  # with the slash, a plain file is refused
            # NFS can answer a stat from its cache, long after the server has gone.
            space = os.statvfs(path)
            if self.has_had_errors:
                _ask_ext4(path)
            self._answer = Answer(path, out_of_inodes=_is_out_of_inodes(space))
        except OSError as error:
            broken = error.errno in (errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.EUCLEAN)
            if broken:  # how a shut-down xfs shows itself
                self._answer = Answer(path, fault=f"has shut down ({error.strerror})")
            else:
                self._answer = Answer(path, problem=f"{self._directory}: {error.strerror}")


def _ask_ext4(path: str) -> None:
    """One that has shut down still answers a stat, but refuses any extended attribute with EIO."""
    try:
        os.getxattr(path, "user.condor-io-hook")
    except OSError as error:
        if error.errno == errno.EIO:
            raise


def _is_out_of_inodes(space: os.statvfs_result) -> bool:
    """btrfs counts none. A full xfs has none either, but HTCondor sees that by itself."""
    is_full = space.f_bavail < space.f_blocks / 50
    return 0 <= space.f_ffree < FEWEST_INODES < space.f_files and not is_full


_probe = functools.cache(DirectoryProbe)


def _look_at(*paths: str) -> list[Answer]:
    DirectoryProbe.look(probes := [_probe(path) for path in paths])
    return [probe.patient_answer() for probe in probes]


if __name__ == "__main__":  # as the child of named_paths.py
    serve(_look_at)
