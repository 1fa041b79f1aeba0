"""Replacing a file at one stroke, so that a reader or a crash never finds half of it."""

import contextlib
import os

from condor_io_hook.common.errors import BadInput


def replace_file(path: str, data: bytes) -> None:
    directory, name = os.path.split(path)
    draft = os.path.join(directory, f".{name}.new")  # HTCondor and node_exporter skip this name
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o644)
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o644)
            file.write(data)
        os.replace(draft, path)
    except OSError:  # on a full disk, half a draft would keep it full
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def check_output(path: str) -> None:
    """Refuse, before any long work, a path that a user gave. Root could replace /dev/null."""
    directory = os.path.dirname(os.path.abspath(path))
    if not os.path.isdir(directory):
        raise BadInput(f"cannot write {path}: there is no directory {directory}")
    if directory == "/dev" or (os.path.exists(path) and not os.path.isfile(path)):
        raise BadInput(f"cannot write {path}: it is no plain file")


def write_output(path: str, data: bytes) -> None:
    try:
        replace_file(path, data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
