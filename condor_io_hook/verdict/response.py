"""What one device has shown of itself, and so how long its present requests would take at best.

It learns from ordinary load. Reads, writes, discards and flushes, and each size of them, have a
best latency of their own, so that a change of the mix is not taken for a slowdown.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import kept
from condor_io_hook.measure.rates import BOTH, READS, WRITES, DiskRate, Requests
from condor_io_hook.verdict.best_latency import MIN_REQUESTS, MIN_WAIT_MS, Best, Setting, size_step
from condor_io_hook.verdict.curve import BENDING, CLEAR_CHANGE, Curve, CurvePoint
from condor_io_hook.verdict.guess import Shown, guess_best_ms

MOST_CURVES = 8
FULL_SLOWDOWN = 2.0  # the device then surely serves as many requests at once as it can
FORGET_AT_ONCE_S = 3600
SEEK_MS = 25  # no healthy disk loses more time than this to a change in the pattern of access
SICK_FACTOR, SICK_FACTOR_FOR_SMALL_READS = 5, 10


class Estimate(NamedTuple):
    """Of one interval. The times are milliseconds of all requests together, per second."""

    judged_ms: float = 0.0  # what the requests took whose best is known; 0 if those are too few
    best_ms: float = 0.0  # what they would have taken at best
    guessed_ms: float = (
        0.0  # where the best is not sure: for all requests, from what disks are like
    )
    sick: bool = False


class _Expected(NamedTuple):
    seen: Requests
    ms: float  # for one of them
    known: bool
    sure: bool


@dataclass
class Response:
    bests: dict[str, Best] = field(default_factory=dict)  # by kind and size step: "reads 12"
    curves: dict[str, Curve] = field(default_factory=dict)  # by mix, the latest last
    mix: str = ""  # the latest
    at_once: float = 0.0  # the most requests that it was seen to serve at the same time
    was_full: bool = False  # whether that is also the most that it can

    @property
    def knows_a_best(self) -> bool:
        return any(best.is_sure for best in self.bests.values())

    @property
    def still_grows(self) -> bool:
        """Return whether a longer queue has bought throughput under the present mix."""
        curve = self.curves.get(self.mix)
        steep = curve.steepness_at_start if curve else None
        return steep is not None and steep < BENDING

    def observe(self, rate: DiskRate, queue: float, elapsed_s: float, clock: float) -> Estimate:
        """`queue` is how many requests were in flight here or further down, while any was."""
        kinds = [part for seen in rate.requests for part in self._by_direction(seen, rate)]
        total_ms, requests = sum(k.wait_ms for k in kinds), sum(k.rate for k in kinds)
        if not (rate.consistent and total_ms > 0):
            return Estimate()
        unqueued, steep = 0.0, None
        if requests * elapsed_s >= MIN_REQUESTS and total_ms * elapsed_s >= MIN_WAIT_MS:
            now = CurvePoint(queue, total_ms / requests, clock, rate.busy / 100 or 1.0)
            curve = self._curve_of(kinds)
            unqueued = 0.8 * (curve.unqueued_ms(now) or 0.0) / now.latency_ms
            curve.add(now)
            steep = curve.steepness_at_start
        sick = self._is_sick(kinds, queue)
        setting = Setting(elapsed_s, queue, unqueued, sick)
        expected = []
        for seen in kinds:
            key = _key(seen)
            best = self.bests.get(key) or self.bests.setdefault(key, Best(seen.size))
            best.learn(seen, setting)
            expected.append(self._expect(seen, best, queue))

        known = [each for each in expected if each.known]
        judged_ms = sum(each.seen.wait_ms for each in known)
        best_ms = sum(each.seen.rate * each.ms for each in known)
        if judged_ms < total_ms / 2:
            judged_ms = best_ms = 0.0
        if sum(each.seen.wait_ms for each in expected if each.sure) >= total_ms / 2:
            self._note_at_once(queue, judged_ms / best_ms, elapsed_s)
            return Estimate(judged_ms, best_ms, 0.0, sick)
        most = max((p.iops for c in self.curves.values() for p in c.points.values()), default=0)
        shown = Shown(queue, requests, most, steep)
        guesses = [guess_best_ms(each.seen, shown, self.bests) for each in expected]
        # All kinds wait in one queue, so those that are known speak for the others.
        longer = max(1.0, min((each.seen.latency_ms / each.ms for each in known), default=1.0))
        guessed_ms = sum(each.seen.rate * min(each.ms, ms) for each, ms in zip(expected, guesses))
        guessed_ms = min(guessed_ms, total_ms / longer)
        # A device that has served half as many at once is given the benefit of the doubt.
        return Estimate(judged_ms, best_ms, max(guessed_ms, total_ms * self.at_once / queue / 2))

    def _curve_of(self, kinds: list[Requests]) -> Curve:
        requests = sum(seen.rate for seen in kinds)
        self.mix = ", ".join(
            f"{_key(seen)} {share}"
            for seen in kinds
            if (share := round(5 * seen.rate / requests))
            or seen.wait_ms > sum(k.wait_ms for k in kinds) / 5
        )
        curve = self.curves[self.mix] = self.curves.pop(self.mix, Curve())
        if len(self.curves) > MOST_CURVES:
            del self.curves[next(iter(self.curves))]
        return curve

    def _expect(self, seen: Requests, own: Best, queue: float) -> _Expected:
        size = seen.size
        ms = own.ms_at(size) / own.hidden_waiting(seen, queue) if own.ms else seen.latency_ms
        if own.is_sure:
            return _Expected(seen, ms, True, True)
        own_ms, own_queue = (own.ms_at(size), own.queue) if own.ms else (ms, queue)
        sure = {key: best for key, best in self.bests.items() if best.is_sure}
        bounds, near = [], False
        for key, best in sure.items():
            if key.rpartition(" ")[0] == seen.kind:
                if abs(size_step(best.size) - size_step(size)) <= 1:
                    bounds.append(best.ms_at(size))
                    near = True
                else:  # twice the bytes take at most twice the time
                    bounds.append(best.ms * max(1, size / max(best.size, 4096)))
        if self.was_full and sure and not near:  # it serves no more of these at once than of others
            least_ms = min(min(best.ms, best.ms_at(size)) for best in sure.values())
            bounds.append(max(own_ms * self.at_once / own_queue, least_ms))
        ms = max(min([ms, *bounds]), own_ms / own_queue, 1e-6)
        varied = queue >= CLEAR_CHANGE * own_queue or seen.latency_ms >= FULL_SLOWDOWN * ms
        return _Expected(seen, ms, near or self.was_full or varied, near)

    def _note_at_once(self, queue: float, slowdown: float, elapsed_s: float) -> None:
        served = max(1.0, queue / max(1.0, slowdown))
        if served > 1.5 * self.at_once:
            self.was_full = False
        if slowdown >= FULL_SLOWDOWN and queue >= FULL_SLOWDOWN:
            self.at_once = served + (self.at_once - served) * kept(elapsed_s, FORGET_AT_ONCE_S)
            self.was_full |= served > self.at_once / 2
        self.at_once = max(self.at_once, served)

    def _is_sick(self, kinds: list[Requests], queue: float) -> bool:
        """Return whether it is far slower than its queue and any seek can explain."""
        bests = [(seen, self.bests.get(_key(seen))) for seen in kinds]
        known = [(seen, best) for seen, best in bests if best and best.ms]
        requests = sum(seen.rate for seen, _ in known)
        wait_ms = sum(seen.wait_ms for seen, _ in known)
        if wait_ms < 0.8 * sum(seen.wait_ms for seen in kinds):
            return False
        alone_ms = wait_ms / requests / queue
        usual_ms = sum(seen.rate * best.ms_at(seen.size) for seen, best in known) / requests
        main = max(kinds, key=lambda seen: seen.wait_ms)
        if main.kind == READS and main.size <= 32768 and queue < 4:  # these seek at their best too
            return alone_ms >= min(
                SICK_FACTOR_FOR_SMALL_READS * usual_ms,
                max(SICK_FACTOR * usual_ms, usual_ms + SEEK_MS),
            )
        return alone_ms >= max(SICK_FACTOR * usual_ms, usual_ms + SEEK_MS)

    def _by_direction(self, seen: Requests, rate: DiskRate) -> list[Requests]:
        """Recordings of 1.1.0 time reads and writes as one. Divide that time where we can."""
        if seen.kind != BOTH:
            return [seen]
        reads = Requests(READS, rate.reads, rate.read_bytes, 0)
        writes = Requests(WRITES, rate.writes, rate.write_bytes, 0)
        if reads.rate and writes.rate:
            costs = [self._sure_ms(part) for part in (reads, writes)]
            if costs[0] and costs[1]:
                read_ms = seen.wait_ms * costs[0] / (costs[0] + costs[1])
                write_ms = seen.wait_ms - read_ms
                return [reads._replace(wait_ms=read_ms), writes._replace(wait_ms=write_ms)]
        # A few reads can take most of the time beside cached writes, but seldom the reverse.
        if reads.rate >= 3 * writes.rate or writes.rate >= 50 * reads.rate:
            return [seen._replace(kind=READS if reads.rate > writes.rate else WRITES)]
        return [seen._replace(kind=f"{BOTH} {round(math.log2(reads.rate / writes.rate))}")]

    def _sure_ms(self, seen: Requests) -> Optional[float]:
        best = self.bests.get(_key(seen))
        return seen.rate * best.ms_at(seen.size) if best and best.is_sure else None


def _key(seen: Requests) -> str:
    return f"{seen.kind} {size_step(seen.size)}"
