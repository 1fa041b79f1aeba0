"""One storage that we watch: the disks of an execute directory or of a named path."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Optional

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

    def goes_on_with(self, storage: Storage) -> bool:
        """The past of one disk says nothing of the disk that has replaced it."""
        earlier, now = self.disks, storage.disks
        self.disks = now or earlier
        return not (now and earlier) or bool({*now} & {*earlier})

    def begin_afresh(self) -> None:
        self.load.forget_readings()
        self.load.averages, self.verdict = Averages(), self.verdict.afresh()

    def assess(
        self,
        storage: Storage,
        before: Optional[Sample],
        sample: Sample,
        claims: dict[str, Claim],
        known: dict[str, Known],
        held: Callable[[Interval], Collection[str]] = lambda _: (),
    ) -> Assessment:
        """`claims` are of the jobs that may use it, and `held` gives those that are throttled."""
        interval = self.load.measure(storage, before, sample)
        if interval.replaced and {*interval.storage.disks} <= {*interval.replaced}:
            self.verdict = Verdict()
        jobs, verdict = self.jobs, self.verdict
        load, time = self.load.average(interval), sample.live_time
        verdict.recognise(interval, sample, known)
        verdict.observe(interval)
        jobs.by_slot = self.load.jobs
        jobs.add(interval, time, claims, verdict.waiting(interval, held(interval)))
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
