"""The load of each running job: as measured, and as expected until it has been.

The kernel shows the jobs by itself. The startd only adds whose each one is, and those that have no
cgroup yet.
"""

import collections
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Optional

from condor_io_hook.defences.budget import Budget
from condor_io_hook.defences.expectations import (
    HEAVY,
    LIGHT_BELOW,
    PLAIN,
    Expectations,
    Outcome,
    group_of,
)
from condor_io_hook.node.counts import IDLE, NOTHING
from condor_io_hook.node.rates.averages import kept
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job as JobLoad
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.sample import Claim

TRANSFER_S = 600  # how long a job without a cgroup is taken to be fetching its input
STAYS_HEAVY_S = 30
# A burst is soon forgotten. A job that was heavy for so long fades over as long, and one that was
# heavy for twice that over four times as long.
LASTING_S, LONGEST_PAUSE_S = 200, 3600
REUSE_S = 45  # how long a busy schedd may take to send a claim its next job
TURN_S = 75  # for a negotiation cycle and an update of the collector
UNDERSTATED = 2  # a job may do so many times what it states
NOBODY = Claim()


@dataclass
class Job:
    STORED_AS_LIST: ClassVar[bool] = True

    started: int  # its JobStart; 0 until the startd has told
    since: float  # when it was first seen
    group: str = ""
    stated: float = 0.0
    expected: float = HEAVY  # while it is untried
    untried: bool = True
    came_as_light: bool = False
    is_a_try: bool = False  # admission let it in although the disk was full
    load: float = 0.0  # it falls slowly, so that a job keeps its place through a pause
    measured_s: float = 0.0
    load_s: float = 0.0  # the sum of its load over that time, and over its input's transfer
    onset_s: float = 0.0
    heavy_at: Optional[float] = None
    in_container: bool = False  # so that the jobs' parent cgroup does not count it
    heavy_s: float = 0.0  # of its latest spell of heavy I/O

    @property
    def counts(self) -> float:
        return max(self.load, self.expected) if self.untried else self.load

    def outcome(self, load: float) -> Outcome:
        return Outcome(self.since, load * (load > UNDERSTATED * self.stated), self.onset_s)


class Scene(NamedTuple):
    """All that the jobs are judged by."""

    interval: Interval
    loads: JobLoads
    budget: Budget
    claims: dict[str, Claim]
    claims_until: Optional[int]  # None while the startd's word is stale
    time: int
    heavy_iops: float  # the least weighted IOPS of a heavy job
    victim_iops: float  # a job with less only suffers from the others
    trial_s: float
    unmeasured: Collection[str]
    transferring: Collection[str]
    limited: Collection[str]  # for being heavy. One that awaits its turn only looks quiet.


@dataclass
class RunningJobs:
    jobs: dict[str, Job] = field(default_factory=dict)  # by slot
    expectations: Expectations = field(default_factory=Expectations)
    # Slots whose claim may be waiting for its next job: when the last one ended, and its load.
    vacated: dict[str, tuple[float, float]] = field(default_factory=dict)
    # New users who were held back: the seconds that are left of each one's turn, and their jobs.
    turns: dict[str, tuple[float, int]] = field(default_factory=dict)

    def follow(self, scene: Scene) -> None:
        clock, old, self.jobs, ended = scene.interval.clock, self.jobs, {}, []
        for slot in {**scene.claims, **scene.loads.by_slot}:
            claim = scene.claims.get(slot, NOBODY)
            load = scene.loads.of(slot, claim)
            if _is_no_job(slot, claim, load, scene):
                continue
            job = old.pop(slot, None)
            if job and _is_another(job, claim, load, slot in scene.interval.new_jobs):
                ended.append((slot, job))
                job = None
            job = self.jobs[slot] = job or Job(0, clock)
            job.started = claim.started or job.started
            if job.untried or not job.group:
                self._expect(job, slot, claim, load, scene)
            _measure(job, slot, claim, load, scene)
        self._note_outcomes([*ended, *old.items()], scene)

    def _expect(
        self, job: Job, slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene
    ) -> None:
        is_new = not job.group
        job.group, job.in_container = group_of(claim) or job.group, claim.in_container
        if claim.states_its_load:
            statement = claim.expected_iops or 0.0, claim.expected_bandwidth or 0.0
            job.stated = scene.budget.load_of_statement(*statement)
        job.expected = max(job.stated, self.expectations.load_of(job.group))
        job.came_as_light = job.expected < LIGHT_BELOW if is_new else job.came_as_light
        known = self.expectations.by_group.get(job.group)
        if load and load.seen_s:
            # Jobs that were there before the hook need no trial: they have not just started.
            is_young = load.age_s > scene.interval.clock - job.since
            trial_s = max(scene.trial_s, known.onset_s if known else 0.0) * is_young
            job.untried &= load.partial or load.age_s < trial_s or claim.suspended
        elif slot in scene.unmeasured or scene.interval.clock - job.since >= TRANSFER_S:
            job.untried = job.group[:1] not in ("", PLAIN)  # its own word is all that we will get

    def _note_outcomes(self, ended: list[tuple[str, Job]], scene: Scene) -> None:
        """Jobs that are too short to be measured share what only their parent has counted."""
        interval, clock = scene.interval, scene.interval.clock
        self.vacated = {s: v for s, v in self.vacated.items() if clock - v[0] < REUSE_S}
        self.vacated.update((slot, (clock, max(job.load, job.expected))) for slot, job in ended)
        unseen = (interval.total or IDLE).weighted - interval.running_iops if ended else 0
        turning = [s for s in self.vacated if s not in self.jobs or self.jobs[s].since == clock]
        for slot, job in ended:
            if job.measured_s:
                self.expectations.add_ended(job.group, job.outcome(job.load_s / job.measured_s))
            elif _ran_just_now(job, scene):
                each = max(0.0, unseen) / max(1, len(turning)) + interval.rate_of(slot).weighted
                load = max(job.load, scene.budget.load_of(each))
                self.expectations.add_ended(job.group, job.outcome(load))
        running: dict[str, list[Outcome]] = {}
        for job in self.jobs.values():
            if job.measured_s and (not job.untried or job.heavy_at):
                running.setdefault(job.group, []).append(job.outcome(job.load_s / job.measured_s))
        self.expectations.renew(running, {*running, *(job.group for _, job in ended)}, clock)

    def note_turns(self, fitted: Optional[int], elapsed_s: float) -> None:
        """A new user who took all that `fitted` may have more jobs waiting.

        The turn ends when that user has got more jobs, has none left, or has had the time.
        """
        known = self.expectations.by_group
        new = [j.group for j in self.jobs.values() if j.group[:1] == PLAIN and j.group not in known]
        if not (new or self.turns):
            return
        counts = collections.Counter(job.group for job in self.jobs.values())
        for group in new:
            if fitted is not None and counts[group] >= fitted:
                self.turns[group] = TURN_S, counts[group]
        owed = self.owed_a_turn()
        self.turns = {
            group: (left_s - elapsed_s * (group in owed), jobs)
            for group, (left_s, jobs) in self.turns.items()
            if left_s > 0 and 0 < counts[group] <= jobs
        }

    def owed_a_turn(self) -> list[str]:
        """Return the new users who were held back, have proved light, and have heavy rivals.

        The negotiator gives the node to one user in a cycle, and prefers those who have had less.
        """
        light = [group for group in self.turns if self.expectations.load_of(group) < LIGHT_BELOW]
        others = self.expectations.by_group.values()
        return light if light and any(each.load >= HEAVY / 2 for each in others) else []

    def stand_still(self, elapsed_s: float) -> None:
        for job in self.jobs.values():
            job.heavy_at = job.heavy_at and job.heavy_at + elapsed_s

    def heavy_slots(self, clock: float) -> list[str]:
        """Return the jobs that are heavy now, without those that only keep their places."""
        recent = clock - STAYS_HEAVY_S
        return [s for s, job in self.jobs.items() if job.heavy_at and job.heavy_at > recent]


def _measure(job: Job, slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene) -> None:
    interval, elapsed_s = scene.interval, scene.interval.elapsed_s
    if slot in scene.transferring and interval.daemons:
        daemons = interval.daemons.weighted
        job.load = scene.budget.load_of(daemons / len(scene.transferring))
        job.load_s += job.load * elapsed_s
    if not (load and load.known) or claim.suspended or claim.leaving:
        return
    now = 0.0
    if interval.jobs.get(slot) is not NOTHING or slot in interval.beside or slot in scene.limited:
        iops = interval.load_of(slot)
        steady = 2 * iops if job.heavy_at else min(iops, load.weighted_iops)
        is_heavy = steady >= scene.heavy_iops or (slot in scene.limited and bool(job.heavy_at))
        now = max(
            scene.budget.load_of(iops, iops >= scene.victim_iops),
            HEAVY * (is_heavy and slot in scene.limited),
        )
        if is_heavy and not load.partial:
            job.heavy_at = interval.clock
            job.onset_s = job.onset_s or load.age_s * (now >= HEAVY / 2)
    if now or job.load:
        job.heavy_s = (job.heavy_s + elapsed_s * (now >= HEAVY / 2)) * (job.load >= HEAVY / 2)
        pause_s = min(LONGEST_PAUSE_S, max(elapsed_s, job.heavy_s**2 / LASTING_S))
        job.load = round(now + max(0.0, job.load - now) * kept(elapsed_s, pause_s), 4)
    if not load.partial:
        job.measured_s, job.load_s = job.measured_s + elapsed_s, job.load_s + now * elapsed_s


def _is_no_job(slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene) -> bool:
    """A cgroup can outlast its job, and so can the startd's word of it."""
    if not scene.claims_until:
        return not load and scene.interval.source == "cgroup"
    left_over = load and claim is NOBODY and (load.first_seen or 0) <= scene.claims_until
    return bool(left_over) and not any(scene.interval.jobs.get(slot) or ())


def _is_another(job: Job, claim: Claim, load: Optional[JobLoad], new_cgroup: bool) -> bool:
    if load and job.measured_s:
        return new_cgroup
    return bool(job.started and claim.started and job.started != claim.started)


def _ran_just_now(job: Job, scene: Scene) -> bool:
    """The startd can list a job long after its cgroup has gone."""
    is_recent = scene.time - job.started <= 3 * scene.interval.elapsed_s
    return is_recent and job.untried and scene.interval.source == "cgroup" and not job.in_container
