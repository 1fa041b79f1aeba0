"""From two readings of a counter to a rate."""

from __future__ import annotations

import math
from typing import NamedTuple

from condor_io_hook.node.counts import Rate
from condor_io_hook.node.sample import Disk

_WRAP_MS = 1 << 32  # diskstats keeps its times in 32 bits; a long queue wraps them within hours

LARGEST_REQUEST = 1 << 30
TRICKLE = 10  # a device that holds so many times its mean queue is finishing only a trickle
READS, WRITES, DISCARDS, FLUSHES, BOTH = "reads", "writes", "discards", "flushes", "both"
LARGE_REQUEST_BYTES = 64 << 10  # as streams and buffered writers make them


class Requests(NamedTuple):
    """The finished requests of one kind, per second."""

    kind: str  # READS, WRITES, DISCARDS, FLUSHES, or a mix of BOTH that is timed as one
    rate: float
    bandwidth: float
    wait_ms: float

    @property
    def size(self) -> float:
        return self.bandwidth / self.rate

    @property
    def latency_ms(self) -> float:
        return self.wait_ms / self.rate


class DiskRate(NamedTuple):
    """The first five are per second, without discards and flushes."""

    reads: float
    writes: float
    read_bytes: float
    write_bytes: float
    wait_ms: float
    busy: float  # percent
    queue: float
    in_flight: int
    hung: bool  # it held requests all the while, and finished none or only a trickle of others
    requests: tuple[Requests, ...] = ()  # all that occupied it
    consistent: bool = True  # whether its counters agree with each other

    @property
    def load(self) -> Rate:
        return Rate(*self[:4])

    @property
    def iops(self) -> float:
        return self.reads + self.writes

    @property
    def bandwidth(self) -> float:
        return self.read_bytes + self.write_bytes


def is_replaced(before: Disk | None, after: Disk | None) -> bool:
    """Return whether all counters began again: another device has taken the name."""
    pairs = (
        [(old, new) for old, new in zip(before[:4], after[:4]) if old] if before and after else []
    )
    return bool(pairs) and all(new < old for old, new in pairs)


def disk_rate(before: Disk | None, after: Disk | None, elapsed_s: float) -> DiskRate | None:
    if before is None or after is None:
        return None
    if before == after and not (after.in_flight or after.suspended):
        return IDLE_DISK
    counts = [new - old for new, old in zip(after[:4], before[:4])]
    times = [(new - old) % _WRAP_MS for new, old in zip(_times(after), _times(before))]
    if min(counts) < 0 or after.others < before.others or max(times) >= _WRAP_MS // 2:
        return None
    reads, writes, read_bytes, write_bytes = (count / elapsed_s for count in counts)
    wait_ms, busy_ms, queue_ms, write_ms, discard_ms, flush_ms = (ms / elapsed_s for ms in times)
    # A flush's time is also in that of the write that asked for it, and so twice in the queue.
    twice_ms = min(flush_ms, write_ms)
    queue_ms = max(queue_ms - twice_ms, min(queue_ms, wait_ms + discard_ms))
    discards, flushes = after.discards - before.discards, after.flushes - before.flushes
    kinds = [
        Requests(READS, reads, read_bytes, wait_ms - write_ms),
        Requests(WRITES, writes, write_bytes, write_ms - twice_ms),
        Requests(DISCARDS, discards / elapsed_s, 0, discard_ms),
        Requests(FLUSHES, flushes / elapsed_s, 0, flush_ms),
    ]
    from_1_1_0 = after.write_wait_ms is None or before.write_wait_ms is None
    if from_1_1_0 or (writes and wait_ms and not write_ms and (counts[1] > 1000 or not reads)):
        kind = _timed_as_one(reads, writes)
        kinds[:2] = [Requests(kind, reads + writes, read_bytes + write_bytes, wait_ms)]
    if from_1_1_0:
        others = (after.others - before.others) / elapsed_s
        kinds[1:] = [
            Requests(FLUSHES if writes else DISCARDS, others, 0, max(0, queue_ms - wait_ms))
        ]
    finished = tuple(kind for kind in kinds if kind.rate > 0)
    waited_ms = sum(kind.wait_ms for kind in finished)
    holds = (before.in_flight and after.in_flight) or (before.suspended and after.suspended)
    # Held requests are missing from the time of the finished ones. Before Linux 5.0, as on EL8,
    # they do add to the queue's time.
    served = min(queue_ms, waited_ms) / 1000
    held = min(before.in_flight, after.in_flight)
    done = counts[0] + counts[1] + after.others - before.others
    behind_a_trickle = held > max(1, TRICKLE * served, done / elapsed_s / TRICKLE) and (
        done < held or busy_ms >= 900  # else we may have met two bursts
    )
    return DiskRate(
        reads, writes, read_bytes, write_bytes, wait_ms,
        busy=min(1000, busy_ms, queue_ms) / 10,  # the kernel's own figure counts whole clock ticks
        queue=queue_ms / 1000,
        in_flight=after.in_flight,
        hung=(bool(holds) and not done) or behind_a_trickle,
        requests=finished,
        consistent=busy_ms < 2000 and waited_ms / 2 - 1 <= queue_ms <= 2 * waited_ms + 1
        and all(kind.wait_ms >= 0 and kind.size <= LARGEST_REQUEST for kind in finished),
    )  # fmt: skip


def _timed_as_one(reads: float, writes: float) -> str:
    """A few reads can take most of the time beside cached writes, but seldom the reverse."""
    if reads >= 3 * writes or writes >= 50 * reads:
        return READS if reads > writes else WRITES
    return f"{BOTH} {round(math.log2(reads / writes))}"


def by_requests_in_flight(rate: DiskRate) -> DiskRate:
    """Where its times are not true, take the requests in flight at the end for its mean queue."""
    scale = 1000 * rate.in_flight / (sum(seen.wait_ms for seen in rate.requests) or math.inf)
    requests = tuple(seen._replace(wait_ms=scale * seen.wait_ms) for seen in rate.requests)
    busy = 100.0 * bool(rate.in_flight)
    return rate._replace(queue=rate.in_flight, busy=busy, requests=requests, consistent=True)


def _times(disk: Disk) -> tuple[int, ...]:
    write_ms = disk.write_wait_ms or 0
    return disk.wait_ms, disk.busy_ms, disk.queue_ms, write_ms, disk.discard_ms, disk.flush_ms


IDLE_DISK = DiskRate(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0, hung=False)


def part_of_time(before_us: int | None, after_us: int | None, elapsed_s: float) -> float | None:
    """Return a microsecond counter's growth as a fraction of the time."""
    if before_us is None or after_us is None or after_us < before_us:
        return None
    return (after_us - before_us) / elapsed_s / 1e6


def pressure(before_us: int | None, after_us: int | None, elapsed_s: float) -> float | None:
    part = part_of_time(before_us, after_us, elapsed_s)
    return None if part is None else min(100.0, 100 * part)
