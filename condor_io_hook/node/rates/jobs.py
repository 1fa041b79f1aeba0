"""The averages and the totals of all jobs on one storage.

A job's totals tell for how long it has waited for the disk. The access point divides its work by
the rest of the time, which gives the same load on an idle disk, on a full one and under a limit.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import expm1
from typing import NamedTuple, Optional

from condor_io_hook.node.counts import IDLE, NOTHING, REQUEST_BYTES, weighted_iops
from condor_io_hook.node.rates.averages import gains
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job
from condor_io_hook.node.rates.storage import StorageFigures
from condor_io_hook.node.sample import Claim

CLOCK_SLACK_S = 60  # the startd answers a little after the sample
LIGHT_IOPS = 1  # a job that does less feels no limit


class Waiting(NamedTuple):
    """What a job had to wait for in one interval."""

    in_flight_per_iops: float = 0.0  # for each of its weighted IOPS
    busy: float = 0.0  # the part of the time, which no job's waiting for the disk exceeds
    is_hung: bool = False
    throttled: Collection[str] = ()


@dataclass
class JobLoads:
    """The jobs by slot, and their sums in weighted IOPS over a minute. The ledgers store them."""

    by_slot: dict[str, Job] = field(default_factory=dict)
    running_iops: float = 0.0
    jobs_iops: float = 0.0  # with the jobs that have ended
    disks_iops: float = 0.0  # the whole of which a job has a share
    disks_busy: float = 0.0
    heaviest: Optional[str] = None

    def add(
        self, interval: Interval, now: Optional[int], claims: dict[str, Claim], waiting: Waiting
    ) -> None:
        elapsed_s, jobs = interval.elapsed_s, self.by_slot
        if not elapsed_s:
            for job in jobs.values():
                job.known, job.first_seen = False, job.first_seen or now
            return
        suspended = [slot for slot, claim in claims.items() if claim.suspended]
        uncounted = jobs if waiting.is_hung else jobs.keys() & suspended
        totals = {
            slot: (jobs[slot].measured_s, jobs[slot].waited_s)
            for slot in {*uncounted, *waiting.throttled}
        }
        self._average(interval, now, claims, waiting)
        for slot, (measured_s, waited_s) in totals.items():
            job = jobs[slot]
            if slot in uncounted:
                job.measured_s, job.waited_s = measured_s, waited_s
            elif job.known and job.all_requests > LIGHT_IOPS * job.measured_s:
                job.waited_s = min(job.measured_s, waited_s + elapsed_s)
        for slot in waiting.throttled:
            jobs[slot].throttled_s += elapsed_s

    def _average(
        self, interval: Interval, now: Optional[int], claims: dict[str, Claim], waiting: Waiting
    ) -> None:
        """This runs for every job at every sample, so the arithmetic is spelled out."""
        elapsed_s, beside, jobs = interval.elapsed_s, interval.beside, self.by_slot
        gain_1, gain_5, gain_15 = gains(elapsed_s)
        in_flight_per_iops, busy = waiting.in_flight_per_iops, waiting.busy
        for slot, counts in interval.jobs.items():
            job = jobs[slot]
            if not job.age_s and job.first_seen is None:
                job.first_seen, job.unsure_s = now, elapsed_s * (slot in interval.new_jobs)
            job.age_s += elapsed_s
            job.known = counts is not None
            if counts is None:
                continue
            job.measured_s += elapsed_s
            if job.partial or not job.seen_s or (job.unsure_s and slot in claims):
                _settle_its_start(job, slot, interval, claims.get(slot))
            job.seen_s += elapsed_s
            job.averaged_s += elapsed_s
            if counts is NOTHING and not (job.requests or job.bytes or job.beside[1] or beside):
                continue
            reads, writes, read_bytes, write_bytes = counts
            requests, size = reads + writes, read_bytes + write_bytes
            iops, bandwidth = requests / elapsed_s, size / elapsed_s
            a, b, c = job.iops
            a += gain_1 * (iops - a)
            job.iops = a, b + gain_5 * (iops - b), c + gain_15 * (iops - c)
            d, e, f = job.bandwidth
            d += gain_1 * (bandwidth - d)
            job.bandwidth = d, e + gain_5 * (bandwidth - e), f + gain_15 * (bandwidth - f)
            weight = -expm1(-job.averaged_s / 60)
            iops_1, bandwidth_1 = a / weight, d / weight
            job.weighted_iops = iops_1 + bandwidth_1 / REQUEST_BYTES
            latest = iops + bandwidth / REQUEST_BYTES
            if job.beside[1] or (beside and slot in beside):
                job.add_beside(other := beside.get(slot, IDLE), elapsed_s, gain_1)
                latest += other.weighted
            if not latest:
                continue
            job.requests += requests
            job.bytes += size
            if iops_1 > job.peak_iops:
                job.peak_iops = iops_1
            if bandwidth_1 > job.peak_bandwidth:
                job.peak_bandwidth = bandwidth_1
            in_flight = in_flight_per_iops * latest
            waited_s = job.waited_s + (in_flight if in_flight < busy else busy) * elapsed_s
            job.waited_s = waited_s if waited_s < job.measured_s else job.measured_s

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

    def of(self, slot: str, claim: Claim) -> Optional[Job]:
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


def _settle_its_start(job: Job, slot: str, interval: Interval, claim: Optional[Claim]) -> None:
    """A job has run for only a part of the interval in which we first saw it."""
    started, seen = claim and claim.started, job.first_seen
    if job.unsure_s and started and seen and started <= seen:
        before_its_start_s = job.unsure_s - (seen - started + 0.5)
        job.measured_s = max(0.5, job.measured_s - max(0.0, before_its_start_s))
        job.unsure_s = 0.0
    if job.partial and job.weighted_iops < interval.load_of(slot):
        job.forget_first_interval()
    job.partial = slot in interval.new_jobs
