"""A run of any length, boiled down to what one page can show, in bounded memory."""

from __future__ import annotations

import heapq
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from condor_io_hook.measure.rates import uncopied, weighted_iops
from condor_io_hook.policy.costs import Cost
from condor_io_hook.report import DirectoryReport, Report
from condor_io_hook.sample import Claim

MOST_BUCKETS = 720  # when they are full, neighbours merge
MOST_USERS = 500  # the lightest beyond these are summed as OTHER_USERS
MOST_JOBS, MOST_EVENTS = 20, 200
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
        return self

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


class Timeline:
    """Of one directory."""

    def __init__(self) -> None:
        self.buckets: list[Bucket] = []
        self.users: dict[str, Total] = {}
        self.state_s: Counter[str] = Counter()
        self.events: deque[tuple[float, str]] = deque(maxlen=MOST_EVENTS)
        self.event_count = 0
        self.cost = Cost()
        self.defences: dict[str, None] = {}  # that were on at some time
        self.last: DirectoryReport | None = None
        self.best_known: DirectoryReport | None = None  # whose curve has the most points
        self._bucket_s = 0.0
        self._running: dict[str, Total] = {}
        self._ended: list[Total] = []

    def add(self, report: Report, directory: DirectoryReport, news: list[str]) -> None:
        now, elapsed_s = report.sample.time or report.sample.clock, directory.interval.elapsed_s
        self.last, self.cost = directory, self.cost.plus(directory.cost)
        throttle = ["throttle"] * directory.settings.throttle
        self.defences.update(dict.fromkeys((*directory.settings.enforcing, *throttle)))
        if len(directory.cause.curve) >= len(
            self.best_known.cause.curve if self.best_known else [0]
        ):
            self.best_known = directory
        self.events.extend((now, line) for line in news)
        self.event_count += len(news)
        if not elapsed_s:
            return
        bucket = self._bucket(now - elapsed_s)
        bucket.seconds += elapsed_s
        for name, get in SERIES.items():
            if (value := get(directory)) is not None:
                bucket.add(name, value * elapsed_s, elapsed_s)
        self.state_s[directory.state] += round(elapsed_s)
        bucket.add(f"state {directory.state}", elapsed_s, elapsed_s)
        bucket.add("throttled", elapsed_s * directory.throttled, elapsed_s)
        bucket.add("disks", directory.interval.disks_iops * elapsed_s, elapsed_s)
        if daemons := directory.interval.daemons:
            bucket.add("daemons", uncopied(daemons, 1).weighted * elapsed_s, elapsed_s)
        self._add_jobs(report, directory, bucket)

    def _bucket(self, start: float) -> Bucket:
        if not self.buckets or self.buckets[-1].seconds >= self._bucket_s:
            if len(self.buckets) == MOST_BUCKETS:
                self.buckets = list(map(Bucket.absorb, self.buckets[::2], self.buckets[1::2]))
                self._bucket_s = 0.95 * sum(b.seconds for b in self.buckets) / len(self.buckets)
            self.buckets.append(Bucket(start))
        return self.buckets[-1]

    def _add_jobs(self, report: Report, directory: DirectoryReport, bucket: Bucket) -> None:
        interval = directory.interval
        for slot in [s for s in self._running if s not in interval.jobs or s in interval.new_jobs]:
            self._ended = heapq.nlargest(MOST_JOBS, [*self._ended, self._running.pop(slot)])
        for slot, growth in interval.jobs.items():
            if not growth or not any(growth):
                continue
            job = self._running.get(slot) or self._running.setdefault(slot, Total(slot=slot))
            if not job.claim.user:
                job.claim = report.sample.claims.get(slot, job.claim)
            user = job.claim.user or UNKNOWN_USER
            if user not in self.users and len(self.users) >= MOST_USERS:
                self._make_room()
            amounts = [per_s * interval.elapsed_s for per_s in interval.rate_of(slot)]
            job.add(*amounts)
            (self.users.get(user) or self.users.setdefault(user, Total())).add(*amounts)
            bucket.add(f"user {user}", weighted_iops(*amounts), 0.0)

    def _make_room(self) -> None:
        """The lightest user so far goes, so that a heavy one who comes late is still named."""
        lightest = min(self.users.keys() - {OTHER_USERS}, key=self.users.__getitem__)
        total = self.users.pop(lightest)
        self.users.setdefault(OTHER_USERS, Total()).add(total.requests, total.size)
        for bucket in self.buckets:
            if bucket.known_s.pop(f"user {lightest}", None) is not None:
                bucket.add(f"user {OTHER_USERS}", bucket.sums.pop(f"user {lightest}"), 0.0)

    def heaviest_jobs(self) -> list[Total]:
        return heapq.nlargest(MOST_JOBS, [*self._ended, *self._running.values()])
