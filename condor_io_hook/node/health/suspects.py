"""Which jobs are likely to load an NFS server. A job whose waiting has another cause is not."""

from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.sample import Sample, Waits

SMOOTHING_S, STALE_S = 20, 120
LEAST_IOPS = 10  # weighted; so little load is nobody's
SOME_TIME, MOST_TIME = 0.05, 0.5  # for which one of a job's tasks is blocked
SLEEPS_PER_REQUEST = 20  # more than a local disk's request causes, even with fsync
DIRTY_BYTES = 16 << 20  # with so much, the kernel may put a writer to sleep whatever its disk
WRITEBACK_S = 60  # no local disk that works holds a job's pages for longer
LEAST_PAGES_S = 0.1  # whoever does the writing holds the pages of at least so long
NOTABLE = 1 / 4


class Load(NamedTuple):
    """What this node asks of one server, per second."""

    calls: float = 0.0
    bandwidth: float = 0.0
    written: float = 0.0


class Suspect(NamedTuple):
    slot: str
    part: float  # of this node's load on the server, roughly
    by_bytes: bool  # root has counted them, so this is more than an inference


@dataclass
class Suspects:
    by_job: dict[str, Averages] = field(default_factory=dict)  # by inode and slot
    unseen_s: float = 0.0

    def follow(self, sample: Sample, elapsed_s: float) -> dict[str, Waits]:
        """Return by slot how each job has waited of late."""
        self.unseen_s = self.unseen_s + elapsed_s if sample.waits is None else 0.0
        if self.unseen_s > STALE_S or not (self.by_job or sample.waits):
            self.by_job = {}
            return {}
        old, self.by_job, found = self.by_job, {}, {}
        for slot, job in sample.jobs.items():
            key, latest = f"{job.inode} {slot}", (sample.waits or {}).get(slot)
            if key in old or latest:
                averages = self.by_job[key] = old.get(key) or Averages()
                values = {n: value or 0.0 for n, value in (latest or Waits())._asdict().items()}
                if key not in old:  # one odd look must not be enough to name a job
                    averages.smooth(dict.fromkeys(values, 0.0), SMOOTHING_S / 2, SMOOTHING_S)
                passed_s = 0.0 if sample.waits is None else elapsed_s
                found[slot] = Waits(*averages.smooth(values, passed_s, SMOOTHING_S))
        return found


def suspects(jobs: dict[str, Waits], load: Load, elsewhere: Load) -> tuple[Suspect, ...]:
    """Return the jobs that explain much of a server's load. `elsewhere` is that of the others."""
    if not load.calls or weighted_iops(load.calls, load.bandwidth) < LEAST_IOPS:
        return ()
    # A writer's pages go from dirty to writeback in bursts. Dirty ones alone may be a local disk's.
    writers = {
        slot: job.writeback + min(job.dirty, 10 * job.writeback)
        for slot, job in jobs.items()
        if job.writeback > WRITEBACK_S * job.local_written and elsewhere.written < load.written / 10
    }
    all_pages = max(sum(writers.values()), LEAST_PAGES_S * load.written)
    # Beside a storm of metadata calls, a few bytes are not the load.
    has_data = weighted_iops(0, load.bandwidth) >= min(LEAST_IOPS, load.calls / 50)
    found = []
    for slot, job in jobs.items():
        by_calls = _calls(job, elsewhere) / load.calls
        by_bytes = by_pages = 0.0
        if has_data:
            by_bytes = ((job.beyond_disks or 0.0) - elsewhere.bandwidth) / load.bandwidth
        if has_data and slot in writers:
            by_pages = writers[slot] / all_pages * load.written / load.bandwidth
        part = min(1.0, max(by_calls, by_bytes, by_pages))
        found.append(Suspect(slot, part, by_bytes > 0 and by_bytes >= part / 2))
    bar = NOTABLE * max((suspect.part for suspect in found), default=0.0)
    named = [
        suspect
        for suspect in found
        if suspect.part >= bar > 0 or _never_rests(jobs[suspect.slot], elsewhere)
    ]
    whole = sum(suspect.part for suspect in named)
    if whole < NOTABLE:  # the load is another program's, and these only wait behind it
        return ()
    named = [suspect._replace(part=suspect.part / max(1.0, whole)) for suspect in named]
    return tuple(sorted(named, key=lambda suspect: (-suspect.part, suspect.slot)))


def _calls(job: Waits, elsewhere: Load) -> float:
    """A task sleeps once for each call that it waits for."""
    is_local = job.sleeps <= SLEEPS_PER_REQUEST * job.local_requests or job.dirty >= DIRTY_BYTES
    return 0.0 if is_local or job.blocked < SOME_TIME else max(0.0, job.sleeps - elsewhere.calls)


def _never_rests(job: Waits, elsewhere: Load) -> bool:
    """Its calls may be few beside another job's, if they are slow ones."""
    return job.blocked >= MOST_TIME and _calls(job, elsewhere) >= LEAST_IOPS
