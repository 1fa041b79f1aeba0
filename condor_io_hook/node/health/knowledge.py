"""What is known of a device: its best latencies, and how many requests it serves at once.

Reads, writes, discards and flushes, and each size of them, have a best of their own, so that a
change of the mix is not taken for a slowdown.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.rates.disks import READS, WRITES, Requests
from condor_io_hook.node.sample import Best, Known, Measured

SMALL, LARGE = 4 << 10, 1 << 20  # the reads of the command measure
OVERLOAD_SLOWDOWN = 3.0  # two thirds of a request's time is waiting
WRITE_FACTOR = 2  # a write that was never seen alone may take so much longer than a read


class Expected(NamedTuple):
    ms: float  # for one request that does not wait
    known: bool  # else it is only the least that was seen, which may hold any amount of waiting


def key_of(kind: str, size: float) -> str:
    """Requests compare only with those of about their size: 4 KiB, 8 KiB, 16 KiB and so on."""
    return f"{kind} {round(math.log2(max(size, SMALL)))}"


def scaled(ms: float, size: float, to_size: float) -> float:
    return ms * weighted_iops(1, to_size) / weighted_iops(1, size)


def expected(known: Known, seen: Requests, queue: float) -> Expected:
    """Return how long one such request takes at best. `queue` is how many are in flight."""
    size = seen.size
    own = known.bests.get(key_of(seen.kind, size)) or Best(size, seen.latency_ms, queue)
    own_ms = scaled(own.ms, own.size, size)
    if own.record_ms:
        return Expected(own_ms, True)
    sure = {key: best for key, best in known.bests.items() if best.record_ms}
    bounds = [own_ms]
    for key, best in sure.items():
        if key.rpartition(" ")[0] == seen.kind:  # twice the bytes take at most twice the time
            bounds.append(best.ms * max(1, size / max(best.size, SMALL)))
    if by_measure_ms := _by_measure(known, seen):
        bounds.append(by_measure_ms)
    if known.was_full:
        # It serves no more of these at once than of others, unless a cache takes them: so what is
        # as quick as another request alone never makes an overload.
        quickest_ms = min((min(b.ms, scaled(b.ms, b.size, size)) for b in sure.values()), default=0)
        bounds.append(max(own_ms * known.at_once / own.queue, quickest_ms / OVERLOAD_SLOWDOWN))
    ms = max(min(bounds), own_ms / own.queue)
    is_known = known.was_full or (bool(by_measure_ms) and seen.kind == READS)
    return Expected(ms, is_known or seen.latency_ms >= OVERLOAD_SLOWDOWN * ms)


def _by_measure(known: Known, seen: Requests) -> float:
    """Return the most that it can take, by the two sizes that were measured. 0 is unknown."""
    small, large = (known.bests.get(key_of(READS, size)) for size in (SMALL, LARGE))
    if not (small and large and large.measured and seen.kind in (READS, WRITES)):
        return 0.0
    ms = small.ms + max(0, large.ms - small.ms) * max(0, seen.size - SMALL) / (LARGE - SMALL)
    return ms if seen.kind == READS else WRITE_FACTOR * ms


def as_measured(measured: Measured) -> Known:
    """A measurement replaces all that was learned before. One without figures only does that."""
    latencies = (SMALL, measured.read_ms), (LARGE, measured.large_read_ms)
    bests = {key_of(READS, size): Best(size, ms, 1, ms, True) for size, ms in latencies if ms}
    at_once = (measured.iops or 0) * (measured.read_ms or 0) / 1000
    return Known(bests, max(1.0, at_once), bool(at_once), measured.time, max(1.0, at_once))


def merged(own: Known, remembered: Known) -> Known:
    """The hook's file can be read after its first samples, or be older than its state."""
    if own.measured_at != remembered.measured_at:
        return max(own, remembered, key=lambda known: known.measured_at)
    sure = {key: best for key, best in own.bests.items() if best.record_ms}
    base = own if own.was_full and sure else remembered
    return base._replace(bests={**own.bests, **remembered.bests, **sure})
