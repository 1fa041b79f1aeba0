"""The reads that one device is put through, and what they prove.

It runs as a child process, so that a hung disk holds nothing else. Each figure is given only
where it is sure: a best latency that is too low would cause false alarms for ever.
"""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from condor_io_hook.admin.measure.device import CannotKnow, Device, Read, Run, open_device
from condor_io_hook.admin.measure.places import ALONE, CROWDED, LARGE, SMALL, STREAMED, Lane, Places
from condor_io_hook.common.children import serve

SOME, MANY = 16, 64  # reads in flight
LEAST_DATA = 32 << 20
BEYOND_ANY_CACHE = 64 << 30
QUICKEST_TURN_MS = 1.5  # no disk that spins finds a block sooner
MOSTLY_DATA = 0.85
NO_MORE = 1.25  # four times as many reads in flight bring less than this of a full device
BURST = 0.3  # this first part of each run is left out, as a rate limit may allow a burst
CLOSING_S = 0.8
ALL_FIGURES_S = 3.5  # with less time, only the latency is taken
LARGE_READS_S = 0.8

TOO_LITTLE_DATA = "too little of it holds data, and blocks that were never written answer too fast"
TOO_LITTLE_TIME = "too few reads ended in the time: the disk is very slow, or the CPU is busy"


class Order(NamedTuple):
    name: str
    number: str
    disks: list[str]  # below a volume
    rotational: bool
    latency_only: bool  # one of several paths to a disk
    deadline: float = 0.0  # by time.monotonic()


class Result(NamedTuple):
    figures: dict[str, float]  # by the names of Measured
    unknown: dict[str, str]  # why each of the others is not known
    is_full: bool = False  # data was found wherever we looked

    @classmethod
    def nothing(cls, why: str) -> Result:
        return cls({}, {"read_ms": why})


def _settled(run: Run) -> list[Read]:
    start = run.began + BURST * (run.ended - run.began)
    return [read for read in run.reads if read.ended > start]


def _rate(run: Run) -> float:
    """Return the reads of data a second. A longer burst shows as a slower second half."""
    reads = [read for read in _settled(run) if read.ended <= run.ended]
    count = sum(read.holds_data for read in reads)
    if count < MOSTLY_DATA * len(reads):
        raise CannotKnow(TOO_LITTLE_DATA)
    seconds = (1 - BURST) * (run.ended - run.began)
    late = sum(read.holds_data and read.ended > run.ended - seconds / 2 for read in reads)
    if late < 5:
        raise CannotKnow(TOO_LITTLE_TIME)
    return min(count, 2 * late) / seconds


def _latency_ms(reads: list[Read], least: int) -> float:
    """Reads that are far quicker than the rest came from a cache."""
    times = sorted(read.ms for read in reads if read.holds_data)
    if len(times) < least:
        raise CannotKnow(TOO_LITTLE_DATA if len(reads) > 2 * least else TOO_LITTLE_TIME)
    return statistics.mean(ms for ms in times if ms > times[int(0.9 * (len(times) - 1))] / 8)


class Course:
    def __init__(self, device: Device, order: Order) -> None:
        self._device, self._order = device, order
        self._places = Places(device.bytes)
        self._figures: dict[str, float] = {}
        self._unknown: dict[str, str] = {}
        self._shares_left = 1.0

    def result(self) -> Result:
        """The crowded reads come first: they use up a burst before the latency is taken."""
        self._device.refuse_if_busy(tries=3, words="it is busy")
        searched = [self._run(self._places.searching, SMALL, 8, share=0.04) for _ in range(4)]
        reads = [read for run in searched for read in run.reads]
        if self._places.data().bytes < LEAST_DATA:
            raise CannotKnow(TOO_LITTLE_DATA if len(reads) > 40 else TOO_LITTLE_TIME)
        is_slow = statistics.mean(read.ms for read in reads) > 250  # a crowd would outlast us
        if is_slow or self._left_s() < ALL_FIGURES_S or self._order.latency_only:
            why = "it is one path of several" if self._order.latency_only else TOO_LITTLE_TIME
            self._unknown.update(dict.fromkeys(("iops", "large_read_ms", "bandwidth"), why))
            self._figures["read_ms"] = self._read_ms(share=0.6)
        else:
            self._all_figures()
        self._device.refuse_if_busy(tries=1, words="it became busy meanwhile")
        is_full = statistics.mean(read.holds_data for read in reads) >= MOSTLY_DATA
        return Result(self._figures, self._unknown, is_full)

    def _all_figures(self) -> None:
        some, began = self._in_data(CROWDED, SOME, share=0.14), time.monotonic()
        many = self._in_data(CROWDED, MANY, 0.17)
        # A crowd takes this long to start and to drain, and one of large reads will do so too.
        overrun_s = time.monotonic() - began - (many.ended - many.began)
        self._find("iops", lambda: self._iops(some, many))
        # A lone reader cannot keep up more than the most.
        least_ms = 1000 / self._figures["iops"] if "iops" in self._figures else 0
        self._figures["read_ms"] = max(self._read_ms(share=0.25), least_ms)
        if (usable_s := self._left_s() - overrun_s) < LARGE_READS_S:
            self._unknown.update(dict.fromkeys(("large_read_ms", "bandwidth"), TOO_LITTLE_TIME))
            return
        crowded = self._in_data(STREAMED, SOME, 0.15 * usable_s / (usable_s + overrun_s))
        alone = self._in_data(STREAMED, 1, share=self._shares_left)
        self._find("large_read_ms", lambda: _latency_ms(_settled(self._whole(alone)), least=4))
        self._find("bandwidth", lambda: self._bandwidth(crowded))

    def _find(self, figure: str, work_out: Callable[[], float]) -> None:
        try:
            self._figures[figure] = work_out()
        except CannotKnow as why:
            self._unknown[figure] = str(why)

    def _left_s(self) -> float:
        return max(0.0, self._order.deadline - CLOSING_S - time.monotonic())

    def _run(self, place: Callable[[], int | None], size: int, depth: int, share: float) -> Run:
        """The run gets its `share` of the time, so one that overruns shortens all the later."""
        run = self._device.run(place, size, depth, self._left_s() * share / self._shares_left)
        self._shares_left = max(self._shares_left - share, 0.15)
        for read in run.reads[-5000:]:
            self._places.note(read.offset, read.holds_data)
        return run

    def _in_data(self, lane: Lane, depth: int, share: float) -> Run:
        data = self._places.data()
        return self._run(lambda: data.place(lane), lane.size, depth, share)

    def _whole(self, run: Run) -> Run:
        """A run that found no more to read may have been all burst."""
        if run.ended - run.began < 0.2:
            raise CannotKnow(TOO_LITTLE_DATA if self._left_s() > 0.2 else TOO_LITTLE_TIME)
        return run

    def _read_ms(self, share: float) -> float:
        """Every other read is anywhere, so the head travels even if the data lies together.

        Not so on a volume. It may answer for an empty block by itself, and a rate limit below it
        would then allow the next read a burst.
        """
        data, turns = self._places.data(), itertools.cycle((not self._order.disks, False))

        def place() -> int | None:
            return self._places.anywhere(ALONE) if next(turns) else data.place(ALONE)

        share = max(share, min(1.0 / max(self._left_s(), 1.0), 0.9) * self._shares_left)  # 1 s
        reads = _settled(self._run(place, SMALL, 1, share))
        ms = _latency_ms(reads, least=12)
        blank = [read.ms for read in reads if not read.holds_data]
        if len(blank) >= 12 and ms < statistics.median(blank) / 2:
            raise CannotKnow("a cache answers: its data comes faster than its empty blocks")
        if self._order.rotational and ms < QUICKEST_TURN_MS and data.bytes < BEYOND_ANY_CACHE:
            raise CannotKnow(
                "a cache may answer: it is too quick for the spinning disk that it claims to be, "
                "and all its data would fit in one"
            )
        return ms

    def _iops(self, some: Run, many: Run) -> float:
        rate = _rate(self._whole(many))
        if many.queue < MANY / 2:
            raise CannotKnow("our reads cannot fill it")
        if rate > NO_MORE * _rate(self._whole(some)):
            raise CannotKnow(f"it did still more with {MANY} reads at once")
        return rate

    def _bandwidth(self, run: Run) -> float:
        rate = _rate(self._whole(run))
        if "large_read_ms" not in self._figures:
            raise CannotKnow(self._unknown["large_read_ms"])
        at_once = rate * self._figures["large_read_ms"] / 1000
        if run.queue < SOME / 2 or at_once > SOME * 0.7:
            raise CannotKnow("our reads cannot fill it")
        return rate * LARGE


def main(order: Order) -> Result:
    try:
        descriptor = open_device(f"/dev/{order.name.replace('!', '/')}", order.number)
        return Course(Device(descriptor, order.name, order.disks), order).result()
    except CannotKnow as why:
        return Result.nothing(str(why))
    except OSError as error:
        return Result.nothing(f"it cannot be read ({error.strerror})")


if __name__ == "__main__":
    serve(lambda *order: main(Order(*order)))
