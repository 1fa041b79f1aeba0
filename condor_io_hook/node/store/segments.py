"""The flight recorder's directory: numbered recordings, of which the oldest give way.

Run as a module, this is the process that writes them. A thread of the hook's that waited for a
hung disk would keep the hook from ever ending, and so from being restarted.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import re
import sys
from typing import NamedTuple

SEGMENT_S = 900  # no sample is so much later than the first of its file
BLOCK = 4096


class Segment(NamedTuple):
    number: int  # the clock can be set back, so this gives the order
    begins: int  # Unix time
    path: str


def listed(directory: str) -> list[Segment]:
    """Return our files, the oldest first. Anything else in the directory is left alone."""
    names = (re.fullmatch(r"([0-9]{10})-([0-9]{1,12})\.rec", n) for n in os.listdir(directory))
    return sorted(Segment(int(n[1]), int(n[2]), f"{directory}/{n[0]}") for n in names if n)


def _on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK


class SegmentWriter:
    def __init__(self, directory: str, most_bytes: int) -> None:
        self._directory, self._most_bytes = directory, most_bytes - BLOCK  # the directory's own
        self._sizes: dict[str, int] = {}  # by path, the oldest first
        self._current = ""
        self._lock: int | None = None

    def write(self, begins: int | None, data: bytes) -> None:
        """Begin a file, or without `begins` add to the last. After an error that takes no more."""
        path = self._current if begins is None else self._next_path(begins)
        if not path:
            return
        self._current = ""
        self._make_room(path, len(data))
        mode = os.O_APPEND if begins is None else os.O_CREAT | os.O_EXCL
        try:
            with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | mode, 0o644), "wb") as file:
                file.write(data)
        except OSError:
            if begins is not None:
                with contextlib.suppress(OSError):
                    os.unlink(path)
            raise
        self._current = path

    def _next_path(self, begins: int) -> str:
        self._current = ""
        os.makedirs(self._directory, exist_ok=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
        self._lock = os.open(self._directory, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(errno.EBUSY, "another hook records there") from None
        segments = listed(self._directory)
        self._sizes = {segment.path: os.lstat(segment.path).st_size for segment in segments}
        number = segments[-1].number + 1 if segments else 1
        return f"{self._directory}/{number:010}-{begins}.rec"

    def _make_room(self, path: str, more: int) -> None:
        size = self._sizes[path] = self._sizes.get(path, 0) + more
        if _on_disk(size) > self._most_bytes:
            raise OSError(errno.EFBIG, "IO_HOOK_RECORD is too small for one sample")
        excess = sum(map(_on_disk, self._sizes.values())) - self._most_bytes
        while excess > 0:
            oldest = next(iter(self._sizes))
            with contextlib.suppress(FileNotFoundError):
                os.unlink(oldest)
            excess -= _on_disk(self._sizes.pop(oldest))


def serve(directory: str, most_bytes: str) -> None:
    """Each request is the line [begins, length] and so many bytes. The answer is the error."""
    writer = SegmentWriter(directory, int(most_bytes))
    for line in sys.stdin.buffer:
        begins, length = json.loads(line)
        try:
            writer.write(begins, sys.stdin.buffer.read(length))
            print(flush=True)
        except OSError as error:
            print(error.strerror, flush=True)


if __name__ == "__main__":
    os.umask(0o022)
    serve(*sys.argv[1:])
