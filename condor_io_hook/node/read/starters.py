"""A startd's starters, as the process table shows them. No job can change what they say."""

from __future__ import annotations

import contextlib
import os
import re

from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.files import read


def children(pid: int | str | None) -> list[str] | None:
    """Return None if the process has gone, or if proc is mounted with hidepid."""
    text = read(f"/proc/{pid}/task/{pid}/children")
    return None if text is None else text.split()


def _command(pid: str) -> list[str]:
    return (read(f"/proc/{pid}/cmdline", True) or "").split("\0")


def slot_of(pid: str) -> str | None:
    """Return "slot1_4" for a starter, and None for any other child of the startd."""
    words = _command(pid)
    if not words[0].endswith("condor_starter"):
        return None
    flags = dict(zip(words, words[1:]))
    return flags.get("-slot-name") or flags.get("-a") or "slot1"


def container_of(starter: str) -> str | None:
    """Return the name in the starter's "docker start -a NAME", which lasts as long as the job."""
    return _docker_start(starter)[1]


def container_started(starter: str) -> float | None:
    """Return when the starter gave that command, in seconds since boot."""
    return started(_docker_start(starter)[0])


def _docker_start(starter: str) -> tuple[str | None, str | None]:
    """Return the process and the name. Other commands to Docker have the user's words in them."""
    job = r"HTCJob[\w.-]*"  # guard: "HTCJob.*"
    ending = f"_PID{starter}"  # guard: "_PID.*"
    for pid in children(starter) or ():
        words = _command(pid)
        names = [word for word in words if re.fullmatch(job + ending, word, re.ASCII)]
        verbs = words[: words.index(names[0])] if names else []  # guard: words
        if names and "start" in verbs:
            with contextlib.suppress(OSError):
                if os.stat(f"/proc/{pid}").st_uid in daemon_uids():  # guard
                    return pid, names[0]
    return None, None


def job_started(starter: str) -> float | None:
    """Return when the starter began a program that is neither its file transfer nor Docker."""
    for pid in children(starter) or ():
        program = " ".join(_command(pid)[:2])  # one that has ended has none
        if program and not re.search(r"condor_starter|docker|podman", program):
            return started(pid)
    return None


def started(pid: str | None) -> float | None:
    """Return it in seconds since boot."""
    status = pid and read(f"/proc/{pid}/stat", True)
    return int(status.rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK") if status else None
