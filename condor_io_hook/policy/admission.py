"""How many heavy jobs the disk can serve, and how many untried ones may start.

This is congestion control. Jobs last for hours and are never taken back, so the ceiling
grows only on evidence from a ceiling that is in use, and never past what that evidence covers.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from condor_io_hook.measure.averages import kept
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.verdict.best_latency import LIGHT_QUEUE
from condor_io_hook.verdict.disk import Recent
from condor_io_hook.verdict.heavy_jobs import Count, JobKinds
from condor_io_hook.verdict.states import OVERLOADED, Condition

SETTLE_S = 20  # after the number of heavy jobs has changed, before the disk is believed
IN_USE_PERCENT = 10
IDLE_BELOW_PERCENT, FULL_PERCENT = 75, 90
USE_MEMORY_S = 600
FIRST_WAVE = 3  # of a user of whom we know nothing: three heavy jobs do not overload a disk
WAVE_GROWTH = 4  # untried jobs for each one that proved light


class Limits(NamedTuple):
    ceiling: int
    start_limit: int
    first_wave: int


def headroom(disk: Recent) -> float:
    """Return by what factor the heavy load could change before more only adds waiting.

    A disk that serves one request at a time is saturated as soon as they stretch. One that
    serves many has a soft knee, and gives its last tenth only at a larger stretch.
    """
    allowed = min(2.75, 1.4 + 0.2 * math.log2(max(disk.queue, 1.0)))
    by_latency = allowed / disk.likely_slowdown
    if disk.slowdown is None:  # a longer queue must show whether it buys throughput
        by_latency = max(min(1.0, by_latency), min(2.0, 1 / max(disk.latency_ms, 1e-3)))
    by_idle_time = FULL_PERCENT / max(disk.busy, 1.0) if disk.busy < IDLE_BELOW_PERCENT else 0.0
    one_more = 1.01 if disk.queue < LIGHT_QUEUE else 0.0  # nothing waits yet
    return max(by_latency, by_idle_time, one_more)


@dataclass
class Admission:
    ceiling: int = 1  # the first job runs alone, and so teaches the disk's light-load latency
    most_heavy: float = 0.0  # lately
    heavy: int = 0
    steady_s: float = 0.0

    def adjust(self, count: Count, disk: Recent, condition: Condition, elapsed_s: float) -> None:
        heavy = count.heavy
        self.steady_s = self.steady_s + elapsed_s if heavy <= self.heavy else 0.0
        self.heavy = heavy
        self.most_heavy = max(heavy, self.most_heavy * kept(elapsed_s, USE_MEMORY_S))
        room = headroom(disk)
        if condition.state == OVERLOADED:
            self.ceiling = min(self.ceiling, max(1, int(heavy * min(room, 0.75))))
        elif condition.only_looks_idle:
            self.ceiling = min(self.ceiling, max(1, heavy - 1))
        elif heavy >= self.ceiling and self.steady_s >= SETTLE_S:
            in_use = heavy > count.suspects or disk.busy >= IN_USE_PERCENT
            if room > 1 and in_use:
                self.ceiling = max(heavy + 1, int(heavy * min(room, 2)))
            elif room < 0.8 and heavy > 2:
                self.ceiling = min(self.ceiling, heavy - 1)
        # The next flood may be of other jobs than those from which the ceiling was learned.
        self.ceiling = min(self.ceiling, max(1, round(2 * self.most_heavy)))

    def limits(
        self, count: Count, kinds: JobKinds, condition: Condition, settings: Settings
    ) -> Limits:
        """The admin's bounds come last, and of those the upper one wins."""
        troubled = condition.troubled
        ceiling = self.ceiling + (0 if troubled else int(2 * kinds.cleared))
        ceiling = max(ceiling, settings.min_heavy_jobs)
        ceiling = min(ceiling, settings.max_heavy_jobs or ceiling)
        first_wave = 1 if troubled or count.heavy >= ceiling else FIRST_WAVE
        start_limit = max(FIRST_WAVE, 0 if troubled else round(WAVE_GROWTH * kinds.proven))
        return Limits(ceiling, start_limit, first_wave)
