"""What the defences make of one directory. They always decide; the knobs say who listens."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model.admission import Admission
from condor_io_hook.model.census import Census, heavy_work
from condor_io_hook.model.eviction import Eviction
from condor_io_hook.model.jobs import JobLoads
from condor_io_hook.model.load import Interval
from condor_io_hook.model.report import Values
from condor_io_hook.model.sample import Claim, Sample
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.states import OVERLOADED, STALLED, UNKNOWN
from condor_io_hook.model.verdict import Verdict

THROTTLE_CHANCE_S = 120  # an overload that outlasts this is one that throttling has failed to end


@dataclass
class Defences:
    census: Census = field(default_factory=Census)
    admission: Admission = field(default_factory=Admission)
    eviction: Eviction = field(default_factory=Eviction)
    jobs_overload_since: Optional[float] = None

    def step(
        self,
        sample: Sample,
        claims: dict[str, Claim],
        interval: Interval,
        jobs: JobLoads,
        verdict: Verdict,
        throttled: bool,
        settings: Settings,
    ) -> Values:
        clock, disk = sample.clock, verdict.worst[1]
        overloaded, stalled = verdict.state == OVERLOADED, verdict.state == STALLED
        troubled = overloaded or stalled or throttled
        # A throttle that keeps the disk near its knee is working, whatever the state lags at.
        relieved = throttled and not disk.overloaded()
        if not overloaded or relieved or not verdict.jobs_cause_it:
            self.jobs_overload_since = None
        elif self.jobs_overload_since is None:
            self.jobs_overload_since = clock

        until, informed = sample.claims_until, sample.knows_claims(settings.claims_stale_after_s)
        if informed:
            self.census.step(
                claims,
                jobs,
                heavy_work(disk, jobs, throttled),
                troubled,
                settings.trial,
                clock,
                interval.elapsed_s,
            )
        else:
            claims = {}
        # Jobs that started later are left to the startd's own count, so that none counts twice.
        count = self.census.count(
            {
                slot: claim
                for slot, claim in claims.items()
                if not 0 < (claim.started or 0) - (until or 0) <= settings.stale_after_s
            }
        )
        self.admission.step(count, disk, overloaded, stalled or throttled, interval.elapsed_s)
        limits = self.admission.limits(
            count, self.census.proven, self.census.cleared, troubled, settings
        )

        lasting_s = None
        if self.jobs_overload_since is not None:
            lasting_s = clock - self.jobs_overload_since
            if settings.throttle and sample.governed:
                lasting_s -= THROTTLE_CHANCE_S
        fading = verdict.contrary_s > 0
        self.eviction.step(lasting_s, fading, claims, jobs, self.census, settings, clock)

        known = informed and verdict.state != UNKNOWN
        measurable = known and interval.source == "cgroup"
        return {
            "ExecuteIOJobCeiling": limits.ceiling if known else None,
            "ExecuteIOHeavyJobs": count.heavy if known else None,
            "ExecuteIOStartLimit": limits.start_limit if measurable else None,
            "ExecuteIOUntriedJobs": count.untried if measurable else None,
            "ExecuteIOFirstWave": limits.first_wave if measurable else None,
            "ExecuteIOFirstWaveJobs": count.strangers if measurable else None,
            "ExecuteIOCountedUntil": until if informed else None,
            "ExecuteIOHeavyUsers": tuple(sorted(self.census.heavy_users)),
            "ExecuteIOLightUsers": tuple(sorted(self.census.light_users)),
            "ExecuteIOEvictedUsers": self.eviction.users_kept_away(clock),
            "ExecuteIOExemptJobs": sum(c.exempt for c in claims.values()) if informed else None,
            "ExecuteIOVictim": self.eviction.victim,
        }

    def would_throttle(self, sample: Sample, settings: Settings) -> bool:
        """The governor's own rule: jobs cause an overload, and several of them may be slowed."""
        if self.jobs_overload_since is None or (settings.throttle and sample.governed):
            return False
        claims = sample.claims.items()
        return sum(self.census.is_heavy(slot) and not claim.exempt for slot, claim in claims) > 1
