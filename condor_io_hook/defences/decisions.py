"""What the defences make of one directory. All of them decide; the knobs say which act."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.admission import Rooms, jobs_that_fit, rooms
from condor_io_hook.defences.budget import TARGET_SLOWDOWN, Budget, Capacity
from condor_io_hook.defences.counts import Counts, Quota, UserLists, counts, user_lists
from condor_io_hook.defences.eviction import Eviction, Overload
from condor_io_hook.defences.expectations import HEAVY, PLAIN
from condor_io_hook.defences.job_loads import RunningJobs, Scene
from condor_io_hook.node.health.load_bar import VICTIMS_PART, heavy_from_now, typical
from condor_io_hook.node.health.states import OVERLOADED, UNKNOWN, Condition
from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.sample import Claim, Sample

CLAIMS_LAG_S = 15  # with older word from the startd, the jobs are counted by their cgroups
THROTTLE_CHANCE_S = 120  # an overload that outlasts this is one that throttling has failed to end


class Evidence(NamedTuple):
    """All that the stages before have found."""

    interval: Interval
    jobs: JobLoads
    verdict: Verdict
    condition: Condition
    claims: dict[str, Claim]
    is_informed: bool  # whether the startd's word is recent enough to act on


class Refusals(NamedTuple):
    """The kinds of job for which admission has no room."""

    heavy: bool
    mixed: bool
    light: bool
    new: bool


class Decisions(NamedTuple):
    heavy: Quota
    untried: Quota
    first_wave: Quota  # the untried jobs of new users
    mixed_room: Optional[int]
    rooms: Optional[Rooms]
    users: UserLists
    counted_until: Optional[int]
    exempt_jobs: Optional[int]
    evicted_users: tuple[str, ...]
    victim: Optional[str]

    @property
    def refusals(self) -> Refusals:
        heavy, light, new = (q.room == 0 for q in (self.heavy, self.untried, self.first_wave))
        mixed = bool(self.users.mixed) and self.mixed_room == 0
        return Refusals(heavy, mixed, light and bool(self.users.light), new)


@dataclass
class Defences:
    capacity: Capacity = field(default_factory=Capacity)
    running: RunningJobs = field(default_factory=RunningJobs)
    fitted: Optional[int] = None  # the heavy jobs that admission had room for at the last sample
    eviction: Eviction = field(default_factory=Eviction)
    jobs_overload_since: Optional[float] = None

    def decide(self, sample: Sample, evidence: Evidence, settings: Settings) -> Decisions:
        interval, verdict = evidence.interval, evidence.verdict
        width = verdict.width(interval.storage)
        budget = self.capacity.budget(verdict.worst[1], width, interval.disks_iops)
        self._follow_jobs(sample, evidence, budget, settings)
        until, uncounted = self._counted_until(sample, evidence, settings)
        found = rooms(
            self.running,
            budget=budget,
            interval=interval,
            uncounted=uncounted,
            only_looks_idle=evidence.condition.only_looks_idle,
            settings=settings,
        )
        self.running.note_turns(self.fitted, interval.elapsed_s)
        self.fitted = jobs_that_fit(found.room, HEAVY) if settings.admit else None
        lists = user_lists(self.running, sample.clock)
        in_jobs = counts(found, self.running, lists, uncounted, settings)
        claims = evidence.claims if evidence.is_informed else {}
        self._review_eviction(sample, evidence, claims, in_jobs.heavy, settings)

        # An NFS server has other clients, so no node can know its budget.
        is_known = until is not None and verdict.state != UNKNOWN and not interval.storage.nfs
        if not is_known or interval.source != "cgroup":
            in_jobs = Counts(in_jobs.heavy) if is_known else Counts()
        return Decisions(
            *in_jobs,
            rooms=found if is_known else None,
            users=lists,
            counted_until=until,
            exempt_jobs=sum(c.exempt for c in claims.values()) if evidence.is_informed else None,
            evicted_users=self.eviction.users_kept_away(sample.clock),
            victim=self.eviction.victim,
        )

    def _follow_jobs(
        self, sample: Sample, evidence: Evidence, budget: Budget, settings: Settings
    ) -> None:
        interval, verdict, storage = evidence.interval, evidence.verdict, evidence.interval.storage
        disk = verdict.worst[1]
        if disk.hung_s:  # a hang is no pause of the jobs' own
            self.running.stand_still(interval.elapsed_s)
            return
        throttled, daemons_iops = evidence.condition.throttled, verdict.blame.daemons_iops
        limits = sample.governed.limits if sample.governed else ()
        unmeasured = sample.unmeasured if interval.source == "cgroup" else evidence.claims
        each = [load.weighted_iops for load in evidence.jobs.by_slot.values()]
        known_users = set(self.running.expectations.by_group)
        self.running.follow(
            Scene(
                interval=interval,
                loads=evidence.jobs,
                budget=budget,
                claims=evidence.claims,
                claims_until=sample.claims_until if evidence.is_informed else None,
                time=int(sample.time or 0),
                heavy_iops=heavy_from_now(verdict, interval, evidence.jobs, throttled),
                victim_iops=VICTIMS_PART * typical([*each, daemons_iops]),
                trial_s=settings.trial,
                unmeasured=set(sample.slots_on(storage, unmeasured)),
                transferring=set(sample.slots_on(storage, sample.transferring or ())),
                limited={limit.target for limit in limits if limit.kind == "automatic"},
            )
        )
        for job in self.running.jobs.values() if self.fitted == 0 else ():
            is_new_user = job.group[:1] == PLAIN and job.group not in known_users
            job.is_a_try |= job.since == sample.clock and is_new_user

    def _review_eviction(
        self,
        sample: Sample,
        evidence: Evidence,
        claims: dict[str, Claim],
        quota: Quota,
        settings: Settings,
    ) -> None:
        heavy = {s: claims[s] for s in self.running.heavy_slots(sample.clock) if s in claims}
        overload = self._overload(sample, evidence, settings)
        jobs = (self.running.jobs[slot] for slot in heavy)
        trial_s = settings.trial + evidence.interval.elapsed_s  # a later onset was not tried for
        tries = sum(job.is_a_try and job.onset_s <= trial_s for job in jobs)
        if tries and len(heavy) - tries <= max(math.ceil(TARGET_SLOWDOWN), quota.limit or 0):
            overload = None  # admission has chosen it, and it ends with these jobs
        self.eviction.review(
            overload, claims, settings, clock=sample.clock, heavy=heavy, loads=evidence.jobs
        )

    def _overload(
        self, sample: Sample, evidence: Evidence, settings: Settings
    ) -> Optional[Overload]:
        verdict = evidence.verdict
        # A throttle that keeps the disk near its knee is working, whatever the state lags at.
        relieved = evidence.condition.throttled and not verdict.worst[1].recent.overloaded()
        if verdict.state != OVERLOADED or relieved or not verdict.jobs_cause_it:
            self.jobs_overload_since = None
            return None
        if self.jobs_overload_since is None:
            self.jobs_overload_since = sample.clock
        waited_s = THROTTLE_CHANCE_S if settings.throttle and sample.governed else 0
        return Overload(sample.clock - self.jobs_overload_since - waited_s, verdict.contrary_s > 0)

    def would_throttle(self, sample: Sample, settings: Settings) -> bool:
        """The governor's own rule: jobs cause an overload, and some of them may be slowed."""
        if self.jobs_overload_since is None or (settings.throttle and sample.governed):
            return False
        claims, heavy = sample.claims, self.running.heavy_slots(sample.clock)
        return any(slot in claims and not claims[slot].exempt for slot in heavy)

    def _counted_until(
        self, sample: Sample, evidence: Evidence, settings: Settings
    ) -> tuple[Optional[int], set[str]]:
        """Return the time up to which we count the jobs, and the slots of those that came later.

        They are left to the startd's own count, so that none counts twice.
        """
        until, now = sample.claims_until, int(sample.time or 0)
        # On a node that has just booted, no job has made the parent cgroup yet.
        live = sample.transferring is not None or any(p.inode for p in sample.parents.values())
        live = live and evidence.interval.source == "cgroup"
        if live and now and (until is None or now - until > CLAIMS_LAG_S):
            return now - 1, set()
        if not evidence.is_informed or until is None:
            return None, set()
        later = range(until + 1, until + settings.stale_after_s + 1)
        return until, {
            slot
            for slot, job in self.running.jobs.items()
            if (not job.started or job.started in later) and slot not in self.running.vacated
        }
