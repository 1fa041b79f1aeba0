"""One step through the node's stages: a Sample goes in, and a Report comes out."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Optional, TypeVar

from condor_io_hook.common import codec
from condor_io_hook.common.parsers import MAX_INTERVAL_S
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.health.load_bar import heavy_from_now
from condor_io_hook.node.health.memory import is_short_of_memory
from condor_io_hook.node.health.states import OVERLOADED
from condor_io_hook.node.health.top_jobs import TopJobs, follow_spells, home_of
from condor_io_hook.node.problems import problems_of
from condor_io_hook.node.publish.attributes import HISTORY, JOB, NODE
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.details import measure_detail
from condor_io_hook.node.rates.host import HostFigures, measure_host
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job
from condor_io_hook.node.report import (
    DirectoryReport,
    JobReport,
    Report,
    SharedReport,
    ThrottledJob,
)
from condor_io_hook.node.sample import Known, Sample, Storage
from condor_io_hook.node.watched import Watched

if TYPE_CHECKING:
    from condor_io_hook.node.shared import SharedStorage

M = TypeVar("M", bound="NodeMonitor")

MOST_ABSENT_DEVICES = 64  # that are remembered in case they come back
SAVE_EVERY_S = 60  # counters are cumulative, so a restart from state this old misses nothing
LEAST_HELD_IOPS = 1.0  # weighted; a job that does less does not feel a limit on all jobs
_JOB_ROWS = JOB + HISTORY


@dataclass
class Directory(Watched):
    """An execute directory is a watched storage that has slots."""

    overloaded_s: float = 0.0  # in all
    defences: Any = None  # what they remember, while they decide


@dataclass
class NodeMonitor:
    """Everything that is remembered between samples, and so all that a restart needs."""

    last: Optional[Sample] = None
    averages: Averages = field(default_factory=Averages)
    directories: dict[str, Directory] = field(default_factory=dict)
    top_jobs: TopJobs = field(default_factory=TopJobs)
    details: dict[str, Averages] = field(default_factory=dict)  # of the jobs read in detail
    known: dict[str, Known] = field(default_factory=dict)  # by identity; the latest come last
    shared: Any = None  # a SharedStorage, on a node with NFS or named paths
    pace_s: float = MAX_INTERVAL_S  # between the last two samples
    # Set while the memory is from a file, and so may hold values that no run could produce.
    on_damage: Optional[Callable[[], None]] = field(default=None, compare=False)

    def known_devices(self) -> dict[str, Known]:
        """Return by identity what has been learned of this node's devices."""
        paths = self._shared().paths.values() if self.shared else ()
        storages = *paths, *self.directories.values()
        disks = (disk for storage in storages for disk in storage.verdict.disks.values())
        return {d.identity: d.learner.known for d in disks if d.identity and d.learner.known.bests}

    def after_reboot(self: M) -> M:
        """Return a monitor that has forgotten all but the devices."""
        return type(self)(known=self.known)

    def continues_with(self, sample: Sample) -> bool:
        """Return whether the sample is a later one of the same boot."""
        last = self.last
        if last is None:
            return True
        return sample.clock > last.clock and (
            sample.boot == last.boot or "" in (sample.boot, last.boot)
        )

    def follows_closely(self, sample: Sample, settings: Settings) -> bool:
        """Return whether it comes at the usual pace. A mean over a gap says nothing of its end."""
        elapsed_s = sample.clock - (self.last or sample).clock
        usual_s = min(6 * self.pace_s, 2 * MAX_INTERVAL_S)
        return elapsed_s <= max(SAVE_EVERY_S + settings.stale_after_s, usual_s)

    def step(self, sample: Sample, settings: Settings) -> Report:
        """A stored value can have the right type and still be impossible, such as a divisor of 0.

        It may do no harm until the next overload, so no check at loading could find them all.
        Instead we forget everything, once, if a step fails that a new monitor can take.
        """
        try:
            return self._step(sample, settings)
        except Exception:
            if self.on_damage is None:
                raise
        new = type(self)()
        report = new.step(sample, settings)  # if this fails too, the memory was not the cause
        self.on_damage()
        self.__dict__ = vars(new)
        return report

    def _step(self, sample: Sample, settings: Settings) -> Report:
        settings = settings.only_watching() if sample.paused_until else settings
        self._note_the_gap(sample, settings)
        shared = None
        if sample.nfs or sample.watched:
            from condor_io_hook.node.shared import with_known_faults

            sample = with_known_faults(sample, self.last)
            shared = self._shared().step(self.last, sample, self.known)
        else:
            self.shared = None
        host = measure_host(self.averages, self.last, sample)
        self.directories = {s.directory: self._directory(s) for s in sample.storages}
        reports = [self._report_on(s, sample, shared, host, settings) for s in sample.storages]
        reports = [self._decide(sample, report) for report in reports]
        now_known = self.known_devices()
        others = [item for item in self.known.items() if item[0] not in now_known]
        self.known = dict(others[-MOST_ABSENT_DEVICES:], **now_known)
        jobs = self._jobs(sample, reports)
        if short := [job for job in jobs if job.short_of_memory]:
            reports = [
                r._replace(short_of_memory=tuple(j for j in short if r.interval.has_io_of(j.slot)))
                for r in reports
            ]
        report = Report(
            sample=sample,
            directories=reports,
            jobs=jobs,
            has_rates=self.last is not None,
            throttled_jobs=self._throttled_jobs(sample) if settings.decides else (),
            usage=self._usage() if sample.live_time else {},
            shared=shared,
        )
        # The jobs' counters are in their records.
        parents = {path: parent._replace(jobs={}) for path, parent in sample.parents.items()}
        self.last = sample._replace(parents=parents, claims={}, governed=None, waits=None)
        return report

    def _decide(self, sample: Sample, report: DirectoryReport) -> DirectoryReport:
        """This is where the defences come in. The node alone has none."""
        return report

    def _note_the_gap(self, sample: Sample, settings: Settings) -> None:
        """After a long one the averages begin afresh. The jobs' totals take what they did in it."""
        if self.last is None:
            return
        is_close = self.follows_closely(sample, settings)
        self.pace_s = sample.clock - self.last.clock
        if is_close:
            return
        for storage in sample.storages:
            if known := self.directories.get(storage.directory):
                known.assess(storage, self.last, sample, sample.claims_on(storage), self.known)
        for directory in self.directories.values():
            directory.begin_afresh()
        self.last, self.averages, self.details, self.shared = None, Averages(), {}, None

    def _shared(self) -> "SharedStorage":
        from condor_io_hook.node.shared import SharedStorage

        shared = self.shared = codec.revived(SharedStorage, self.shared)
        return shared

    def _directory(self, storage: Storage) -> Directory:
        known = self.directories.get(storage.directory) or Directory()
        return known if known.goes_on_with(storage) else Directory(known.disks)

    def _report_on(
        self,
        storage: Storage,
        sample: Sample,
        shared: Optional[SharedReport],
        host: HostFigures,
        settings: Settings,
    ) -> DirectoryReport:
        known = self.directories[storage.directory]
        held = functools.partial(_held_slots, sample)
        found = known.assess(
            storage, self.last, sample, sample.claims_on(storage), self.known, held
        )
        if shared and (path := shared.executes.get(storage.directory)):
            found = self._shared().nfs.as_directory(path, found, known.load)
        found = found._replace(
            transferring=sample.slots_on(storage, sample.transferring or ()),
            unmeasured=sample.slots_on(storage, found.unmeasured),
        )
        watched_s = min(found.interval.elapsed_s, 2 * settings.stale_after_s)
        overloaded_s = watched_s if found.state == OVERLOADED else 0.0
        known.overloaded_s += overloaded_s
        return DirectoryReport(
            **found._asdict(),
            time=None if sample.time is None else int(sample.time),
            settings=settings,
            history=known.load.history,
            host=host,
            throttled=bool(sample.governed and storage.directory in sample.governed.throttled),
            held=held(found.interval),
            overloaded_s=overloaded_s,
            problems=problems_of(sample, found, settings),
            paused_until=sample.paused_until,
            rows=NODE,
            stalled_path=shared.stalled_path if shared else None,
        )

    def _jobs(self, sample: Sample, directories: list[DirectoryReport]) -> list[JobReport]:
        storages = [directory.jobs for directory in self.directories.values()]
        victims = {
            s: why for d in directories if d.decided for s, why in d.decided.evictions.items()
        }
        before = self.last or sample._replace(details={})
        elapsed_s = sample.clock - before.clock
        self.top_jobs.choose(storages, victims, elapsed_s)
        slots = self.top_jobs.slots
        for known, report in zip(self.directories.values(), directories):
            if top := {s: known.jobs.by_slot[s] for s in slots if s in known.jobs.by_slot}:
                bar = heavy_from_now(known.verdict, report.interval, known.jobs, report.throttled)
                overload = report.state == OVERLOADED and report.cause.jobs_cause_it
                follow_spells(top, report.interval, bar, overload)
        self.details = {s: self.details.get(s) or Averages() for s in (*slots, *sample.details)}
        reports = []
        for slot, averages in self.details.items():
            (job, jobs), detail = home_of(slot, storages), sample.details.get(slot)
            waits = measure_detail(averages, before.details.get(slot), detail, elapsed_s)
            share = 100 * job.weighted_iops / jobs.disks_iops if job.known else None
            short = is_short_of_memory(detail, waits, job)
            job.short_of_memory_s += elapsed_s * short
            job.peak_share = max(job.peak_share, share or 0.0)
            is_followed = job.known and slot in slots
            found = JobReport(
                slot=slot,
                stands_out=slot in slots,
                first_seen=job.first_seen,
                claim=jobs.claim(slot, sample.claims),
                detail=detail,
                load=job.figures(),
                share=share,
                waits=waits,
                eviction=victims.get(slot),
                short_of_memory=short,
                heavy_s=job.heavy_s if is_followed else None,
                culprit_s=job.culprit_s if is_followed else None,
                rows=_JOB_ROWS,
            )
            reports.append((-job.weighted_iops, -(waits.cpus or 0), slot, found))
        return [entry[-1] for entry in sorted(reports)]

    def _throttled_jobs(self, sample: Sample) -> tuple[ThrottledJob, ...]:
        found = {
            slot: ThrottledJob(job.throttled_s, slot, started)
            for directory in self.directories.values()
            for slot, job in directory.jobs.by_slot.items()
            if job.throttled_s and (started := directory.jobs.claim(slot, sample.claims).started)
        }
        return tuple(sorted(found.values()))

    def _usage(self) -> dict[str, Job]:
        """Return each job's record of the storage that it uses most."""
        first, *others = (directory.jobs.by_slot for directory in self.directories.values())
        found = dict(first)
        for slot, job in (each for jobs in others for each in jobs.items()):
            if slot not in found or job.all_requests > found[slot].all_requests:
                found[slot] = job
        return found


def _held_slots(sample: Sample, interval: Interval) -> set[str]:
    """Return the jobs that the governor holds back on this storage."""
    if sample.governed is None:
        return set()
    limits = [each for each in sample.governed.limits if each.device in interval.storage.permanent]
    held = {limit.target for limit in limits if limit.kind != "fixed"} & interval.jobs.keys()
    automatic = any(limit.kind == "automatic" for limit in limits)
    if interval.storage.directory in sample.governed.throttled and not automatic:
        held |= {s for s in interval.jobs if interval.rate_of(s).weighted >= LEAST_HELD_IOPS}
    return held
