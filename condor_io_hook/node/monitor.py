"""One step through measure, verdict and policy: a Sample goes in, and a Report comes out."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.costs import Costs, Facts, held_slots
from condor_io_hook.defences.decisions import Defences, Evidence
from condor_io_hook.defences.usage import Tallies, usage_by_slot
from condor_io_hook.node.health.memory import is_short_of_memory
from condor_io_hook.node.health.states import Condition
from condor_io_hook.node.health.top_jobs import TopJobs, home_of
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.host import HostFigures, measure_host
from condor_io_hook.node.rates.jobs import measure_detail
from condor_io_hook.node.rates.nfs import NfsCounters, NfsRates
from condor_io_hook.node.report import (
    DirectoryReport,
    JobReport,
    Lack,
    Report,
    SharedReport,
    Shortcoming,
    ThrottledJob,
)
from condor_io_hook.node.sample import Known, Sample, Storage
from condor_io_hook.node.shared import SharedStorage, with_known_faults
from condor_io_hook.node.watched import Watched

MOST_ABSENT_DEVICES = 64  # that are remembered in case they come back


@dataclass
class Directory(Watched):
    """An execute directory is a watched storage that has slots, and so defences."""

    defences: Defences = field(default_factory=Defences)
    costs: Costs = field(default_factory=Costs)
    tallies: Tallies = field(default_factory=Tallies)


@dataclass
class Monitor:
    """Everything that is remembered between samples, and so all that a restart needs."""

    last: Optional[Sample] = None
    averages: Averages = field(default_factory=Averages)
    directories: dict[str, Directory] = field(default_factory=dict)
    top_jobs: TopJobs = field(default_factory=TopJobs)
    details: dict[str, Averages] = field(default_factory=dict)  # of the jobs read in detail
    known: dict[str, Known] = field(default_factory=dict)  # by identity; the latest come last
    nfs: NfsCounters = field(default_factory=NfsCounters)
    shared: SharedStorage = field(default_factory=SharedStorage)

    def known_devices(self) -> dict[str, Known]:
        """Return by identity what has been learned of this node's devices."""
        storages = *self.shared.paths.values(), *self.directories.values()
        disks = (disk for storage in storages for disk in storage.verdict.disks.values())
        return {d.identity: d.learner.known for d in disks if d.identity and d.learner.known.bests}

    def after_reboot(self) -> "Monitor":
        """Return a monitor that has forgotten all but the devices."""
        return Monitor(known=self.known)

    def continues_with(self, sample: Sample) -> bool:
        """Return whether the sample is a later one of the same boot."""
        last = self.last
        if last is None:
            return True
        return sample.clock > last.clock and (
            sample.boot == last.boot or "" in (sample.boot, last.boot)
        )

    def step(self, sample: Sample, settings: Settings) -> Report:
        settings = settings.only_watching() if sample.paused_until else settings
        sample = with_known_faults(sample, self.last)
        host = measure_host(self.averages, self.last, sample)
        nfs = self.nfs.advance(self.last, sample)
        self.directories = {s.directory: self._directory(s, sample) for s in sample.storages}
        reports = [self._report_on(s, nfs, host, settings) for s in sample.storages]
        shared = self.shared.step(self.last, nfs, self.known)
        reports = [_beside(shared, report) for report in reports] if shared else reports
        now_known = self.known_devices()
        others = [item for item in self.known.items() if item[0] not in now_known]
        self.known = dict(others[-MOST_ABSENT_DEVICES:], **now_known)
        jobs = self._jobs(sample, settings)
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
            throttled_jobs=self._throttled_jobs(sample),
            usage=usage_by_slot([directory.tallies for directory in self.directories.values()]),
            shared=shared,
        )
        # The jobs' counters are kept where they are measured.
        parents = {path: parent._replace(jobs={}) for path, parent in sample.parents.items()}
        self.last = sample._replace(parents=parents, claims={}, governed=None, waits=None)
        return report

    def _directory(self, storage: Storage, sample: Sample) -> Directory:
        known = self.directories.get(storage.directory) or Directory()
        return known if known.goes_on_with(storage, sample) else Directory(known.disks)

    def _report_on(
        self, storage: Storage, nfs: NfsRates, host: HostFigures, settings: Settings
    ) -> DirectoryReport:
        sample = nfs.sample
        known, claims = self.directories[storage.directory], sample.claims
        if len(sample.storages) > 1:
            claims = {slot: claims[slot] for slot in sample.slots_on(storage, claims)}
        jobs, verdict = known.jobs, known.verdict
        time = None if sample.time is None else int(sample.time)

        interval = known.measure(storage, self.last, nfs)
        found = known.assess(storage, interval, sample, claims, self.known)
        found = found._replace(
            transferring=sample.slots_on(storage, sample.transferring or ()),
            unmeasured=sample.slots_on(storage, found.unmeasured),
        )
        throttled = sample.governed is not None and storage.directory in sample.governed.throttled
        informed = sample.knows_claims(settings.claims_stale_after_s)
        evidence = Evidence(
            interval=interval,
            jobs=jobs,
            verdict=verdict,
            condition=Condition(verdict.state, throttled),
            claims=claims,
            is_informed=informed,
        )
        decisions = known.defences.decide(sample, evidence, settings)
        would_throttle = known.defences.would_throttle(sample, settings)
        facts = Facts(
            interval=interval,
            state=verdict.state,
            decisions=decisions,
            claims=claims,
            cores=sum(sample.cpus[slot_id] for slot_id in sample.slots_on(storage, sample.cpus)),
            heavy=known.defences.running.heavy_slots(sample.clock),
            held=held_slots(sample, interval),
            would_throttle=would_throttle,
            victim=known.defences.eviction.chosen,
        )
        jobs.add_throttled_time(facts.held, interval.elapsed_s)
        known.tallies.follow(
            interval, verdict, time=sample.live_time, claims=claims, throttled=facts.held
        )
        return DirectoryReport(
            **found._asdict(),
            time=time,
            settings=settings,
            history=known.load.history,
            host=host,
            throttled=throttled,
            would_throttle=would_throttle,
            decisions=decisions,
            problems=_problems(sample, storage, settings),
            cost=known.costs.add(facts, time or 0, settings),
            paused_until=sample.paused_until,
        )

    def _jobs(self, sample: Sample, settings: Settings) -> list[JobReport]:
        storages = [directory.jobs for directory in self.directories.values()]
        chosen = (directory.defences.eviction.chosen for directory in self.directories.values())
        victims = {choice.slot: choice for choice in chosen if choice and settings.evict}
        before = self.last or sample._replace(details={})
        elapsed_s = sample.clock - before.clock
        self.top_jobs.choose(storages, victims, elapsed_s)
        slots = self.top_jobs.slots
        self.details = {s: self.details.get(s) or Averages() for s in (*slots, *sample.details)}
        reports = []
        for slot, averages in self.details.items():
            (job, jobs), detail = home_of(slot, storages), sample.details.get(slot)
            waits = measure_detail(averages, before.details.get(slot), detail, elapsed_s)
            share = 100 * job.weighted_iops / jobs.disks_iops if job.known else None
            short = is_short_of_memory(detail, waits, job)
            job.short_of_memory_s += elapsed_s * short
            job.peak_share = max(job.peak_share, share or 0.0)
            report = JobReport(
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
            )
            reports.append((-job.weighted_iops, -(waits.cpus or 0), slot, report))
        return [entry[-1] for entry in sorted(reports)]

    def _throttled_jobs(self, sample: Sample) -> tuple[ThrottledJob, ...]:
        found = {
            slot: ThrottledJob(job.throttled_s, slot, started)
            for directory in self.directories.values()
            if directory.costs.total.throttled_jobs
            for slot, job in directory.jobs.by_slot.items()
            if job.throttled_s and (started := directory.jobs.claim(slot, sample.claims).started)
        }
        return tuple(sorted(job for slot, job in found.items() if slot not in self.top_jobs.slots))


def _beside(shared: SharedReport, report: DirectoryReport) -> DirectoryReport:
    on_nfs = report.interval.storage.disks if report.storage.nfs else ()
    likely = next((server.jobs for server in shared.servers if server.name in on_nfs), ())
    return report._replace(stalled_path=shared.stalled_path, likely=likely)


def _problems(sample: Sample, storage: Storage, settings: Settings) -> list[Shortcoming]:
    details = [
        *((Lack.SETTING, text) for text in settings.problems),
        *((Lack.READING, text) for text in sample.problems),
        (Lack.STORAGE, storage.problem),
        *((Lack.NAMED_PATH, path.problem) for path in sample.watched if not path.filesystem),
        (Lack.GOVERNOR, sample.governed.problem if sample.governed else ""),
        (Lack.FAULT, storage.fault),
        (Lack.JOB_IO, sample.no_job_io if storage.per_job else ""),
        (Lack.DISKSTATS, ",".join(disk for disk in storage.disks if disk not in sample.disks)),
    ]
    problems = [Shortcoming(lack, detail) for lack, detail in details if detail]
    parents = [parent for parent in sample.parents.values() if parent.exists and not parent.shared]
    if sample.transferring is None and sample.unmeasured and not sample.no_job_io:
        problems.append(Shortcoming(Lack.STARTERS))
    if not sample.stalled_us and not any(parent.stalled_us for parent in parents):
        problems.append(Shortcoming(Lack.PRESSURE))
    elif not sample.no_job_io and any("io some" not in parent.stalled_us for parent in parents):
        problems.append(Shortcoming(Lack.JOBS_PRESSURE))
    return problems
