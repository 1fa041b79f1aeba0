"""Replacing a file at one stroke, so that a reader or a crash never finds half of it."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Iterator

from condor_io_hook.common.errors import BadInput

WIDEST_MODE = 0o644


def replace_file(path: str, data: bytes, synced: bool = False) -> None:
    """The new file is no more open than the umask allows, or than the old one was."""
    directory, name = os.path.split(path)
    draft = os.path.join(directory, f".{name}.new")  # HTCondor and node_exporter skip this name
    mode = WIDEST_MODE
    with contextlib.suppress(FileNotFoundError):
        mode &= os.stat(path).st_mode | stat.S_IRUSR | stat.S_IWUSR  # guard: mode
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)  # a crash may have left one
    flags = os.O_WRONLY | os.O_CREAT
    flags |= os.O_EXCL  # guard: 0
    try:
        with open(os.open(draft, flags, mode), "wb") as file:
            file.write(data)
        if synced:
            _sync(draft)
        os.replace(draft, path)
    except OSError:  # on a full disk, half a draft would keep it full
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
    if synced:
        _sync(directory)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def let_everyone_read() -> None:
    """For a command whose files name no user, and are of use only if other accounts read them."""
    os.umask(0o022)


def own_directory(directory: str) -> None:
    """Make it if need be. In /dev/shm, any user could have made it before us."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(directory, 0o755)
    status = os.lstat(directory)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():  # guard
        raise OSError(errno.EPERM, "its directory belongs to someone else")


@contextlib.contextmanager
def only_writer(path: str, refusal: Exception) -> Iterator[None]:
    """Lock a directory, or a file that is made for it. Raise `refusal` if another has the lock."""
    lock = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # guard: None
        except BlockingIOError:
            raise refusal from None
        yield
    finally:
        os.close(lock)


def check_output(path: str) -> None:
    """Refuse, before any long work, a path that a user gave. Root could replace /dev/null."""
    directory = os.path.dirname(os.path.abspath(path))
    if not os.path.isdir(directory):
        raise BadInput(f"cannot write {path}: there is no directory {directory}")
    is_special = os.path.exists(path) and not os.path.isfile(path)
    if directory == "/dev" or is_special:  # guard
        raise BadInput(f"cannot write {path}: it is no plain file")


def write_output(path: str, data: bytes) -> None:
    try:
        replace_file(path, data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
