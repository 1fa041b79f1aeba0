"""Touching an execute directory, or a disk's settings, without ever waiting on a hung one."""

from __future__ import annotations

import errno
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")

PATIENCE_S = 0.5
HANG_S = 8  # of a named path, which may first have to be mounted
FEWEST_INODES = 16  # about what a starter needs for an empty sandbox
NO_ANSWER = "does not answer"

_stuck: dict[str, threading.Thread] = {}


def without_waiting(place: str, work: Callable[[], T]) -> T | None:
    """Return its result, or None if that is late. At most one thread is stuck at each place."""
    found: list[T] = []
    if place not in _stuck or not _stuck[place].is_alive():
        thread = _stuck[place] = threading.Thread(target=lambda: found.append(work()), daemon=True)
        thread.start()
        thread.join(PATIENCE_S)
        if not thread.is_alive():
            del _stuck[place]
    return found[0] if found else None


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
        self._thread: threading.Thread | None = None
        self._began = 0.0

    def _begin(self) -> bool:
        """Return whether the look before has ended, so that a new one could begin."""
        if self._thread is not None and self._thread.is_alive():
            return False
        self._thread = threading.Thread(target=self._touch, daemon=True)
        self._began = time.monotonic()
        self._thread.start()
        return True

    def patient_answer(self) -> Answer:
        """However often we ask, only a look that has lasted HANG_S is a fault."""
        if self._thread and self._thread.is_alive() and time.monotonic() - self._began >= HANG_S:
            return Answer(self._answer.real_path, fault=NO_ANSWER)
        return self._answer

    @staticmethod
    def look(probes: list[DirectoryProbe]) -> list[Answer]:
        """Return the latest answers. Only a wait that outlasts a whole sample is a fault."""
        begun = [probe._begin() for probe in probes]
        deadline = time.monotonic() + PATIENCE_S
        for probe, fresh in zip(probes, begun):
            if fresh and probe._thread:
                probe._thread.join(max(0, deadline - time.monotonic()))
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


if __name__ == "__main__":  # as the child of named_paths.py, which asks with an empty line
    _probes = [DirectoryProbe(path) for path in sys.argv[1:]]
    for _ in sys.stdin.buffer:
        DirectoryProbe.look(_probes)
        print(json.dumps([each.patient_answer() for each in _probes]), flush=True)
