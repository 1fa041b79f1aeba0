"""Finding the limit that removes a disk's queue and keeps its throughput.

An overloaded disk shows its capacity. The heavy jobs are then held to what is left of a little
less than that. A limit hides whether it is still needed, so now and then it is raised until a
queue returns, which shows the capacity anew, or until the jobs no longer use it.

Jobs with large requests run in turns, as few at a time as get the disk's full throughput.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.governor.io_max import FLOOR
from condor_io_hook.node.health.load_bar import heavy_from

BEST_DUTY, LEAST_DUTY = 0.92, 0.75  # the part of the capacity that is used
LEAST_JOBS_PART = 0.25  # of the capacity, however much others want
PROBE_EVERY_S, PROBE_GAIN = 60, 1.3
JOINS_AT, LEAVES_AT = 0.6, 0.3  # a job's use of an equal share
LONGEST_ROUND = 16  # turns
LEAST_VICTIM_IOPS = 0.1
DEAD_BAND = 0.02  # every write restarts the kernel's accounting


class Reading(NamedTuple):
    """Weighted IOPS, but for the queue."""

    disk: float  # in the latest interval
    queue: float  # of the worst disk, in the latest interval, if it was queueing; else 0
    latest: dict[str, float]  # of each job that may be limited
    recent: dict[str, float]  # the same over a minute
    large: bool = False  # whether the requests are those of streams or of buffered writes

    def demand(self, slot: str) -> float:
        """The average bridges a bursty job's gaps, and the latest follows a raised limit."""
        return max(self.latest[slot], self.recent[slot])

    def heavy(self) -> set[str]:
        least = heavy_from(
            self.disk, self.queue, 100 * bool(self.queue), map(self.demand, self.latest)
        )
        return {slot for slot in self.latest if self.demand(slot) >= least}


@dataclass
class Throttle:
    slots: set[str] = field(default_factory=set)  # the jobs that bear the limit
    capacity: float = 0.0
    allowance: float = 0.0  # of those jobs together
    wanted: float = 0.0  # what that should yield
    yields: float = 1.0  # how much of an allowance is really used
    duty: float = BEST_DUTY
    boost: float = 1.0  # above 1 while probing
    probe_at: float = 0.0
    settling: bool = False
    at_a_time: int = 0  # the jobs that have their turn; 0 where all run together
    turn: int = 0
    before_widening: float = 0.0  # the disk's load with half as many at a time, while probing

    def engage(self, capacity: float, reading: Reading, clock: float) -> None:
        self.slots, self.capacity = reading.heavy(), capacity
        self.allowance, self.yields, self.duty, self.boost = 0.0, 1.0, BEST_DUTY, 1.0
        self.at_a_time, self.before_widening = int(reading.large), 0.0
        self.probe_at, self.settling = clock + PROBE_EVERY_S / (4 if reading.large else 1), True
        self._allow(reading)

    def adjust(self, reading: Reading, clock: float) -> None:
        self.turn += 1
        share = (min(self.allowance, self.wanted) if self.at_a_time else self.allowance) / len(
            self.slots
        )
        self.slots = reading.heavy() | {
            slot
            for slot in reading.latest
            if reading.demand(slot) >= share * (LEAVES_AT if slot in self.slots else JOINS_AT)
        }
        waiting = [slot for slot in reading.latest if reading.demand(slot) >= LEAST_VICTIM_IOPS]
        if not self.slots or len({*self.slots, *waiting}) < 2:  # one job alone harms nobody
            self.slots = set()
            return
        used = sum(reading.latest[slot] for slot in self.slots)
        if self.settling:  # the queue that we have just cut off is still draining
            self.settling = False
        elif self.boost > 1:
            self._probe(reading, clock)
        else:
            self._cruise(reading, used)
            if clock >= self.probe_at:
                self.boost = PROBE_GAIN
        self._allow(reading)

    def _probe(self, reading: Reading, clock: float) -> None:
        no_gain = reading.disk < 1.15 * self.before_widening
        if reading.queue or no_gain:
            if self.before_widening and no_gain:
                self.at_a_time = max(1, self.at_a_time // 2)
            most = max(reading.disk if reading.queue else 0.0, self.before_widening / BEST_DUTY)
            self.capacity, self.before_widening = max(most, 0.9 * self.capacity), 0.0
            self.boost, self.probe_at, self.settling = 1.0, clock + PROBE_EVERY_S, True
        elif self.at_a_time and not self._is_reached(reading):
            self.at_a_time, self.before_widening = 2 * self.at_a_time, reading.disk
            self.boost *= PROBE_GAIN
        else:
            self.boost, self.before_widening = self.boost * PROBE_GAIN, 0.0

    def _cruise(self, reading: Reading, used: float) -> None:
        if not reading.queue:
            self.duty = min(BEST_DUTY, self.duty + 0.01)
        elif reading.disk < 0.9 * self.duty * self.capacity:  # the disk has become slower
            self.capacity += (reading.disk - self.capacity) / 2
            return
        else:
            self.duty = max(LEAST_DUTY, self.duty - 0.02)
        # Jobs want unequal shares, and one that both reads and writes gets more than its own.
        # But while none reaches its limit, something else holds them, and more would not help.
        if reading.queue and self.yields < 1:
            self.yields = min(1.0, self.yields * PROBE_GAIN)
        elif self._is_reached(reading):
            self.yields += (min(3.0, max(0.3, used / self.allowance)) - self.yields) / 3

    def _is_reached(self, reading: Reading) -> bool:
        """Return whether some job uses about all that its limit gives."""
        part = 0.6 / self.at_a_time if self.at_a_time else 0.9 / len(self.slots)
        most = max(reading.latest[slot] for slot in self.slots)
        return self.allowance > FLOOR * len(self.slots) and most >= part * self.allowance

    def _allow(self, reading: Reading) -> None:
        if self.at_a_time:
            self.at_a_time = max(self.at_a_time, math.ceil(len(self.slots) / LONGEST_ROUND))
        if self.at_a_time >= len(self.slots):
            self.at_a_time, self.before_widening = 0, 0.0
        others = max(0.0, reading.disk - sum(reading.latest[slot] for slot in self.slots))
        if self.boost == 1:
            self.wanted = max(LEAST_JOBS_PART * self.capacity, self.duty * self.capacity - others)
        allowance = max(FLOOR * len(self.slots), self.wanted * self.boost / self.yields)
        if abs(allowance - self.allowance) > DEAD_BAND * allowance:
            self.allowance = allowance
