"""Learning a device from ordinary load.

A best latency is no more than any latency seen. It rises only where requests are seen not to wait:
alone, or in a queue whose length makes no difference. So an overload never becomes normal.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.health.knowledge import OVERLOAD_SLOWDOWN, key_of, scaled
from condor_io_hook.node.rates.averages import kept
from condor_io_hook.node.rates.disks import Requests
from condor_io_hook.node.sample import Best, Known

LIGHT_QUEUE = 1.5  # with about one request at a time, none waits for another
MIN_REQUESTS, MIN_WAIT_MS = 20, 10  # before a latency is believed; the kernel counts whole ms
LEAST_MS = 0.001  # below any device
RISE_S = 300  # in which the best follows a disk that has become slower
FRESH_S = 900  # an older point may be of a disk that has changed since
CHANGE = 1.3  # two queues, latencies or throughputs that differ by less are the same
FULL_SLOWDOWN = 2.0  # the device then surely serves as many requests at once as it can
STEEP = 0.9  # where latency grows with this power of the queue, a longer one adds only waiting
LONG_QUEUE = 16
SEEKLESS_MS = 2  # a spinning disk that was quicker than this answered from its cache
SEEK_MS = 25  # no healthy disk loses more time than this to a change in the pattern of access


class Point(NamedTuple):
    queue: float  # requests in flight while the device is busy
    ms: float
    busy: float  # percent
    clock: float


@dataclass
class Learner:
    known: Known = field(default_factory=Known)
    earlier: dict[str, Point] = field(default_factory=dict)  # with which a new point is compared
    # Requests that are too few to judge alone: their number, their time, and time times queue.
    gathered: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def learn(
        self, seen: Requests, now: Point, elapsed_s: float, spins: bool, is_main: bool
    ) -> None:
        """`now` is of the whole device. `is_main` says that no other kind holds `seen` up."""
        key, wait_ms = key_of(seen.kind, seen.size), seen.wait_ms * elapsed_s
        latest = seen.rate * elapsed_s, wait_ms, wait_ms * now.queue
        requests, wait_ms, queue_ms = map(sum, zip(latest, self.gathered.pop(key, (0, 0, 0))))
        if requests < MIN_REQUESTS or wait_ms < MIN_WAIT_MS:
            self.gathered[key] = requests, wait_ms, queue_ms
            return
        if wait_ms < LEAST_MS * requests:  # a wrong counter
            return
        best = self.known.bests.get(key) or Best(seen.size, wait_ms / requests, queue_ms / wait_ms)
        ms = scaled(wait_ms / requests, seen.size, best.size)
        now = now._replace(ms=ms, queue=max(1.0, queue_ms / wait_ms))
        unqueued_ms = self._compare(key, now)
        alone_ms = now.ms / now.queue if is_main and now.queue <= LIGHT_QUEUE else 0.0
        best = _moved(best, now, max(alone_ms, unqueued_ms or 0.0), 1 - kept(elapsed_s, RISE_S))
        if not best.measured and (best.record_ms or best.queue <= LIGHT_QUEUE or unqueued_ms):
            best = best._replace(queue=1, record_ms=_record_ms(best, now, spins))
        self.known = self.known._replace(bests={**self.known.bests, key: best})

    def _compare(self, key: str, now: Point) -> Optional[float]:
        """See what a longer queue has bought. If no waiting at all, return that latency."""
        earlier = self.earlier.get(key)
        if earlier is None or now.clock - earlier.clock > FRESH_S:
            earlier = self.earlier[key] = now
        low, high = sorted((earlier, now))
        # A volume with limited IOPS saves up for a burst. So deeper bursts are no longer queue,
        # and only a queue that lasts can prove that the device serves more at once.
        longer, slower = high.queue / low.queue * min(1, high.busy / low.busy), high.ms / low.ms
        lasting = high.queue / low.queue * high.busy / 100
        if lasting >= CHANGE**2 and 1 / CHANGE < slower < CHANGE:
            return low.ms
        if key in self.known.bests and not self.known.bests[key].record_ms and slower > 1:
            self._find_the_knee(low.queue, longer, lasting, slower)
        if longer >= CHANGE and slower >= longer**STEEP:
            self.earlier[key] = now
        return None

    def _find_the_knee(self, queue: float, longer: float, lasting: float, slower: float) -> None:
        """Without a sure best, it shows how many requests the device serves at once."""
        known = self.known
        if lasting >= CHANGE * slower >= CHANGE**2:  # it lies between the two points
            at_once = max(known.at_once, queue * longer / slower)
            self.known = known._replace(at_once=at_once, was_full=True)
        elif longer >= CHANGE and slower >= longer**STEEP and not known.is_measured:
            # It lies before both. If even a little more on a long queue only waits, far before.
            is_far = queue >= LONG_QUEUE and longer <= OVERLOAD_SLOWDOWN
            at_once = max(1.0, queue / (OVERLOAD_SLOWDOWN if is_far else LIGHT_QUEUE))
            if at_once < known.at_once if known.was_full else queue > known.at_once:
                self.known = known._replace(at_once=at_once, was_full=True)

    def note_slowdown(self, queue: float, slowdown: float, elapsed_s: float) -> None:
        """With sure bests, the queue and the slowdown tell how many requests are served at once."""
        known = self.known
        at_once, was_full, proven = known.at_once, known.was_full, known.proven_at_once
        served = max(1.0, queue / max(1.0, slowdown))
        if min(queue, slowdown) >= FULL_SLOWDOWN:
            left = kept(elapsed_s, FRESH_S)
            at_once, proven = (served + (each - served) * left for each in (at_once, proven))
            was_full |= served > at_once / FULL_SLOWDOWN
        elif served > CHANGE * at_once:
            was_full = False
        self.known = known._replace(
            at_once=max(at_once, served), was_full=was_full, proven_at_once=max(proven, served)
        )


def _moved(best: Best, now: Point, least_ms: float, gain: float) -> Best:
    """It falls by halves, so that one wrong reading does little harm, and rises slowly."""
    ms = best.ms
    if now.ms < best.ms:
        explained_ms = max(now.ms, best.ms * min(1, now.queue / best.queue))  # by a shorter queue
        ms = max(math.sqrt(now.ms * explained_ms), explained_ms / CHANGE)
    elif least_ms > best.ms:
        ms *= (least_ms / best.ms) ** gain
    # Reads from a cache or of unwritten blocks must not undo a measurement.
    ms = max(ms, best.record_ms / FULL_SLOWDOWN) if best.measured else ms
    return best._replace(ms=ms, queue=min(best.queue, now.queue))


def _record_ms(best: Best, now: Point, spins: bool) -> float:
    record_ms, alone_ms = best.record_ms or best.ms, now.ms / now.queue
    if spins and record_ms < min(SEEKLESS_MS, alone_ms) and alone_ms < SEEK_MS:
        return alone_ms
    return min(record_ms, max(best.ms, now.ms))
