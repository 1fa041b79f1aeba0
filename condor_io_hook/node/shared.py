"""The storage beyond EXECUTE: every NFS mount, and the paths of IO_HOOK_WATCH.

A server is judged as a whole, since all its mounts wait for it. Each mount has its server's state.
"""

import heapq
import math
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.states import HEALTHY, STALLED
from condor_io_hook.node.health.suspects import Load, Suspects, suspects
from condor_io_hook.node.health.top_jobs import STANDS_OUT_IOPS
from condor_io_hook.node.publish.shared_attributes import SHARED
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.nfs import NfsCounters, NfsRates
from condor_io_hook.node.rates.storage import StorageLoad, per_request
from condor_io_hook.node.report import (
    Assessment,
    JobOnStorage,
    PathReport,
    ServerReport,
    SharedReport,
)
from condor_io_hook.node.sample import Known, Sample, Storage
from condor_io_hook.node.watched import Watched

MOST_MOUNTS = 16  # that have averages of their own, beside the named ones; the totals cover all


@dataclass
class SharedStorage:
    paths: dict[str, Watched] = field(default_factory=dict)  # the named ones that are not on NFS
    servers: dict[str, Watched] = field(default_factory=dict)
    mounts: dict[str, StorageLoad] = field(default_factory=dict)  # by export and mount point
    ranks: dict[str, float] = field(default_factory=dict)  # their loads, by device number
    suspects: Suspects = field(default_factory=Suspects)
    totals: Averages = field(default_factory=Averages)
    counters: NfsCounters = field(default_factory=NfsCounters)

    def begin(self, before: Optional[Sample], sample: Sample) -> tuple[Sample, NfsRates]:
        sample = _with_known_faults(sample, before)
        return sample, self.counters.advance(before, sample)

    @staticmethod
    def measure(watched: Watched, storage: Storage, nfs: NfsRates) -> Interval:
        """Of an execute directory on NFS: the load is the mount's, and its server is the disk."""
        name = nfs.sample.nfs[storage.nfs].server
        server = nfs.of_server(name)
        watched.load.remember([server] if server else [], nfs.sample.clock)
        return nfs.interval(storage, nfs.of_mount(storage.nfs), name, server)

    def step(
        self, before: Optional[Sample], nfs: NfsRates, known: dict[str, Known]
    ) -> SharedReport:
        sample = nfs.sample
        numbers = self._mounts_to_follow(nfs)
        servers = self._servers({sample.nfs[number].server: None for number in numbers}, nfs)
        others = self._other_paths(before, nfs, known)
        paths = [*self._nfs_paths(numbers, servers, nfs), *others]
        elapsed_s = sample.clock - before.clock if before else 0.0
        # Two named paths on one device are one load.
        local = {path.storage.counted: path.assessment.interval for path in others}
        means = self.totals.add(_totals(nfs, list(local.values())), elapsed_s)
        return SharedReport(
            paths=sorted(paths, key=PathReport.rank, reverse=True),
            servers=list(servers.values()),
            unlisted_mounts=len(sample.nfs) - len(numbers),
            iops=means["iops"],
            metadata_iops=means["metadata"],
            bandwidth=means["bandwidth"],
            latency_ms=per_request(means["wait_ms"], means["requests"]),
            rows=SHARED,
        )

    def _mounts_to_follow(self, nfs: NfsRates) -> list[str]:
        """The named ones, one of each server that does not answer, and then the busiest."""
        mounts, elapsed_s = nfs.sample.nfs, nfs.elapsed_s
        ranks = {number: rank for number, rank in self.ranks.items() if number in mounts}
        for number, grown in nfs.mounts.items():
            calls = sum(kind[0] for kind in grown or ())
            ranks[number] = max(ranks.get(number, 0.0), calls / elapsed_s)
        for name in (name for name, rate in nfs.servers.items() if rate.hung):
            its = (number for number, mount in mounts.items() if mount.server == name)
            if busiest := max(its, key=lambda number: ranks.get(number, 0.0), default=None):
                ranks[busiest] = math.inf
        if len(ranks) < min(MOST_MOUNTS, len(mounts)):
            ranks = {number: ranks.get(number, 0.0) for number in mounts}
        named = (storage.nfs for storage in nfs.sample.watched if storage.nfs in mounts)
        return list(dict.fromkeys((*named, *heapq.nlargest(MOST_MOUNTS, ranks, ranks.__getitem__))))

    def _servers(self, names: dict[str, None], nfs: NfsRates) -> dict[str, ServerReport]:
        sample, found = nfs.sample, {}
        self.servers = {name: self.servers.get(name) or Watched() for name in names}
        for name, watched in self.servers.items():
            storage, rate = Storage(name), nfs.of_server(name)
            interval = nfs.interval(storage, rate, name, rate)
            found[name] = watched.assess(storage, interval, sample, {}, {})
        waits = self.suspects.follow(sample, nfs.elapsed_s)
        loads = {name: _lately(assessment) for name, assessment in found.items()}
        reports = {}
        for name, assessment in found.items():
            jobs: tuple[JobOnStorage, ...] = ()
            if waits and not assessment.cause.hung_s:
                others = (load for other, load in loads.items() if other != name)
                jobs = tuple(
                    JobOnStorage(slot, sample.claims.get(slot), part, is_counted=by_bytes)
                    for slot, part, by_bytes in suspects(
                        waits, loads[name], Load(*map(sum, zip(*others)))
                    )
                )
            reports[name] = ServerReport(name, assessment, jobs)
        return reports

    def _nfs_paths(
        self, numbers: list[str], servers: dict[str, ServerReport], nfs: NfsRates
    ) -> list[PathReport]:
        sample, paths = nfs.sample, []
        old, self.mounts, self.ranks = self.mounts, {}, {}
        for number in numbers:
            mount, rate = sample.nfs[number], nfs.of_mount(number)
            server, key = servers[mount.server], f"{mount.export} {mount.points[0]}"
            named = [storage for storage in sample.watched if storage.nfs == number]
            unnamed = Storage(mount.points[0], filesystem="nfs", nfs=number)
            self.mounts[key] = old.get(key) or StorageLoad()
            load = self.mounts[key].average(nfs.interval(unnamed, rate, "mount", rate))
            self.ranks[number] = weighted_iops(load.iops[0] or 0.0, load.bandwidth[0] or 0.0)
            for storage in named or [unnamed]:
                state = STALLED if storage.fault else server.assessment.state
                own = server.assessment._replace(storage=storage, load=load, state=state)
                paths.append(PathReport(own, bool(named), server.jobs, mount))
        return paths

    def _other_paths(
        self, before: Optional[Sample], nfs: NfsRates, known: dict[str, Known]
    ) -> list[PathReport]:
        sample, old, paths = nfs.sample, self.paths, []
        self.paths = {}
        for storage in (each for each in sample.watched if each.nfs not in sample.nfs):
            watched = old.get(storage.directory) or Watched()
            if not watched.goes_on_with(storage, sample):
                watched = Watched(storage.disks)
            self.paths[storage.directory] = watched
            interval = watched.load.measure(storage, before, sample)
            found = watched.assess(storage, interval, sample, sample.claims, known)
            if not (storage.devices or storage.problem or storage.fault):
                found = found._replace(state=HEALTHY)  # it answers, and has no counters
            paths.append(PathReport(found, True, _counted_jobs(watched, sample)))
        return paths


def _with_known_faults(sample: Sample, before: Optional[Sample]) -> Sample:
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


def _lately(server: Assessment) -> Load:
    """The average lags when a load sets in, and jobs would then seem to explain too much of it."""
    load, rate = server.load, next(iter(server.interval.layers.values()))
    means = load.iops[0], load.bandwidth[0], load.write_bandwidth[0]
    latest = (rate.iops, rate.bandwidth, rate.write_bytes) if rate else Load()
    return Load(*(max(mean or 0.0, now) for mean, now in zip(means, latest)))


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


def _totals(nfs: NfsRates, local: list[Interval]) -> dict[str, Optional[float]]:
    """A local path's load is that of the jobs, and its latency that of its disks."""
    totals = [interval.total for interval in local if interval.total]
    servers = list(nfs.servers.values())
    devices = [*servers, *(rate for each in local for rate in each.disks.values() if rate)]
    metadata = sum(rate.calls.metadata for rate in servers if rate.calls)
    totals += [rate.load for rate in servers]
    sums = {
        "iops": metadata + sum(total.iops for total in totals),
        "bandwidth": sum(total.bandwidth for total in totals),
        "requests": sum(rate.iops for rate in devices),
        "wait_ms": sum(rate.wait_ms for rate in devices),
    }
    has_nfs = bool(nfs.sample.nfs and nfs.elapsed_s)
    return {
        "metadata": float(metadata) if has_nfs else None,
        **{name: float(value) if totals or has_nfs else None for name, value in sums.items()},
    }
