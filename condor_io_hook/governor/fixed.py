"""The admin's fixed limits, divided among the io.max settings that make them up."""

from __future__ import annotations

from dataclasses import dataclass, field

from condor_io_hook.governor import io_max
from condor_io_hook.measure.storage import Interval
from condor_io_hook.sample import Limit, Sample
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.text import short

EXACT_ENOUGH_IOPS = 1000
BINDING = 0.85  # jobs that use this much of a fixed limit are held by it


@dataclass
class Fixed:
    """Of one storage."""

    owed: dict[str, float] = field(default_factory=dict)  # what rounding has withheld
    reached: bool = False

    def limits(self, sample: Sample, interval: Interval, settings: Settings) -> list[Limit]:
        storage = interval.storage
        max_iops, max_bandwidth = settings.max_iops, settings.max_bandwidth
        self.reached = False
        if not (max_iops or max_bandwidth) or not storage.permanent:
            return []
        reads, writes, read_bytes, write_bytes = interval.total or (0, 0, 0, 0)
        uses = (max_iops, reads + writes), (max_bandwidth, read_bytes + write_bytes)
        self.reached = any(limit and used >= BINDING * limit for limit, used in uses)

        parents = {path: parent for path, parent in sample.parents.items() if parent.exists}
        parts = io_max.parts(storage) * max(1, sum(bool(p.jobs) for p in parents.values()))
        value = io_max.setting(
            _leaving(max_bandwidth, write_bytes, parts),
            _leaving(max_bandwidth, read_bytes, parts),
            self._in_tens("reads", _leaving(max_iops, writes, parts)),
            self._in_tens("writes", _leaving(max_iops, reads, parts)),
        )
        knobs = {"IO_HOOK_MAX_IOPS": max_iops, "IO_HOOK_MAX_BANDWIDTH": max_bandwidth}
        reason = " and ".join(f"{name} is {short(limit)}" for name, limit in knobs.items() if limit)
        return [
            Limit("fixed", path, "io.max", device, value, reason)
            for path in parents
            for device in storage.permanent
        ]

    def _in_tens(self, direction: str, iops: float | None) -> float | None:
        """The kernel rounds IOPS down to tens, so a low limit takes turns at the two nearest."""
        if iops is None or not io_max.SLICES_PER_S <= iops < EXACT_ENOUGH_IOPS:
            return iops
        due = iops + self.owed.get(direction, 0.0)
        tens = round(due / io_max.SLICES_PER_S) * io_max.SLICES_PER_S
        self.owed[direction] = due - tens
        return tens


def _leaving(limit: float | None, other: float, parts: float) -> float | None:
    """The kernel limits reads and writes apart, so each gets what the other leaves, or half."""
    if not limit:
        return None
    step = limit / 50  # so that the setting is not rewritten for every stray request
    return (limit - min(other // step * step, limit / 2)) / parts
