"""The few jobs that stand out enough for attributes of their own, and what they suffer."""

import heapq
import math
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model import rates
from condor_io_hook.model.averages import Averages
from condor_io_hook.model.jobs import JobLoad, JobLoads
from condor_io_hook.model.report import JobReport
from condor_io_hook.model.sample import Detail, Sample

MAX_STANDING_OUT = 8  # the startd's cost grows steeply with the number of tagged ads
STANDS_OUT_WORK = 10.0  # or a twentieth of a disk that is fully used
INCUMBENT_BONUS = 1.5  # keeps jobs of like load from trading places at every sample


@dataclass
class Spotlight:
    """For its history's sake, a job stays until it ends or a heavier one needs its place."""

    slots: list[str] = field(default_factory=list)
    averages: dict[str, Averages] = field(default_factory=dict)  # of the jobs read in detail

    def step(
        self,
        loads: list[JobLoads],
        evictions: dict[str, str],
        before: Optional[Sample],
        after: Sample,
    ) -> list[JobReport]:
        """`evictions` has the reason for each job that is to go. Its ad must carry that."""
        homes: dict[str, tuple[JobLoad, JobLoads]] = {}  # each job where it does most
        ranks: dict[str, float] = {}
        elapsed_s = after.clock - before.clock if before else 0.0
        for load in loads:
            bar = min(STANDS_OUT_WORK, load.disks_work / 20 if load.disks_busy >= 0.5 else math.inf)
            for slot, job in load.by_slot.items():
                if slot not in homes or job.work > homes[slot][0].work:
                    homes[slot] = job, load
                    if slot in self.slots and job.age_s > elapsed_s:
                        ranks[slot] = job.work * INCUMBENT_BONUS
                    elif job.work >= bar:
                        ranks[slot] = job.work
        ranks.update((slot, math.inf) for slot in evictions if slot in homes)
        self.slots = heapq.nlargest(MAX_STANDING_OUT, ranks, key=ranks.__getitem__)

        averages, self.averages = self.averages, {}
        reports = []
        for slot in {*self.slots, *after.details}:
            job, load = homes.get(slot, (JobLoad(), loads[0]))
            values = job.values()
            values["JobIOShare1"] = 100 * job.work / load.disks_work if job.known else None
            minute = self._detail_averages(slot, averages.get(slot), before, after)
            cpus_used = minute.pop("cpus")
            values.update(minute, JobIOEvictionUsage=evictions.get(slot))
            claim, detail = load.claim(slot, after.claims), after.details.get(slot)
            report = JobReport(
                slot, values, slot in self.slots, job.first_seen, claim, detail, cpus_used
            )
            reports.append((-job.work, -(cpus_used or 0), slot, report))
        return [entry[-1] for entry in sorted(reports)]

    def _detail_averages(
        self, slot: str, averages: Optional[Averages], before: Optional[Sample], after: Sample
    ) -> dict[str, Optional[float]]:
        unread = Detail(-1, None, {})
        old, new = (
            before.details.get(slot, unread) if before else unread,
            after.details.get(slot, unread),
        )
        if averages is None or old.inode != new.inode or (new.cpu_us or 0) < (old.cpu_us or 0):
            averages, old = Averages(), old if old.inode == new.inode else unread
        elapsed_s = after.clock - before.clock if before else 0.0
        latest = {"cpus": rates.part_of_time(old.cpu_us, new.cpu_us, elapsed_s)}
        for name, key in ("IO", "io some"), ("Cpu", "cpu some"), ("Memory", "memory some"):
            totals = old.stalled_us.get(key), new.stalled_us.get(key)
            latest[f"Job{name}Pressure1"] = rates.pressure(*totals, elapsed_s)
        self.averages[slot] = averages
        return {name: means[0] for name, means in averages.add(latest, elapsed_s).items()}
