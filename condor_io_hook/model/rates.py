"""Rates of disks, CPU and pressure between two samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from condor_io_hook.model.sample import Disk, Parent, Sample

_WRAP_MS = 1 << 32  # diskstats keeps its times in 32 bits; a long queue wraps them within hours

REQUEST_BYTES = 128 << 10


def work(iops: float, bandwidth: float) -> float:
    """Put small and large requests on one scale: moving 128 KiB is as much as one request.

    That is about where bandwidth takes over from IOPS, on spinning disks and on flash.
    """
    return iops + bandwidth / REQUEST_BYTES


def uncopied(counts: Sequence[float], copies: int) -> tuple[float, float]:
    """Return requests and bytes, without the further copies that a mirror or RAID writes."""
    return counts[0] + counts[1] / copies, counts[2] + counts[3] / copies


class DiskRate(NamedTuple):
    """The first five are per second."""

    reads: float
    writes: float
    read_bytes: float
    write_bytes: float
    wait_ms: float
    busy: float  # percent
    queue: float
    in_flight: int
    hung: bool  # it held requests all the while, and finished none

    @property
    def iops(self) -> float:
        return self.reads + self.writes

    @property
    def bandwidth(self) -> float:
        return self.read_bytes + self.write_bytes


def disk_rate(before: Disk | None, after: Disk | None, elapsed_s: float) -> DiskRate | None:
    if before is None or after is None:
        return None
    counts = [new - old for new, old in zip(after[:4], before)]
    wait_ms, busy_ms, queue_ms = (
        (new - old) % _WRAP_MS for new, old in zip(after[4:7], before[4:])
    )
    if min(counts) < 0 or max(wait_ms, busy_ms, queue_ms) >= _WRAP_MS // 2:
        return None  # another device has taken the name
    reads, writes, read_bytes, write_bytes = (count / elapsed_s for count in counts)
    return DiskRate(
        reads,
        writes,
        read_bytes,
        write_bytes,
        wait_ms=wait_ms / elapsed_s,
        busy=min(100.0, busy_ms / elapsed_s / 10),
        queue=queue_ms / elapsed_s / 1000,
        in_flight=after.in_flight,
        hung=bool(before.in_flight and after.in_flight)
        and not any(counts)
        and before.others == after.others,
    )


def part_of_time(before_us: int | None, after_us: int | None, elapsed_s: float) -> float | None:
    """Return a microsecond counter's growth as a fraction of the time."""
    if before_us is None or after_us is None or after_us < before_us:
        return None
    return (after_us - before_us) / elapsed_s / 1e6


def pressure(before_us: int | None, after_us: int | None, elapsed_s: float) -> float | None:
    part = part_of_time(before_us, after_us, elapsed_s)
    return None if part is None else min(100.0, 100 * part)


def _pairs(before: Sample, after: Sample) -> list[tuple[Parent | None, Parent]]:
    """Pair each parent that exists with its past; None where it was made in between."""
    return [
        (old if old.exists and old.inode == new.inode else None, new)
        for path, new in after.parents.items()
        if new.exists and (old := before.parents.get(path))
    ]


def _parents_known(before: Sample, after: Sample) -> bool:
    existing = [path for path, parent in after.parents.items() if parent.exists]
    return bool(after.parents) and all(path in before.parents for path in existing)


def jobs_pressure(before: Sample, after: Sample, key: str) -> float | None:
    """Pressures of several parents do not add up, so the worst one stands for all."""
    pairs = _pairs(before, after)
    if not _parents_known(before, after):
        return None
    if not pairs:  # no job has run yet: nothing waits, if the kernel measures waiting at all
        return 0.0 if key in after.stalled_us and not after.no_job_io else None
    elapsed_s = after.clock - before.clock
    values = [
        pressure(old.stalled_us.get(key) if old else 0, new.stalled_us.get(key), elapsed_s)
        for old, new in pairs
    ]
    return max((value for value in values if value is not None), default=None)


def job_cpus(before: Sample, after: Sample) -> float | None:
    if not _parents_known(before, after):
        return None
    elapsed_s = after.clock - before.clock
    total = 0.0
    for old, new in _pairs(before, after):
        cores = part_of_time(old.cpu_us if old else 0, new.cpu_us, elapsed_s)
        if cores is None:
            return None
        for name, other in new.others.items():
            was = old.others.get(name) if old else None
            used_us = was.cpu_us if was and was.inode == other.inode else 0
            cores -= part_of_time(used_us, other.cpu_us, elapsed_s) or 0.0
        total += max(0.0, cores)
    return total
