"""How much load a disk can take, and how much a job puts on it.

A load is the number of requests in flight while the disk is at its budget. A job that does nothing
but read, one request at a time, has a load of 1 on any disk. A disk that serves one request at a
time has a budget of 2.7.
"""

from dataclasses import dataclass
from typing import NamedTuple

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.disk import OVERLOAD_BUSY, DiskLoad, Recent
from condor_io_hook.node.health.knowledge import LARGE, SMALL, key_of, scaled
from condor_io_hook.node.health.learning import CHANGE, FULL_SLOWDOWN
from condor_io_hook.node.rates.disks import LARGE_REQUEST_BYTES, READS

TARGET_SLOWDOWN = 2.7  # just short of an overload
UNKNOWN_READ_MS = 8.0  # a disk that we do not know is taken for a spinning one


class Budget(NamedTuple):
    whole: float
    is_known: bool
    solo_iops: float  # what one job gets alone, in small requests
    solo_bandwidth: float  # and in large ones
    stream_weight: float  # how many of the requests that the budget counts a large one displaces
    slowdown: float  # in the latest interval, like the next two
    busy: float  # the part of the time
    in_flight_per_iops: float  # for each weighted IOPS of a job

    def load_of(self, iops: float, waits: bool = True) -> float:
        """Return the load of a job with so many weighted IOPS in the latest interval.

        At the budget each of its requests would take another time, and the rest of its work the
        same. A job that only suffers from others is taken to go on at its pace, as if it never
        `waits`.
        """
        in_flight, stretch = iops * self.in_flight_per_iops, TARGET_SLOWDOWN / self.slowdown
        waiting = min(in_flight, self.busy) * waits
        return in_flight * stretch / (1 - waiting + waiting * stretch)

    def load_of_statement(self, iops: float, bandwidth: float) -> float:
        """As IOHookStated in the policy file. The rates are those of a job that never waits."""
        small = iops / (iops + self.solo_iops / TARGET_SLOWDOWN)
        large = bandwidth / (bandwidth + self.solo_bandwidth / TARGET_SLOWDOWN)
        return max(small, self.stream_weight * large)


@dataclass
class Capacity:
    """How many requests the disk served at once when it was last full, and of which kind."""

    key: str = ""
    at_once: float = 1.0
    full_ms: float = 0.0  # from one small request's end to the next, when those last filled it

    def budget(self, disk: DiskLoad, width: float, disks_iops: float) -> Budget:
        """`width` is how many times this device's queue the whole storage has."""
        known, latest = disk.learner.known, disk.latest
        small, large = known.small_read, known.bests.get(key_of(READS, LARGE))
        small_ms = scaled(small.ms, small.size, SMALL) if small else UNKNOWN_READ_MS
        at_once, busy = self._at_once(disk), latest.busy / 100
        streams = self._counts_streams(disk)
        if at_once < CHANGE and not streams:  # limited IOPS: it answers faster than it can go on
            small_ms = max(small_ms, self.full_ms or UNKNOWN_READ_MS)
        large_ms = scaled(small_ms, SMALL, LARGE)
        if large and large.record_ms:
            large_ms = scaled(large.ms, large.size, LARGE)
        # Whatever the best is said to be, a request waits only for those that are there.
        slowdown = min(latest.likely_slowdown, latest.queue / min(1, at_once) / (busy or 1))
        return Budget(
            whole=TARGET_SLOWDOWN * width * at_once,
            is_known=bool(small or known.was_full or disk.knows_these_requests),
            solo_iops=1000 / small_ms,
            solo_bandwidth=1000 * LARGE / large_ms,
            stream_weight=1.0 if streams else max(1.0, at_once),
            slowdown=max(1.0, slowdown),
            busy=busy,
            in_flight_per_iops=width * latest.queue / disks_iops if disks_iops else 0.0,
        )

    def _counts_streams(self, disk: DiskLoad) -> bool:
        """Flash serves many small requests at once, but one large one takes most of its speed."""
        return "" != self.key == disk.main_key and _is_streaming(disk.recent)

    def _at_once(self, disk: DiskLoad) -> float:
        recent, most = disk.recent, disk.learner.known.proven_at_once
        if recent.slowdown is None or not disk.knows_these_requests:
            return most
        if recent.slowdown >= FULL_SLOWDOWN and recent.busy >= OVERLOAD_BUSY:
            # Streams can get less together than one alone, as they make the disk seek.
            served = recent.queue / (recent.busy / 100) / recent.slowdown
            self.key, self.at_once = (
                disk.main_key,
                max(served, 0.5 if _is_streaming(recent) else 1.0),
            )
            if not _is_streaming(recent):
                self.full_ms = 10 * recent.busy / recent.weighted_iops
        if self.key != disk.main_key:
            return most
        return (
            max(self.at_once, recent.queue / recent.slowdown) if recent.queue > 1 else self.at_once
        )


def _is_streaming(recent: Recent) -> bool:
    return recent.weighted_iops >= weighted_iops(1, LARGE_REQUEST_BYTES) * recent.iops
