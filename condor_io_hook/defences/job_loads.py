"""The load of each running job: as measured, and at least as expected during its trial.

The kernel shows the jobs by itself. The startd only adds whose each one is, and those that have no
cgroup yet.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Optional

from condor_io_hook.defences.budget import Budget
from condor_io_hook.defences.users import HEAVY, LIGHT, Users, account_of
from condor_io_hook.node.counts import IDLE
from condor_io_hook.node.rates.interval import CGROUP, Interval
from condor_io_hook.node.rates.job import Job as JobLoad
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.sample import Claim

TRANSFER_S = 600  # how long a job without a cgroup is taken to be fetching its input
STAYS_HEAVY_S = 30
REUSE_S = 45  # how long a busy schedd may take to send a claim its next job
UNDERSTATED = 2  # a job may do so many times what it states
# A quiet job of which nothing is known may only be slow to begin, so its trial is so many times
# longer. Without that, the jobs of "flood slow" in benchmarks would pass for light.
FIRST_IMPRESSION = 3
NOBODY = Claim()


@dataclass
class Job:
    STORED_AS_LIST: ClassVar[bool] = True

    since: float  # when it was first seen
    started: int = 0  # its JobStart; 0 until the startd has told, like the next
    claimed: int = 0
    on_new_claim: bool = True
    account: str = ""
    stated: float = 0.0  # the load that its statement or its tag gives it
    unstated: Optional[float] = None  # what its account adds to that, if it is known
    in_trial: bool = True
    is_a_try: bool = False  # admission let it in although the disk was full
    load: float = 0.0
    measured_s: float = 0.0
    load_s: float = 0.0  # the sum of its load over that time, and over its input's transfer
    is_noted: bool = False  # in its account
    heavy_at: Optional[float] = None
    in_container: bool = False  # so that the jobs' parent cgroup does not count it

    @property
    def expected(self) -> float:
        return HEAVY if self.unstated is None else self.stated + self.unstated

    @property
    def counts(self) -> float:
        return max(self.load, self.expected) if self.in_trial else self.load


class Ended(NamedTuple):
    clock: float
    load: float
    claimed: int = 0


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
    was_full: bool
    unmeasured: Collection[str]
    transferring: Collection[str]
    limited: Collection[str]  # for being heavy. One that awaits its turn only looks quiet.


@dataclass
class RunningJobs:
    jobs: dict[str, Job] = field(default_factory=dict)  # by slot
    users: Users = field(default_factory=Users)
    vacated: dict[str, Ended] = field(default_factory=dict)  # whose claim may get a next job

    def follow(self, scene: Scene) -> None:
        clock, old, self.jobs, ended = scene.interval.clock, self.jobs, {}, {}
        for slot in {**scene.claims, **scene.loads.by_slot}:
            claim = scene.claims.get(slot, NOBODY)
            load = scene.loads.of(slot, claim)
            if _is_no_job(slot, claim, load, scene):
                continue
            job = old.pop(slot, None)
            if job and _is_another(job, claim, load, slot in scene.interval.new_jobs):
                ended[slot], job = job, None
            job = self.jobs[slot] = job or Job(clock)
            if claim.user and (job.in_trial or not job.started):
                self._expect(job, claim, scene)
            job.started, job.claimed = claim.started or job.started, claim.claimed or job.claimed
            _measure(job, slot, claim, load, scene)
            job.in_trial = job.in_trial and _stays_in_trial(job, slot, claim, load, scene)
            job.is_a_try &= job.in_trial or job.load >= LIGHT
            if job.measured_s and (job.is_noted or job.load >= LIGHT or not job.in_trial):
                self._note(slot, job, max(job.load, job.load_s / job.measured_s))
        self._note_the_ended({**ended, **old}, scene)
        for slot in self.vacated.keys() & self.jobs.keys():
            job = self.jobs[slot]
            job.on_new_claim = job.claimed not in (0, self.vacated[slot].claimed)
        self.users.forget_old({job.account for job in self.jobs.values()}, clock)

    def _expect(self, job: Job, claim: Claim, scene: Scene) -> None:
        job.account, job.in_container = account_of(claim), claim.in_container
        job.stated = HEAVY * claim.tagged
        if claim.states_its_load:
            statement = claim.expected_iops or 0.0, claim.expected_bandwidth or 0.0
            job.stated = scene.budget.load_of_statement(*statement)
        job.unstated = self.users.unstated_load(job.account, job.stated) if job.account else 0.0
        if job.account and not job.started:
            self.users.note_start(job.account, job.since)
            job.is_a_try = scene.was_full and job.unstated is None

    def _note(self, slot: str, job: Job, load: float) -> None:
        if job.account:
            beyond = (load - job.stated) * (load > UNDERSTATED * job.stated)
            self.users.note_load(job.account, f"{slot} {job.since}", beyond, not job.is_noted)
            job.is_noted = True

    def _note_the_ended(self, ended: dict[str, Job], scene: Scene) -> None:
        """Jobs that are too short to be measured share what only their parent has counted."""
        interval, clock = scene.interval, scene.interval.clock
        self.vacated = {s: v for s, v in self.vacated.items() if clock - v.clock < REUSE_S}
        unseen = (interval.total or IDLE).weighted - interval.running_iops if ended else 0
        for slot, job in ended.items():
            self.vacated[slot] = Ended(clock, max(job.load, job.expected), job.claimed)
        turning = [s for s in self.vacated if s not in self.jobs or self.jobs[s].since == clock]
        for slot, job in ended.items():
            if job.measured_s:
                self._note(slot, job, job.load_s / job.measured_s)
            elif _ran_just_now(job, scene):
                each = max(0.0, unseen) / max(1, len(turning)) + interval.rate_of(slot).weighted
                self._note(slot, job, max(job.load, scene.budget.load_of(each)))

    def stand_still(self, elapsed_s: float) -> None:
        for job in self.jobs.values():
            job.heavy_at = job.heavy_at and job.heavy_at + elapsed_s

    def heavy_slots(self, clock: float) -> list[str]:
        recent = clock - STAYS_HEAVY_S
        return [s for s, job in self.jobs.items() if job.heavy_at and job.heavy_at > recent]


def _measure(job: Job, slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene) -> None:
    interval, elapsed_s = scene.interval, scene.interval.elapsed_s
    if slot in scene.transferring and interval.daemons:
        job.load = scene.budget.load_of(interval.daemons.weighted / len(scene.transferring))
        job.load_s += job.load * elapsed_s
    if not (load and load.known) or claim.suspended or claim.leaving:
        return
    iops, is_held = interval.load_of(slot), slot in scene.limited
    steady = 2 * iops if job.heavy_at else min(iops, load.weighted_iops)
    is_heavy = steady >= scene.heavy_iops or (is_held and bool(job.heavy_at))
    now = max(scene.budget.load_of(iops, iops >= scene.victim_iops), HEAVY * (is_heavy and is_held))
    job.load = round(now, 4)
    if not load.partial:
        job.heavy_at = interval.clock if is_heavy else job.heavy_at
        job.measured_s, job.load_s = job.measured_s + elapsed_s, job.load_s + now * elapsed_s


def _stays_in_trial(
    job: Job, slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene
) -> bool:
    seen_s = scene.interval.clock - job.since
    if load and load.seen_s:
        # Jobs that were there before the hook need no trial: they have not just started.
        trial_s = scene.trial_s * (load.age_s > seen_s)
        if job.unstated is None and job.load < LIGHT:
            trial_s *= FIRST_IMPRESSION
        return load.partial or load.age_s < trial_s or claim.suspended
    if slot in scene.unmeasured or seen_s >= TRANSFER_S:
        job.load = job.stated  # its own word is all that we will get
        return False
    return True


def _is_no_job(slot: str, claim: Claim, load: Optional[JobLoad], scene: Scene) -> bool:
    """A cgroup can outlast its job, and so can the startd's word of it."""
    if not scene.claims_until:
        return not load and scene.interval.source == CGROUP
    left_over = load and claim is NOBODY and (load.first_seen or 0) <= scene.claims_until
    return bool(left_over) and not any(scene.interval.jobs.get(slot) or ())


def _is_another(job: Job, claim: Claim, load: Optional[JobLoad], new_cgroup: bool) -> bool:
    if load and job.measured_s:
        return new_cgroup
    return bool(job.started and claim.started and job.started != claim.started)


def _ran_just_now(job: Job, scene: Scene) -> bool:
    """The startd can list a job long after its cgroup has gone."""
    is_recent = scene.time - job.started <= 3 * scene.interval.elapsed_s
    return is_recent and job.in_trial and scene.interval.source == CGROUP and not job.in_container
