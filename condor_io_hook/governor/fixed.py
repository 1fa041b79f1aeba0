"""The admin's fixed limits, divided among the io.max settings that make them up."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from condor_io_hook.common.text import short
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.governor import io_max
from condor_io_hook.governor.calibration import Calibration
from condor_io_hook.node.counts import IDLE
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.sample import Limit, Sample

EXACT_ENOUGH_STEPS = 100
BINDING = 0.85  # jobs that use this much of a fixed limit are held by it


@dataclass
class Fixed:
    """Of one storage."""

    owed: dict[str, float] = field(default_factory=dict)  # what rounding has withheld
    reached: bool = False

    def limits(
        self, sample: Sample, interval: Interval, settings: Settings, kernel: Calibration
    ) -> list[Limit]:
        storage = interval.storage
        max_iops, max_bandwidth = settings.max_iops, settings.max_bandwidth
        self.reached = False
        if not (max_iops or max_bandwidth) or not storage.permanent:
            return []
        reads, writes, read_bytes, write_bytes = interval.total or IDLE
        uses = (max_iops, reads + writes), (max_bandwidth, read_bytes + write_bytes)
        self.reached = any(limit and used >= BINDING * limit for limit, used in uses)

        holders = _holders(sample)
        parts = io_max.parts(storage) * _sharers(holders, interval) * kernel.excess
        value = io_max.setting(
            _leaving(max_bandwidth, write_bytes, parts),
            _leaving(max_bandwidth, read_bytes, parts),
            self._granted("reads", _leaving(max_iops, writes, parts), kernel),
            self._granted("writes", _leaving(max_iops, reads, parts), kernel),
        )
        knobs = {"IO_HOOK_MAX_IOPS": max_iops, "IO_HOOK_MAX_BANDWIDTH": max_bandwidth}
        reason = " and ".join(f"{name} is {short(limit)}" for name, limit in knobs.items() if limit)
        return [
            Limit("fixed", path, "io.max", device, value, reason)
            for path in holders
            for device in storage.permanent
        ]

    def _granted(self, direction: str, iops: float | None, kernel: Calibration) -> float | None:
        """The kernel rounds IOPS down, so a low limit takes turns at the two nearest rates."""
        if iops is None or not io_max.SLICES_PER_S <= iops < EXACT_ENOUGH_STEPS * kernel.step:
            return iops
        low, high = io_max.neighbours(iops, kernel.step)
        due = iops + (0 if kernel.leaks else self.owed.get(direction, 0.0))
        chosen = high if high - due <= due - low else low
        self.owed[direction] = due - chosen
        return math.ceil(chosen)


def _holders(sample: Sample) -> dict[str, list[str]]:
    """Return the slots under each cgroup that gets a limit.

    Docker's parent has other programs, and with CGROUP_ALL_DAEMONS the jobs' parent has the startd.
    """
    holders = {}
    for path, parent in sample.parents.items():
        has_others = bool(parent.others)  # guard: False
        if parent.shared or has_others:
            holders.update({slot: [slot] for slot in parent.jobs})
        elif parent.exists:
            holders[path] = list(parent.jobs)
    return holders


def _sharers(holders: dict[str, list[str]], interval: Interval) -> float:
    """Return by how much to divide the limit. What the light holders leave goes to the others."""
    with_jobs = [slots for slots in holders.values() if slots]
    if len(with_jobs) < 2:
        return 1
    uses = [sum(interval.rate_of(slot).weighted for slot in slots) for slots in with_jobs]
    large = [use for use in uses if use >= max(uses) / 2]
    return round(len(large) * sum(uses) / sum(large), 1) if any(uses) else len(uses)


def _leaving(limit: float | None, other: float, parts: float) -> float | None:
    """The kernel limits reads and writes apart, so each gets what the other leaves, or half."""
    if not limit:
        return None
    step = limit / 50  # so that the setting is not rewritten for every stray request
    return (limit - min(other // step * step, limit / 2)) / parts
