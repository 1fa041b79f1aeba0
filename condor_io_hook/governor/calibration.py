"""Checking what this kernel makes of a limit against what was asked.

It grants whole requests by the slice. Most kernels have ten slices a second, but some have fifty
on an SSD, and a limit of 137 IOPS then gives 100. On others, each write of a limit begins a new
slice, so that rewriting it often lets too much through.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from condor_io_hook.governor import io_max
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.sample import Limit

SHORT_SLICES_PER_S = 50
PROOFS = 3  # steps in a row, since a job can have such a rate by chance
TOO_MUCH = 1.15
HOLD_S, LARGE_CHANGE = 20, 1.25


def _numbers(limit: Limit) -> list[float]:
    """Return the values of io_max.KEYS."""
    return [float(word.partition("=")[2].replace("max", "inf")) for word in limit.value.split()]


@dataclass
class Calibration:
    """Of one storage."""

    step: int = io_max.SLICES_PER_S  # IOPS are granted in multiples of this
    excess: float = 1.0  # what gets through, against what was asked
    leaks: bool = False
    short_proofs: int = 0
    excess_proofs: int = 0
    written: dict[tuple[str, str], tuple[Limit, float]] = field(default_factory=dict)

    def check(self, interval: Interval) -> None:
        """Compare the interval with the limits that held during it."""
        short, most, parts = False, 0.0, io_max.parts(interval.storage)
        fixed = {limit.target for limit, _ in self.written.values() if limit.kind == "fixed"}
        for limit, _ in self.written.values():
            growth = interval.total if limit.kind == "fixed" else interval.jobs.get(limit.target)
            divided = limit.kind == "fixed" and (len(fixed) > 1 or limit.target in interval.jobs)
            if not growth or not interval.elapsed_s or divided:
                continue
            seconds = parts * (1 if limit.kind == "fixed" else interval.elapsed_s)
            for asked, amount in zip(_numbers(limit)[2:], growth):
                if io_max.SLICES_PER_S <= asked < 20 * SHORT_SLICES_PER_S:
                    got, coarse = amount / seconds, io_max.granted(asked, SHORT_SLICES_PER_S)
                    fine = io_max.granted(asked, io_max.SLICES_PER_S)
                    short |= coarse < 0.93 * fine and abs(got / coarse - 1) < 0.03
                    most = max(most, got / asked)
            if limit.kind == "fixed":
                most = max(most, *(got / parts / n for n, got in zip(_numbers(limit), growth[2:])))
        self.short_proofs = self.short_proofs + 1 if short else 0
        if self.short_proofs >= PROOFS:
            self.step = SHORT_SLICES_PER_S
        self.excess_proofs = self.excess_proofs + 1 if most > TOO_MUCH else 0
        if self.excess_proofs >= PROOFS:  # first write less often; if that fails, ask for less
            self.excess, self.leaks, self.excess_proofs = most if self.leaks else 1.0, True, 0
        elif 0.9 < most <= 1.02:
            self.excess = 1.0

    def to_write(self, limits: list[Limit], clock: float) -> list[Limit]:
        """Return the limits, with small changes put off where rewriting leaks."""
        before, self.written = self.written, {}
        for limit in limits:
            key = limit.target, limit.device
            old, since = before.get(key, (limit, clock))
            pairs = zip(_numbers(old), _numbers(limit))
            alike = all(a == b or 1 / LARGE_CHANGE < a / b < LARGE_CHANGE for a, b in pairs)
            keep = old == limit or (self.leaks and alike and clock - since < HOLD_S)
            self.written[key] = (old, since) if keep else (limit, clock)
        return [limit for limit, _ in self.written.values()]
