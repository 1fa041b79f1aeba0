"""The room that the disk has left. The startd compares each job with it, in IOHookAdmits.

1. A job starts if half of its expected load fits in that room. One under 0.1 always fits.
2. Jobs in their trial on new claims number at most six times the budget.
3. A user whom the node does not know gets one job tried, while the disk is under twice its budget.
4. While the disk is overdrawn, claims end in their slots' order, unless the next job is light.
"""

import math
import re
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.budget import TARGET_SLOWDOWN, Budget
from condor_io_hook.defences.job_loads import Job, RunningJobs
from condor_io_hook.defences.users import HEAVY, LIGHT, Users
from condor_io_hook.node.rates.interval import CGROUP, Interval

TRIALS = 16  # for each whole request that the disk serves at once, which is a budget of 2.7
OVERDRAFT = 2
ENDLESS = 1e6


class Room(NamedTuple):
    terms: dict[str, float]  # as ExecuteIOSum has them
    slots: dict[str, str]  # the same for its lists of slots
    free_percent: float  # of the budget, without the admin's bounds
    heavy_jobs: int
    ceiling: int
    in_trial: Optional[int]  # None where jobs are never measured, like the next
    most_in_trial: Optional[int]
    most_load: float  # that is expected of one job. Such a job still fits an idle disk.
    has_new_claims: bool  # whose jobs have come since the sample before

    @property
    def is_full(self) -> bool:
        return self.terms["Room"] < HEAVY / 2

    @property
    def awaits_trials(self) -> bool:
        return (self.in_trial or 0) >= (self.most_in_trial or ENDLESS)


def room_left(
    running: RunningJobs,
    budget: Budget,
    interval: Interval,
    uncounted: set[str],
    only_looks_idle: bool,
    settings: Settings,
) -> Room:
    """`uncounted` are the slots whose jobs the startd adds to the sum by itself."""
    jobs = {slot: job for slot, job in running.jobs.items() if slot not in uncounted}
    of_jobs = sum(job.counts for job in jobs.values())
    used = of_jobs + _load_of_others(running, budget, interval)
    heavy_now = set(running.heavy_slots(interval.clock))
    heavy = sum(slot in heavy_now or _counts_as_heavy(job) for slot, job in jobs.items())
    least, most = settings.min_heavy_jobs, settings.max_heavy_jobs or ENDLESS

    room = budget.whole - used
    if only_looks_idle:  # the jobs wait before the disk, where it cannot show them
        room = min(room, -HEAVY)
    elif not (budget.is_known or heavy_now):  # the first job runs alone, and so shows the best
        room = min(room, HEAVY - sum(job.counts >= HEAVY for job in jobs.values()))
    not_light = sum(job.counts >= LIGHT for job in jobs.values())
    if of_jobs < max(budget.whole, least) and not_light <= least:
        room = max(room, least - not_light)
    room = min(room, most - heavy)

    # Streams can make a budget smaller than a spinning disk's. That must not shut light jobs out.
    usual = max(budget.whole, TARGET_SLOWDOWN)
    in_trial = [job for job in running.jobs.values() if job.in_trial and job.on_new_claim]
    is_trying = any(job.unstated is None for job in in_trial)
    is_over = used + HEAVY > OVERDRAFT * usual and any(job.is_a_try for job in jobs.values())
    most_load, measures = max(HEAVY, min(budget.whole, most)), interval.source == CGROUP
    vacant = {slot: last.load for slot, last in running.vacated.items() if slot not in running.jobs}
    loads = {**vacant, **{slot: job.load for slot, job in jobs.items()}}
    new_room = room if is_trying or is_over else max(room, HEAVY / 2)
    terms = {
        "Budget": round(budget.whole, 2),
        "Room": round(room, 2),
        "NewUserRoom": round(new_room, 2) if measures else ENDLESS,
        **_last_slot(running.users, jobs, vacant, room + of_jobs),
        "IOPS": round(budget.solo_iops, 1),
        "Bandwidth": round(budget.solo_bandwidth, 0),
        "Stream": round(min(budget.stream_weight, most_load), 1),
    }
    return Room(
        terms=terms,
        slots={"Between": _listed(vacant, LIGHT), "Heavy": _listed(loads, HEAVY - LIGHT)},
        free_percent=round(100 * (1 - used / budget.whole), 0),
        heavy_jobs=heavy,
        ceiling=int(min(most, max(least, heavy + math.floor(room + 0.5)))),
        in_trial=sum(j.in_trial and j.on_new_claim for j in jobs.values()) if measures else None,
        most_in_trial=TRIALS * int(usual / TARGET_SLOWDOWN) if measures else None,
        most_load=most_load,
        has_new_claims=any(job.since == interval.clock for job in in_trial),
    )


def _load_of_others(running: RunningJobs, budget: Budget, interval: Interval) -> float:
    """Of programs outside HTCondor, and of jobs that are not measured, beyond what those count."""
    iops = interval.disks_iops - interval.beside_iops
    if interval.source == CGROUP:
        iops -= interval.total.weighted if interval.total else interval.running_iops
    counted = sum(job.counts for job in running.jobs.values() if not job.measured_s)
    return max(0.0, budget.load_of(max(0.0, iops)) - counted)


def _counts_as_heavy(job: Job) -> bool:
    """The first job of a new user does not, until it shows that it is."""
    return (job.load if job.unstated is None else job.counts) >= HEAVY / 2


def _last_slot(
    users: Users, jobs: dict[str, Job], vacant: dict[str, float], limit: float
) -> dict[str, float]:
    """Claims cannot see each other, so an overdrawn disk is shared out in the order of the slots.

    Then just so many claims end as must, however many jobs end at the same moment.
    """
    loads = dict(vacant)
    if sum(loads.values()) + sum(job.counts for job in jobs.values()) <= limit + HEAVY / 2:
        return {}
    for slot, job in jobs.items():
        loads[slot] = max(job.counts, job.stated + (users.mean(job.account) or 0.0))
    last = 0
    for number, load in sorted((_number(slot), load) for slot, load in loads.items()):
        if limit < load / 2 and load >= LIGHT:
            break
        last, limit = number, limit - load
    return {"LastSlot": last}


def _listed(loads: dict[str, float], least: float) -> str:
    return ",".join(sorted(slot.partition("@")[0] for slot, load in loads.items() if load >= least))


def _number(slot: str) -> int:
    """Return a dynamic slot's DSlotId, and a static one's SlotID."""
    found = re.search(r"(\d+)@", slot)
    return int(found[1]) if found else 0
