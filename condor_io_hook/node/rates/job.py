"""The one record of a job on a storage: its last reading, its averages and its totals."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Optional

from condor_io_hook.node.counts import Rate, weighted_iops
from condor_io_hook.node.rates.averages import UNKNOWN, ZEROS, Means, Three, gains, means
from condor_io_hook.node.sample import IOStat


@dataclass
class Mark:
    """A cgroup's last good reading."""

    STORED_AS_LIST: ClassVar[bool] = True

    inode: int = 0
    io: Optional[IOStat] = None
    missed_s: float = 0.0  # for how long it could not be read after that


class JobFigures(NamedTuple):
    iops: Means = UNKNOWN
    bandwidth: Means = UNKNOWN
    peak_iops: Optional[float] = None  # the highest 1-minute average, like the next
    peak_bandwidth: Optional[float] = None
    mean_iops: Optional[float] = None  # over the whole run, like the next
    mean_bandwidth: Optional[float] = None
    peak_share: float = 0.0
    throttled_s: float = 0.0
    short_of_memory_s: float = 0.0


@dataclass
class Job(Mark):
    first_seen: Optional[int] = None  # Unix time; None in a copied tree
    age_s: float = 0.0
    partial: bool = False  # all that we have is the interval in which it started
    known: bool = False  # whether the latest interval could be read

    # The averages are decaying sums, to be divided by the weight of averaged_s.
    averaged_s: float = 0.0
    iops: Three = ZEROS
    bandwidth: Three = ZEROS
    beside: tuple[float, float] = (0.0, 0.0)  # a minute's, of both on neighbouring volumes
    weighted_iops: float = 0.0  # over a minute, with what it does beside
    peak_iops: float = 0.0
    peak_bandwidth: float = 0.0

    # The totals. Its means over the whole run are those of the first three.
    seen_s: float = 0.0
    requests: float = 0.0
    bytes: float = 0.0
    other_requests: float = 0.0  # beside, and in a first interval that the means leave out
    other_bytes: float = 0.0
    measured_s: float = 0.0  # without the time before its start, suspensions and hangs
    unsure_s: float = 0.0  # its first interval, until we know how much of that it has run
    waited_s: float = 0.0
    throttled_s: float = 0.0

    # These grow only while it stands out.
    peak_share: float = 0.0  # percent of the disks' load
    short_of_memory_s: float = 0.0
    heavy_s: float = 0.0  # of its present spell
    heavy_at: float = 0.0
    culprit_s: float = 0.0

    def forget_averages(self) -> None:
        self.averaged_s = self.weighted_iops = self.heavy_s = self.culprit_s = 0.0
        self.iops, self.bandwidth, self.beside = ZEROS, ZEROS, (0.0, 0.0)

    def forget_first_interval(self) -> None:
        """It began late in that interval, so those rates were too low."""
        self.forget_averages()
        self.other_requests += self.requests
        self.other_bytes += self.bytes
        self.seen_s = self.requests = self.bytes = self.peak_iops = self.peak_bandwidth = 0.0
        self.peak_share = 0.0

    def add_beside(self, rate: Rate, elapsed_s: float, gain: float) -> None:
        iops, bandwidth = self.beside
        self.beside = (
            iops + gain * (rate.iops - iops),
            bandwidth + gain * (rate.bandwidth - bandwidth),
        )
        self.weighted_iops += weighted_iops(*self.beside) / gains(self.averaged_s)[0]
        self.other_requests += rate.iops * elapsed_s
        self.other_bytes += rate.bandwidth * elapsed_s

    @property
    def all_requests(self) -> float:
        return self.requests + self.other_requests

    @property
    def all_bytes(self) -> float:
        return self.bytes + self.other_bytes

    @property
    def bandwidth_on_disks(self) -> float:
        """Over a minute, on any volume of them."""
        if not (self.known and self.averaged_s):
            return 0.0
        return (self.bandwidth[0] + self.beside[1]) / gains(self.averaged_s)[0]

    def figures(self) -> JobFigures:
        if not self.seen_s:
            return JobFigures()
        weights = gains(self.averaged_s)
        is_known = self.known and self.averaged_s
        return JobFigures(
            iops=means(self.iops, weights) if is_known else UNKNOWN,
            bandwidth=means(self.bandwidth, weights) if is_known else UNKNOWN,
            peak_iops=self.peak_iops,
            peak_bandwidth=self.peak_bandwidth,
            mean_iops=self.requests / self.seen_s,
            mean_bandwidth=self.bytes / self.seen_s,
            peak_share=self.peak_share,
            throttled_s=self.throttled_s,
            short_of_memory_s=self.short_of_memory_s,
        )
