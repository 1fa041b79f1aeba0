"""Choosing the few jobs that stand out enough for attributes of their own."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job
from condor_io_hook.node.rates.jobs import JobLoads

MAX_STANDING_OUT = 8  # the startd's cost grows steeply with the number of tagged ads
STANDS_OUT_IOPS = 10.0  # weighted; on a disk that is half busy, a twentieth of its load is enough
INCUMBENT_BONUS = 1.5  # keeps jobs of like load from trading places at every sample
LONGEST_PAUSE_S = 50  # of a heavy job; the kernel writes its dirty pages about every half minute


def home_of(slot: str, storages: list[JobLoads]) -> tuple[Job, JobLoads]:
    """Return a job's load on the storage that it uses most, and that storage's."""
    homes = [(jobs.by_slot[slot], jobs) for jobs in storages if slot in jobs.by_slot]
    return max(homes or [(Job(), storages[0])], key=lambda home: home[0].weighted_iops)


@dataclass
class TopJobs:
    """For its history's sake, a job stays until it ends or a heavier one needs its place."""

    slots: list[str] = field(default_factory=list)

    def choose(self, storages: list[JobLoads], victims: Iterable[str], elapsed_s: float) -> None:
        """The `victims` of eviction are always among them, since their ads carry the reason."""
        ranks: dict[str, float] = {}
        incumbents = set(self.slots)
        for jobs in storages:
            bar = min(STANDS_OUT_IOPS, jobs.disks_iops / 20 if jobs.disks_busy >= 0.5 else math.inf)
            for slot, job in jobs.by_slot.items():
                if job.weighted_iops < bar and slot not in incumbents:
                    continue
                stays = slot in incumbents and job.age_s > elapsed_s
                if stays or job.weighted_iops >= bar:
                    rank = job.weighted_iops * (INCUMBENT_BONUS if stays else 1)
                    ranks[slot] = max(rank, ranks[slot]) if slot in ranks else rank
        ranks.update((s, math.inf) for s in victims if any(s in jobs.by_slot for jobs in storages))
        self.slots = heapq.nlargest(MAX_STANDING_OUT, ranks, key=ranks.__getitem__)


def follow_spells(jobs: dict[str, Job], interval: Interval, bar: float, overload: bool) -> None:
    """Count for how long each of these jobs has been heavy, and one of them the culprit.

    `bar` is the least weighted IOPS of a heavy job. `overload` says that jobs cause one.
    """
    for slot, job in jobs.items():
        if interval.clock - job.heavy_at > LONGEST_PAUSE_S + interval.elapsed_s:
            job.heavy_s = 0.0
        if job.known and not job.partial and interval.load_of(slot) >= bar > 0:
            job.heavy_s, job.heavy_at = job.heavy_s + interval.elapsed_s, interval.clock
    heavy = [job for job in jobs.values() if job.heavy_s and overload]
    culprit = max(
        heavy,
        key=lambda job: job.weighted_iops * (INCUMBENT_BONUS if job.culprit_s else 1),
        default=None,
    )
    for job in jobs.values():
        job.culprit_s = job.culprit_s + interval.elapsed_s if job is culprit else 0.0
