"""The decaying average, which works like the load average. Every other average is made of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Optional

Three = tuple[float, float, float]  # one for each window
Means = tuple[Optional[float], ...]

WINDOWS = (1, 5, 15)  # minutes
WINDOWS_S: Three = (60.0, 300.0, 900.0)
ZEROS: Three = (0.0, 0.0, 0.0)
UNKNOWN: Means = (None, None, None)
_UNSEEN = ZEROS, ZEROS


def kept(elapsed_s: float, window_s: float) -> float:
    """Return the part of the past that is left after `elapsed_s` seconds."""
    return math.exp(-elapsed_s / window_s)


def gains(elapsed_s: float, windows_s: Three = WINDOWS_S) -> Three:
    """Return, for each window, the weight of the latest `elapsed_s` seconds."""
    a, b, c = windows_s
    return -math.expm1(-elapsed_s / a), -math.expm1(-elapsed_s / b), -math.expm1(-elapsed_s / c)


def means(sums: Three, weights: Three) -> Three:
    """Each sum is divided by the weight that it has seen, so that it is true from the start."""
    return sums[0] / weights[0], sums[1] / weights[1], sums[2] / weights[2]


@dataclass
class Averages:
    """Named series, each as its sums and weights. One that is left out is forgotten."""

    series: dict[str, tuple[Three, Three]] = field(default_factory=dict)

    def add(
        self, values: dict[str, Optional[float]], elapsed_s: float, windows_s: Three = WINDOWS_S
    ) -> dict[str, Means]:
        """Return the averages. An unknown value gives none: old data must not pass for new."""
        gain_a, gain_b, gain_c = gains(elapsed_s, windows_s)
        old, self.series, found = self.series, {}, dict.fromkeys(values, UNKNOWN)
        for name, value in values.items():  # spelled out, as each sample has dozens of series
            (a, b, c), (weight_a, weight_b, weight_c) = old.get(name, _UNSEEN)
            amount, seen = (0.0, 0.0) if value is None else (value, 1.0)
            a, b, c = (
                a + gain_a * (amount - a),
                b + gain_b * (amount - b),
                c + gain_c * (amount - c),
            )
            weight_a += gain_a * (seen - weight_a)
            weight_b += gain_b * (seen - weight_b)
            weight_c += gain_c * (seen - weight_c)
            self.series[name] = (a, b, c), (weight_a, weight_b, weight_c)
            if value is not None:
                found[name] = a / weight_a, b / weight_b, c / weight_c
        return found

    def smooth(self, values: dict[str, float], elapsed_s: float, window_s: float) -> list[float]:
        """The same for known values and a single window, in the order of `values`."""
        found = self.add({**values}, elapsed_s, (window_s, window_s, window_s))
        return [found[name][0] or 0.0 for name in values]

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.series.pop(name, None)
