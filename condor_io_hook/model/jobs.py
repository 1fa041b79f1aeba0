"""Each job's load on one storage."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model.averages import UNKNOWN, Means, gains
from condor_io_hook.model.load import Interval
from condor_io_hook.model.rates import REQUEST_BYTES, uncopied, work
from condor_io_hook.model.report import Values, by_window
from condor_io_hook.model.sample import Claim

CLOCK_SLACK_S = 60  # the startd answers a little after the sample


@dataclass
class JobLoad:
    """One job on one storage. Its averages are written out, as this runs for every job."""

    first_seen: Optional[int] = None
    age_s: float = 0.0
    partial: bool = False  # all that we have is the interval in which it started
    known: bool = False  # whether the latest interval could be read
    seen_s: float = 0.0
    weight: float = 0.0  # of the 1-minute window
    sums: tuple[float, float, float, float, float, float] = (0, 0, 0, 0, 0, 0)  # IOPS, bandwidth
    totals: tuple[float, float] = (0, 0)
    peaks: tuple[float, float] = (0, 0)
    work: float = 0.0  # over a minute

    def values(self) -> Values:
        def means(sums: tuple[float, ...]) -> Means:
            return tuple(s / w for s, w in zip(sums, gains(self.seen_s))) if self.known else UNKNOWN

        values = by_window(
            {"JobIOPS": means(self.sums[:3]), "JobIOBandwidth": means(self.sums[3:])}
        )
        for name, peak, total in zip(("JobIOPS", "JobIOBandwidth"), self.peaks, self.totals):
            values[name + "Usage"] = float(peak) if self.seen_s else None
            values[name + "AverageUsage"] = total / self.seen_s if self.seen_s else None
        return values


@dataclass
class JobLoads:
    """All jobs on one storage, by slot."""

    by_slot: dict[str, JobLoad] = field(default_factory=dict)
    jobs_work: float = 0.0  # over a minute, with the jobs that have ended
    disks_work: float = 0.0  # the whole of which a job has a share
    disks_busy: float = 0.0

    def step(self, interval: Interval, copies: int, now: Optional[int]) -> None:
        elapsed_s, old, new = interval.elapsed_s, self.by_slot, interval.new_jobs
        g1, g5, g15 = gains(elapsed_s)
        self.by_slot = by_slot = {}
        for slot, growth in interval.jobs.items():
            job = old.get(slot)
            if job is None or slot in new:
                job = JobLoad(now)
            by_slot[slot] = job
            job.age_s += elapsed_s
            job.known = growth is not None and elapsed_s > 0
            if growth is None or not elapsed_s:
                continue
            requests, size = uncopied(growth, copies)
            iops, bandwidth = requests / elapsed_s, size / elapsed_s
            if job.partial and job.work < work(iops, bandwidth):
                # It began late in its first interval, so those rates were too low.
                job = by_slot[slot] = JobLoad(job.first_seen, job.age_s, known=True)
            job.partial = slot in new
            i1, i5, i15, b1, b5, b15 = job.sums
            i1 += g1 * (iops - i1)
            b1 += g1 * (bandwidth - b1)
            job.sums = (
                i1, i5 + g5 * (iops - i5), i15 + g15 * (iops - i15),
                b1, b5 + g5 * (bandwidth - b5), b15 + g15 * (bandwidth - b15),
            )  # fmt: skip
            job.seen_s += elapsed_s
            job.weight = weight = job.weight + g1 * (1 - job.weight)
            job.totals = job.totals[0] + requests, job.totals[1] + size
            job.peaks = max(job.peaks[0], i1 / weight), max(job.peaks[1], b1 / weight)
            job.work = (i1 + b1 / REQUEST_BYTES) / weight

    def allow_for_clock(self, claims: dict[str, Claim], now: int) -> None:
        """A job that starts in the future ran before the clock was set back: we saw it later."""
        for slot, claim in claims.items():
            if (claim.started or 0) > now + CLOCK_SLACK_S and (job := self.by_slot.get(slot)):
                job.first_seen = max(job.first_seen or 0, claim.started or 0)

    def compare_with(self, series: dict[str, Means], copies: int) -> None:
        """Take the storage's own 1-minute averages, of which the jobs' shares are parts."""
        minute = {name: means[0] or 0.0 for name, means in series.items()}
        # A young job's average covers less time than the storage's, so the sum is a bound too.
        running = sum(job.work for job in self.by_slot.values())
        self.jobs_work = max(
            running, work(minute["ExecuteIOPS"], minute["ExecuteIOBandwidth"]), 1e-9
        )
        disks = work(minute["ExecuteDeviceIOPS"], minute["ExecuteDeviceBandwidth"])
        mirrored = work(minute["ExecuteIOPSWrite"], minute["ExecuteIOBandwidthWrite"])
        self.disks_work = max(self.jobs_work, disks - (copies - 1) * mirrored)
        self.disks_busy = minute["ExecuteDeviceBusy"] / 100

    def of(self, slot: str, claim: Claim) -> Optional[JobLoad]:
        """A cgroup can outlast its job: one that we saw before this job started is not its own."""
        job = self.by_slot.get(slot)
        older = job and job.first_seen and claim.started and job.first_seen < claim.started
        return None if older else job

    def claim(self, slot: str, claims: dict[str, Claim]) -> Claim:
        claim = claims.get(slot, Claim())
        return claim if self.of(slot, claim) or slot not in self.by_slot else Claim()

    def heaviest(self) -> Optional[str]:
        return max(self.by_slot, key=lambda slot: self.by_slot[slot].work, default=None)

    def top_part(self) -> float:
        """The heaviest job's part of what all jobs do."""
        slot = self.heaviest()
        return self.by_slot[slot].work / self.jobs_work if slot else 0
