"""Whose jobs cause a storage's load, as far as the collector's ads can tell.

The newest ad has the load of all jobs together. Only eight jobs have figures of their own, and
each of those ads can be five minutes older. So the jobs' figures may explain little of the total.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from condor_io_hook.admin.pool import columns as at
from condor_io_hook.admin.pool.columns import Slot
from condor_io_hook.node.publish.freshness import number

Row = dict[str, Any]

SAME_AGE_S = 15  # one update of all slots can span two samples
_LOADS = ("IOPS", at.IOPS, at.JOB_IOPS), ("Bandwidth", at.BANDWIDTH, at.JOB_BANDWIDTH)
_QUOTED = re.compile(r'"([^"]+)"(?=\s*[,}])')


def _names(text: str) -> list[str]:
    return [name.replace("\\\\", "\\") for name in _QUOTED.findall(text)] if '"' in text else []


def _jobs_by_user(slots: Sequence[Slot]) -> Counter[str] | None:
    """Count the jobs on a storage. Return None if a partitionable slot does not list its own."""
    users: list[str] = []
    for slot in slots:
        if number(slot[at.CHILDREN]):
            if not (children := _names(slot[at.CHILD_USERS])):
                return None
            users += children
        elif slot[at.IS_DYNAMIC] != "true" and slot[at.USER] != "undefined":
            users.append(slot[at.USER])
    return Counter(users)


def _cause_of_the_rest(newest: Slot, slots: Sequence[Slot], jobs: list[Slot]) -> str | None:
    """Return the one user whose jobs can explain the load that no job's own figure does.

    A user whose jobs the hook has found light is not counted as a cause.
    """
    heavy = _names(newest[at.HEAVY_USERS])
    if not (jobs or heavy) or newest[at.SOURCE] != "cgroup":
        return None
    running = _jobs_by_user(slots)
    if running is None:
        return None
    since = (number(newest[at.UPDATED]) or 0) - SAME_AGE_S
    current = Counter(job[at.USER] for job in jobs if (number(job[at.UPDATED]) or 0) >= since)
    standing_out = {job[at.USER] for job in jobs}
    light = set(_names(newest[at.LIGHT_USERS])) - standing_out
    # Where every running job is accounted for, the rest is that of jobs which have just ended.
    suspects = set(running - current) - light or set(heavy)
    if len(suspects) == 1 and suspects <= standing_out.union(heavy):
        return suspects.pop()
    return None


def credit(storages: Iterable[tuple[Slot, Sequence[Slot]]]) -> tuple[list[Row], Row]:
    """Take each storage's newest ad and all its ads. Return the users' loads, and what is left.

    A young job's average covers less time than its node's. So where the jobs add up to more than
    their storage's own figure, they are scaled down to it.
    """
    users: dict[str, Row] = {}
    left: Row = {"IOPS": None, "Bandwidth": None}

    def row(user: str) -> Row:
        return users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})

    for newest, slots in storages:
        jobs = [slot for slot in slots if number(slot[at.JOB_IOPS]) is not None]
        for job in jobs:
            row(job[at.USER])["Jobs"] += 1
        cause = _cause_of_the_rest(newest, slots, jobs)
        for key, of_node, of_job in _LOADS:
            whole, explained = number(newest[of_node]), 0.0
            if jobs:
                loads = [max(0.0, number(job[of_job]) or 0.0) for job in jobs]
                explained = sum(loads)
                too_much = whole is not None and 0 < explained > whole
                scale = max(0.0, whole or 0.0) / explained if too_much else 1
                for job, load in zip(jobs, loads):
                    users[job[at.USER]][key] += load * scale
            if whole is not None:
                rest = max(0.0, whole - explained)
                total = row(cause) if cause and rest else left
                total[key] = (total[key] or 0.0) + rest
                left[key] = left[key] or 0.0
    return list(users.values()), left
