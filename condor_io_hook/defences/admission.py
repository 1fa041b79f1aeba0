"""The one sum: a job starts if its expected load fits in the room that the disk has left.

The startd does the comparison, in IOHookFull of the policy file. This works out its terms.
"""

import math
import re
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.budget import TARGET_SLOWDOWN, Budget
from condor_io_hook.defences.expectations import HEAVY, LIGHT_BELOW, PLAIN
from condor_io_hook.defences.job_loads import Job, RunningJobs
from condor_io_hook.node.rates.interval import Interval

LIGHT_PART = 0.4  # of the budget, which light jobs may use however full the disk is
OVERDRAFT = 1.0  # budgets, by which the first jobs of new users may pass it


class Rooms(NamedTuple):
    """In loads. A job fits a room if half of it does."""

    budget: Budget
    free: float  # of the budget; below 0 when it is overdrawn
    room: float  # the same within the admin's bounds
    light_room: float
    new_user_room: float
    last_reused_slot: Optional[int]  # claims with a higher number get no further job
    heavy_jobs: int
    just_started: float  # the load of the jobs that have come since the sample before


def jobs_that_fit(room: float, load: float) -> int:
    return max(0, math.floor(room / max(load, 0.001) + 0.5))


def rooms(
    running: RunningJobs,
    *,
    budget: Budget,
    interval: Interval,
    uncounted: set[str],
    only_looks_idle: bool,
    settings: Settings,
) -> Rooms:
    """`uncounted` are the slots whose jobs the startd adds to the sum by itself."""
    jobs = {slot: job for slot, job in running.jobs.items() if slot not in uncounted}
    others = _load_of_others(running, budget, interval)
    used = others + sum(job.counts for job in jobs.values())
    heavy_now = set(running.heavy_slots(interval.clock))
    heavy = sum(slot in heavy_now or _counts_as_heavy(job, running) for slot, job in jobs.items())

    room = free = budget.whole - used
    if only_looks_idle:  # the jobs wait before the disk, where it cannot show them
        room = min(room, -HEAVY)
    elif not (budget.is_known or heavy_now):  # the first job runs alone, and so shows the best
        room = min(room, HEAVY - sum(job.counts >= HEAVY for job in jobs.values()))
    light = [job for job in jobs.values() if job.came_as_light]
    if used - others < max(budget.whole, HEAVY * settings.min_heavy_jobs):
        not_light = sum(job.counts >= LIGHT_BELOW for job in jobs.values())
        least = HEAVY * (settings.min_heavy_jobs - not_light)
        room = max(room, least) if least >= 0 else room
    if settings.max_heavy_jobs:  # the upper bound wins
        room = min(room, HEAVY * (settings.max_heavy_jobs - heavy))

    light_room = LIGHT_PART * max(budget.whole, TARGET_SLOWDOWN) - sum(job.counts for job in light)
    light_room -= sum(job.load for job in light)  # what they really do counts twice
    tries = sum(job.is_a_try and job.counts >= LIGHT_BELOW for job in jobs.values())
    may_try = not tries or used + HEAVY <= (1 + OVERDRAFT) * max(budget.whole, TARGET_SLOWDOWN)
    last_reused_slot = _last_reused_slot(running, jobs, room + used - others)
    if running.owed_a_turn():  # for one cycle only light jobs match; claims go on
        room, may_try = min(room, 0.0), False
    return Rooms(
        budget=budget,
        free=free,
        room=room,
        light_room=max(0.0, light_room),
        new_user_room=max(room, HEAVY / 2) if may_try else room,
        last_reused_slot=last_reused_slot,
        heavy_jobs=heavy,
        just_started=sum(j.counts for j in running.jobs.values() if j.since == interval.clock),
    )


def _load_of_others(running: RunningJobs, budget: Budget, interval: Interval) -> float:
    """Of programs outside HTCondor, of jobs that have just ended, and of unmeasured ones."""
    if interval.source != "cgroup":
        expected = sum(job.counts for job in running.jobs.values())
        return max(0.0, budget.load_of(interval.disks_iops) - expected)
    iops = max(0.0, interval.disks_iops - interval.running_iops - interval.beside_iops)
    of_starting_jobs = sum(job.counts - job.load for job in running.jobs.values() if job.untried)
    return max(0.0, budget.load_of(iops) - of_starting_jobs)


def _counts_as_heavy(job: Job, running: RunningJobs) -> bool:
    """The first job of a new user does not, until it shows that it is."""
    is_a_guess = job.group[:1] in ("", PLAIN) and job.group not in running.expectations.by_group
    return (job.load if is_a_guess else job.counts) >= HEAVY / 2


def _last_reused_slot(running: RunningJobs, jobs: dict[str, Job], limit: float) -> Optional[int]:
    """Claims cannot see each other, so an overdrawn disk is shared out in the order of the slots.

    Then just so many claims end as must, however many jobs end at the same moment.
    """
    loads = {slot: load for slot, (_, load) in running.vacated.items() if slot not in running.jobs}
    if sum(loads.values()) + sum(job.counts for job in jobs.values()) <= limit + HEAVY / 2:
        return None
    for slot, job in jobs.items():
        if job.is_a_try:  # it comes first, so that the next new user can be tried soon
            limit -= job.counts
        else:
            loads[slot] = max(job.counts, job.stated, running.expectations.load_of(job.group))
    last = 0
    for number, load in sorted((_number(slot), load) for slot, load in loads.items()):
        if limit < load / 2 and load >= LIGHT_BELOW:
            break
        last, limit = number, limit - load
    return last


def _number(slot: str) -> int:
    """Return a dynamic slot's DSlotId, and a static one's SlotID."""
    found = re.search(r"(\d+)@", slot)
    return int(found[1]) if found else 0
