"""What the defences make of one directory. They always decide; the knobs say who listens."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.jobs import JobLoads
from condor_io_hook.measure.storage import Interval
from condor_io_hook.policy.admission import Admission
from condor_io_hook.policy.eviction import Eviction, Overload
from condor_io_hook.sample import Claim, Sample
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.verdict.heavy_jobs import JobKinds
from condor_io_hook.verdict.states import OVERLOADED, UNKNOWN, Condition
from condor_io_hook.verdict.storage import Verdict

THROTTLE_CHANCE_S = 120  # an overload that outlasts this is one that throttling has failed to end


class Evidence(NamedTuple):
    """All that the stages before have found."""

    interval: Interval
    jobs: JobLoads
    verdict: Verdict
    condition: Condition
    kinds: JobKinds
    claims: Optional[dict[str, Claim]]  # None while the startd's word is stale


class Quota(NamedTuple):
    """So many jobs of one kind run, and so many may. None is unknown."""

    used: Optional[int] = None
    limit: Optional[int] = None

    @property
    def room(self) -> Optional[int]:
        return None if self.used is None or self.limit is None else max(0, self.limit - self.used)


class Decisions(NamedTuple):
    heavy: Quota
    untried: Quota
    first_wave: Quota  # the untried jobs of users that are not known to be light
    counted_until: Optional[int]
    exempt_jobs: Optional[int]
    heavy_users: tuple[str, ...]
    light_users: tuple[str, ...]
    evicted_users: tuple[str, ...]
    victim: Optional[str]


@dataclass
class Defences:
    admission: Admission = field(default_factory=Admission)
    eviction: Eviction = field(default_factory=Eviction)
    jobs_overload_since: Optional[float] = None

    def decide(self, sample: Sample, evidence: Evidence, settings: Settings) -> Decisions:
        interval, jobs, verdict, condition, kinds, _ = evidence
        informed, claims = evidence.claims is not None, evidence.claims or {}
        # Jobs that started later are left to the startd's own count, so that none counts twice.
        until = sample.claims_until or 0
        count = kinds.count(
            claims, leaving_out=range(until + 1, until + settings.stale_after_s + 1)
        )
        self.admission.adjust(count, verdict.worst[1].recent, condition, interval.elapsed_s)
        limits = self.admission.limits(count, kinds, condition, settings)

        heavy = {slot: claims[slot] for slot in kinds.heavy_slots() if slot in claims}
        self.eviction.review(
            self._overload(sample, evidence, settings), claims, settings, clock=sample.clock,
            heavy=heavy, loads=jobs,
        )  # fmt: skip

        known = informed and verdict.state != UNKNOWN
        measurable = known and interval.source == "cgroup"
        return Decisions(
            heavy=Quota(count.heavy, limits.ceiling) if known else Quota(),
            untried=Quota(count.untried, limits.start_limit) if measurable else Quota(),
            first_wave=Quota(count.strangers, limits.first_wave) if measurable else Quota(),
            counted_until=until if informed else None,
            exempt_jobs=sum([claim.exempt for claim in claims.values()]) if informed else None,
            heavy_users=tuple(sorted(kinds.heavy_users)),
            light_users=tuple(sorted(kinds.light_users)),
            evicted_users=self.eviction.users_kept_away(sample.clock),
            victim=self.eviction.victim,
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
