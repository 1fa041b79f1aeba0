"""One storage that we watch: an execute directory's, a named path's, or an NFS server."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.rates.nfs import NfsRates
from condor_io_hook.node.rates.storage import Interval, StorageLoad
from condor_io_hook.node.report import Assessment
from condor_io_hook.node.sample import Claim, Known, Sample, Storage


@dataclass
class Watched:
    """What measure and verdict remember of it."""

    disks: tuple[str, ...] = ()
    load: StorageLoad = field(default_factory=StorageLoad)
    jobs: JobLoads = field(default_factory=JobLoads)
    verdict: Verdict = field(default_factory=Verdict)

    def goes_on_with(self, storage: Storage, sample: Sample) -> bool:
        """The past of one disk says nothing of the disk or the server that has replaced it."""
        mount = sample.nfs.get(storage.nfs)
        earlier, now = self.disks, (mount.server,) if mount else storage.disks
        self.disks = now or earlier
        return not (now and earlier) or bool({*now} & {*earlier})

    def measure(self, storage: Storage, before: Optional[Sample], nfs: NfsRates) -> Interval:
        """On NFS the load is the mount's, and its server takes the place of the disk."""
        if not (mount := nfs.sample.nfs.get(storage.nfs)):
            return self.load.measure(storage, before, nfs.sample)
        server = nfs.of_server(mount.server)
        self.load.remember([server] if server else [], nfs.sample.clock)
        return nfs.interval(storage, nfs.of_mount(storage.nfs), mount.server, server)

    def assess(
        self,
        storage: Storage,
        interval: Interval,
        sample: Sample,
        claims: dict[str, Claim],
        known: dict[str, Known],
    ) -> Assessment:
        """`claims` are of the jobs that may use it. `known` are the devices, by identity."""
        jobs, verdict = self.jobs, self.verdict
        load, time = self.load.average(interval), sample.live_time
        jobs.add(interval, time)
        if time:
            jobs.allow_for_clock(claims, time)
        jobs.compare_with(load)
        verdict.recognise(interval, sample, known)
        slowdown = verdict.judge(interval.storage, interval, jobs)
        return Assessment(
            storage=storage,
            interval=interval,
            load=load,
            state=verdict.state,
            slowdown=slowdown,
            cause=verdict.cause(jobs, sample),
            device=verdict.device(storage),
            transferring=[],
            unmeasured=list(sample.unmeasured if interval.source == "cgroup" else claims),
        )
