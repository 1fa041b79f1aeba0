"""The storage beyond EXECUTE: every NFS mount, and the paths of IO_HOOK_WATCH.

Local disks and NFS are two sources. Each turns two samples into Findings.
"""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.health.states import HEALTHY
from condor_io_hook.node.health.top_jobs import STANDS_OUT_IOPS
from condor_io_hook.node.nfs import NfsSource
from condor_io_hook.node.publish.shared_attributes import SHARED
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.storage import per_request
from condor_io_hook.node.report import Findings, JobOnStorage, PathReport, SharedReport, Sums
from condor_io_hook.node.sample import Known, Sample
from condor_io_hook.node.watched import Watched


@dataclass
class SharedStorage:
    paths: dict[str, Watched] = field(default_factory=dict)  # the named ones that are not on NFS
    nfs: NfsSource = field(default_factory=NfsSource)
    totals: Averages = field(default_factory=Averages)

    def step(
        self, before: Optional[Sample], sample: Sample, known: dict[str, Known]
    ) -> SharedReport:
        nfs = self.nfs.step(before, sample)
        local = self._local(before, sample, known)
        nfs_sums = nfs.sums if sample.nfs else []
        sums = Sums(*map(sum, zip(Sums(), *nfs_sums, *local.sums)))._asdict()
        latest = sums if nfs_sums or local.sums else dict.fromkeys(sums)
        latest["metadata"] = sums["metadata"] if nfs_sums else None
        means = self.totals.add(latest, sample.clock - (before or sample).clock)
        return SharedReport(
            paths=sorted(nfs.paths + local.paths, key=PathReport.rank, reverse=True),
            servers=nfs.servers,
            executes=nfs.executes,
            unlisted_mounts=nfs.unlisted,
            iops=means["iops"],
            metadata_iops=means["metadata"],
            bandwidth=means["bandwidth"],
            latency_ms=per_request(means["wait_ms"], means["requests"]),
            rows=SHARED,
        )

    def _local(self, before: Optional[Sample], sample: Sample, known: dict[str, Known]) -> Findings:
        """A local path's load is that of the jobs, and its latency that of its disks."""
        old, self.paths, paths = self.paths, {}, []
        sums = {}  # two named paths on one device are one load
        for storage in (each for each in sample.watched if each.nfs not in sample.nfs):
            watched = old.get(storage.directory) or Watched()
            if not watched.goes_on_with(storage):
                watched = Watched(storage.disks)
            self.paths[storage.directory] = watched
            found = watched.assess(storage, before, sample, sample.claims, known)
            interval, jobs = found.interval, _counted_jobs(watched, sample)
            only_answers = not (storage.devices or storage.problem or storage.fault)
            state = HEALTHY if only_answers else found.state
            figures = found.load, found.slowdown, interval.elapsed_s
            paths.append(PathReport(storage, state, *figures, jobs, is_named=True, disk=found))
            if interval.total:
                disks = [rate for rate in interval.disks.values() if rate]
                waiting = sum(rate.iops for rate in disks), sum(rate.wait_ms for rate in disks)
                sums[storage.counted] = Sums(
                    interval.total.iops, interval.total.bandwidth, *waiting
                )
        return Findings(paths, list(sums.values()))


def with_known_faults(sample: Sample, before: Optional[Sample]) -> Sample:
    """A new hook, or a command that goes on from the hook's state, cannot yet see a hang."""
    if not (before and any(path.is_pending for path in sample.watched)):
        return sample
    faults = {path.directory: path.fault for path in before.watched}
    watched = (
        path._replace(fault=path.fault or faults.get(path.directory, ""))
        if path.is_pending
        else path
        for path in sample.watched
    )
    return sample._replace(watched=tuple(watched))


def _counted_jobs(watched: Watched, sample: Sample) -> tuple[JobOnStorage, ...]:
    jobs = watched.jobs
    found = (
        JobOnStorage(
            slot=slot,
            claim=jobs.claim(slot, sample.claims),
            part=job.weighted_iops / jobs.disks_iops,
            is_counted=True,
            load=job.figures(),
        )
        for slot, job in jobs.by_slot.items()
        if job.known and job.weighted_iops >= STANDS_OUT_IOPS / 10
    )
    return tuple(sorted(found, key=lambda job: (-job.part, job.slot)))
