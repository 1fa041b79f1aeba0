"""The whole model in one step: a sample goes in, a report comes out."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook import __version__
from condor_io_hook.model import rates
from condor_io_hook.model.attributes import PRESSURES
from condor_io_hook.model.averages import Averages
from condor_io_hook.model.directory import Directory
from condor_io_hook.model.report import DirectoryReport, Expression, Report, Values, by_window
from condor_io_hook.model.sample import Sample, Storage
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.spotlight import Spotlight


@dataclass
class Monitor:
    """Everything that is remembered between samples, and so all that a restart needs."""

    last: Optional[Sample] = None
    averages: Averages = field(default_factory=Averages)
    directories: dict[str, Directory] = field(default_factory=dict)
    spotlight: Spotlight = field(default_factory=Spotlight)

    def continues_with(self, sample: Sample) -> bool:
        """Return whether the sample is a later one of the same boot."""
        last = self.last
        if last is None:
            return True
        return sample.clock > last.clock and (
            sample.boot == last.boot or "" in (sample.boot, last.boot)
        )

    def step(self, sample: Sample, settings: Settings) -> Report:
        before = self.last
        node = self._node_values(before, sample)
        self.directories = {
            storage.directory: self._directory(storage) for storage in sample.storages
        }
        reports = []
        for storage, directory in zip(sample.storages, self.directories.values()):
            own, interval = directory.step(storage, before, sample, settings)
            values: Values = {
                **node,
                **own,
                "ExecuteIOStaleAfter": settings.stale_after_s,
                "ExecuteIOEnforcing": settings.enforcing,
                "ExecuteIOExempt": Expression(settings.exempt),
                "ExecuteIOProblem": "; ".join(_problems(sample, storage, settings)),
            }
            would = directory.defences.would_throttle(sample, settings)
            reports.append(DirectoryReport(storage, values, directory.history, interval, would))
        loads = [directory.jobs for directory in self.directories.values()]
        jobs = self.spotlight.step(
            loads, self.evictions() if settings.evict else {}, before, sample
        )
        # The ledgers hold what is needed of each job.
        parents = {path: parent._replace(jobs={}) for path, parent in sample.parents.items()}
        self.last = sample._replace(parents=parents, claims={}, governed=None)
        return Report(sample, reports, jobs, has_rates=before is not None)

    def evictions(self) -> dict[str, str]:
        """Return the reason for each job that is chosen to go, by slot."""
        chosen = (directory.defences.eviction for directory in self.directories.values())
        return {eviction.slot: eviction.reason for eviction in chosen if eviction.slot}

    def _directory(self, storage: Storage) -> Directory:
        """The past of one disk says nothing of the disk that has replaced it."""
        known = self.directories.get(storage.directory)
        if known is None or (
            storage.disks and known.disks and not {*storage.disks} & {*known.disks}
        ):
            known = Directory()
        known.disks = storage.disks or known.disks
        return known

    def _node_values(self, before: Optional[Sample], after: Sample) -> Values:
        """Return the attributes that are the same for every directory."""
        elapsed_s = after.clock - before.clock if before else 0.0
        latest: dict[str, Optional[float]] = {}
        for name, key in PRESSURES.items():
            latest["Execute" + name] = before and rates.jobs_pressure(before, after, key)
            latest["Host" + name] = before and rates.pressure(
                before.stalled_us.get(key), after.stalled_us.get(key), elapsed_s
            )
        jobs = latest["ExecuteJobCpus"] = before and rates.job_cpus(before, after)
        host = before and rates.part_of_time(before.cpu_us, after.cpu_us, elapsed_s)
        latest["ExecuteOtherCpus"] = None if jobs is None or host is None else max(0.0, host - jobs)
        return {
            **by_window(self.averages.add(latest, elapsed_s)),
            "ExecuteIOUpdateTime": None if after.time is None else int(after.time),
            "ExecuteIOHookVersion": __version__,
        }


def _problems(sample: Sample, storage: Storage, settings: Settings) -> list[str]:
    problems = [*settings.problems, *sample.problems, storage.problem]
    if sample.governed and sample.governed.problem:
        problems.append(f"governor: {sample.governed.problem}")
    if storage.fault:
        problems.append(f"{storage.directory} {storage.fault}")
    if storage.per_job and sample.no_job_io:
        problems.append(f"{sample.no_job_io}: figures are the device's")
    if missing := [disk for disk in storage.disks if disk not in sample.disks]:
        problems.append(f"no row in /proc/diskstats for {','.join(missing)}")
    parents = [parent for parent in sample.parents.values() if parent.exists]
    if not sample.stalled_us and not any(parent.stalled_us for parent in parents):
        problems.append("no pressure figures: boot with psi=1")
    elif not sample.no_job_io and any("io some" not in parent.stalled_us for parent in parents):
        problems.append("no pressure figures in the jobs' cgroup")
    return [problem for problem in problems if problem]
