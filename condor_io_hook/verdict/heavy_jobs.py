"""Which jobs are heavy, which are light, and which are still untried; and so of their users."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import kept
from condor_io_hook.measure.jobs import JobLoad, JobLoads
from condor_io_hook.measure.storage import Interval
from condor_io_hook.sample import Claim
from condor_io_hook.verdict.disk import DiskLoad, Recent
from condor_io_hook.verdict.states import Condition

UNTRIED, SUSPECT, LIGHT, HEAVY = "untried", "suspect", "light", "heavy"

HEAVY_BUSY = 0.1  # a heavy job keeps the disk busy for this part of the time,
HEAVY_QUEUE = 0.5  # or has a request in flight for this part of it
VICTIMS_PART = 1 / 8
STAYING_MARGIN = 0.5
SUSPECT_TRIALS = 3  # a job that is expected to be heavy takes so many trials to prove light
TRANSFER_S = 600  # how long a job without a cgroup is taken to be fetching its input
USER_MEMORY_S = 600
EVIDENCE_S = 300  # how long a job that proved light raises the start limit
MAX_USERS, MAX_USER_BYTES = 8, 160  # in each list of the ad


class Judged(NamedTuple):
    started: int  # the job's JobStart
    kind: str
    since: float  # when it was first seen


class Count(NamedTuple):
    heavy: int  # measured, or expected to be
    suspects: int  # the latter
    untried: int
    strangers: int  # the untried jobs of users that are not known to be light


def heavy_from(disk_iops: float, queue: float, busy: float, loads: Iterable[float]) -> float:
    """Return the least weighted IOPS with which a job is heavy among jobs with these `loads`.

    On an overloaded disk even a few requests are in flight most of the time. So a job that gets
    far less than those that make the load is their victim, and is not heavy.
    """
    by_busy_time = disk_iops * HEAVY_BUSY * 100 / busy if busy else math.inf
    by_queue = disk_iops * HEAVY_QUEUE / queue if queue else math.inf
    if by_queue >= by_busy_time:
        return by_busy_time
    return min(by_busy_time, max(by_queue, VICTIMS_PART * typical(loads)))


def typical(loads: Iterable[float]) -> float:
    """Return the load of the job from which the average request comes."""
    each = list(loads)
    return sum(load * load for load in each) / sum(each) if any(each) else 0.0


def heavy_from_now(disk: Recent, loads: JobLoads, throttled: bool, scale: float = 1) -> float:
    """`scale` turns the device's weighted IOPS into those of jobs."""
    each = [load.weighted_iops for load in loads.by_slot.values()]
    least = heavy_from(disk.weighted_iops * scale, disk.queue, disk.busy, each)
    if throttled:  # jobs now wait before the disk, where it cannot show them
        least = min(least, typical(each) / 2) or least
    return least


@dataclass
class JobKinds:
    jobs: dict[str, Judged] = field(default_factory=dict)
    heavy_users: dict[str, float] = field(default_factory=dict)  # when last seen with such a job
    light_users: dict[str, float] = field(default_factory=dict)
    proven: float = 0.0  # jobs that lately proved light, or ended so
    cleared: float = 0.0  # those of them that were expected to be heavy

    def judge(
        self, claims: dict[str, Claim], loads: JobLoads, disk: DiskLoad, condition: Condition,
        interval: Interval, *, trial_s: float,
    ) -> None:  # fmt: skip
        clock, troubled = interval.clock, condition.troubled
        # Mirrors multiply a job's requests, and stripes divide them among the disks.
        scale = interval.disks_iops / disk.latest.weighted_iops if disk.latest.weighted_iops else 1
        least = heavy_from_now(disk.recent, loads, condition.throttled, scale)
        self.proven *= kept(interval.elapsed_s, EVIDENCE_S)
        self.cleared *= kept(interval.elapsed_s, SUSPECT_TRIALS * trial_s)
        old, self.jobs = self.jobs, {}
        for slot, claim in claims.items():
            job = old.pop(slot, None)
            if job is None or job.started != claim.started:
                self._ended(job, claim.user, troubled, clock)
                job = Judged(claim.started or 0, UNTRIED, clock)
            kind, load = job.kind, loads.by_slot.get(slot)
            if not (kind == LIGHT and load and load.weighted_iops < least):  # as most jobs are
                if kind == UNTRIED and (claim.tagged or claim.user in self.heavy_users):
                    kind = SUSPECT
                now = _kind(kind, claim, loads.of(slot, claim), least, trial_s, clock - job.since)
                if now == LIGHT and kind in (UNTRIED, SUSPECT):
                    self.proven += 1
                    self.cleared += kind == SUSPECT
                kind, job = now, job if now == job.kind else job._replace(kind=now)
            self.jobs[slot] = job
            if kind in (LIGHT, HEAVY) and claim.user:
                (self.light_users if kind == LIGHT else self.heavy_users)[claim.user] = clock
        for job in old.values():
            self._ended(job, "", troubled, clock)
        self.heavy_users = _recent(self.heavy_users, clock)
        self.light_users = _recent(
            {user: seen for user, seen in self.light_users.items() if user not in self.heavy_users},
            clock,
        )

    def _ended(self, job: Optional[Judged], next_user: str, troubled: bool, clock: float) -> None:
        """Jobs that are shorter than a trial are judged by what became of the disk."""
        kind = job and job.kind
        if kind == LIGHT or (kind == UNTRIED and not troubled):
            self.proven += 1
            if kind == UNTRIED and next_user:  # the same claim goes on to its user's next job
                self.light_users[next_user] = clock

    def heavy_slots(self) -> list[str]:
        return [slot for slot, job in self.jobs.items() if job.kind == HEAVY]

    def count(self, claims: dict[str, Claim], leaving_out: range) -> Count:
        """Leave out the jobs that started at those times."""
        counted = [
            (job.kind, claims[slot].user)
            for slot, job in self.jobs.items()
            if job.kind != LIGHT and slot in claims and job.started not in leaving_out
        ]
        kinds = [kind for kind, _ in counted]
        users = [user for kind, user in counted if kind == UNTRIED]
        suspects = kinds.count(SUSPECT)
        strangers = sum(user not in self.light_users for user in users)
        return Count(kinds.count(HEAVY) + suspects, suspects, len(users), strangers)


def _kind(
    kind: str, claim: Claim, load: Optional[JobLoad], least: float, trial_s: float, age_s: float
) -> str:
    if load is None or not load.seen_s:
        if kind == UNTRIED and age_s >= (trial_s if claim.in_container else TRANSFER_S):
            return LIGHT  # we will never measure it, and missing data must not block others
        return kind
    bar = least * (STAYING_MARGIN if kind == HEAVY else 1)
    if load.partial:
        return kind
    if load.weighted_iops >= bar:
        return HEAVY
    needed_s = trial_s * (SUSPECT_TRIALS if kind == SUSPECT else 1)
    return LIGHT if load.age_s >= needed_s or kind in (LIGHT, HEAVY) else kind


def _recent(users: dict[str, float], clock: float) -> dict[str, float]:
    """Keep the users seen last, as many as fit in the ad."""
    recent, size = {}, 0
    for user in sorted(users, key=lambda user: -users[user])[:MAX_USERS]:
        size += len(user)
        if clock - users[user] < USER_MEMORY_S and size <= MAX_USER_BYTES:
            recent[user] = users[user]
    return recent
