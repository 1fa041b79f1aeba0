"""A child process that reads or writes one file on a disk, so that its parent need not wait.

A thread would not do: a process cannot exit while one of its threads waits for a hung disk.
"""

from __future__ import annotations

import contextlib
import errno
import os
import sys

from condor_io_hook.common.accounts import read_owned
from condor_io_hook.common.atomic import replace_file

MAX_BYTES = 8 << 20


def read(path: str, owners: set[int]) -> bytes | None:
    """Return None where nothing was written yet. The first write makes the file's directory."""
    try:
        return read_owned(path, owners, MAX_BYTES)
    except FileNotFoundError:
        if os.path.isdir(home := os.path.dirname(os.path.dirname(path))):
            return None
        raise OSError(errno.ENOENT, f"there is no directory {home}") from None


def write(path: str, data: bytes) -> None:
    directory = os.path.dirname(path)
    os.umask(0o022)
    with contextlib.suppress(FileExistsError):
        os.mkdir(directory)
    if os.lstat(directory).st_uid != os.geteuid():
        raise OSError(errno.EPERM, "its directory belongs to someone else")
    if os.path.exists(path) and not os.stat(path).st_mode & 0o200:
        raise OSError(errno.EACCES, "it is read-only")
    draft = f"{path}.draft"
    replace_file(draft, data)
    _sync(draft)
    os.replace(draft, path)
    _sync(directory)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def main(action: str, path: str, *owners: str) -> bytes:
    """Return a line that says how it went, and after it what was read."""
    try:
        if action == "write":
            data = sys.stdin.buffer.read()
            if not data.endswith(b"}\n"):
                return b"its writer was stopped\n"
            write(path, data)
            return b"done\n"
        found = read(path, set(map(int, owners)))
        return b"absent\n" if found is None else b"done\n" + found
    except OSError as error:
        return os.fsencode(f"{error.strerror}\n")


if __name__ == "__main__":
    sys.stdout.buffer.write(main(*sys.argv[1:]))
