"""Load-like averages over 1, 5 and 15 minutes."""

import math
from dataclasses import dataclass, field
from typing import Optional

WINDOWS = (1, 5, 15)  # minutes

Means = tuple[Optional[float], ...]  # one for each window
UNKNOWN: Means = (None,) * len(WINDOWS)


def gains(elapsed_s: float) -> list[float]:
    """Return, for each window, the weight of the latest `elapsed_s` seconds."""
    return [-math.expm1(-elapsed_s / (60 * window)) for window in WINDOWS]


@dataclass
class Averages:
    """Named series. Each is normalised by the weight it has seen, so it starts true."""

    sums: dict[str, list[float]] = field(default_factory=dict)
    weights: dict[str, list[float]] = field(default_factory=dict)

    def add(self, values: dict[str, Optional[float]], elapsed_s: float) -> dict[str, Means]:
        """Take each series' mean over the latest interval and return its averages.

        An unknown value ages the past and reads as unknown: old data must not pass for
        new. A series that is left out is forgotten.
        """
        gain = gains(elapsed_s)
        nothing = [0.0] * len(WINDOWS)
        sums, weights, means = {}, {}, {}
        for name, value in values.items():
            amount, known = value or 0.0, float(value is not None)
            sums[name] = [s + g * (amount - s) for s, g in zip(self.sums.get(name, nothing), gain)]
            weights[name] = [
                w + g * (known - w) for w, g in zip(self.weights.get(name, nothing), gain)
            ]
            means[name] = (
                tuple(s / w for s, w in zip(sums[name], weights[name])) if known else UNKNOWN
            )
        self.sums, self.weights = sums, weights
        return means
