"""A disk's response curve for the report: the latency at each length of its queue."""

from __future__ import annotations

import math
from typing import NamedTuple

from condor_io_hook.node.report import DirectoryReport

STEPS_PER_DOUBLING = 2


class CurvePoint(NamedTuple):
    queue: float  # requests in flight while the device is busy
    latency_ms: float

    @property
    def iops(self) -> float:
        return 1000 * self.queue / self.latency_ms


class Curves:
    """One for each device, and each kind and size of request. The latest intervals count most."""

    def __init__(self) -> None:
        self._points: dict[tuple[str, str], dict[int, CurvePoint]] = {}

    def add(self, directory: DirectoryReport) -> None:
        cause = directory.cause
        if not (cause.latest.busy and cause.latest.latency_ms):
            return
        new = CurvePoint(
            max(1, 100 * cause.latest.queue / cause.latest.busy), cause.latest.latency_ms
        )
        name = directory.storage.label(cause.device), cause.main_key
        points = self._points.setdefault(name, {})
        step = round(STEPS_PER_DOUBLING * math.log2(new.queue))
        points[step] = CurvePoint(*(math.sqrt(a * b) for a, b in zip(points.get(step, new), new)))

    def fullest(self) -> tuple[str, list[CurvePoint]]:
        """Return the device and the points of the curve that has most."""
        found = ((device, sorted(points.values())) for (device, _), points in self._points.items())
        return max(found, key=lambda each: len(each[1]), default=("", []))
