"""Whose load it is: the jobs', one job's alone, the daemons', or that of outside programs."""

import math
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.counts import IDLE, Rate, sum_of_rates
from condor_io_hook.node.health.disk import OVERLOAD_QUEUE, SMOOTHING_S, Recent
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.disks import FLUSHES
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.jobs import JobLoads

SHARE_S = 60  # cgroups count a request at its start and disks at its end, which can be far apart
LONE_SHARE, LONE_JOBS_SHARE = 0.8, 0.68
VICTIMS_QUEUE = 0.1  # between them, the other jobs wait for the disk a tenth of the time
JOURNAL_WRITES, JOURNAL_WRITE_BYTES = 3.5, 64 << 10  # the most that one write of a job brings on


@dataclass
class Blame:
    jobs_iops: float = 0.0  # weighted and over SHARE_S, like all_iops
    all_iops: float = 0.0
    others_waiting: float = 0.0  # requests in flight of all jobs but the heaviest
    averages: Averages = field(default_factory=Averages)  # which give the first two
    recent: Averages = field(default_factory=Averages)  # which gives the third
    known: bool = False
    lone_at: Optional[float] = None  # when one job last made nearly all of the load
    daemons_iops: float = 0.0  # as jobs_iops

    def add(self, interval: Interval, layers: list[str], jobs: JobLoads, device: Recent) -> None:
        """`layers` are those whose load matters: the disks, or one above that has the queue."""
        total = interval.total if interval.source == "cgroup" else None
        whole = interval.filesystem_load.weighted
        parts = [(load or IDLE).weighted for load in (total, interval.daemons)]
        ours = _with_journal(interval, sum_of_rates([total or IDLE, interval.daemons or IDLE]))
        everything = whole + interval.elsewhere_iops(layers)
        beside = min(interval.beside_iops, max(0.0, everything - ours))
        latest = {
            "jobs": ours * parts[0] / (sum(parts) or 1) + beside,
            "daemons": ours * parts[1] / (sum(parts) or 1),
            "all": everything,
        }
        elapsed_s = interval.elapsed_s if self.known else math.inf  # which forgets the past
        means = self.averages.smooth(latest, elapsed_s, SHARE_S)
        self.jobs_iops, self.daemons_iops, self.all_iops = means
        self.known = total is not None

        others = 0.0
        if jobs.heaviest and device.queue >= OVERLOAD_QUEUE / 2 and jobs.top_part() >= LONE_SHARE:
            rates = (interval.rate_of(slot).iops for slot in interval.jobs if slot != jobs.heaviest)
            swaps = (r.iops for slot, r in interval.beside.items() if slot != jobs.heaviest)
            others = (sum(rates) + sum(swaps)) * device.latency_ms / 1000
        (self.others_waiting,) = self.recent.smooth({"others": others}, elapsed_s, SMOOTHING_S)

    @property
    def jobs_share(self) -> Optional[float]:
        """The jobs' part of the load, from 0 to 1."""
        if not self.known:
            return None
        return min(1.0, self.jobs_iops / self.all_iops) if self.all_iops else 0.0

    @property
    def daemons_share(self) -> float:
        return min(1 - (self.jobs_share or 0.0), self.daemons_iops / (self.all_iops or math.inf))

    def jobs_cause(self, queue: float) -> bool:
        """Jobs do most of the I/O, or their part of the queue would be an overload alone."""
        share = self.jobs_share or 0.0
        return share >= 0.5 or (share >= 0.25 and share * queue >= OVERLOAD_QUEUE)

    def harms_only_itself(self, jobs: JobLoads, clock: float, margin: float) -> bool:
        """Return whether one job makes the queue, and no other job waits in it."""
        if (self.jobs_share or 0.0) >= LONE_JOBS_SHARE and jobs.top_part() >= LONE_SHARE:
            alone = self.others_waiting < VICTIMS_QUEUE * margin**4
            self.lone_at = clock if alone else None
            return alone
        # Its writes can outlast it.
        ended = jobs.running_iops < jobs.jobs_iops / 2
        return ended and self.lone_at is not None and clock - self.lone_at < SHARE_S


def _with_journal(interval: Interval, ours: Rate) -> float:
    """Return HTCondor's part of the filesystem's load, with what the journal writes for it.

    The journal is in no job's cgroup. Its writes are small, come with flushes where the disk has
    a cache, and are a few for each write of a job. More than that is a program outside HTCondor.
    """
    whole = interval.filesystem_load
    reads, writes, read_bytes, write_bytes = ours
    # A device counts requests after it has merged them, but the bytes stay the same.
    if whole.read_bytes:
        reads = min(reads, whole.reads * max(1, read_bytes / whole.read_bytes))
    if whole.write_bytes:
        writes = min(writes, whole.writes * max(1, write_bytes / whole.write_bytes))
    more, more_bytes = whole.writes - writes, whole.write_bytes - write_bytes
    if 0 < more <= JOURNAL_WRITES * writes and more_bytes <= JOURNAL_WRITE_BYTES * more:
        disks = filter(None, interval.disks.values())
        flushes = sum(seen.rate for rate in disks for seen in rate.requests if seen.kind == FLUSHES)
        part = min(1.0, JOURNAL_WRITES * flushes / more) if flushes else 1.0
        writes, write_bytes = writes + part * more, write_bytes + part * max(0.0, more_bytes)
    return Rate(reads, writes, read_bytes, write_bytes).weighted
