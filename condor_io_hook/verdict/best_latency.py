"""The least time that a device needs for one kind and size of request.

Every interval bounds it from both sides. It is no more than the latency seen. And it is no less
than that latency divided by the queue, since a request can only wait for those that are there.
An overload says nothing beyond that, however long it lasts, and so never becomes normal.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from condor_io_hook.measure.averages import kept
from condor_io_hook.measure.rates import Requests, weighted_iops
from condor_io_hook.verdict.curve import SOME_CHANGE, steepness

LIGHT_QUEUE = 1.5  # with about one request at a time, none waits for another
MIN_REQUESTS, MIN_WAIT_MS = 20, 10  # before a latency is believed; the kernel counts whole ms
LEAST_MS = 0.001  # below any device
LARGEST_FALL = 0.7  # at one step, so that one wrong reading does little harm
RISE_S, RISE_REQUESTS = 300, 1000  # it takes both to follow a disk that has become slower
SLOW_RISE_S = 12 * 3600  # but a sick disk is reported for hours before it counts as normal
MOST_HIDDEN_WAITING = 1.58  # twice the queue and no more throughput then makes a slowdown of 3


class Setting(NamedTuple):
    """The circumstances in which a latency was seen."""

    elapsed_s: float
    queue: float
    unqueued: float = 0.0  # the part of the latency that is shown not to be waiting, if any
    sick: bool = False


def size_step(size: float) -> int:
    """Requests compare only with those of about their size: 4 KiB, 8 KiB, 16 KiB and so on."""
    return round(math.log2(max(size, 4096)))


@dataclass
class Best:
    size: float
    ms: float = 0.0  # 0 until enough requests were seen
    queue: float = 0.0  # the shortest at which it was seen; 1 once it is known to hold no waiting
    # Requests that are too few to judge alone are gathered here.
    requests: float = 0.0
    wait_ms: float = 0.0
    queue_ms: float = 0.0

    @property
    def is_sure(self) -> bool:
        return 0 < self.queue <= LIGHT_QUEUE

    def ms_at(self, size: float) -> float:
        """Scale it to a size near its own."""
        return self.ms * weighted_iops(1, size) / weighted_iops(1, self.size)

    def learn(self, seen: Requests, setting: Setting) -> None:
        requests, queue = seen.rate * setting.elapsed_s, setting.queue
        wait_ms = seen.wait_ms * setting.elapsed_s
        wait_ms *= weighted_iops(1, self.size) / weighted_iops(1, seen.size)
        if requests < MIN_REQUESTS or wait_ms < MIN_WAIT_MS:
            self.requests += requests
            self.wait_ms += wait_ms
            self.queue_ms += queue * wait_ms
            if self.requests < MIN_REQUESTS or self.wait_ms < MIN_WAIT_MS:
                return
            requests, wait_ms, queue = self.requests, self.wait_ms, self.queue_ms / self.wait_ms
            self.requests = self.wait_ms = self.queue_ms = 0.0
        if (ms := wait_ms / requests) < LEAST_MS:
            return
        if not self.ms:
            self.ms, self.queue = ms, queue
        elif ms < self.ms:
            self._fall(ms, queue)
        elif (least_ms := ms * max(1 / queue, setting.unqueued)) > self.ms:
            gain = 1 - kept(setting.elapsed_s, SLOW_RISE_S if setting.sick else RISE_S)
            self.ms *= (least_ms / self.ms) ** min(gain, requests / RISE_REQUESTS)
        self.queue = 1.0 if setting.unqueued else min(self.queue, queue)

    def _fall(self, ms: float, queue: float) -> None:
        explained_ms = max(ms, self.ms * min(1, queue / self.queue))
        new_ms = max(math.sqrt(ms * explained_ms), LARGEST_FALL * explained_ms)
        if ms < 0.6 * self.ms and queue > self.queue:  # a faster disk, seen only with this queue
            self.queue *= (queue / self.queue) ** steepness(ms / self.ms, new_ms / self.ms)
        self.ms = new_ms

    def hidden_waiting(self, seen: Requests, queue: float) -> float:
        """Return by what factor even the best latency must have been stretched by its own queue.

        If a longer queue has bought no throughput since, the device was already full then.
        """
        if queue < SOME_CHANGE * self.queue or seen.wait_ms <= 0:
            return 1.0
        steep = steepness(queue / self.queue, seen.latency_ms / self.ms_at(seen.size))
        evidence = min(1.0, max(0.0, (steep - 0.5) / 0.4))
        return min(self.queue, 1 + (MOST_HIDDEN_WAITING - 1) * evidence)
