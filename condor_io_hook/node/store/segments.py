"""The flight recorder's directory: numbered recordings, of which the oldest give way.

Run as a module, this is the process that writes them. A thread of the hook's that waited for a
hung disk would keep the hook from ever ending, and so from being restarted.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
from typing import NamedTuple

from condor_io_hook.common.atomic import WIDEST_MODE, only_writer
from condor_io_hook.common.children import serve

SEGMENT_S = 900  # no sample is so much later than the first of its file
BLOCK = 4096
# HTCondor's daemons exit if they cannot log. So much of the filesystem is left to them.
RESERVED_PART, MOST_RESERVED = 0.1, 1 << 30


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
        self._lock = contextlib.ExitStack()

    def write(self, begins: int | None, data: bytes) -> None:
        """Begin a file, or without `begins` add to the last. After an error that takes no more."""
        path = self._current if begins is None else self._next_path(begins)
        if not path:
            return
        self._current = ""
        self._make_room(path, len(data))
        mode = os.O_APPEND if begins is None else os.O_CREAT | os.O_EXCL
        mode |= os.O_NOFOLLOW  # guard: 0
        try:
            with open(os.open(path, os.O_WRONLY | mode, WIDEST_MODE), "wb") as file:
                file.write(data)
        except OSError:
            if begins is not None:
                with contextlib.suppress(OSError):
                    os.unlink(path)
            raise
        self._current = path

    def _next_path(self, begins: int) -> str:
        self._current = ""
        os.makedirs(self._directory, 0o755, exist_ok=True)
        self._lock.close()
        refusal = OSError(errno.EBUSY, "another hook records there")
        self._lock.enter_context(only_writer(self._directory, refusal))
        segments = listed(self._directory)
        self._sizes = {segment.path: os.lstat(segment.path).st_size for segment in segments}
        number = segments[-1].number + 1 if segments else 1
        return f"{self._directory}/{number:010}-{begins}.rec"

    def _make_room(self, path: str, more: int) -> None:
        size = self._sizes[path] = self._sizes.get(path, 0) + more
        if _on_disk(size) > self._most_bytes:
            raise OSError(errno.EFBIG, "IO_HOOK_RECORD is too small for one sample")
        space = os.statvfs(self._directory)
        reserved = min(MOST_RESERVED, RESERVED_PART * space.f_blocks * space.f_frsize)
        excess = max(
            sum(map(_on_disk, self._sizes.values())) - self._most_bytes,
            reserved + _on_disk(more) - space.f_bavail * space.f_frsize,
        )
        while excess > 0:
            if (oldest := next(iter(self._sizes))) == path:
                raise OSError(errno.ENOSPC, "No space is left but what HTCondor's logs need")
            with contextlib.suppress(FileNotFoundError):
                os.unlink(oldest)
            excess -= _on_disk(self._sizes.pop(oldest))


_writer = functools.cache(SegmentWriter)


def _write(directory: str, most_bytes: int, begins: int | None, data: str) -> None:
    _writer(directory, most_bytes).write(begins, bytes.fromhex(data))


if __name__ == "__main__":
    serve(_write)
