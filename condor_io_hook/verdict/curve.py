"""A device's response curve under one mix of requests: the latency at each length of the queue."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

STEPS_PER_DOUBLING = 2
CLEAR_CHANGE = 1.8  # two queues that differ by this factor can be compared in spite of noise
SOME_CHANGE = 1.3
FRESH_S = 900  # an older point may be of a disk that has changed since
FLAT, BENDING, STEEP = 0.4, 0.75, 0.9  # see steepness


class CurvePoint(NamedTuple):
    queue: float  # requests in flight while the device is busy
    latency_ms: float
    clock: float
    busy: float = 1.0  # the part of the time

    @property
    def iops(self) -> float:
        return 1000 * self.queue / self.latency_ms


def _longer(high: CurvePoint, low: CurvePoint) -> float:
    """Return how many times longer one queue is, both in its bursts and on average.

    A volume with limited IOPS saves up for a burst, and serves it faster than it could go on.
    """
    return high.queue / low.queue * min(1.0, high.busy / low.busy)


def steepness(queue_ratio: float, latency_ratio: float) -> float:
    """Return 0 if a longer queue brought only more throughput, and 1 if it brought only waiting."""
    return math.log(latency_ratio) / math.log(queue_ratio)


@dataclass
class Curve:
    points: dict[str, CurvePoint] = field(default_factory=dict)  # by the queue's step

    def add(self, new: CurvePoint) -> None:
        step = str(round(STEPS_PER_DOUBLING * math.log2(new.queue)))
        old = self.points.get(step, new)
        if new.clock - old.clock < FRESH_S:
            queue, latency_ms = (math.sqrt(a * b) for a, b in zip(old[:2], new))
            new = CurvePoint(queue, latency_ms, new.clock, math.sqrt(old.busy * new.busy))
        self.points[step] = new

    def unqueued_ms(self, now: CurvePoint) -> Optional[float]:
        """Return a latency without waiting, if the curve is flat from here to another point."""
        fresh = (point for point in self.points.values() if now.clock - point.clock < FRESH_S)
        found = [
            min(low.latency_ms, high.latency_ms)
            for low, high in (sorted((point, now)) for point in fresh)
            if (longer := _longer(high, low)) >= CLEAR_CHANGE
            and abs(steepness(longer, high.latency_ms / low.latency_ms)) < FLAT
            and 1 / 1.5 < high.latency_ms / low.latency_ms < 1.5
        ]
        return min(found, default=None)

    @property
    def steepness_at_start(self) -> Optional[float]:
        """Of the shortest queues seen. Near 1, the device was full even then."""
        low, *rest = sorted(self.points.values())
        found = [
            steepness(longer, point.latency_ms / low.latency_ms)
            for point in rest
            if (longer := _longer(point, low)) >= SOME_CHANGE
        ]
        return min(found[:2], default=None)
