"""Choosing the few jobs that stand out enough for attributes of their own."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from condor_io_hook.node.rates.jobs import JobLoad, JobLoads

MAX_STANDING_OUT = 8  # the startd's cost grows steeply with the number of tagged ads
STANDS_OUT_IOPS = 10.0  # weighted; on a disk that is half busy, a twentieth of its load is enough
INCUMBENT_BONUS = 1.5  # keeps jobs of like load from trading places at every sample


def home_of(slot: str, storages: list[JobLoads]) -> tuple[JobLoad, JobLoads]:
    """Return a job's load on the storage that it uses most, and that storage's."""
    homes = [(jobs.by_slot[slot], jobs) for jobs in storages if slot in jobs.by_slot]
    return max(homes or [(JobLoad(), storages[0])], key=lambda home: home[0].weighted_iops)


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
                stays = slot in incumbents and job.age_s > elapsed_s
                if stays or job.weighted_iops >= bar:
                    rank = job.weighted_iops * (INCUMBENT_BONUS if stays else 1)
                    ranks[slot] = max(rank, ranks[slot]) if slot in ranks else rank
        ranks.update((s, math.inf) for s in victims if any(s in jobs.by_slot for jobs in storages))
        self.slots = heapq.nlargest(MAX_STANDING_OUT, ranks, key=ranks.__getitem__)
