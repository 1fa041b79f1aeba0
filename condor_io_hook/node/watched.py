"""One storage that we watch: an execute directory's, a named path's, or an NFS server."""

from collections.abc import Collection
from dataclasses import dataclass, field

from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.rates.storage import StorageLoad
from condor_io_hook.node.report import Assessment
from condor_io_hook.node.sample import Claim, Known, Sample, Storage


@dataclass
class Watched:
    """What is remembered of its load and of its health."""

    disks: tuple[str, ...] = ()
    load: StorageLoad = field(default_factory=StorageLoad)
    jobs: JobLoads = field(default_factory=JobLoads, compare=False)
    verdict: Verdict = field(default_factory=Verdict)

    def goes_on_with(self, storage: Storage, sample: Sample) -> bool:
        """The past of one disk says nothing of the disk or the server that has replaced it."""
        mount = sample.nfs.get(storage.nfs)
        earlier, now = self.disks, (mount.server,) if mount else storage.disks
        self.disks = now or earlier
        return not (now and earlier) or bool({*now} & {*earlier})

    def begin_afresh(self) -> None:
        self.load.forget_readings()
        self.load.averages, self.verdict = Averages(), self.verdict.afresh()

    def assess(
        self,
        storage: Storage,
        interval: Interval,
        sample: Sample,
        claims: dict[str, Claim],
        known: dict[str, Known],
        throttled: Collection[str] = (),
    ) -> Assessment:
        """`claims` are of the jobs that may use it. `known` are the devices, by identity."""
        if interval.replaced and {*interval.storage.disks} <= {*interval.replaced}:
            self.verdict = Verdict()
        jobs, verdict = self.jobs, self.verdict
        load, time = self.load.average(interval), sample.live_time
        verdict.recognise(interval, sample, known)
        verdict.observe(interval)
        jobs.by_slot = self.load.jobs
        jobs.add(interval, time, claims, verdict.waiting(interval, throttled))
        if time:
            jobs.allow_for_clock(claims, time)
        jobs.compare_with(load)
        slowdown, fullness = verdict.judge(interval, jobs, sample)
        return Assessment(
            storage=storage,
            interval=interval,
            load=load,
            state=verdict.state,
            slowdown=slowdown,
            fullness=fullness,
            cause=verdict.cause(jobs, sample),
            device=verdict.device(storage),
            transferring=[],
            unmeasured=list(sample.unmeasured if interval.source == "cgroup" else claims),
        )
