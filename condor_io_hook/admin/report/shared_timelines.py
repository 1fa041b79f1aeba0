"""The course of each NFS mount and named path in a recording."""

from __future__ import annotations

import heapq
from collections import Counter, deque
from collections.abc import Callable

from condor_io_hook.admin.report.course import Course
from condor_io_hook.admin.report.timeline import MOST_EVENTS
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.rates.storage import StorageFigures
from condor_io_hook.node.report import PathReport, Report

MOST_PATHS, MOST_JOBS = 100, 200  # the least of more are forgotten

SERIES: dict[str, Callable[[StorageFigures], float | None]] = {
    "iops": lambda load: load.iops[0],
    "metadata": lambda load: load.metadata_iops[0],
    "bandwidth": lambda load: load.bandwidth[0],
    "latency": lambda load: load.latency_ms[0],
    "in the client": lambda load: load.queued_ms[0],
}


class PathTimeline(Course):
    """The time in which it was not mounted is a hole."""

    def __init__(self, path: PathReport) -> None:
        super().__init__()
        self.source = path.mount.export if path.mount else path.storage.filesystem
        self.weighted = 0.0  # requests, each 128 KiB counting as one more
        self.jobs = Counter[tuple[str, str, str, str]]()  # job, user, slot, and how sure

    def add(self, report: Report, path: PathReport) -> None:
        elapsed_s = path.elapsed_s
        if not elapsed_s:
            return
        watched = elapsed_s <= report.directories[0].settings.stale_after_s
        self.advance(report.sample, elapsed_s, watched)
        if not watched:
            return
        values = {name: get(path.load) for name, get in SERIES.items()}
        self.add_interval(elapsed_s, path.state, values)
        weighted = weighted_iops(values["iops"] or 0.0, values["bandwidth"] or 0.0) * elapsed_s
        self.weighted += weighted
        for job in path.jobs:
            whose = (job.claim.job_id, job.claim.user) if job.claim else ("", "")
            self.jobs[(*whose, job.slot, job.certainty)] += round(job.part * weighted)
        if len(self.jobs) > 2 * MOST_JOBS:
            self.jobs = Counter(dict(self.jobs.most_common(MOST_JOBS)))

    def rank(self) -> tuple[float, float]:
        return self.troubled_s, self.weighted


class SharedTimelines:
    def __init__(self) -> None:
        self.by_path: dict[str, PathTimeline] = {}
        self.events: deque[tuple[float, str]] = deque(maxlen=MOST_EVENTS)

    def add(self, report: Report, news: list[str]) -> None:
        self.events.extend((report.sample.time or report.sample.clock, line) for line in news)
        worst_last = reversed(report.shared.paths) if report.shared else ()
        paths = {path.storage.directory: path for path in worst_last}  # one may hide another
        for name, path in paths.items():
            timeline = self.by_path[name] = self.by_path.get(name) or PathTimeline(path)
            timeline.add(report, path)
        if (excess := len(self.by_path) - MOST_PATHS) > 0:
            gone = {name: line.rank() for name, line in self.by_path.items() if name not in paths}
            for name in heapq.nsmallest(excess, gone, gone.__getitem__):
                del self.by_path[name]

    def ranked(self) -> dict[str, PathTimeline]:
        known = (item for item in self.by_path.items() if item[1].state_s)
        return dict(sorted(known, key=lambda item: item[1].rank(), reverse=True))
