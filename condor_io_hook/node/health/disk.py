"""How hard one device of the stack works, judged against its own best.

Busy time, pressure and IOPS each mislead alone. What marks overload on any device is that
requests take several times as long as they need to, while several of them are in flight.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.guess import LONGEST_MS, guess_ms
from condor_io_hook.node.health.knowledge import OVERLOAD_SLOWDOWN, expected, key_of, scaled
from condor_io_hook.node.health.learning import SEEK_MS, Learner, Point
from condor_io_hook.node.health.states import LEAVING_MARGIN
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.disks import (
    DISCARDS,
    FLUSHES,
    DiskRate,
    Requests,
    by_requests_in_flight,
)
from condor_io_hook.node.sample import Known, Layer

SMOOTHING_S = 15
OVERLOAD_QUEUE = 3.7  # four jobs that each keep a request in flight
OVERLOAD_BUSY = 60  # percent; a device that is idle between its bursts keeps up
SICK_S = 20  # of such evidence, since a single request can wait for a disk to spin up
SICK_FACTOR = 5
SMALL_BYTES = 32 << 10
NOTABLE_DECLINE = 2
SELDOM_PERCENT = 10  # requests that take less of the time hold no others up


class Recent(NamedTuple):
    """One interval of a device, or the smoothed past. Times are milliseconds per second."""

    iops: float = 0.0  # with discards and flushes
    weighted_iops: float = 0.0
    wait_ms: float = 0.0
    queue: float = 0.0
    busy: float = 0.0
    judged_ms: float = 0.0  # what those requests took whose best is known
    best_ms: float = 0.0  # what they would have taken at best
    guessed_ms: float = 0.0  # the same of all requests, with a guess where it is not known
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
        known = self.best_ms > 0 and self.judged_ms >= self.wait_ms / 20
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


@dataclass
class DiskLoad:
    recent: Recent = field(default_factory=Recent)
    averages: Averages = field(default_factory=Averages)  # which give that
    latest: Recent = field(default_factory=Recent, compare=False)  # of the last interval alone
    hung_s: float = 0.0
    recovering: int = 0  # samples after a hang whose times are not true
    slow_s: float = 0.0
    learner: Learner = field(default_factory=Learner)
    identity: str = ""
    recalled: bool = False  # whether what was remembered of it has been taken up
    main_key: str = ""  # of the requests that last took most of its time

    def add(self, rate: DiskRate, layer: Layer, now: Point, elapsed_s: float, alone: bool) -> None:
        """`now.queue` counts requests that wait further down too. `alone` says it is one drive."""
        self.latest = Recent()
        if rate.hung:  # reads like an idle disk, so it must not enter the averages
            self.hung_s += elapsed_s
            return
        if self.hung_s >= SMOOTHING_S:
            self.recovering = 3  # the whole wait of a hang lands in the two samples at its end
            self.averages, self.recent = Averages(), Recent()
        self.hung_s, self.recovering = 0.0, max(0, self.recovering - 1)
        if self.recovering:
            rate, now = by_requests_in_flight(rate), now._replace(queue=max(1, rate.in_flight))
        kinds = [seen for seen in rate.requests if seen.wait_ms > 0 and rate.consistent]
        learns, sick = bool(kinds) and not self.recovering, False
        if learns:
            main = max(kinds, key=lambda seen: seen.wait_ms)
            self.main_key = key_of(main.kind, main.size)
            sick = _is_sick(self.learner.known, main, now.queue, bool(layer.rotational))
        for seen in rate.requests if rate.consistent and not self.recovering else ():
            others_ms = sum(other.wait_ms for other in kinds if other is not seen)
            is_main = others_ms < max(seen.wait_ms, 10 * SELDOM_PERCENT)
            self.learner.learn(seen, now, elapsed_s, bool(layer.rotational), is_main)
        if rate.requests or not rate.in_flight:
            self.slow_s = min(max(0.0, self.slow_s + elapsed_s * (1 if sick else -1)), 2 * SICK_S)
        self.latest = self._judged(rate, kinds, now.queue, alone, sick)
        if learns and self.knows_these_requests and not sick:
            self.learner.note_slowdown(now.queue, self.latest.slowdown or 1.0, elapsed_s)
        self.recent = Recent(*self.averages.smooth(self.latest._asdict(), elapsed_s, SMOOTHING_S))

    def _judged(
        self, rate: DiskRate, kinds: list[Requests], queue: float, alone: bool, sick: bool
    ) -> Recent:
        known, judged_ms, best_ms, guessed_ms = self.learner.known, 0.0, 0.0, 0.0
        for seen in kinds:
            ms, is_known = expected(known, seen, queue)
            own = known.bests.get(key_of(seen.kind, seen.size))
            if own and own.record_ms:  # a sick disk is held to what it once could do
                ms = min(ms, scaled(own.record_ms, own.size, seen.size)) if sick else ms
                likely_ms = SICK_FACTOR * LONGEST_MS * weighted_iops(1, seen.size)
            else:
                likely_ms = ms if known.is_measured else guess_ms(seen, rate, queue, alone)
                likely_ms = max(likely_ms, seen.latency_ms * _surely_at_once(known) / queue)
            judged_ms += is_known * seen.wait_ms
            best_ms += is_known * seen.rate * ms
            guessed_ms += seen.rate * min(ms, likely_ms)
        by_kind = {seen.kind: seen for seen in rate.requests}
        discards, flushes = (by_kind.get(k) or Requests(k, 0, 0, 0) for k in (DISCARDS, FLUSHES))
        wait_ms = sum(seen.wait_ms for seen in rate.requests)
        return Recent(
            iops=rate.iops + discards.rate + flushes.rate,
            weighted_iops=weighted_iops(rate.iops, rate.bandwidth),
            wait_ms=wait_ms,
            queue=rate.queue,
            busy=rate.busy,
            judged_ms=judged_ms,
            best_ms=best_ms,
            guessed_ms=guessed_ms or wait_ms,
            discards=discards.rate,
            discard_ms=discards.wait_ms,
            flushes=flushes.rate,
            flush_ms=flushes.wait_ms,
        )

    @property
    def knows_these_requests(self) -> bool:
        best = self.learner.known.bests.get(self.main_key)
        return bool(best and best.record_ms)

    @property
    def is_as_known(self) -> bool:
        if self.knows_these_requests:
            best = self.learner.known.bests[self.main_key]
            return best.ms < NOTABLE_DECLINE * best.record_ms
        return self.learner.known.is_measured

    @property
    def has_a_queue(self) -> bool:
        now = self.latest
        return now.queue >= OVERLOAD_QUEUE * LEAVING_MARGIN and now.busy >= OVERLOAD_BUSY

    @property
    def has_become_slow(self) -> bool:
        return self.slow_s >= SICK_S

    def in_trouble(self, margin: float = 1.0) -> bool:
        sick = self.has_become_slow and self.recent.busy >= OVERLOAD_BUSY * margin
        return sick or self.recent.overloaded(margin)


def _surely_at_once(known: Known) -> float:
    """No guess may go below this. A device that was full at every load may serve just one."""
    shortest_queue = min((best.queue for best in known.bests.values()), default=1)
    return known.at_once / 2 if known.at_once >= shortest_queue else 0.0


def _is_sick(known: Known, seen: Requests, queue: float, spins: bool) -> bool:
    """Return whether it is far slower than it once was, beyond a longer queue and any seek.

    Only of flash that was measured can we say that no seek, cache or rate limit explains less.
    """
    if not (best := known.bests.get(key_of(seen.kind, seen.size))):
        return False
    once_ms = scaled(best.record_ms or best.ms, best.size, seen.size)
    now_ms = seen.latency_ms / max(1.0, queue / best.queue)
    no_seek = best.measured and seen.size <= SMALL_BYTES and not spins
    margin_ms = min(SEEK_MS, 2 * SICK_FACTOR * once_ms) if no_seek else SEEK_MS
    return now_ms >= max(SICK_FACTOR * once_ms, once_ms + margin_ms)


def while_busy(rate: DiskRate) -> float:
    """Return the requests in flight while there are any. A burst has a small mean queue too."""
    return max(1.0, 100 * rate.queue / rate.busy) if rate.busy else 1.0
