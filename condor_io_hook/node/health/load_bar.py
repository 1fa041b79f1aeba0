"""The one definition of a heavy load."""

from __future__ import annotations

import math
from collections.abc import Iterable

from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.jobs import JobLoads

HEAVY_BUSY = 0.1  # a heavy job keeps the disk busy for this part of the time,
HEAVY_QUEUE = 0.5  # or has a request in flight for this part of it
VICTIMS_PART = 1 / 8


def heavy_from(disk_iops: float, queue: float, busy: float, loads: Iterable[float]) -> float:
    """Return the least weighted IOPS with which a job is heavy among jobs with these `loads`.

    On an overloaded disk even a few requests are in flight most of the time. So a job that gets
    far less than those that make the load is their victim, and is not heavy.
    """
    by_busy_time = disk_iops * HEAVY_BUSY * 100 / busy if busy else math.inf
    by_queue = disk_iops * HEAVY_QUEUE / queue if queue else math.inf
    if by_queue >= by_busy_time:
        return by_busy_time
    return min(by_busy_time, max(by_queue, VICTIMS_PART * typical(loads)))


def typical(loads: Iterable[float]) -> float:
    """Return the load of the job from which the average request comes."""
    each = list(loads)
    return sum(load * load for load in each) / sum(each) if any(each) else 0.0


def heavy_from_now(verdict: Verdict, interval: Interval, loads: JobLoads, throttled: bool) -> float:
    disk = verdict.worst[1]
    # Mirrors multiply a job's requests, and stripes divide them among the disks.
    scale = interval.disks_iops / (disk.latest.weighted_iops or math.inf) or 1
    each, recent = [load.weighted_iops for load in loads.by_slot.values()], disk.recent
    # Jobs can be the victims of file transfer, as of another job.
    rivals = [*each, verdict.blame.daemons_iops]
    least = heavy_from(recent.weighted_iops * scale, recent.queue, recent.busy, rivals)
    if throttled:  # jobs now wait before the disk, where it cannot show them
        least = min(least, typical(each) / 2) or least
    return least
