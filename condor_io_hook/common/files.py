"""Reading small kernel files that may vanish at any moment."""

from __future__ import annotations

import os
import resource
from collections.abc import Callable

import condor_io_hook
from condor_io_hook.common.errors import BadInput

# Our children start in our package's own folder, so that no file of the caller's can be imported.
PACKAGE_HOME = os.path.dirname(os.path.dirname(os.path.abspath(condor_io_hook.__file__)))
MAX_BYTES = 32 << 20  # a mountinfo of 100,000 mounts, the kernel's limit, is about half of this
CHUNK = 1 << 14
SPARE_DESCRIPTORS = 128  # for children, sockets and the files that do not stay open
_SELECT_LIMIT = 1024  # select() takes no higher descriptor
_FLAGS = os.O_RDONLY | os.O_NONBLOCK


def read(path: str, at_once: bool = False) -> str | None:
    """Return a file's text, or None when it cannot be read."""
    return as_text(read_bytes(path, at_once))


def read_bytes(path: str, at_once: bool = False) -> bytes | None:
    """proc's tables come a page at a time. A cgroup's file comes `at_once`, which saves a call."""
    try:
        descriptor = os.open(path, _FLAGS)
        try:
            data = os.read(descriptor, CHUNK)
            more = len(data) == CHUNK or (data and not at_once)
            return _to_the_end(descriptor, data, path) if more else data
        finally:
            os.close(descriptor)
    except OSError:
        return None


class OpenDirectory:
    """A directory of the kernel whose files stay open. Opening one costs more than reading it."""

    def __init__(self, path: str, keeps: bool = True) -> None:
        self.path = path
        self.descriptors: dict[str, int] = {}  # by the file's name
        self._keeps = keeps

    def read(self, name: str) -> bytes | None:
        if name not in self.descriptors and not self._open(name):
            return read_bytes(f"{self.path}/{name}", at_once=True)
        try:
            data = os.pread(self.descriptors[name], CHUNK, 0)
        except OSError:  # its cgroup has gone, or its controller was switched off
            os.close(self.descriptors.pop(name))
            return None
        return data if len(data) < CHUNK else read_bytes(f"{self.path}/{name}")

    def _open(self, name: str) -> bool:
        """The kernel hands out the lowest free descriptor, so its number says how many we have."""
        if not self._keeps:
            return False
        try:
            descriptor = os.open(f"{self.path}/{name}", _FLAGS)
        except OSError:
            return False
        limit = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _SELECT_LIMIT)
        self._keeps = descriptor < limit - SPARE_DESCRIPTORS
        if self._keeps:
            self.descriptors[name] = descriptor
        else:
            os.close(descriptor)
        return self._keeps

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        for descriptor in self.descriptors.values():
            close(descriptor)


def as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="surrogateescape")


def _to_the_end(descriptor: int, start: bytes, path: str) -> bytes:
    data = bytearray(start)
    while chunk := os.read(descriptor, CHUNK):
        data += chunk
        if len(data) > MAX_BYTES:
            raise BadInput(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a kernel file")
    return bytes(data)


def read_line(path: str) -> str:
    """Return a one-line file's value, or ""."""
    return (read(path) or "").strip()


def names(path: str) -> list[str]:
    """Return a directory's entries in order, or none when it cannot be listed."""
    try:
        return sorted(os.listdir(path))
    except OSError:
        return []


def subdirectories(path: str) -> list[os.DirEntry[str]] | None:
    """Return the directories in `path`, never through a link; None when it cannot be listed."""
    try:
        with os.scandir(path) as entries:
            return [e for e in entries if e.is_dir(follow_symlinks=False)]  # guard
    except OSError:
        return None
