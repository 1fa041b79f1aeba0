"""The state of one connection to an NFS server, from this node's calls alone.

A server has a cache and other clients, so its quickest answers are no measure of it. Each kind of
call may always take some time, and the server is in trouble where calls take several times that.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.node.health.disk import (
    OVERLOAD_BUSY,
    OVERLOAD_QUEUE,
    SICK_FACTOR,
    SMOOTHING_S,
)
from condor_io_hook.node.health.knowledge import OVERLOAD_SLOWDOWN, key_of
from condor_io_hook.node.health.learning import LIGHT_QUEUE, MIN_REQUESTS
from condor_io_hook.node.health.states import (
    LEAVING_MARGIN,
    OVERLOADED,
    STALL_S,
    STALLED,
    UNKNOWN,
    Judged,
)
from condor_io_hook.node.rates.averages import Averages, Means
from condor_io_hook.node.rates.disks import LARGE_REQUEST_BYTES
from condor_io_hook.node.rates.nfs import Traffic

LOOKUP_MS, CALL_MS, LINK_BYTES_PER_MS = 1.0, 8.0, 125_000  # from memory; one seek; 1 Gb/s
FARTHEST_MS = 150.0  # three times this is longer than any round trip by cable
SEND_BUFFER_BYTES = 4 << 20  # the most that Linux gives a connection by default


class Pace(NamedTuple):
    """One interval, or the smoothed past. All but `busy` are per second."""

    calls: float = 0.0
    wait_ms: float = 0.0
    queued_ms: float = 0.0  # the part of that in this node
    normal_ms: float = 0.0  # what they may take
    written: float = 0.0
    busy: float = 0.0  # percent

    @property
    def slowdown(self) -> float:
        return max(1.0, self.wait_ms / self.normal_ms) if self.normal_ms else 1.0

    @property
    def queue(self) -> float:
        return self.wait_ms / 1000

    def overloaded(self, margin: float) -> bool:
        """With few calls of ours in flight, it must be far slower."""
        bar = OVERLOAD_SLOWDOWN if self.queue >= OVERLOAD_QUEUE * margin else SICK_FACTOR
        return self.busy >= OVERLOAD_BUSY * margin and self.slowdown >= bar * margin

    @property
    def sent_ms(self) -> float:
        return self.wait_ms - self.queued_ms

    @property
    def fills_the_link(self) -> bool:
        """Whether calls are slow only until they are sent. A slow server also makes a queue."""
        return self._mostly_queued and self.sent_ms < OVERLOAD_SLOWDOWN * self.normal_ms

    @property
    def fills_the_send_buffer(self) -> bool:
        """A write in there counts as sent. Either the link or the server is slow to take it."""
        size = self.written / (self.calls or 1)
        mostly_fits = self.sent_ms / 1000 * size <= 2 * SEND_BUFFER_BYTES
        return self._mostly_queued and mostly_fits and size >= LARGE_REQUEST_BYTES

    @property
    def _mostly_queued(self) -> bool:
        """Calls also queue while a server restarts, but with no steady flow beside them."""
        return self.queued_ms > self.sent_ms >= 10 * OVERLOAD_BUSY


@dataclass
class Server(Judged):
    hung_s: float = 0.0
    recovering: int = 0  # samples whose times hold the wait for its return
    bests: dict[str, float] = field(default_factory=dict)  # ms for one call alone, by kind and size
    smoothed: Averages = field(default_factory=Averages)
    slowdown: Averages = field(default_factory=Averages)
    recent: Pace = field(default_factory=Pace, compare=False)

    def add(
        self,
        traffic: Traffic,
        is_silent: bool,
        overlap: float,
        distance_ms: float,
        elapsed_s: float,
    ) -> Means:
        """Return the averages of the slowdown. No round trip takes more than `distance_ms`."""
        self.hung_s = self.hung_s + elapsed_s if is_silent else 0.0
        self.recovering = 3 if is_silent else max(0, self.recovering - 1)
        latest = self._judged(traffic, overlap, min(distance_ms, FARTHEST_MS), elapsed_s)
        if self.recovering:  # take them for normal
            self.smoothed, busy = Averages(), min(latest.busy, latest.normal_ms / 10)
            latest = latest._replace(wait_ms=latest.normal_ms, queued_ms=0.0, busy=busy)
        self.recent = Pace(*self.smoothed.smooth(latest._asdict(), elapsed_s, SMOOTHING_S))
        if self.hung_s >= STALL_S:
            self.enter(STALLED)
        elif not is_silent or self.state == UNKNOWN:  # else it may be a stall: wait and see
            # Trouble that is already gone does not begin an overload.
            present = self.state == OVERLOADED or latest.overloaded(LEAVING_MARGIN)
            overloaded = present and self.recent.overloaded(self.margin_of(OVERLOADED))
            self.follow(overloaded, self.recent.busy, elapsed_s)
        self.count(elapsed_s)
        slowdown = None if is_silent else latest.slowdown
        return self.slowdown.add({"slowdown": slowdown}, elapsed_s)["slowdown"]

    def _judged(
        self, traffic: Traffic, overlap: float, distance_ms: float, elapsed_s: float
    ) -> Pace:
        """The slow kinds of call are left out. A server that is slower even alone may be so."""
        kinds = {kind: calls for kind, calls in traffic._asdict().items() if kind != "slow"}
        busy = min(100.0, traffic.whole.wait_ms / 10 / overlap)
        is_light = traffic.whole.wait_ms <= 10 * busy * LIGHT_QUEUE
        normal_ms = 0.0
        for kind, calls in ((kind, calls) for kind, calls in kinds.items() if calls.rate):
            size = calls.bandwidth / calls.rate if kind in ("reads", "writes") else 0.0
            key, ms = key_of(kind, size), calls.wait_ms / calls.rate
            if is_light and calls.rate * elapsed_s >= MIN_REQUESTS:
                self.bests[key] = min(ms, self.bests.get(key, ms))
            work_ms = LOOKUP_MS if kind == "lookups" else CALL_MS + size / LINK_BYTES_PER_MS
            seen_ms = min(self.bests.get(key, 0.0), distance_ms + SICK_FACTOR * work_ms)
            normal_ms += calls.rate * max(seen_ms, distance_ms + work_ms)
        rate, _, queued_ms, _, wait_ms = map(sum, zip(*kinds.values()))
        return Pace(rate, wait_ms, queued_ms, normal_ms, traffic.writes.bandwidth, busy)
