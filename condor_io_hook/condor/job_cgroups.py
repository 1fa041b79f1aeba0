"""Which cgroup a process is in, and whether that is a job's."""

from __future__ import annotations

import re

from condor_io_hook.common.files import read

ANY_JOB = re.compile(r"(condor)?_.*\d@")


def cgroup_of(root: str, process: str) -> str | None:
    """Return a process's cgroup v2 path, without the leading slash."""
    match = re.search(r"^0::/(.*)$", read(f"{root}/proc/{process}/cgroup") or "", re.M)
    return match[1] if match else None


def job_around(pid: int) -> list[str]:
    """Return the cgroups of jobs, of any startd, that a process is in."""
    names = re.split(r"[/\n]", read(f"/proc/{pid}/cgroup") or "")
    return sorted(set(filter(ANY_JOB.match, names)))
