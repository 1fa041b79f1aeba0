"""Each job's load on one storage."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.rates import averages
from condor_io_hook.node.rates.averages import (
    UNKNOWN,
    ZEROS,
    Averages,
    Means,
    Three,
    decayed,
    gains,
)
from condor_io_hook.node.rates.disks import Rate, part_of_time, pressure, weighted_iops
from condor_io_hook.node.rates.job_counters import NOTHING
from condor_io_hook.node.rates.storage import Interval, StorageFigures
from condor_io_hook.node.sample import Claim, Detail

CLOCK_SLACK_S = 60  # the startd answers a little after the sample
IDLE = Rate(0.0, 0.0)


class JobFigures(NamedTuple):
    iops: Means
    bandwidth: Means
    peak: Optional[Rate]  # the highest 1-minute averages
    whole_run: Optional[Rate]
    peak_share: float = 0.0
    throttled_s: float = 0.0
    short_of_memory_s: float = 0.0


@dataclass
class JobLoad:
    """One job on one storage."""

    first_seen: Optional[int] = None
    age_s: float = 0.0
    partial: bool = False  # all that we have is the interval in which it started
    known: bool = False  # whether the latest interval could be read
    seen_s: float = 0.0
    iops: Three = ZEROS  # the decaying sums, like the bandwidth
    bandwidth: Three = ZEROS
    requests: float = 0.0  # in all of seen_s, like the bytes
    bytes: float = 0.0
    peak_iops: float = 0.0
    peak_bandwidth: float = 0.0
    weighted_iops: float = 0.0  # over a minute, with what it does beside
    peak_share: float = 0.0  # percent of the disks' load; like the last, only while it stands out
    throttled_s: float = 0.0
    short_of_memory_s: float = 0.0
    beside: tuple[float, float] = (0.0, 0.0)  # a minute's sums of its Rate on neighbouring volumes

    def add(self, rate: Rate, elapsed_s: float, gain: Three, beside: Rate = IDLE) -> None:
        self.seen_s += elapsed_s
        self.iops = decayed(self.iops, rate[0], gain)
        self.bandwidth = decayed(self.bandwidth, rate[1], gain)
        weight = -math.expm1(-self.seen_s / 60)
        iops, bandwidth = self.iops[0] / weight, self.bandwidth[0] / weight
        self.weighted_iops = weighted_iops(iops, bandwidth)
        if beside is not IDLE or self.beside[1]:
            (a, b), (to_a, to_b) = self.beside, beside
            self.beside = a + gain[0] * (to_a - a), b + gain[0] * (to_b - b)
            self.weighted_iops += weighted_iops(*self.beside) / weight
        if rate is not IDLE:
            self.requests += rate[0] * elapsed_s
            self.bytes += rate[1] * elapsed_s
            if iops > self.peak_iops:
                self.peak_iops = iops
            if bandwidth > self.peak_bandwidth:
                self.peak_bandwidth = bandwidth

    @property
    def bandwidth_on_disks(self) -> float:
        """Over a minute, on any volume of them."""
        if not (self.known and self.seen_s):
            return 0.0
        return (self.bandwidth[0] + self.beside[1]) / gains(self.seen_s)[0]

    def figures(self) -> JobFigures:
        if not self.seen_s:
            return JobFigures(UNKNOWN, UNKNOWN, None, None)
        iops, bandwidth = (
            averages.means(sums, gains(self.seen_s)) if self.known else UNKNOWN
            for sums in (self.iops, self.bandwidth)
        )
        whole_run = Rate(self.requests / self.seen_s, self.bytes / self.seen_s)
        return JobFigures(
            iops, bandwidth, Rate(self.peak_iops, self.peak_bandwidth), whole_run,
            self.peak_share, self.throttled_s, self.short_of_memory_s,
        )  # fmt: skip


@dataclass
class JobLoads:
    """All jobs on one storage, by slot. The totals are weighted IOPS over a minute."""

    by_slot: dict[str, JobLoad] = field(default_factory=dict)
    running_iops: float = 0.0
    jobs_iops: float = 0.0  # with the jobs that have ended
    disks_iops: float = 0.0  # the whole of which a job has a share
    disks_busy: float = 0.0
    heaviest: Optional[str] = None

    def add(self, interval: Interval, now: Optional[int]) -> None:
        elapsed_s, old, new = interval.elapsed_s, self.by_slot, interval.new_jobs
        self.by_slot = by_slot = {}
        gain, beside = gains(elapsed_s), interval.beside
        for slot, growth in interval.jobs.items():
            job = old.get(slot)
            if job is None or slot in new:
                job = JobLoad(now)
            by_slot[slot] = job
            job.age_s += elapsed_s
            job.known = growth is not None and elapsed_s > 0
            if growth is NOTHING and job.seen_s and slot not in beside:  # as with most jobs
                job.partial = False
                if job.requests or job.bytes or job.beside[1]:
                    job.add(IDLE, elapsed_s, gain)
                else:
                    job.seen_s += elapsed_s
            elif job.known:
                rate = interval.rate_of(slot)
                other = beside.get(slot, IDLE)
                if job.partial and job.weighted_iops < rate.weighted + other.weighted:
                    # It began late in its first interval, so those rates were too low.
                    job = by_slot[slot] = JobLoad(job.first_seen, job.age_s, known=True)
                job.partial = slot in new
                job.add(rate, elapsed_s, gain, other)

    def add_throttled_time(self, slots: set[str], elapsed_s: float) -> None:
        for slot in slots:
            self.by_slot[slot].throttled_s += elapsed_s

    def allow_for_clock(self, claims: dict[str, Claim], now: int) -> None:
        """A job that starts in the future ran before the clock was set back: we saw it later."""
        for slot, claim in claims.items():
            if (claim.started or 0) > now + CLOCK_SLACK_S and (job := self.by_slot.get(slot)):
                job.first_seen = max(job.first_seen or 0, claim.started or 0)

    def compare_with(self, storage: StorageFigures) -> None:
        """Take the storage's own 1-minute averages, of which the jobs' shares are parts."""
        each = [job.weighted_iops for job in self.by_slot.values()]
        self.heaviest = list(self.by_slot)[each.index(max(each))] if each else None
        # A young job's average covers less time than the storage's, so the sum is a bound too.
        self.running_iops = sum(each)
        counted = weighted_iops(storage.iops[0] or 0.0, storage.bandwidth[0] or 0.0)
        self.jobs_iops = max(self.running_iops, counted, 1e-9)
        self.disks_iops = max(self.jobs_iops, storage.all_load[0] or 0.0)
        self.disks_busy = (storage.busy[0] or 0.0) / 100

    def of(self, slot: str, claim: Claim) -> Optional[JobLoad]:
        """A cgroup can outlast its job: one that we saw before this job started is not its own."""
        job = self.by_slot.get(slot)
        older = job and job.first_seen and claim.started and job.first_seen < claim.started
        return None if older else job

    def claim(self, slot: str, claims: dict[str, Claim]) -> Claim:
        claim = claims.get(slot, Claim())
        return claim if self.of(slot, claim) or slot not in self.by_slot else Claim()

    def top_part(self) -> float:
        """The heaviest job's part of what all jobs do."""
        return self.by_slot[self.heaviest].weighted_iops / self.jobs_iops if self.heaviest else 0


class DetailFigures(NamedTuple):
    """Over a minute: the cores that a job uses, and the percent of the time that it waits."""

    cpus: Optional[float]
    io_pressure: Optional[float]
    cpu_pressure: Optional[float]
    memory_pressure: Optional[float]
    rereads: Optional[float] = None  # bytes a second, at its memory limit


def measure_detail(
    known: Averages, before: Optional[Detail], after: Optional[Detail], elapsed_s: float
) -> DetailFigures:
    unread = Detail(-1, None, {})
    old, new = before or unread, after or unread
    if old.inode != new.inode or (new.cpu_us or math.inf) < (old.cpu_us or 0):  # another job
        known.series, old = {}, old if old.inode == new.inode else unread
    latest = {"cpus": part_of_time(old.cpu_us, new.cpu_us, elapsed_s)}
    for key in "io some", "cpu some", "memory some":
        latest[key] = pressure(old.stalled_us.get(key), new.stalled_us.get(key), elapsed_s)
    reread = part_of_time(old.reread_bytes, new.reread_bytes, elapsed_s)
    latest["rereads"] = reread and reread * 1e6
    return DetailFigures(*(means[0] for means in known.add(latest, elapsed_s).values()))
