"""What a kind of job is expected to do: what its latest jobs did, if they agree.

A kind is one user's jobs that run the same program. Its key is the two, with a line break between.
"""

import collections
import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.access_point.learner.programs import family_of

MOST_RUNS, MOST_KINDS = 20, 5000
FEW = 3  # jobs show that a kind has changed, and programs that a family is of one kind
ALIKE, WIDELY = 4, 30  # times the load
MIB = 1 << 20
# In requests or MiB a second. Below the first no disk minds, and above the second a spinning one
# is kept busy. Differences beyond them make no kind a varied one.
LIGHT, FLAT_OUT = 3, 300
STEADY = 1.7  # a job keeps what it was told until the figure is so many times off

KNOWN, VARIED, UNKNOWN = "Known", "Varied", "Unknown"


class Load(NamedTuple):
    """Requests and bytes a second, when the job does not wait."""

    iops: float
    bandwidth: float

    def in_steps(self) -> "Load":
        """Each different value makes an autocluster, so there are only 0 and the powers of two."""
        return Load(_step(self.iops), MIB * _step(self.bandwidth / MIB))

    def is_near(self, told: "Load") -> bool:
        pairs = (self.iops, told.iops), (self.bandwidth / MIB, told.bandwidth / MIB)
        return all(1 / STEADY <= max(a, 0.5) / max(b, 0.5) <= STEADY for a, b in pairs)


def _step(rate: float) -> int:
    return 1 << min(20, round(math.log2(rate))) if rate > 0.71 else 0


class Run(NamedTuple):
    """One job, also one that still runs."""

    cluster: int
    proc: int
    started: int
    has_ended: bool  # and was measured for much of its time
    seconds: float
    iops: float
    bandwidth: float

    @property
    def weight(self) -> float:
        return min(FLAT_OUT, max(LIGHT, self.iops, self.bandwidth / MIB))


class Lesson(NamedTuple):
    status: str
    load: Optional[Load] = None
    runs: tuple[Run, ...] = ()  # from which it was learned


@dataclass
class Kind:
    runs: list[Run] = field(default_factory=list)  # those that started last come first

    def add(self, run: Run) -> bool:
        """Return whether it was news. A job may begin otherwise than it goes on.

        So where whole runs are known, one that has not ended counts from half their length on.
        """
        whole = [other.seconds for other in self.runs if other.has_ended]
        if whole and not run.has_ended and run.seconds < statistics.median(whole) / 2:
            return False
        if any(other[:2] == run[:2] and other[2:5] >= run[2:5] for other in self.runs):
            return False
        others = [other for other in self.runs if other[:2] != run[:2]]
        if run.has_ended and not whole:
            others = [other for other in others if other.seconds >= run.seconds / 2]
        before = self.runs
        self.runs = sorted([run, *others], key=lambda each: (-each.started, each[:2]))
        while len(self.runs) > MOST_RUNS:  # the jobs that run must not push out all that have ended
            running = [each for each in self.runs if not each.has_ended]
            self.runs.remove(running[0] if len(running) > MOST_RUNS / 2 else self.runs[-1])
        return self.runs != before


def lesson_of(runs: list[Run]) -> Lesson:
    if not runs:
        return Lesson(UNKNOWN)
    runs = _since_last_change(runs)
    weights, odd = sorted(run.weight for run in runs), len(runs) // 10
    if weights[-1 - odd] > WIDELY * weights[odd]:
        return Lesson(VARIED, None, tuple(runs))
    iops = statistics.median_high(run.iops for run in runs)
    return Lesson(KNOWN, Load(iops, statistics.median_high(r.bandwidth for r in runs)), tuple(runs))


def _since_last_change(runs: list[Run]) -> list[Run]:
    """A change is where all later jobs are unlike all earlier ones. Pilots are never so sorted."""
    weights = [run.weight for run in runs]
    for at in range(FEW, len(runs)):
        later, earlier = weights[:at], weights[at:]
        if min(later) > ALIKE * max(earlier) or min(earlier) > ALIKE * max(later):
            return runs[:at]
    return runs


@dataclass
class Kinds:
    by_key: dict[str, Kind] = field(default_factory=dict)  # those that changed last come last
    changes: int = 0
    _families: Optional[dict[str, list[Kind]]] = None

    def add(self, key: str, run: Run) -> None:
        kind = self.by_key.get(key) or Kind()
        if kind.add(run):
            if not self.by_key.pop(key, None):
                self._families = None
            self.by_key[key] = kind
            self.changes += 1

    def trim(self) -> None:
        """The user with the most kinds loses the oldest, so nobody can push out another's."""
        by_user = collections.defaultdict(list)
        for key in reversed(self.by_key) if len(self.by_key) > MOST_KINDS else ():
            by_user[key.partition("\n")[0]].append(key)
        ranked = sorted((rank, key) for keys in by_user.values() for rank, key in enumerate(keys))
        for _, key in ranked[MOST_KINDS:]:
            del self.by_key[key]
            self._families = None

    def lesson(self, key: str, cluster: int) -> Lesson:
        """A cluster's own jobs say most, then those of its kind, and then those of its family."""
        if kind := self.by_key.get(key):
            own = [run for run in kind.runs if run.cluster == cluster]
            whole = lesson_of(kind.runs)
            is_mixed = whole.status == VARIED and _differ_only_by_cluster(kind.runs)
            return lesson_of(own) if is_mixed and len(own) >= FEW else whole
        runs = [kind.runs[0] for kind in self._relatives(key)[-MOST_RUNS:] if kind.runs]
        weights = [run.weight for run in runs]
        agree = len(weights) >= FEW and max(weights) <= ALIKE * min(weights)
        return lesson_of(runs if agree else [])

    def _relatives(self, key: str) -> list[Kind]:
        if self._families is None:
            self._families = {}
            for each, kind in self.by_key.items():
                self._families.setdefault(_family(each), []).append(kind)
        return self._families.get(_family(key), [])


def _differ_only_by_cluster(runs: list[Run]) -> bool:
    clusters = {run.cluster for run in runs}
    each = ([run for run in runs if run.cluster == cluster] for cluster in clusters)
    return all(lesson_of(of_one).status == KNOWN for of_one in each)


def _family(key: str) -> str:
    user, _, program = key.partition("\n")
    return f"{user}\n{family_of(program)}"
