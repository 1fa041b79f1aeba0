"""All that is known of one execute directory: its load, its jobs, and the verdict on them."""

import re
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model.defences import Defences
from condor_io_hook.model.jobs import JobLoads
from condor_io_hook.model.load import Interval, Load
from condor_io_hook.model.report import Point, Values, by_window
from condor_io_hook.model.sample import Claim, Sample, Storage
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.verdict import Verdict

HISTORY_S, HISTORY_STEP_S = 600, 5


@dataclass
class Directory:
    disks: tuple[str, ...] = ()
    load: Load = field(default_factory=Load)
    jobs: JobLoads = field(default_factory=JobLoads)
    verdict: Verdict = field(default_factory=Verdict)
    defences: Defences = field(default_factory=Defences)
    history: list[Point] = field(default_factory=list)  # so that top has charts at once

    def step(
        self, storage: Storage, before: Optional[Sample], sample: Sample, settings: Settings
    ) -> tuple[Values, Interval]:
        interval = self.load.measure(storage, before, sample)
        series = self.load.average(interval)
        claims = _claims_on(storage, sample)
        live = any(parent.inode for parent in sample.parents.values())
        now = int(sample.time) if live and sample.time else None
        self.jobs.step(interval, storage.counted_copies, now)
        if now:
            self.jobs.allow_for_clock(claims, now)
        self.jobs.compare_with(series, storage.disk_copies)
        self.verdict.step(storage, interval, self.jobs, sample.clock)
        self._remember(interval, sample.clock)
        throttled = sample.governed is not None and storage.directory in sample.governed.throttled
        reason = self.verdict.reason(storage, self.jobs, sample.claims)
        if throttled:
            reason = reason[:-1] + "; the governor is limiting jobs."
        defences = self.defences.step(
            sample, claims, interval, self.jobs, self.verdict, throttled, settings
        )
        values: Values = {
            **by_window(series),
            **defences,
            "ExecuteIOSource": interval.source,
            "ExecuteIODevices": ",".join(storage.disks) or None,
            "ExecuteIOState": self.verdict.state,
            "ExecuteIOReason": reason,
            "ExecuteIOThrottled": throttled,
        }
        return values, interval

    def _remember(self, interval: Interval, clock: float) -> None:
        rates = [rate for rate in interval.disks.values() if rate]
        if rates and not (self.history and clock - self.history[-1][0] < HISTORY_STEP_S):
            point = (
                clock,
                sum(rate.iops for rate in rates),
                sum(rate.bandwidth for rate in rates),
                max((rate.wait_ms / rate.iops for rate in rates if rate.iops), default=None),
                max(rate.queue for rate in rates),
            )
            self.history = [p for p in self.history if clock - p[0] < HISTORY_S] + [point]


def _claims_on(storage: Storage, sample: Sample) -> dict[str, Claim]:
    """Return the jobs whose slots have their execute directory on this storage."""
    if len(sample.storages) == 1:
        return sample.claims
    homes = {str(slot): other for other in sample.storages for slot in other.slots}
    return {
        slot: claim
        for slot, claim in sample.claims.items()
        if homes.get(re.sub(r".*?(\d+)(_\d+)?@.*", r"\1", slot), sample.storages[0]) is storage
    }
