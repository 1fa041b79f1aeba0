"""From a report to the limits that should hold now. Nothing here touches the world."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from condor_io_hook.governor import io_max
from condor_io_hook.governor.background import Background
from condor_io_hook.governor.throttle import Reading, Throttle
from condor_io_hook.model.directory import Directory
from condor_io_hook.model.load import Interval
from condor_io_hook.model.monitor import Monitor
from condor_io_hook.model.rates import work
from condor_io_hook.model.report import Report
from condor_io_hook.model.sample import Limit, Sample, Storage
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.states import OVERLOADED, STALLED
from condor_io_hook.output.text import short

TURN_S = 20
EXACT_ENOUGH_IOPS = 1000
QUEUEING_MARGIN = 0.7  # of what counts as an overload
BINDING = 0.85  # jobs that use this much of a fixed limit are held by it


@dataclass
class Planner:
    throttles: dict[str, Throttle] = field(default_factory=dict)  # by directory
    backgrounds: dict[str, Background] = field(default_factory=dict)
    owed: dict[str, float] = field(default_factory=dict)  # what rounding has withheld
    throttled: list[str] = field(default_factory=list)  # the directories whose jobs feel a limit

    def plan(self, report: Report, monitor: Monitor, settings: Settings) -> list[Limit]:
        sample = report.sample
        self.throttled = []
        background = {slot for slot, c in sample.claims.items() if c.background and not c.exempt}
        limits = list(_spare_cpu(sample, background))
        for directory in report.directories:
            storage, interval = directory.storage, directory.interval
            known = monitor.directories[storage.directory]
            limits += self._fixed(sample, storage, interval, settings)
            throttle = self._throttle(sample, storage, interval, known, settings)
            spare = self._background(storage, interval, background & interval.jobs.keys())
            # A job under both limits takes the lower.
            by_slot = {}
            for kind, slots, total, reason in sorted(
                throttle + spare, key=lambda p: -p[2] / len(p[1])
            ):
                total /= len(storage.lasting) / storage.counted_copies
                for slot, value in io_max.share_out(
                    total, slots, int(sample.clock / TURN_S)
                ).items():
                    by_slot[slot] = [
                        Limit(kind, slot, "io.max", d, value, reason) for d in storage.lasting
                    ]
            limits += [limit for slot in sorted(by_slot) for limit in by_slot[slot]]
        # Two directories can be partitions of one disk, which has a single line in io.max.
        return list({limit[1:4]: limit for limit in limits}.values())

    def _fixed(
        self, sample: Sample, storage: Storage, interval: Interval, settings: Settings
    ) -> Iterator[Limit]:
        parents = [path for path, parent in sample.parents.items() if parent.exists]
        if not (settings.max_iops or settings.max_bandwidth) or not storage.lasting:
            return
        in_use = [path for path in parents if sample.parents[path].jobs]
        parts = len(storage.lasting) / storage.counted_copies * max(1, len(in_use))
        reads, writes, read_bytes, write_bytes = interval.total or (0, 0, 0, 0)
        values: list[float | None] = []
        for limit, read, write in (
            (settings.max_bandwidth, read_bytes, write_bytes),
            (settings.max_iops, reads, writes),
        ):
            values += [limit and _leaving(limit, other) / parts for other in (write, read)]
            if limit and read + write >= BINDING * limit:
                self.throttled.append(storage.directory)
        values[2:] = (self._in_tens(f"{i}{storage.directory}", v) for i, v in enumerate(values[2:]))
        knobs = (
            ("IO_HOOK_MAX_IOPS", settings.max_iops),
            ("IO_HOOK_MAX_BANDWIDTH", settings.max_bandwidth),
        )
        reason = " and ".join(f"{name} is {short(value)}" for name, value in knobs if value)
        for path in parents:
            for device in storage.lasting:
                yield Limit("fixed", path, "io.max", device, io_max.setting(*values), reason)

    def _in_tens(self, key: str, iops: float | None) -> float | None:
        """The kernel rounds IOPS down to tens, so a low limit takes turns at the two nearest."""
        if iops is None or not io_max.SLICES_PER_S <= iops < EXACT_ENOUGH_IOPS:
            return iops
        due = iops + self.owed.get(key, 0.0)
        tens = round(due / io_max.SLICES_PER_S) * io_max.SLICES_PER_S
        self.owed[key] = due - tens
        return tens

    def _throttle(
        self,
        sample: Sample,
        storage: Storage,
        interval: Interval,
        known: Directory,
        settings: Settings,
    ) -> list[tuple[str, list[str], float, str]]:
        throttle = self.throttles.setdefault(storage.directory, Throttle())
        verdict = known.verdict
        informed = (sample.time or 0) - (sample.claims_until or 0) <= settings.stale_after_s
        if (
            not (settings.throttle and informed)
            or interval.source != "cgroup"
            or verdict.state == STALLED
        ):
            throttle.slots = set()
            return []
        recent = {
            slot: load.work
            for slot, claim in sample.claims.items()
            if not claim.exempt and (load := known.jobs.of(slot, claim))
        }
        queues = (
            rate.queue
            for name, rate in interval.disks.items()
            if rate and verdict.disks[name].queueing(rate, QUEUEING_MARGIN)
        )
        latest = {slot: _job_work(interval, storage, slot) for slot in recent}
        reading = Reading(
            interval.disks_work(storage.disk_copies), max(queues, default=0), latest, recent
        )
        if throttle.slots:
            throttle.step(reading, sample.clock)
        elif verdict.state == OVERLOADED and verdict.jobs_cause_it and reading.queue:
            throttle.engage(max(reading.disk, verdict.all_work), reading, sample.clock)
        if not throttle.slots:
            return []
        self.throttled.append(storage.directory)
        reason = f"heavy jobs overloaded {','.join(storage.disks)}"
        return [("automatic", list(throttle.slots), throttle.allowance, reason)]

    def _background(
        self, storage: Storage, interval: Interval, slots: set[str]
    ) -> list[tuple[str, list[str], float, str]]:
        background = self.backgrounds.setdefault(storage.directory, Background())
        rates = [rate for rate in interval.disks.values() if rate]
        background.step(
            len(slots) if rates else 0,
            used=sum(_job_work(interval, storage, slot) for slot in slots),
            disk=interval.disks_work(storage.disk_copies),
            queue=max((rate.queue for rate in rates), default=0),
            busy=max((rate.busy for rate in rates), default=0),
        )
        if background.allowance is None:
            return []
        return [("background", list(slots), background.allowance, "others want the disk")]


def _leaving(limit: float, other: float) -> float:
    """The kernel limits reads and writes apart, so each gets what the other leaves, or half."""
    step = limit / 50  # so that the setting is not rewritten for every stray request
    return limit - min(other // step * step, limit / 2)


def _job_work(interval: Interval, storage: Storage, slot: str) -> float:
    reads, writes, read_bytes, write_bytes = interval.jobs.get(slot) or (0, 0, 0, 0)
    copies = storage.counted_copies
    return work(reads + writes / copies, read_bytes + write_bytes / copies) / (
        interval.elapsed_s or 1
    )


def _spare_cpu(sample: Sample, background: set[str]) -> Iterator[Limit]:
    """A weight counts only among siblings, so a parent of background jobs alone yields too."""
    for path, parent in sample.parents.items():
        slots = sorted(background & parent.jobs.keys())
        alone = (
            slots
            and not parent.others
            and not (parent.jobs.keys() & sample.claims.keys()) - background
        )
        for target in slots + ([path] if alone else []):
            yield Limit(
                "background", target, "cpu.idle", "", "1", "IO_HOOK_BACKGROUND is true for it"
            )
