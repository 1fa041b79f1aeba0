"""Reading small kernel files that may vanish at any moment."""

from __future__ import annotations

import os
from collections.abc import Sequence

import condor_io_hook
from condor_io_hook.common.errors import BadInput

# Our children start in our package's own folder, so that no file of the caller's can be imported.
PACKAGE_HOME = os.path.dirname(os.path.dirname(os.path.abspath(condor_io_hook.__file__)))
MAX_BYTES = 32 << 20  # a mountinfo of 100,000 mounts, the kernel's limit, is about half of this
_CHUNK = 1 << 14
_FLAGS = os.O_RDONLY | os.O_NONBLOCK


def read(path: str, at_once: bool = False) -> str | None:
    """Return a file's text, or None when it cannot be read."""
    return as_text(_read_all(None, [path], at_once)[0])


def read_each(directory: str, files: Sequence[bytes]) -> list[bytes | None]:
    """Read many files of cgroups. The kernel is spared the way down to their directory."""
    try:
        descriptor = os.open(directory, os.O_PATH)
    except OSError:
        return [None] * len(files)
    try:
        return _read_all(descriptor, files, at_once=True)
    finally:
        os.close(descriptor)


def _read_all(at: int | None, paths: Sequence[str | bytes], at_once: bool) -> list[bytes | None]:
    """proc's tables come a page at a time. A cgroup's file comes `at_once`, which saves a call."""
    found: list[bytes | None] = []
    for path in paths:
        try:
            descriptor = os.open(path, _FLAGS, dir_fd=at)
            try:
                data = os.read(descriptor, _CHUNK)
                more = len(data) == _CHUNK or (data and not at_once)
                found.append(_to_the_end(descriptor, data, os.fsdecode(path)) if more else data)
            finally:
                os.close(descriptor)
        except OSError:
            found.append(None)
    return found


def as_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="surrogateescape")


def _to_the_end(descriptor: int, start: bytes, path: str) -> bytes:
    data = bytearray(start)
    while chunk := os.read(descriptor, _CHUNK):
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
            return [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return None
