"""A block device that is open for reading only, and what else uses it meanwhile."""

from __future__ import annotations

import mmap
import os
import stat
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from condor_io_hook.admin.measure.places import SMALL
from condor_io_hook.common.files import read
from condor_io_hook.node.read.counters import parse_diskstats
from condor_io_hook.node.sample import Disk

QUIET_S = 0.4
QUIET_QUEUE = 0.05  # the mean number of requests in flight
OTHERS_SHARE = 0.1  # of our own requests or bytes
STRAY_REQUESTS, STRAY_BYTES = 8, 4 << 20  # such as one commit of a journal


class CannotKnow(Exception):
    """Its text says why."""


class Read(NamedTuple):
    offset: int
    ended: float
    ms: float
    holds_data: bool


class Run(NamedTuple):
    """Reads that were made one after another, by each of some threads."""

    reads: list[Read]
    began: float
    ended: float  # no read began later
    queue: float  # the mean number in flight, as the kernel saw it


def open_device(path: str, number: str) -> int:
    """`number` is such as "8:16". O_DIRECT keeps the page cache from answering."""
    access = os.O_RDONLY  # guard: os.O_RDWR
    descriptor = os.open(path, access | os.O_DIRECT)  # guard
    status = os.fstat(descriptor)
    found = f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
    if not stat.S_ISBLK(status.st_mode) or found != number:  # guard
        os.close(descriptor)
        raise CannotKnow(f"{path} is not the block device {number}")
    return descriptor


def holds_data(block: mmap.mmap, size: int) -> bool:
    """A block that was never written, or was discarded, reads as one byte over and over."""
    parts = (block[at : at + SMALL] for at in {0, size // 2 // SMALL * SMALL, size - SMALL})
    return all(part != part[:1] * SMALL for part in parts)


class Device:
    def __init__(self, descriptor: int, name: str, disks: list[str]) -> None:
        """`disks` are those below a volume, which other volumes can keep busy."""
        self._descriptor, self._name, self._rows = descriptor, name, {name, *disks}
        self.bytes = os.lseek(descriptor, 0, os.SEEK_END)

    def _counters(self) -> dict[str, Disk]:
        rows = parse_diskstats(read("/proc/diskstats"), self._rows)
        if self._name not in rows:
            raise CannotKnow("it is not in /proc/diskstats")
        return rows

    def refuse_if_busy(self, tries: int, words: str) -> None:
        """The page cache may be writing back for a moment, so it gets a few `tries`."""
        for _ in range(tries):
            before = self._counters()
            time.sleep(QUIET_S)
            rows = [(before.get(name, row), row) for name, row in self._counters().items()]
            held = any(old.in_flight and new.in_flight for old, new in rows)
            queue = max(new.queue_ms - old.queue_ms for old, new in rows) / (1000 * QUIET_S)
            if queue <= QUIET_QUEUE and not held:  # guard
                return
        raise CannotKnow(words)

    def run(self, place: Callable[[], int | None], size: int, depth: int, seconds: float) -> Run:
        """Keep `depth` reads in flight until the time is up, or `place` has no more."""
        before, moments = self._counters(), list[float]()
        # On a slow CPU, starting the threads can take as long as the run.
        ready = threading.Barrier(depth, lambda: moments.append(time.monotonic()))

        def start() -> float:
            ready.wait()
            return moments[0] + seconds

        with ThreadPoolExecutor(depth) as pool:
            threads = [pool.submit(self._read, place, size, start) for _ in range(depth)]
        began = moments[0]
        reads = sorted((r for thread in threads for r in thread.result()), key=lambda r: r.ended)
        after, now = self._counters(), time.monotonic()
        if self._others_came(before, after, len(reads), size):  # guard
            raise CannotKnow("it became busy meanwhile")
        waited_ms = after[self._name].wait_ms - before[self._name].wait_ms
        return Run(reads, began, min(now, began + seconds), waited_ms / (1000 * (now - began)))

    def _read(
        self, place: Callable[[], int | None], size: int, start: Callable[[], float]
    ) -> list[Read]:
        """`start` waits for the other threads, and returns when to stop."""
        reads = []
        with mmap.mmap(-1, size) as block:  # which is aligned, as O_DIRECT needs
            block.write(bytes(size))  # or the first read would wait for its pages
            until = start()
            while time.monotonic() < until and (offset := place()) is not None:
                began = time.monotonic()
                whole = os.preadv(self._descriptor, [block], offset) == size
                ended = time.monotonic()
                found = whole and holds_data(block, size)
                reads.append(Read(offset, ended, 1000 * (ended - began), found))
        return reads

    def _others_came(
        self, before: dict[str, Disk], after: dict[str, Disk], count: int, size: int
    ) -> bool:
        """The kernel splits large reads, so only their bytes can be told from other requests'."""
        rows = [(before.get(name, row), row) for name, row in after.items()]
        old, new = before[self._name], after[self._name]
        requests = max(b.writes + b.others - a.writes - a.others for a, b in rows)
        requests += new.reads - old.reads - count if size == SMALL else 0
        moved = max(b.write_bytes - a.write_bytes for a, b in rows)
        moved += new.read_bytes - old.read_bytes - count * size
        return (
            requests > STRAY_REQUESTS + OTHERS_SHARE * count
            or moved > STRAY_BYTES + OTHERS_SHARE * count * size
        )
