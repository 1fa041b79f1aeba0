"""The decaying average, which works like the load average. Every other average is made of it."""

import functools
import math
from dataclasses import dataclass, field
from typing import Optional

WINDOWS = (1, 5, 15)  # minutes
WINDOWS_S = tuple(60.0 * window for window in WINDOWS)

Means = tuple[Optional[float], ...]  # one for each window
UNKNOWN: Means = (None,) * len(WINDOWS)


def kept(elapsed_s: float, window_s: float) -> float:
    """Return the part of the past that is left after `elapsed_s` seconds."""
    return math.exp(-elapsed_s / window_s)


@functools.lru_cache(maxsize=64)
def gains(elapsed_s: float, windows_s: tuple[float, ...] = WINDOWS_S) -> tuple[float, ...]:
    """Return, for each window, the weight of the latest `elapsed_s` seconds."""
    return tuple(-math.expm1(-elapsed_s / window_s) for window_s in windows_s)


@dataclass
class Average:
    """One series. Each sum is divided by the weight that it has seen, so it starts true."""

    sums: tuple[float, ...] = (0.0,) * len(WINDOWS)
    weights: tuple[float, ...] = (0.0,) * len(WINDOWS)

    def add(self, value: Optional[float], gain: tuple[float, ...]) -> None:
        """Take the mean over the latest interval. An unknown one only ages the past."""
        amount, known = value or 0.0, 0.0 if value is None else 1.0
        self.sums = tuple([s + g * (amount - s) for s, g in zip(self.sums, gain)])
        self.weights = tuple([w + g * (known - w) for w, g in zip(self.weights, gain)])

    def means(self) -> tuple[float, ...]:
        return tuple([s / w for s, w in zip(self.sums, self.weights)])

    def fading(self, idle_s: float) -> float:
        """Return the factor by which so many seconds of zero would lower the first mean."""
        left = math.exp(-idle_s / WINDOWS_S[0])
        weight = self.weights[0] * left
        return weight / (weight + 1 - left)


@dataclass
class Averages:
    """Named series. One that is left out is forgotten."""

    series: dict[str, Average] = field(default_factory=dict)

    def add(
        self,
        values: dict[str, Optional[float]],
        elapsed_s: float,
        windows_s: tuple[float, ...] = WINDOWS_S,
    ) -> dict[str, Means]:
        """Return the averages. An unknown value gives none: old data must not pass for new."""
        gain, old = gains(elapsed_s, windows_s), self.series
        self.series = {name: old.get(name) or Average() for name in values}
        means: dict[str, Means] = {}
        for name, average in self.series.items():
            average.add(value := values[name], gain)
            means[name] = UNKNOWN if value is None else average.means()
        return means

    def smooth(self, values: dict[str, float], elapsed_s: float, window_s: float) -> list[float]:
        """The same for known values and a single window, in the order of `values`."""
        means = self.add({**values}, elapsed_s, (window_s,))
        return [means[name][0] or 0.0 for name in values]
