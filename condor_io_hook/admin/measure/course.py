"""The reads that one disk is put through, and what they prove.

It runs as a child process, so that a hung disk holds nothing else. Each figure is given only
where it is sure: a best latency that is too low would cause false alarms for ever.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from statistics import mean, median
from typing import NamedTuple

from condor_io_hook.admin.measure.device import CannotKnow, Device, Read, Run, open_device
from condor_io_hook.common.children import serve
from condor_io_hook.node.health.knowledge import LARGE, OVERLOAD_SLOWDOWN, SMALL

# Each run has its own part of every stretch, since a disk reads ahead into its cache.
STRETCH = 4 * LARGE
SEARCHED, ALONE = [0], range(128 << 10, LARGE, 128 << 10)
CROWDED, STREAMED = range(LARGE, 2 * LARGE, 16 << 10), range(2 * LARGE, STRETCH, LARGE)

SEEK_MS = 2.5  # no disk takes so long only to say that a block was never written
QUICKEST_TURN_MS, BEYOND_ANY_CACHE = 1.5, 64 << 30  # no disk that spins finds a block sooner
MOSTLY_DATA = 0.85
BURST = 0.4  # this first part of each run is left out, as a rate limit may allow a burst
LONGEST_CROWD_MS = 2400
TOO_LITTLE_DATA = "too little of it holds data, and blocks that were never written answer too fast"


class Result(NamedTuple):
    figures: dict[str, float]  # by the names of Measured
    unknown: dict[str, str]  # why each of the others is not known

    @classmethod
    def nothing(cls, why: str) -> Result:
        return cls({}, {"read_ms": why})


class Course:
    def __init__(self, device: Device, claims_to_spin: bool) -> None:
        self._device, self._claims_to_spin = device, claims_to_spin
        self._stretches: Sequence[int] = range(0, device.bytes - STRETCH + 1, STRETCH)
        self._used: set[int] = set()
        self._needs_data = True

    def result(self) -> Result:
        self._device.refuse_if_busy()
        least_ms, why = self._search()
        found, small = Result({}, {}), self._run(ALONE, SMALL)
        if (read_ms := self._latency_ms(small)) < least_ms:
            raise CannotKnow(why)
        try:
            found.figures["iops"] = self._most(CROWDED, SMALL, (64, 256), small)
            read_ms = max(read_ms, 1000 / found.figures["iops"])  # else it was a burst
        except CannotKnow as error:
            found.unknown["iops"] = str(error)
        found.figures["read_ms"] = read_ms
        try:
            large = self._run(STREAMED, LARGE)
            found.figures["large_read_ms"] = self._latency_ms(large)
            found.figures["bandwidth"] = LARGE * self._most(STREAMED, LARGE, (24,), large)
        except CannotKnow as error:
            missing = {"large_read_ms", "bandwidth"} - found.figures.keys()
            found.unknown.update(dict.fromkeys(missing, str(error)))
        return found

    def _search(self) -> tuple[float, str]:
        """Choose where to read. Return the latency below which a cache answers, and why."""
        reads = self._run(SEARCHED, SMALL).reads
        data = [read for read in reads if read.holds_data]
        blank_ms = median([read.ms for read in reads if not read.holds_data] or [0.0])
        data_ms = median(read.ms for read in data) if len(data) >= 3 else blank_ms
        data_bytes = len(data) / max(1, len(reads)) * self._device.bytes
        if blank_ms >= SEEK_MS and data_ms < 1.5 * blank_ms:  # it looks for any block alike
            self._needs_data = False
        elif len(data) < len(reads):
            self._stretches = [read.offset for read in data]
        if self._claims_to_spin and data_bytes < BEYOND_ANY_CACHE:
            return QUICKEST_TURN_MS, (
                "a cache may answer: it is too quick for the spinning disk that it claims to be, "
                "and all its data would fit in one"
            )
        return blank_ms / 2, "a cache answers: its data comes faster than its empty blocks"

    def _run(self, part: Sequence[int], size: int, depth: int = 1) -> Run:
        def place() -> int | None:
            """At random, and never twice."""
            for _ in range(40 if self._stretches else 0):
                offset = random.choice(self._stretches) + random.choice(part)
                if offset not in self._used:
                    self._used.add(offset)
                    return offset
            return None

        return self._device.run(place, size, depth)

    def _settled(self, run: Run) -> list[Read]:
        """A run that soon found no more to read may have been all burst."""
        seconds = run.reads[-1].ended if run.reads else 0.0
        late = [read for read in run.reads if read.ended > BURST * seconds]
        counted = [read for read in late if read.holds_data or not self._needs_data]
        if seconds < 0.2 or len(counted) < MOSTLY_DATA * len(late):
            raise CannotKnow(TOO_LITTLE_DATA)
        if len(counted) < 5:
            raise CannotKnow("too few reads ended in the time: it is very slow, or the CPU is busy")
        return counted

    def _latency_ms(self, alone: Run) -> float:
        """Reads that are far quicker than the rest came from a cache."""
        times = sorted(read.ms for read in self._settled(alone))
        return mean(ms for ms in times if ms > times[int(0.9 * (len(times) - 1))] / 8)

    def _most(self, part: Sequence[int], size: int, depths: Sequence[int], alone: Run) -> float:
        """Return the reads a second of the full disk. A longer queue is tried only if need be."""
        if depths[0] * alone.disk_ms > LONGEST_CROWD_MS:
            raise CannotKnow("it is too slow for many reads at once")
        for depth in depths:
            reads = self._settled(crowd := self._run(part, size, depth))
            if crowd.disk_ms >= OVERLOAD_SLOWDOWN * alone.disk_ms > 0:
                return len(reads) / ((1 - BURST) * crowd.reads[-1].ended)
        raise CannotKnow("our reads cannot fill it")


def main(name: str, number: str, claims_to_spin: bool) -> Result:
    try:
        descriptor = open_device(f"/dev/{name.replace('!', '/')}", number)
        return Course(Device(descriptor, name), claims_to_spin).result()
    except CannotKnow as why:
        return Result.nothing(str(why))
    except OSError as error:
        return Result.nothing(f"it cannot be read ({error.strerror})")


if __name__ == "__main__":
    serve(main)
