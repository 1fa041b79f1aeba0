"""The rule by which a disk is clearly slower than its peers. share/io-hook-alerts.yml has it too.

Both of its figures are medians, so a slow minority hardly moves them. Latencies are compared as
ratios: twice as slow is as far from the usual as twice as fast.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

FEWEST_DISKS = 5  # among fewer, two odd disks would decide what is usual
CLEARLY = 1.5  # about midway, as a ratio, between a usual disk and one that is twice as slow
SPREADS = 4  # where the whisker of a box plot ends: the quartile, and 1.5 times the box


class Peers(NamedTuple):
    usual_ms: float
    spread: float  # half of the disks are within this factor of the usual

    @classmethod
    def of(cls, latencies_ms: Sequence[float]) -> Peers:
        usual_ms = median(latencies_ms)
        return cls(usual_ms, median(max(ms / usual_ms, usual_ms / ms) for ms in latencies_ms))

    @property
    def slow_above_ms(self) -> float:
        return self.usual_ms * max(CLEARLY, self.spread**SPREADS)
