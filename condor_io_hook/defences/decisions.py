"""What the defences make of one directory. All of them decide; the knobs say which act."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.admission import Room, room_left
from condor_io_hook.defences.budget import TARGET_SLOWDOWN, Budget, Capacity
from condor_io_hook.defences.eviction import Eviction, Overload
from condor_io_hook.defences.job_loads import RunningJobs, Scene
from condor_io_hook.defences.users import Published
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


class Decisions(NamedTuple):
    room: Optional[Room]  # None while it is unknown
    users: Published
    counted_until: Optional[int]
    exempt_jobs: Optional[int]
    evicted_users: tuple[str, ...]
    victim: Optional[str]


@dataclass
class Defences:
    capacity: Capacity = field(default_factory=Capacity)
    running: RunningJobs = field(default_factory=RunningJobs)
    was_full: bool = False  # so that admission let no heavy job in, but for a try
    eviction: Eviction = field(default_factory=Eviction)
    jobs_overload_since: Optional[float] = None

    def decide(self, sample: Sample, evidence: Evidence, settings: Settings) -> Decisions:
        interval, verdict = evidence.interval, evidence.verdict
        width = verdict.width(interval.storage)
        budget = self.capacity.budget(verdict.worst[1], width, interval.disks_iops)
        self._follow_jobs(sample, evidence, budget, settings)
        until, uncounted = self._counted_until(sample, evidence, settings)
        looks_idle = evidence.condition.only_looks_idle
        room = room_left(self.running, budget, interval, uncounted, looks_idle, settings)
        self.was_full = settings.admit and room.is_full
        claims = evidence.claims if evidence.is_informed else {}
        self._review_eviction(sample, evidence, claims, room, settings)

        # An NFS server has other clients, so no node can know its budget.
        is_known = until is not None and verdict.state != UNKNOWN and not interval.storage.nfs
        return Decisions(
            room=room if is_known else None,
            users=self.running.users.for_the_ad(room.most_load, bool(settings.max_heavy_jobs)),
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
                was_full=self.was_full,
                unmeasured=set(sample.slots_on(storage, unmeasured)),
                transferring=set(sample.slots_on(storage, sample.transferring or ())),
                limited={limit.target for limit in limits if limit.kind == "automatic"},
            )
        )

    def _review_eviction(
        self,
        sample: Sample,
        evidence: Evidence,
        claims: dict[str, Claim],
        room: Room,
        settings: Settings,
    ) -> None:
        heavy = {s: claims[s] for s in self.running.heavy_slots(sample.clock) if s in claims}
        overload = self._overload(sample, evidence, settings)
        tries = sum(self.running.jobs[slot].is_a_try for slot in heavy)
        if tries and len(heavy) - tries <= max(math.ceil(TARGET_SLOWDOWN), room.ceiling):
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
        window = range(until + 1 - settings.stale_after_s, until + settings.stale_after_s)
        return until, {  # as IOHookNew in the policy file
            slot
            for slot, job in self.running.jobs.items()
            if (job.started > until and job.claimed in window if job.started else job.on_new_claim)
        }
