"""The load on one storage: what jobs do to it, and what its disks report."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.model.averages import UNKNOWN, WINDOWS, Averages, Means
from condor_io_hook.model.ledger import Counted, Growth, Ledger, add
from condor_io_hook.model.rates import DiskRate, disk_rate, uncopied, work
from condor_io_hook.model.sample import Sample, Storage


class Interval(NamedTuple):
    """What happened on one storage between two samples."""

    elapsed_s: float
    source: str
    total: Optional[Growth]  # per second
    jobs: dict[str, Optional[Growth]]  # in the whole interval
    new_jobs: set[str]
    disks: dict[str, Optional[DiskRate]]
    devices: dict[str, Optional[DiskRate]]

    def disks_work(self, copies: int) -> float:
        """What the disks did in a second."""
        return sum(work(*uncopied(rate, copies)) for rate in self.disks.values() if rate)


@dataclass
class Load:
    ledgers: dict[str, Ledger] = field(default_factory=dict)  # by parent cgroup
    lasting: tuple[str, ...] = ()
    averages: Averages = field(default_factory=Averages)

    def measure(self, storage: Storage, before: Optional[Sample], after: Sample) -> Interval:
        elapsed_s = after.clock - before.clock if before else 0.0
        if storage.lasting and storage.lasting != self.lasting:
            self.ledgers, self.lasting = {}, storage.lasting  # other devices, other counters
        disks, devices = (
            {
                name: before and disk_rate(before.disks.get(name), after.disks.get(name), elapsed_s)
                for name in names
            }
            for names in (storage.disks, storage.devices)
        )
        total, jobs, new = Counted(None, {}, set())
        if storage.per_job and not after.no_job_io:
            source = "cgroup"
            total, jobs, new = self._count_jobs(storage, after, elapsed_s)
        else:
            source = "device" if devices else "none"
            self.ledgers = {}
            rates = [rate[:4] for rate in devices.values() if rate]
            total = add(rates) if rates and len(rates) == len(devices) else None
        if total:
            copies = storage.counted_copies
            total = (total[0], total[1] / copies, total[2], total[3] / copies)
        return Interval(elapsed_s, source, total, jobs, new, disks, devices)

    def _count_jobs(self, storage: Storage, sample: Sample, elapsed_s: float) -> Counted:
        self.ledgers = {path: self.ledgers.get(path) or Ledger() for path in sample.parents}
        totals, jobs, new = [], {}, set()
        for path, parent in sample.parents.items():
            counted = self.ledgers[path].advance(parent, storage, sample.clock, elapsed_s)
            jobs.update(counted.jobs)
            new.update(counted.new)
            if parent.exists:
                totals.append(counted.total)
        known = [total for total in totals if total]
        if not elapsed_s or (totals and not known) or (jobs and not storage.lasting):
            return Counted(None, jobs, new)
        reads, writes, read_bytes, write_bytes = (amount / elapsed_s for amount in add(known))
        return Counted((reads, writes, read_bytes, write_bytes), jobs, new)

    def average(self, interval: Interval) -> dict[str, Means]:
        """Return every series of this storage, by attribute name."""
        latest: dict[str, Optional[float]] = {}
        for name, first in ("ExecuteIOPS", 0), ("ExecuteIOBandwidth", 2):
            read, write = interval.total[first : first + 2] if interval.total else (None, None)
            latest[name + "Read"], latest[name + "Write"] = read, write
            latest[name] = None if read is None or write is None else read + write
        own = list(latest)
        for disk, rate in interval.disks.items():
            for field_name in ("iops", "bandwidth", "wait_ms", "queue", "busy"):
                latest[f"{disk} {field_name}"] = rate and getattr(rate, field_name)
        means = self.averages.add(latest, interval.elapsed_s)

        def of_disks(field_name: str) -> list[Means]:
            return [means[f"{disk} {field_name}"] for disk in interval.disks]

        return {
            **{name: means[name] for name in own},
            "ExecuteDeviceIOPS": _sum(of_disks("iops")),
            "ExecuteDeviceBandwidth": _sum(of_disks("bandwidth")),
            "ExecuteDeviceLatency": _worst(
                list(map(_latency, of_disks("wait_ms"), of_disks("iops")))
            ),
            "ExecuteDeviceQueue": _worst(of_disks("queue")),
            "ExecuteDeviceBusy": _worst(of_disks("busy")),
        }


def _sum(series: list[Means]) -> Means:
    """A sum that lacks a disk would be wrong, so it is unknown."""
    if not series or UNKNOWN in series:
        return UNKNOWN
    return tuple(sum(mean or 0.0 for mean in window) for window in zip(*series))


def _worst(series: list[Means]) -> Means:
    windows = zip(UNKNOWN, *series)
    return tuple(max((m for m in window if m is not None), default=None) for window in windows)


def _latency(wait_ms: Means, iops: Means) -> Means:
    """Weigh by requests. Once less than half a request is left in a window, it is unknown."""
    return tuple(
        wait / rate if wait is not None and rate and rate * 60 * window >= 0.5 else None
        for wait, rate, window in zip(wait_ms, iops, WINDOWS)
    )
