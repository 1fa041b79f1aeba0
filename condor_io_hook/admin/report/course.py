"""Any storage's figures and states over time, in a bounded number of steps."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.node.health.states import TROUBLED, UNKNOWN
from condor_io_hook.node.sample import Sample

MOST_BUCKETS = 720  # when they are full, neighbours merge
MOST_USERS = 500  # the lightest beyond these are summed as OTHER_USERS
MOST_HOLES = 500  # the shortest beyond these are only counted
OTHER_USERS = "(other users)"


@dataclass
class Bucket:
    start: float
    seconds: float = 0.0
    sums: dict[str, float] = field(default_factory=dict)  # of value times seconds
    known_s: dict[str, float] = field(default_factory=dict)

    def add(self, name: str, amount: float, seconds: float) -> None:
        self.sums[name] = self.sums.get(name, 0.0) + amount
        self.known_s[name] = self.known_s.get(name, 0.0) + seconds

    def absorb(self, other: Bucket) -> Bucket:
        self.seconds += other.seconds
        for name, amount in other.sums.items():
            self.add(name, amount, other.known_s[name])
        self.sum_up_light_users()
        return self

    def sum_up_light_users(self) -> None:
        others = f"user {OTHER_USERS}"
        users = [name for name in self.sums if name.startswith("user ") and name != others]
        for name in sorted(users, key=self.sums.__getitem__, reverse=True)[MOST_USERS:]:
            self.add(others, self.sums.pop(name), self.known_s.pop(name))

    def mean(self, name: str) -> float | None:
        return self.sums[name] / self.known_s[name] if self.known_s.get(name) else None

    def rate(self, name: str) -> float:
        """For what is zero when absent, such as a user's load or the time in a state."""
        return self.sums.get(name, 0.0) / self.seconds


class Hole(NamedTuple):
    """A time without samples."""

    seconds: float
    start: float

    @property
    def end(self) -> float:
        return self.start + self.seconds


class Course:
    """Its time without samples is in the state Unknown, and in no bucket."""

    def __init__(self, since: float = -math.inf) -> None:
        """`since` is the beginning of the span that was asked for."""
        self.holes: list[Hole] = []  # a heap
        self.hole_count, self.holes_s = 0, 0.0
        self.start, self.end = math.inf, since  # of what has been accounted for
        self.buckets: list[Bucket] = []
        self.state_s: defaultdict[str, float] = defaultdict(float)
        self._bucket_s = 0.0
        self._sample: Sample | None = None

    @property
    def troubled_s(self) -> float:
        return sum(self.state_s.get(state, 0.0) for state in TROUBLED)

    def advance(self, sample: Sample, elapsed_s: float, watched: bool) -> None:
        """Within one boot, holes are measured by the clock that nobody can set."""
        now, last = sample.time or sample.clock, self._sample
        known_from = now - elapsed_s * watched
        if last and last.boot == sample.boot and sample.clock - elapsed_s > last.clock - 0.01:
            self._add_hole(now - (sample.clock - last.clock), known_from)
        else:
            self._add_hole(self.end if math.isfinite(self.end) else now - elapsed_s, known_from)
        self.start, self.end, self._sample = min(self.start, known_from), now, sample

    def _add_hole(self, start: float, end: float) -> None:
        if (seconds := end - start) < 0.5:
            return
        self.start = min(self.start, start)
        self.state_s[UNKNOWN] += seconds
        self.hole_count, self.holes_s = self.hole_count + 1, self.holes_s + seconds
        keep = heapq.heappush if len(self.holes) < MOST_HOLES else heapq.heappushpop
        keep(self.holes, Hole(seconds, start))

    def add_interval(self, elapsed_s: float, state: str, values: dict[str, float | None]) -> Bucket:
        """Add the interval that ends where we have advanced to. Return its bucket."""
        bucket = self._bucket(self.end - elapsed_s)
        bucket.seconds += elapsed_s
        for name, value in values.items():
            if value is not None:
                bucket.add(name, value * elapsed_s, elapsed_s)
        self.state_s[state] += elapsed_s
        bucket.add(f"state {state}", elapsed_s, elapsed_s)
        return bucket

    def _bucket(self, start: float) -> Bucket:
        if not self.buckets or self.buckets[-1].seconds >= self._bucket_s:
            if self.buckets:
                self.buckets[-1].sum_up_light_users()
            if len(self.buckets) == MOST_BUCKETS:
                self.buckets = list(map(Bucket.absorb, self.buckets[::2], self.buckets[1::2]))
                self._bucket_s = 0.95 * sum(b.seconds for b in self.buckets) / len(self.buckets)
            self.buckets.append(Bucket(start))
        return self.buckets[-1]
