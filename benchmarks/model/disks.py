"""Disks, and how long they keep the jobs that share them waiting."""

import collections
import math
from typing import NamedTuple

SMALL, LARGE = 4 << 10, 1 << 20  # bytes in a request


class DiskModel(NamedTuple):
    """Throughput rises with the requests in flight at first, and bends to the best at the knee."""

    alone_ms: float
    best_iops: float
    sharpness: float = 2
    large_ms: float = 25  # of one request of 1 MiB
    best_mib_s: float = 40
    under_streams: float = 1  # the part of best_mib_s that is left when many jobs stream

    def latency_ms(self, requests, size=SMALL):
        """Return the time of one request, with so many in flight."""
        knee = self.best_iops * self.alone_ms / 1000
        small_ms = self.alone_ms * (1 + (requests / knee) ** self.sharpness) ** (1 / self.sharpness)
        if size <= SMALL:
            return small_ms
        kept = self.under_streams + (1 - self.under_streams) / requests
        large_ms = max(self.large_ms, 1000 * requests / (self.best_mib_s * kept))
        if size >= LARGE:
            return large_ms * size / LARGE
        return small_ms + (large_ms - small_ms) * (size - SMALL) / (LARGE - SMALL)


DISKS = {
    "spinning": DiskModel(7, 170, large_ms=7, best_mib_s=150, under_streams=0.6),
    "one head": DiskModel(8, 125, sharpness=30, large_ms=8, best_mib_s=125, under_streams=0.6),
    "sata-ssd": DiskModel(0.125, 90_000, large_ms=2.4, best_mib_s=500),
    "nvme": DiskModel(0.085, 550_000, large_ms=0.6, best_mib_s=3000),
}
TEST_NODE = DiskModel(1.9, 300, sharpness=8)  # QEMU's limit has a sharp knee


class Reader(NamedTuple):
    """A job that computes, makes one request, waits for it, and computes again."""

    size: int
    alone_s: float  # of one request on an idle disk
    think_s: float  # between two requests
    most: float = math.inf  # requests a second: a job that is about to end has no more to make

    def rate(self, slowdown):
        return min(self.most, 1 / (self.think_s + slowdown * self.alone_s))


class Load(NamedTuple):
    slowdown: float = 1.0
    queue: float = 0.0  # the mean number of requests in flight
    busy: float = 0.0  # the part of the time with at least one


def solve(disk, readers, noise=1.0):
    """Return the load at which a closed queue of these readers settles.

    As in Schweitzer's mean value analysis, a request finds those of the other jobs in flight.
    """
    alike = collections.Counter(readers)

    def caused_by(slowdown):
        by_size, squares, idle = collections.defaultdict(float), 0.0, 1.0
        for reader, jobs in alike.items():
            waiting = reader.rate(slowdown) * slowdown * reader.alone_s
            by_size[reader.size] += jobs * waiting
            squares += jobs * waiting * waiting
            idle *= (1 - waiting) ** jobs
        queue = sum(by_size.values())
        found = max(1.0, 1 + queue - squares / queue)
        caused = noise * sum(
            part / queue * disk.latency_ms(found, size) / disk.latency_ms(1, size)
            for size, part in by_size.items()
        )
        return Load(caused, queue, min(1 - idle, queue / min(found, max(1.0, caused))))

    if not alike:
        return Load()
    low = noise
    load = caused_by(low)
    high = max(load.slowdown, noise * 2 * len(readers))
    guess, error = low, load.slowdown - low
    following = load.slowdown
    while abs(error) > 1e-4 * guess and high > 1.0001 * low:  # secants, kept inside a bracket
        before, error_before = guess, error
        guess = following if low < following < high else math.sqrt(low * high)
        load = caused_by(guess)
        error = load.slowdown - guess
        low, high = (guess, high) if error > 0 else (low, guess)
        following = guess - error * (guess - before) / (error - error_before or math.inf)
    return load._replace(slowdown=guess)
