"""Whose jobs cause a storage's load, as far as the collector's ads can tell.

The newest ad has the load of all jobs together. Only eight jobs have figures of their own, and
each of those ads can be five minutes older. So the jobs' figures may explain little of the total.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from condor_io_hook.admin.pool import columns as at
from condor_io_hook.admin.pool.columns import Slot
from condor_io_hook.node.publish.freshness import number

Row = dict[str, Any]

_LOADS = ("IOPS", at.IOPS, at.JOB_IOPS), ("Bandwidth", at.BANDWIDTH, at.JOB_BANDWIDTH)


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
                left[key] = (left[key] or 0.0) + max(0.0, whole - explained)
    return list(users.values()), left
