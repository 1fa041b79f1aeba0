"""The best latency that we assume while a device has not shown its own.

A load that never varies cannot tell a full disk from a large array or a network volume. So the
guess is generous, and finds only an overload that no likely device could explain otherwise.
"""

from __future__ import annotations

from typing import NamedTuple

from condor_io_hook.measure.rates import Requests, weighted_iops
from condor_io_hook.verdict.best_latency import Best, size_step
from condor_io_hook.verdict.curve import BENDING, STEEP

LONGEST_MS = 15.0  # three times this is more than any healthy device needs
LONGEST_GROWING_MS = 75.0  # the same for a device that still gives more with a longer queue
SPINNING_IOPS = 350  # a device that gives no more than this serves one request at a time
FLASH_IOPS, FLASH_MS = 75_000, 1 / 3  # one that gives more is flash, and needs no millisecond
MOST_AT_ONCE = 170  # three times this is more than any device is likely to serve well
LONG_QUEUE = 16  # a device that is full with no less than this has probably been so from a third
OTHER_SIZE_MARGIN = 1.3


class Shown(NamedTuple):
    """Of all kinds of request together."""

    queue: float
    iops: float
    most_iops: float  # ever
    steepness: float | None  # at the start of the curve of this mix


def guess_best_ms(seen: Requests, shown: Shown, bests: dict[str, Best]) -> float:
    queue, iops, most_iops, steep = shown
    if steep is not None and steep < BENDING:  # a longer queue still bought throughput
        return min(seen.latency_ms, LONGEST_GROWING_MS * weighted_iops(1, seen.size))
    small_ms = FLASH_MS if iops >= FLASH_IOPS else LONGEST_MS
    if most_iops < 2 * SPINNING_IOPS:
        small_ms = min(small_ms, 1000 * queue / SPINNING_IOPS / 3)
    at_once = queue / 3.5 if queue >= LONG_QUEUE and (steep or 0) > STEEP else MOST_AT_ONCE
    ms = min(small_ms * weighted_iops(1, seen.size), seen.latency_ms * at_once / queue)
    sure = {key: best for key, best in bests.items() if best.is_sure}
    alike = [best for key, best in sure.items() if key.rpartition(" ")[0] == seen.kind]
    if alike:  # the nearest size, scaled as is usual
        nearest = min(alike, key=lambda best: abs(size_step(best.size) - size_step(seen.size)))
        return OTHER_SIZE_MARGIN * nearest.ms_at(seen.size)
    return ms
