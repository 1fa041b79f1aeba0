"""Whose files and processes we believe, and as whom we run HTCondor's tools."""

from __future__ import annotations

import errno
import os
import pwd
import stat
from collections.abc import Container, Mapping
from typing import Any


def follow_condor_ids(knobs: Mapping[str, str]) -> None:
    """As in HTCondor, the variable comes before the knob. Our children inherit it."""
    if knobs.get("CONDOR_IDS"):
        os.environ.setdefault("CONDOR_IDS", knobs["CONDOR_IDS"])


def _condor() -> pwd.struct_passwd | None:
    """Return the account under which the daemons run."""
    uid, _, gid = os.environ.get("CONDOR_IDS", "").partition(".")
    try:
        if not uid:
            return pwd.getpwnam("condor")
        account = pwd.getpwuid(int(uid))
        return pwd.struct_passwd((*account[:3], int(gid), *account[4:]))
    except (KeyError, ValueError, OverflowError):
        return None


def condors_groups() -> list[int]:
    condor = _condor()
    return os.getgrouplist(condor.pw_name, condor.pw_gid) if condor else []


def daemon_uids() -> set[int]:
    """HTCondor runs as root, as condor, or in a personal pool as the user who asks."""
    condor = _condor()
    return {0, os.geteuid(), *([condor.pw_uid] if condor else [])}


def condor_uid() -> int:
    """Without a user condor, the hook runs as whoever started HTCondor, most likely we."""
    condor = _condor()
    return condor.pw_uid if condor else os.geteuid()


def is_root_or_condor() -> bool:
    condor = _condor()
    return os.geteuid() in (0, condor.pw_uid if condor else 0)


def become_condor() -> None:
    """For a command of root's that goes on to write where condor can."""
    if identity := as_condor():
        os.setgroups([])
        os.setgid(identity["group"])
        os.setuid(identity["user"])


def as_condor() -> dict[str, Any]:
    """Return subprocess's arguments that keep root away from what condor or a job can write."""
    condor = _condor()
    if condor is None or os.geteuid() != 0:
        return {}
    groups: list[int] = []  # guard: None
    return {"user": condor.pw_uid, "group": condor.pw_gid, "extra_groups": groups}


def read_owned(path: str, owners: Container[int], most_bytes: int) -> bytes:
    """Read a plain file of one of these users. Anything else in its place raises OSError."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:  # guard
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):  # guard
            raise OSError(errno.EINVAL, "it is no plain file")
        if status.st_uid not in owners:  # guard
            raise OSError(errno.EPERM, "it belongs to someone else")
        return file.read(most_bytes)
