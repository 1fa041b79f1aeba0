"""What the defences make of one directory. They always decide; the knobs say who listens."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.jobs import JobLoads
from condor_io_hook.measure.storage import Interval
from condor_io_hook.policy.admission import Admission, Limits, Quota, Situation
from condor_io_hook.policy.eviction import Eviction, Overload
from condor_io_hook.policy.user_lists import user_lists
from condor_io_hook.sample import Claim, Sample
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.verdict.heavy_jobs import JobKinds
from condor_io_hook.verdict.states import OVERLOADED, UNKNOWN, Condition
from condor_io_hook.verdict.storage import Verdict

CLAIMS_LAG_S = 15  # with older word from the startd, the jobs are counted by their cgroups
THROTTLE_CHANCE_S = 120  # an overload that outlasts this is one that throttling has failed to end


class Evidence(NamedTuple):
    """All that the stages before have found."""

    interval: Interval
    jobs: JobLoads
    verdict: Verdict
    condition: Condition
    kinds: JobKinds
    claims: Optional[dict[str, Claim]]  # None while the startd's word is stale


class Refusals(NamedTuple):
    """The kinds of job for which admission has no room."""

    heavy: bool
    mixed: bool
    light: bool
    new: bool


class Decisions(NamedTuple):
    heavy: Quota
    untried: Quota
    first_wave: Quota  # the untried jobs of users that are in no list
    mixed_room: Optional[int]
    counted_until: Optional[int]
    exempt_jobs: Optional[int]
    heavy_users: tuple[str, ...]
    heavy_keys: str
    mixed_users: tuple[str, ...]
    light_users: tuple[str, ...]
    evicted_users: tuple[str, ...]
    victim: Optional[str]
    slowed_by_transfers: bool = False

    @property
    def refusals(self) -> Refusals:
        heavy, light, new = (q.room == 0 for q in (self.heavy, self.untried, self.first_wave))
        mixed = bool(self.mixed_users) and self.mixed_room == 0
        return Refusals(heavy, mixed, light and bool(self.light_users), new)


@dataclass
class Defences:
    admission: Admission = field(default_factory=Admission)
    eviction: Eviction = field(default_factory=Eviction)
    jobs_overload_since: Optional[float] = None

    def decide(self, sample: Sample, evidence: Evidence, settings: Settings) -> Decisions:
        interval, jobs, verdict, condition, kinds, _ = evidence
        informed, claims = evidence.claims is not None, evidence.claims or {}
        measurable = interval.source == "cgroup"
        lists = user_lists(kinds, sample.clock, settings.admit, measurable)
        until, uncounted = _counted_until(sample, evidence, settings)
        disk, width = verdict.worst[1], verdict.width(interval.storage)
        transfers = verdict.transfers_overload_it
        situation = Situation(
            sample.clock, disk, width, condition, kinds, uncounted, lists, transfers
        )
        limits = self.admission.decide(situation, settings)

        heavy = {slot: claims[slot] for slot in kinds.heavy_slots() if slot in claims}
        overload = self._overload(sample, evidence, settings)
        tries = sum(kinds.jobs[slot].extra for slot in heavy)
        if tries and len(heavy) - tries <= max(3, limits.heavy.limit or 0):
            overload = None  # admission has chosen it, and it ends with these jobs
        self.eviction.review(
            overload, claims, settings, clock=sample.clock, heavy=heavy, loads=jobs
        )

        if until is None or verdict.state == UNKNOWN:
            limits = Limits()
        elif not measurable:
            limits = Limits(limits.heavy)
        return Decisions(
            *limits,
            counted_until=until,
            exempt_jobs=sum([claim.exempt for claim in claims.values()]) if informed else None,
            heavy_users=lists.heavy,
            heavy_keys=lists.heavy_keys,
            mixed_users=lists.mixed,
            light_users=lists.light,
            evicted_users=self.eviction.users_kept_away(sample.clock),
            victim=self.eviction.victim,
            slowed_by_transfers=transfers,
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

    def would_throttle(self, sample: Sample, kinds: JobKinds, settings: Settings) -> bool:
        """The governor's own rule: jobs cause an overload, and some of them may be slowed."""
        if self.jobs_overload_since is None or (settings.throttle and sample.governed):
            return False
        claims = sample.claims
        return any(slot in claims and not claims[slot].exempt for slot in kinds.heavy_slots())


def _counted_until(
    sample: Sample, evidence: Evidence, settings: Settings
) -> tuple[Optional[int], set[str]]:
    """Return the time up to which we count the jobs, and the slots of those that started later.

    They are left to the startd's own count, so that none counts twice.
    """
    until, now = sample.claims_until, int(sample.time or 0)
    # On a node that has just booted, no job has made the parent cgroup yet.
    live = sample.transferring is not None or any(p.inode for p in sample.parents.values())
    live = live and evidence.interval.source == "cgroup"
    if live and now and (until is None or now - until > CLAIMS_LAG_S):
        return now - 1, set()
    if evidence.claims is None or until is None:
        return None, set()
    later = range(until + 1, until + settings.stale_after_s + 1)
    jobs = evidence.kinds.jobs
    return until, {slot for slot, job in jobs.items() if not job.started or job.started in later}
