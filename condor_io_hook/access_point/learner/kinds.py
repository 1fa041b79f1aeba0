"""What a kind of job is expected to do: what its latest jobs did, if they agree.

A kind is one user's jobs that do the same step. Its key is the two, with a line break between.
"""

import collections
import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.access_point.job_ads import MIB
from condor_io_hook.node.counts import weighted_iops

MOST_RUNS, MOST_KINDS = 20, 5000
MEMORY_S = 30 * 86400  # of the heaviest run, since a launcher's heavy step comes again
ALIKE = 8  # times the load of the kind's median run
# In weighted IOPS. Differences below the first and above the last are none to a disk. A part of a
# run that shows the second is heavy, whatever the rest may be.
IDLE, HEAVY, FLAT_OUT = 1, 32, 2400
STEADY = 1.2  # a job keeps what it was told until the figure is so many times outside that step

KNOWN, VARIED, UNKNOWN = "Known", "Varied", "Unknown"


class Load(NamedTuple):
    """Requests and bytes a second, when the job does not wait."""

    iops: float
    bandwidth: float

    def in_steps(self) -> "Load":
        """Each different value makes an autocluster, so there are only 0 and the powers of two.

        They are rounded down. A node soon measures what a job does beyond its word, but the room
        that it keeps for too high a word stays unused.
        """
        return Load(_step(self.iops), MIB * _step(self.bandwidth / MIB))

    def is_near(self, told: "Load") -> bool:
        pairs = (self.iops, told.iops), (self.bandwidth / MIB, told.bandwidth / MIB)
        return all(1 / STEADY <= max(a, 0.5) / max(b, 0.5) <= 2 * STEADY for a, b in pairs)


def _step(rate: float) -> int:
    return 1 << min(20, int(math.log2(rate))) if rate >= 1 else 0


class Run(NamedTuple):
    """One job, also one that still runs."""

    cluster: int
    proc: int
    started: int
    is_whole: bool  # it has succeeded, and nearly all of it was measured
    seconds: float
    iops: float
    bandwidth: float

    @property
    def weight(self) -> float:
        return min(FLAT_OUT, max(IDLE, weighted_iops(self.iops, self.bandwidth)))


class Lesson(NamedTuple):
    status: str
    load: Optional[Load] = None
    runs: tuple[Run, ...] = ()  # from which it was learned


@dataclass
class Kind:
    runs: list[Run] = field(default_factory=list)  # those that started last come first

    def add(self, run: Run) -> bool:
        """Return whether it was news. A quiet part of a run says nothing, and takes no place."""
        before, runs = self.runs, [other for other in self.runs if other[:2] != run[:2]]
        if run.is_whole or run.weight > ALIKE * IDLE:
            runs = sorted([run, *runs], key=lambda each: (-each.started, each[:2]))
        older = [each for each in runs[MOST_RUNS:] if runs[0].started - each.started < MEMORY_S]
        self.runs = runs[:MOST_RUNS]
        if older and (heaviest := max(older, key=_weight)).weight > max(map(_weight, self.runs)):
            self.runs.append(heaviest)
        return self.runs != before

    def lesson(self) -> Lesson:
        """One run that is far heavier than the rest is a disagreement. A tenth may be lighter."""
        runs = [run for run in self.runs if run.is_whole or run.weight >= HEAVY]
        if not runs:
            return Lesson(UNKNOWN)
        load = Load(
            statistics.median_high(run.iops for run in runs),
            statistics.median_high(run.bandwidth for run in runs),
        )
        usual = min(FLAT_OUT, weighted_iops(*load)) if any(load.in_steps()) else IDLE
        lightest = sorted(map(_weight, runs))[len(runs) // 10]
        if max(map(_weight, self.runs)) > ALIKE * usual or usual > ALIKE * lightest:
            return Lesson(VARIED, None, tuple(self.runs))
        return Lesson(KNOWN, load, tuple(runs))


def _weight(run: Run) -> float:
    return run.weight


@dataclass
class Kinds:
    by_key: dict[str, Kind] = field(default_factory=dict)  # those that changed last come last
    changes: int = 0

    def add(self, key: str, run: Run) -> None:
        kind = self.by_key.get(key) or Kind()
        if kind.add(run):
            self.by_key.pop(key, None)
            self.by_key[key] = kind
            self.changes += 1

    def trim(self) -> None:
        """The user with the most kinds loses the oldest, so nobody can push out another's."""
        counts: collections.Counter[str] = collections.Counter()
        ranks = {}
        for key in reversed(self.by_key) if len(self.by_key) > MOST_KINDS else ():
            user = key.partition("\n")[0]
            counts[user] += 1
            ranks[key] = counts[user]
        for key in sorted(ranks, key=ranks.__getitem__)[MOST_KINDS:]:
            del self.by_key[key]

    def lesson(self, key: str) -> Lesson:
        return self.by_key.get(key, Kind()).lesson()
