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

from condor_io_hook.common.files import read
from condor_io_hook.node.health.knowledge import SMALL
from condor_io_hook.node.read.counters import parse_diskstats
from condor_io_hook.node.sample import Disk

RUN_S, QUIET_S = 1.2, 0.4
QUIET_QUEUE = 0.05  # the mean number of requests in flight
OTHERS_SHARE = 0.1  # of our own requests or bytes
STRAY_REQUESTS, STRAY_BYTES = 8, 4 << 20  # such as one commit of a journal


class CannotKnow(Exception):
    """Its text says why."""


class Read(NamedTuple):
    ended: float  # seconds since its run began
    ms: float
    offset: int
    holds_data: bool


class Run(NamedTuple):
    reads: list[Read]  # in the order of their ends
    disk_ms: float  # for one request as the kernel saw it, and so without our own slowness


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


class Device:
    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self._name = descriptor, name
        self.bytes = os.lseek(descriptor, 0, os.SEEK_END)

    def _counters(self) -> Disk:
        if row := parse_diskstats(read("/proc/diskstats"), {self._name}).get(self._name):
            return row
        raise CannotKnow("it is not in /proc/diskstats")

    def refuse_if_busy(self) -> None:
        """The page cache may be writing back for a moment, so it gets three tries."""
        first = new = self._counters()
        for _ in range(3):
            time.sleep(QUIET_S)
            old, new = new, self._counters()
            queue = (new.queue_ms - old.queue_ms) / (1000 * QUIET_S)
            if queue <= QUIET_QUEUE and not (old.in_flight and new.in_flight):  # guard
                return
        raise CannotKnow("it does not answer" if first[:2] == new[:2] else "it is busy")

    def run(self, place: Callable[[], int | None], size: int, depth: int) -> Run:
        """Keep `depth` reads in flight until the time is up, or `place` has no more."""
        before, began = self._counters(), list[float]()
        # On a slow CPU, starting the threads can take as long as the run.
        ready = threading.Barrier(depth, lambda: began.append(time.monotonic()))

        def keep_reading(_: int) -> list[Read]:
            reads = []
            with mmap.mmap(-1, size) as block:  # which is aligned, as O_DIRECT needs
                block.write(bytes(size))  # or the first read would wait for its pages
                ready.wait()
                while time.monotonic() < began[0] + RUN_S and (offset := place()) is not None:
                    asked = time.monotonic()
                    is_whole = os.preadv(self._descriptor, [block], offset) == size
                    ended, found = time.monotonic(), is_whole and _holds_data(block)
                    reads.append(Read(ended - began[0], 1000 * (ended - asked), offset, found))
            return reads

        with ThreadPoolExecutor(depth) as pool:
            reads = sorted(each for part in pool.map(keep_reading, range(depth)) for each in part)
        after = self._counters()
        if _others_came(before, after, len(reads), size):  # guard
            raise CannotKnow("it became busy meanwhile")
        return Run(reads, (after.wait_ms - before.wait_ms) / max(1, after.reads - before.reads))


def _holds_data(block: mmap.mmap) -> bool:
    """A block that was never written, or was discarded, reads as one byte over and over."""
    return all(part != part[:1] * SMALL for part in (block[:SMALL], block[-SMALL:]))


def _others_came(old: Disk, new: Disk, count: int, size: int) -> bool:
    """The kernel splits large reads, so only their bytes can be told from other requests'."""
    requests = new.writes + new.others - old.writes - old.others
    requests += new.reads - old.reads - count if size == SMALL else 0
    moved = new.read_bytes + new.write_bytes - old.read_bytes - old.write_bytes - count * size
    return (
        requests > STRAY_REQUESTS + OTHERS_SHARE * count
        or moved > STRAY_BYTES + OTHERS_SHARE * count * size
    )
