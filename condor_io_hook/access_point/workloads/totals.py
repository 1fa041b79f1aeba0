"""What each kind of job has done to the disks, summed over the history."""

from __future__ import annotations

import collections
import re
from dataclasses import dataclass, field

from condor_io_hook.access_point.job_ads import (
    NOT_ON_A_NODE,
    OF_A_RUN,
    Ad,
    Naming,
    number,
    text,
    usage_of,
)
from condor_io_hook.node.counts import weighted_iops

ATTRIBUTES = (
    *OF_A_RUN, "JobIOPSAverageUsage", "JobIOBandwidthAverageUsage",
    "JobIOThrottledUsage",
    "JobIOEvictionUsage", "CpusProvisioned", "RequestCpus", "JobUniverse", "EnteredCurrentStatus",
)  # fmt: skip
MOST_IN_A_FAMILY, MOST_OF_A_USER, MOST_KINDS, MOST_BATCHES = 30, 1000, 50_000, 10
OTHERS = "(others)"
_NUMBERED = re.compile(r"[+-]\d+$")  # by DAGMan, and by Snakemake


@dataclass
class Total:
    jobs: int = 0
    jobs_with_figures: int = 0
    core_s: float = 0.0
    measured_core_s: float = 0.0
    requests: float = 0.0
    bytes: float = 0.0
    unmeasured_bytes: float = 0.0  # among those: what only the jobs' sandboxes show
    throttled_s: float = 0.0
    evicted_core_s: float = 0.0
    batches: collections.Counter[str] = field(default_factory=collections.Counter)

    @property
    def load(self) -> float:
        return weighted_iops(self.requests, self.bytes)

    def add(self, ad: Ad) -> None:
        cores = number(ad, "CpusProvisioned") or number(ad, "RequestCpus") or 1
        wall_s, kept_s = _wall_s(ad), number(ad, "CommittedTime") or 0
        self.jobs += 1
        self.core_s += cores * wall_s
        usage = usage_of(ad)
        if usage.measured:
            self.jobs_with_figures += 1
            self.measured_core_s += cores * min(wall_s, usage.measured.seconds)
            self.requests += usage.measured.requests
        elif means := _means(ad):
            self.jobs_with_figures += 1
            self.measured_core_s += cores * (kept_s or wall_s)
            self.requests += means[0] * (kept_s or wall_s)
            self.bytes += max(0, means[1] * (kept_s or wall_s) - usage.unmeasured_bytes)
        self.bytes += usage.least_bytes
        self.unmeasured_bytes += usage.unmeasured_bytes
        self.throttled_s += number(ad, "JobIOThrottledUsage") or 0
        if text(ad, "JobIOEvictionUsage"):
            self.evicted_core_s += cores * max(0, wall_s - kept_s)
        batch = _NUMBERED.sub("", text(ad, "JobBatchName")[:100])
        if batch and (batch in self.batches or len(self.batches) < MOST_BATCHES):
            self.batches[batch] += 1


def _wall_s(ad: Ad) -> float:
    """A job that ends while its schedd restarts is left with a RemoteWallClockTime of 0."""
    return (
        number(ad, "RemoteWallClockTime")
        or number(ad, "CommittedTime")
        or number(ad, "JobIOMeasuredUsage")
        or 0
    )


def _means(ad: Ad) -> tuple[float, float] | None:
    """Histories still hold jobs from nodes that left only these."""
    iops, bandwidth = number(ad, "JobIOPSAverageUsage"), number(ad, "JobIOBandwidthAverageUsage")
    return None if iops is None or bandwidth is None else (iops, bandwidth)


class Totals:
    """Memory is bounded: past a limit, further programs are summed with their like."""

    def __init__(self, naming: Naming) -> None:
        self._naming = naming
        self.by_kind: dict[tuple[str, str], Total] = {}  # by user and program
        self._sizes: collections.Counter[tuple[str, ...]] = collections.Counter()

    def add(self, ad: Ad) -> None:
        if number(ad, "JobUniverse") not in NOT_ON_A_NODE and _wall_s(ad):
            kind = text(ad, "User"), self._naming.program(ad)
            (self.by_kind.get(kind) or self._place_for(*kind)).add(ad)

    def _place_for(self, user: str, program: str) -> Total:
        family = re.sub(r"[\d#]+", "#", program.partition(" ")[0])
        if self._sizes[user, family] >= MOST_IN_A_FAMILY:
            program = f"{family} {OTHERS}"
        elif self._sizes[user,] >= MOST_OF_A_USER or len(self.by_kind) >= MOST_KINDS:
            program = OTHERS
        else:
            self._sizes.update([(user, family), (user,)])
        return self.by_kind.setdefault((user, program), Total())
