"""Finding the node's startd among the processes. A pilot job runs one too, and so can any user."""

from __future__ import annotations

import contextlib
import re

import psutil

from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.files import read
from condor_io_hook.condor.config import local_name_in
from condor_io_hook.condor.job_cgroups import job_around


def _surroundings(process: psutil.Process) -> tuple[object, ...]:
    """Return what tells the job or the container in which a process runs, if it does."""
    ancestors = process.parents()
    starters = [each.pid for each in ancestors if each.name() == "condor_starter"]  # guard: []
    job = job_around(process.pid)  # guard: None
    pids = re.search(r"^NSpid:(.*)", read(f"/proc/{process.pid}/status") or "", re.M)
    namespaces = pids and len(pids[1].split())  # guard: None
    return starters, job, namespaces


def find_startd(pid: str, local_name: str) -> tuple[int | None, str]:
    """Return the startd's process id and local name; no id if it is not clear which it is.

    `pid` is given by a hook that the startd has started.
    """
    startds = {}
    for process in psutil.process_iter(["name"]):
        if process.info["name"] != "condor_startd":
            continue
        with contextlib.suppress(psutil.Error):
            if str(process.pid) == pid or (
                process.uids().real in daemon_uids()  # guard
                and _surroundings(process) == _surroundings(psutil.Process())
            ):
                startds[process.pid] = local_name_in(process.cmdline())
    if pid:
        return int(pid), startds.get(int(pid), local_name)
    named = [p for p, name in startds.items() if name.upper() == local_name.upper()]
    return (named[0] if len(named) == 1 else None), local_name
