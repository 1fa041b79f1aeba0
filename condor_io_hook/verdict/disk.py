"""How hard one device of the stack works, judged against its own best.

Busy time, pressure and IOPS each mislead alone. What marks overload on any device is that
requests take several times as long as they need to, while several of them are in flight.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import Averages
from condor_io_hook.measure.rates import DISCARDS, FLUSHES, DiskRate, Requests, weighted_iops
from condor_io_hook.verdict.response import Estimate, Response

SMOOTHING_S = 15
OVERLOAD_QUEUE = 3.7  # four jobs that each keep a request in flight
OVERLOAD_SLOWDOWN = 3.0  # two thirds of a request's time is waiting
OVERLOAD_BUSY = 60  # percent; a device that is idle between its bursts keeps up
SICK_S = 20  # of such evidence, since a single request can wait for a disk to spin up


class Recent(NamedTuple):
    """One interval of a device, or the smoothed past. Times are milliseconds per second."""

    iops: float = 0.0  # with discards and flushes
    weighted_iops: float = 0.0
    wait_ms: float = 0.0
    queue: float = 0.0
    busy: float = 0.0
    judged_ms: float = 0.0  # these three are as in an Estimate
    best_ms: float = 0.0
    guessed_ms: float = 0.0
    discards: float = 0.0
    discard_ms: float = 0.0
    flushes: float = 0.0
    flush_ms: float = 0.0

    @property
    def latency_ms(self) -> float:
        return self.wait_ms / self.iops if self.iops else 0.0

    @property
    def slowdown(self) -> Optional[float]:
        """How many times longer a request takes than at best, if that is known."""
        known = self.best_ms > 0 and self.judged_ms >= self.wait_ms / 3
        return max(1.0, self.judged_ms / self.best_ms) if known else None

    @property
    def likely_slowdown(self) -> float:
        """The same, or a guess while the device has shown too little of itself."""
        return max(self.slowdown or 1.0, self.wait_ms / self.guessed_ms if self.guessed_ms else 1.0)

    def overloaded(self, margin: float = 1.0) -> bool:
        return (
            self.queue >= OVERLOAD_QUEUE * margin
            and self.busy >= OVERLOAD_BUSY * margin
            and self.likely_slowdown >= OVERLOAD_SLOWDOWN * margin
        )


def _recent(rate: DiskRate, estimate: Estimate) -> Recent:
    by_kind = {seen.kind: seen for seen in rate.requests}
    discards, flushes = (by_kind.get(k) or Requests(k, 0, 0, 0) for k in (DISCARDS, FLUSHES))
    wait_ms = sum(seen.wait_ms for seen in rate.requests)
    return Recent(
        rate.iops + discards.rate + flushes.rate, weighted_iops(rate.iops, rate.bandwidth), wait_ms,
        rate.queue, rate.busy, estimate.judged_ms, estimate.best_ms, estimate.guessed_ms or wait_ms,
        discards.rate, discards.wait_ms, flushes.rate, flushes.wait_ms,
    )  # fmt: skip


@dataclass
class DiskLoad:
    recent: Recent = field(default_factory=Recent)
    averages: Averages = field(default_factory=Averages)  # which give that
    latest: Recent = field(default_factory=Recent, compare=False)  # of the last interval alone
    hung_s: float = 0.0
    recovering: int = 0  # samples still to be left out after a hang
    slow_s: float = 0.0
    learned: Response = field(default_factory=Response)

    def add(self, rate: DiskRate, queue_below: float, elapsed_s: float, clock: float) -> None:
        self.latest = Recent()
        if rate.hung:  # reads like an idle disk, so it must not enter the averages
            self.hung_s += elapsed_s
            return
        if self.hung_s >= SMOOTHING_S:
            self.recovering = 2  # the whole wait of a hang lands in the samples at its end
            self.averages, self.recent = Averages(), Recent()
        self.hung_s = 0.0
        if self.recovering:
            self.recovering -= 1
            return
        queue = max(while_busy(rate), queue_below)
        estimate = self.learned.observe(rate, queue, elapsed_s, clock)
        if rate.requests or not rate.in_flight:
            change_s = elapsed_s if estimate.sick else -elapsed_s
            self.slow_s = min(max(0.0, self.slow_s + change_s), 2 * SICK_S)
        self.latest = _recent(rate, estimate)
        self.recent = Recent(*self.averages.smooth(self.latest._asdict(), elapsed_s, SMOOTHING_S))

    @property
    def has_become_slow(self) -> bool:
        return self.slow_s >= SICK_S

    def in_trouble(self, margin: float = 1.0) -> bool:
        sick = self.has_become_slow and self.recent.busy >= OVERLOAD_BUSY * margin
        return sick or self.recent.overloaded(margin)


def while_busy(rate: DiskRate) -> float:
    """Return the requests in flight while there are any. A burst has a small mean queue too."""
    return max(1.0, 100 * rate.queue / rate.busy) if rate.busy else 1.0
