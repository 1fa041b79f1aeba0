"""From two readings of a counter to a rate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from condor_io_hook.sample import Disk

_WRAP_MS = 1 << 32  # diskstats keeps its times in 32 bits; a long queue wraps them within hours

REQUEST_BYTES = 128 << 10


def weighted_iops(iops: float, bandwidth: float) -> float:
    """Put small and large requests on one scale: moving 128 KiB counts as one more request.

    That is about where bandwidth takes over from IOPS, on spinning disks and on flash.
    """
    return iops + bandwidth / REQUEST_BYTES


class Rate(NamedTuple):
    iops: float
    bandwidth: float

    @property
    def weighted(self) -> float:
        return weighted_iops(self.iops, self.bandwidth)


def uncopied(counts: Sequence[float], copies: int, elapsed_s: float = 1) -> Rate:
    """Take the reads, the writes and the bytes of each. Leave out the copies that RAID writes."""
    requests, size = counts[0] + counts[1] / copies, counts[2] + counts[3] / copies
    return Rate(requests / elapsed_s, size / elapsed_s)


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
