"""A run of any length, boiled down to what one page can show, in bounded memory."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from condor_io_hook.admin.report.course import MOST_USERS, OTHER_USERS, Course
from condor_io_hook.admin.report.curve import Curves
from condor_io_hook.defences.costs import Cost
from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.report import DirectoryReport, Report
from condor_io_hook.node.sample import Claim

MOST_JOBS, MOST_EVENTS = 20, 200
UNKNOWN_USER = "(unknown user)"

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
    "heavy jobs": lambda r: (room := _outcome(r).decisions.room) and room.heavy_jobs,
    "ceiling": lambda r: (room := _outcome(r).decisions.room) and room.ceiling,
}


def _outcome(report: DirectoryReport) -> Outcome:
    """The page replays with the defences watching, as it shows what they would have cost."""
    assert report.decided
    return cast(Outcome, report.decided.outcome)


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


class Timeline(Course):
    """Of one execute directory."""

    def __init__(self, since: float = -math.inf) -> None:
        super().__init__(since)
        self.users: dict[str, Total] = {}
        self.events: deque[tuple[float, str]] = deque(maxlen=MOST_EVENTS)
        self.event_count = 0
        self.cost = Cost()
        self.defences: dict[str, None] = {}  # that were on at some time
        self.last: DirectoryReport | None = None
        self.curves = Curves()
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
                self.advance(report.sample, elapsed_s, watched=False)
            return
        by_user = self._add_jobs(report, directory)  # counters miss nothing, even in a hole
        watched, cost = elapsed_s <= directory.settings.stale_after_s, _outcome(directory).cost
        self.advance(report.sample, elapsed_s, watched)
        if watched:
            self._add_loads(directory, by_user)
        else:  # an eviction is an event, but the other costs would be guesses at the hole
            cost = Cost(evicted_cores=cost.evicted_cores, would_evict_cores=cost.would_evict_cores)
        self.cost = self.cost.plus(cost)

    def end_at(self, until: float) -> None:
        """Account for the rest of the span, unless the next sample was only not yet due."""
        if self.last and self.end + 2 * self.last.settings.interval < until < math.inf:
            self._add_hole(self.end, until)
            self.end = until

    def _add_loads(self, directory: DirectoryReport, by_user: dict[str, float]) -> None:
        elapsed_s = directory.interval.elapsed_s
        values = {name: get(directory) for name, get in SERIES.items()}
        bucket = self.add_interval(elapsed_s, directory.state, values)
        bucket.add("throttled", elapsed_s * directory.throttled, elapsed_s)
        load = directory.interval.disks_iops
        if directory.server and directory.server.latest:
            calls = directory.server.latest.whole
            load = weighted_iops(calls.rate, calls.bandwidth)
        bucket.add("disks", load * elapsed_s, elapsed_s)
        if daemons := directory.interval.daemons:
            bucket.add("daemons", daemons.weighted * elapsed_s, elapsed_s)
        for user, weighted in by_user.items():
            bucket.add(f"user {user}", weighted, 0.0)
        if len(bucket.sums) > 2 * (MOST_USERS + len(by_user)):
            bucket.sum_up_light_users()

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
            amounts = growth.reads + growth.writes, growth.read_bytes + growth.write_bytes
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
