"""A run of any length, boiled down to what one page can show, in bounded memory."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.measure.rates import uncopied, weighted_iops
from condor_io_hook.policy.costs import Cost
from condor_io_hook.report import DirectoryReport, Report
from condor_io_hook.sample import Claim, Sample
from condor_io_hook.verdict.states import UNKNOWN
from condor_io_hook.views.curve import Curves

MOST_BUCKETS = 720  # when they are full, neighbours merge
MOST_USERS = 500  # the lightest beyond these are summed as OTHER_USERS
MOST_JOBS, MOST_EVENTS = 20, 200
MOST_HOLES = 500  # the shortest beyond these are only counted
OTHER_USERS, UNKNOWN_USER = "(other users)", "(unknown user)"

SERIES: dict[str, Callable[[DirectoryReport], float | None]] = {
    "jobs' iops": lambda r: r.load.iops[0],
    "disks' iops": lambda r: r.load.device_iops[0],
    "jobs' bandwidth": lambda r: r.load.bandwidth[0],
    "disks' bandwidth": lambda r: r.load.device_bandwidth[0],
    "latency": lambda r: r.load.latency_ms[0],
    "slowdown": lambda r: r.slowdown[0],
    "io pressure": lambda r: r.host.jobs_pressure["io some"][0],
    "cpu pressure": lambda r: r.host.jobs_pressure["cpu some"][0],
    "memory pressure": lambda r: r.host.jobs_pressure["memory some"][0],
    "heavy jobs": lambda r: r.decisions.heavy.used,
    "ceiling": lambda r: r.decisions.heavy.limit,
}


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


@dataclass(order=True)
class Total:
    weighted: float = 0.0
    requests: float = 0.0
    size: float = 0.0
    slot: str = ""
    claim: Claim = field(default=Claim(), compare=False)

    def add(self, requests: float, size: float) -> None:
        self.requests += requests
        self.size += size
        self.weighted += weighted_iops(requests, size)


class Hole(NamedTuple):
    """A time without samples."""

    seconds: float
    start: float

    @property
    def end(self) -> float:
        return self.start + self.seconds


class Timeline:
    """Of one directory. Its time without samples is in the state Unknown, and in no bucket."""

    def __init__(self, since: float = -math.inf) -> None:
        """`since` is the beginning of the span that was asked for."""
        self.holes: list[Hole] = []  # a heap
        self.hole_count, self.holes_s = 0, 0.0
        self.start, self.end = math.inf, since  # of what has been accounted for
        self.buckets: list[Bucket] = []
        self.users: dict[str, Total] = {}
        self.state_s: defaultdict[str, float] = defaultdict(float)
        self.events: deque[tuple[float, str]] = deque(maxlen=MOST_EVENTS)
        self.event_count = 0
        self.cost = Cost()
        self.defences: dict[str, None] = {}  # that were on at some time
        self.last: DirectoryReport | None = None
        self.curves = Curves()
        self._bucket_s = 0.0
        self._sample: Sample | None = None
        self._running: dict[str, Total] = {}
        self._ended: list[Total] = []

    def add(self, report: Report, directory: DirectoryReport, news: list[str]) -> None:
        now, elapsed_s = report.sample.time or report.sample.clock, directory.interval.elapsed_s
        self.last = directory
        throttle = ["throttle"] * directory.settings.throttle
        self.defences.update(dict.fromkeys((*directory.settings.enforcing, *throttle)))
        self.curves.add(directory)
        self.events.extend((now, line) for line in news)
        self.event_count += len(news)
        if not elapsed_s:
            if self._sample:  # the first sample after a reboot ends a hole
                self._advance(report.sample, elapsed_s, watched=False)
            return
        by_user = self._add_jobs(report, directory)  # counters miss nothing, even in a hole
        watched, cost = elapsed_s <= directory.settings.stale_after_s, directory.cost
        self._advance(report.sample, elapsed_s, watched)
        if watched:
            self._add_interval(self._bucket(now - elapsed_s), directory, by_user)
        else:  # an eviction is an event, but the other costs would be guesses at the hole
            cost = Cost(evicted_cores=cost.evicted_cores, would_evict_cores=cost.would_evict_cores)
        self.cost = self.cost.plus(cost)

    def end_at(self, until: float) -> None:
        """Account for the rest of the span, unless the next sample was only not yet due."""
        if self.last and self.end + 2 * self.last.settings.interval < until < math.inf:
            self._add_hole(self.end, until)
            self.end = until

    def _advance(self, sample: Sample, elapsed_s: float, watched: bool) -> None:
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

    def _add_interval(
        self, bucket: Bucket, directory: DirectoryReport, by_user: dict[str, float]
    ) -> None:
        elapsed_s = directory.interval.elapsed_s
        bucket.seconds += elapsed_s
        for name, get in SERIES.items():
            if (value := get(directory)) is not None:
                bucket.add(name, value * elapsed_s, elapsed_s)
        self.state_s[directory.state] += elapsed_s
        bucket.add(f"state {directory.state}", elapsed_s, elapsed_s)
        bucket.add("throttled", elapsed_s * directory.throttled, elapsed_s)
        bucket.add("disks", directory.interval.disks_iops * elapsed_s, elapsed_s)
        if daemons := directory.interval.daemons:
            bucket.add("daemons", uncopied(daemons, 1).weighted * elapsed_s, elapsed_s)
        for user, weighted in by_user.items():
            bucket.add(f"user {user}", weighted, 0.0)
        if len(bucket.sums) > 2 * (MOST_USERS + len(by_user)):
            bucket.sum_up_light_users()

    def _bucket(self, start: float) -> Bucket:
        if not self.buckets or self.buckets[-1].seconds >= self._bucket_s:
            if self.buckets:
                self.buckets[-1].sum_up_light_users()
            if len(self.buckets) == MOST_BUCKETS:
                self.buckets = list(map(Bucket.absorb, self.buckets[::2], self.buckets[1::2]))
                self._bucket_s = 0.95 * sum(b.seconds for b in self.buckets) / len(self.buckets)
            self.buckets.append(Bucket(start))
        return self.buckets[-1]

    def _add_jobs(self, report: Report, directory: DirectoryReport) -> dict[str, float]:
        """Return each user's weighted requests in this interval."""
        interval = directory.interval
        by_user: defaultdict[str, float] = defaultdict(float)
        for slot in [s for s in self._running if s not in interval.jobs or s in interval.new_jobs]:
            self._ended = heapq.nlargest(MOST_JOBS, [*self._ended, self._running.pop(slot)])
        for slot, growth in interval.jobs.items():
            if not growth or not any(growth):
                continue
            job = self._running.get(slot) or self._running.setdefault(slot, Total(slot=slot))
            if not job.claim.user:
                job.claim = report.sample.claims.get(slot, job.claim)
            user = job.claim.user or UNKNOWN_USER
            amounts = [per_s * interval.elapsed_s for per_s in interval.rate_of(slot)]
            job.add(*amounts)
            (self.users.get(user) or self.users.setdefault(user, Total())).add(*amounts)
            by_user[user] += weighted_iops(*amounts)
        if len(self.users) > MOST_USERS:
            self._sum_up_light_users()
        return by_user

    def _sum_up_light_users(self) -> None:
        """A user with a running job stays, so that a heavy one who comes late is still named."""
        running = {job.claim.user or UNKNOWN_USER for job in self._running.values()}
        gone = [user for user in self.users if user not in running and user != OTHER_USERS]
        gone.sort(key=lambda user: self.users[user].weighted, reverse=True)
        for total in map(self.users.pop, gone[MOST_USERS - 1 :]):
            self.users.setdefault(OTHER_USERS, Total()).add(total.requests, total.size)

    def heaviest_jobs(self) -> list[Total]:
        return heapq.nlargest(MOST_JOBS, [*self._ended, *self._running.values()])
