"""What each kind of job has done to the disks, summed over the history."""

from __future__ import annotations

import collections
import re
from dataclasses import dataclass, field

from condor_io_hook.access_point.learner import ads, programs
from condor_io_hook.access_point.learner.ads import Ad, number
from condor_io_hook.node.counts import weighted_iops

ATTRIBUTES = (
    *ads.OF_A_KIND, "JobIOMeasuredUsage", "JobIORequestsUsage", "JobIOBytesUsage",
    "JobIOPSAverageUsage", "JobIOBandwidthAverageUsage", "JobIOThrottledUsage",
    "JobIOEvictionUsage", "RemoteWallClockTime", "CommittedTime", "CpusProvisioned", "RequestCpus",
    "JobBatchName", "JobUniverse", "EnteredCurrentStatus",
)  # fmt: skip
NOT_ON_A_NODE = 7, 9, 12  # the scheduler, grid and local universes
MOST_IN_A_FAMILY, MOST_OF_A_USER, MOST_KINDS, MOST_BATCHES = 30, 1000, 50_000, 10
OTHERS = "(others)"


@dataclass
class Total:
    jobs: int = 0
    jobs_with_figures: int = 0
    core_s: float = 0.0
    measured_core_s: float = 0.0
    requests: float = 0.0
    bytes: float = 0.0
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
        if figures := _figures(ad, kept_s or wall_s):
            self.jobs_with_figures += 1
            self.measured_core_s += cores * min(wall_s, figures[0])
            self.requests += figures[1]
            self.bytes += figures[2]
        self.throttled_s += number(ad, "JobIOThrottledUsage") or 0
        if ads.text(ad, "JobIOEvictionUsage"):
            self.evicted_core_s += cores * max(0, wall_s - kept_s)
        batch = re.sub(r"\+\d+$", "", ads.text(ad, "JobBatchName"))[:100]  # DAGMan adds its number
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


def _figures(ad: Ad, run_s: float) -> tuple[float, float, float] | None:
    """Return seconds, requests and bytes. Release 1.2.0 left only means, of the heaviest jobs."""
    requests, size = number(ad, "JobIORequestsUsage"), number(ad, "JobIOBytesUsage")
    if requests is not None and size is not None:
        return number(ad, "JobIOMeasuredUsage") or 0, requests, size
    iops, bandwidth = number(ad, "JobIOPSAverageUsage"), number(ad, "JobIOBandwidthAverageUsage")
    return None if iops is None or bandwidth is None else (run_s, iops * run_s, bandwidth * run_s)


class Totals:
    """Memory is bounded: past a limit, further programs are summed with their like."""

    def __init__(self) -> None:
        self.by_kind: dict[tuple[str, str], Total] = {}  # by user and program
        self._sizes: collections.Counter[tuple[str, ...]] = collections.Counter()

    def add(self, ad: Ad) -> None:
        if number(ad, "JobUniverse") not in NOT_ON_A_NODE and _wall_s(ad):
            kind = ads.text(ad, "User"), programs.program_of(ad)
            (self.by_kind.get(kind) or self._place_for(*kind)).add(ad)

    def _place_for(self, user: str, program: str) -> Total:
        family = programs.family_of(program)
        if self._sizes[user, family] >= MOST_IN_A_FAMILY:
            program = f"{family} {OTHERS}"
        elif self._sizes[user,] >= MOST_OF_A_USER or len(self.by_kind) >= MOST_KINDS:
            program = OTHERS
        else:
            self._sizes.update([(user, family), (user,)])
        return self.by_kind.setdefault((user, program), Total())
