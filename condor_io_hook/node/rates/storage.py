"""The load on one storage: what jobs do to it, and what its disks report."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.counts import NOTHING, Counts, Rate, sum_of_counts
from condor_io_hook.node.rates.averages import UNKNOWN, WINDOWS, Averages, Means
from condor_io_hook.node.rates.disks import IDLE_DISK, DiskRate, disk_rate, is_replaced
from condor_io_hook.node.rates.held import HeldRequests
from condor_io_hook.node.rates.interval import CGROUP, DEVICE, NONE, Interval
from condor_io_hook.node.rates.job import Job
from condor_io_hook.node.rates.ledger import Counted, Ledger
from condor_io_hook.node.rates.neighbours import on_neighbours
from condor_io_hook.node.rates.stack import load_of, own_parts
from condor_io_hook.node.sample import Parent, Sample, Storage

HISTORY_S, HISTORY_STEP_S = 600, 5
UNEXPLAINED_PART = 0.1  # of the filesystem's load; with less, no ended job has done much
SURELY_COUNTED = 1000  # requests; no disk holds so many without showing any
_OF_JOBS = ("iops", "read_iops", "write_iops", "bandwidth", "read_bandwidth", "write_bandwidth")
_OF_A_DISK = ("iops", "bandwidth", "wait_ms", "queue", "busy")  # as in a DiskRate


class StorageFigures(NamedTuple):
    """The averages of one storage."""

    iops: Means = UNKNOWN
    read_iops: Means = UNKNOWN
    write_iops: Means = UNKNOWN
    bandwidth: Means = UNKNOWN
    read_bandwidth: Means = UNKNOWN
    write_bandwidth: Means = UNKNOWN
    daemon_iops: Means = UNKNOWN
    daemon_bandwidth: Means = UNKNOWN
    device_iops: Means = UNKNOWN
    device_bandwidth: Means = UNKNOWN
    latency_ms: Means = UNKNOWN
    queue: Means = UNKNOWN
    busy: Means = UNKNOWN
    all_load: Means = UNKNOWN  # Interval.disks_iops
    metadata_iops: Means = UNKNOWN  # these three only on NFS
    queued_ms: Means = UNKNOWN  # of latency_ms, like the next
    trip_ms: Means = UNKNOWN


class Point(NamedTuple):
    """The disks in one interval."""

    clock: float
    iops: Optional[float]
    bandwidth: Optional[float]
    latency_ms: Optional[float]
    queue: Optional[float]


@dataclass
class StorageLoad:
    ledgers: dict[str, Ledger] = field(default_factory=dict)  # by parent cgroup
    permanent: tuple[str, ...] = ()
    averages: Averages = field(default_factory=Averages)
    history: list[Point] = field(default_factory=list)  # so that top has charts at once
    daemons: Ledger = field(default_factory=Ledger)
    held: HeldRequests = field(default_factory=HeldRequests)
    source: str = ""  # of the averages of the jobs
    identities: dict[str, str] = field(default_factory=dict)  # of the layers, by name
    contradictions: int = 0  # samples in which jobs did much, since the disks last counted anything
    absent: dict[str, Job] = field(default_factory=dict)  # jobs that have no cgroup now

    @property
    def jobs(self) -> dict[str, Job]:
        jobs = dict(self.absent)
        for ledger in self.ledgers.values():
            jobs.update(ledger.jobs)
        return jobs

    def forget_readings(self) -> None:
        self.daemons, self.held = Ledger(), HeldRequests()
        for ledger in *self.ledgers.values(), Ledger(self.absent):
            ledger.forget_readings()

    def measure(self, storage: Storage, before: Optional[Sample], after: Sample) -> Interval:
        elapsed_s = after.clock - before.clock if before else 0.0
        layers, was = storage.known_layers, before.disks if before else {}
        layers = layers[: len(layers) - len(storage.volumes)]
        rates = {n: disk_rate(was.get(n), after.disks.get(n), elapsed_s) for n, *_ in layers}
        replaced = [
            n for n in rates if not rates[n] and is_replaced(was.get(n), after.disks.get(n))
        ]
        earlier = self.identities
        self.identities = {
            each.name: each.identity or earlier.get(each.name, "") for each in layers
        }
        others = [n for n, now in self.identities.items() if earlier.get(n, "") not in ("", now)]
        rates.update(dict.fromkeys(others))
        replaced += others
        if others and {*storage.devices} <= {*others}:
            self.averages, self.permanent = Averages(), ()
        if storage.permanent and storage.permanent != self.permanent:
            self.permanent = storage.permanent  # other devices have other counters in the cgroups
            self.forget_readings()

        counted: dict[str, Counted] = {}
        if storage.per_job and not after.no_job_io:
            source, counted = CGROUP, self._count_jobs(storage, after, elapsed_s)
        else:
            source, self.ledgers, self.absent = DEVICE if storage.devices else NONE, {}, {}
        jobs, sessions, new = _by_slot(list(counted.values()))
        total = _total(counted, storage, after, elapsed_s)
        uncounting = self._uncounting(storage, rates, total, elapsed_s)
        rates.update(dict.fromkeys(uncounting))
        if source == DEVICE and all(devices := [rates.get(name) for name in storage.devices]):
            total = load_of(devices).without_copies(storage.counted_copies)

        if disks := [rate for name in storage.disks if (rate := rates.get(name))]:
            self.remember(_point(disks, after.clock))
        counting = any(any(after.disks.get(name, ())[:2]) for name in storage.devices)
        parts = own_parts(layers, rates) if counting else dict.fromkeys(rates, 1.0)
        held = self.held.advance(storage, was, after, jobs, elapsed_s)
        interval = Interval(
            storage=storage,
            clock=after.clock,
            elapsed_s=elapsed_s,
            source=source,
            total=total,
            jobs=jobs,
            new_jobs=new,
            layers={**held, **rates, **held},
            top=storage.devices if counting else storage.disks,
            own_parts={**dict.fromkeys(held, 1.0), **parts},
            replaced=replaced,
            daemons=self._count_daemons(storage, after.daemons, source, elapsed_s),
            sessions=sessions,
            uncounting=uncounting,
        )
        if any(each.misses_ended_jobs for each in counted.values()) and _is_unexplained(interval):
            interval = interval._replace(total=None, misses_ended_jobs=True)
        if beside := on_neighbours(interval, counted, after):
            interval = interval._replace(beside=beside)
        return interval

    def _count_jobs(self, storage: Storage, sample: Sample, elapsed_s: float) -> dict[str, Counted]:
        """A job keeps its record for as long as its starter is there.

        Docker may not tell where its container is. And a container has gone well before the
        starter hands the job's figures to the history.
        """
        earlier, counted, ended = self.absent, {}, sample.transferring or ()
        self.absent = {}
        if slots := {*sample.unmeasured, *ended}:
            jobs = {**earlier, **self.jobs}
            self.absent = {s: jobs[s] for s in sorted(slots - sample.jobs.keys()) if s in jobs}
        for slot, job in self.absent.items():
            job.known, job.missed_s = False, job.missed_s + elapsed_s
            if slot in ended:
                job.forget_averages()
        self.ledgers = {path: self.ledgers.get(path) or Ledger() for path in sample.parents}
        for path, parent in sample.parents.items():
            ledger = self.ledgers[path]
            ledger.jobs.update((slot, job) for slot, job in earlier.items() if slot in parent.jobs)
            ledger.follow_restarts(parent, sample.still_runs)
            counted[path] = ledger.advance(parent, storage, elapsed_s)
        return counted

    def _uncounting(
        self,
        storage: Storage,
        rates: dict[str, Optional[DiskRate]],
        jobs: Optional[Rate],
        elapsed_s: float,
    ) -> tuple[str, ...]:
        """Return the disks whose counters stand still because they are switched off."""
        still = [disk for disk in storage.disks if rates.get(disk) is IDLE_DISK]
        # Where sysfs does not say: a disk must count what the cgroups have sent right to it. One
        # burst proves nothing, as it can fall between our readings of the two.
        if len(still) < len(storage.disks):
            self.contradictions = 0
        elif jobs and not storage.beneath and jobs.iops * elapsed_s >= SURELY_COUNTED:
            self.contradictions += 1
        likely = self.contradictions <= 1
        said = {
            each.name: each.keeps_counts for each in storage.layers if each.keeps_counts is not None
        }
        return tuple(disk for disk in still if not said.get(disk, likely))

    def _count_daemons(
        self, storage: Storage, cgroup: Optional[Parent], source: str, elapsed_s: float
    ) -> Optional[Rate]:
        if cgroup is None or source != CGROUP or not storage.permanent:
            self.daemons = Ledger()
            return None
        below_volumes = storage._replace(counted=storage.permanent)
        total = self.daemons.advance(cgroup, below_volumes, elapsed_s).total
        return total.per_second(elapsed_s) if total and elapsed_s else None

    def remember(self, point: Point) -> None:
        if not (self.history and point.clock - self.history[-1].clock < HISTORY_STEP_S):
            self.history = [p for p in self.history if point.clock - p.clock < HISTORY_S] + [point]

    def average(self, interval: Interval) -> StorageFigures:
        """The names of these series are their names in the state file."""
        # An average begins afresh when what it measures has changed.
        changed = *interval.replaced, *interval.uncounting
        stale = [f"{disk} {name}" for disk in changed for name in _OF_A_DISK]
        if self.source not in ("", interval.source):
            stale += _OF_JOBS
        self.averages.forget(stale)
        self.source, total, daemons = interval.source, interval.total, interval.daemons
        latest: dict[str, Optional[float]] = dict.fromkeys(_OF_JOBS)
        if total:
            latest.update(iops=total.iops, read_iops=total.reads, write_iops=total.writes)
            latest.update(bandwidth=total.bandwidth, read_bandwidth=total.read_bytes)
            latest.update(write_bandwidth=total.write_bytes)
        latest["daemon_iops"] = daemons.iops if daemons else None
        latest["daemon_bandwidth"] = daemons.bandwidth if daemons else None
        disks = interval.disks
        latest["all_load"] = interval.disks_iops if any(disks.values()) else None
        of_storage = list(latest)
        for disk, rate in disks.items():
            for name in _OF_A_DISK:
                latest[f"{disk} {name}"] = rate and getattr(rate, name)
        means = self.averages.add(latest, interval.elapsed_s)

        def of_disks(name: str) -> list[Means]:
            return [means[f"{disk} {name}"] for disk in disks]

        return StorageFigures(
            **{name: means[name] for name in of_storage},
            device_iops=_sum(of_disks("iops")),
            device_bandwidth=_sum(of_disks("bandwidth")),
            latency_ms=_worst(list(map(per_request, of_disks("wait_ms"), of_disks("iops")))),
            queue=_worst(of_disks("queue")),
            busy=_worst(of_disks("busy")),
        )


def _point(disks: list[DiskRate], clock: float) -> Point:
    return Point(
        clock,
        sum(rate.iops for rate in disks),
        sum(rate.bandwidth for rate in disks),
        max((rate.wait_ms / rate.iops for rate in disks if rate.iops), default=None),
        max(rate.queue for rate in disks),
    )


def _by_slot(
    parents: list[Counted],
) -> tuple[dict[str, Optional[Counts]], dict[str, Optional[Counts]], set[str]]:
    """Return what each job did with its sessions, what those did alone, and the new jobs."""
    jobs: dict[str, Optional[Counts]] = {}
    sessions: dict[str, Optional[Counts]] = {}
    new: set[str] = set()
    for counted in parents:
        jobs.update(counted.jobs.counts)
        sessions.update(counted.sessions.counts)
        new.update(counted.jobs.new)
    for slot, counts in sessions.items():
        if counts and counts is not NOTHING and (own := jobs.get(slot)):
            jobs[slot] = sum_of_counts([own, counts])
    return jobs, sessions, new


def _total(
    counted: dict[str, Counted], storage: Storage, sample: Sample, elapsed_s: float
) -> Optional[Rate]:
    totals = [each.total for path, each in counted.items() if sample.parents[path].exists]
    known = [total for total in totals if total]
    if not elapsed_s or sample.no_job_io or not storage.per_job or (totals and not known):
        return None
    has_jobs = any(each.jobs.counts for each in counted.values())
    if not storage.permanent if has_jobs else sample.unmeasured:
        return None
    return sum_of_counts(known).per_second(elapsed_s)


def _is_unexplained(interval: Interval) -> bool:
    """Return whether the filesystem has done much more than HTCondor's cgroups have counted."""
    counted = sum(rate.weighted for rate in (interval.total, interval.daemons) if rate)
    return counted < (1 - UNEXPLAINED_PART) * interval.filesystem_load.weighted


def _sum(series: list[Means]) -> Means:
    """A sum that lacks a disk would be wrong, so it is unknown."""
    if not series or UNKNOWN in series:
        return UNKNOWN
    return tuple(sum(mean or 0.0 for mean in window) for window in zip(*series))


def _worst(series: list[Means]) -> Means:
    windows = zip(UNKNOWN, *series)
    return tuple(max((m for m in window if m is not None), default=None) for window in windows)


def per_request(wait_ms: Means, iops: Means) -> Means:
    """Weigh by requests. Once less than half a request is left in a window, it is unknown."""
    return tuple(
        wait / rate if wait is not None and rate and rate * 60 * window >= 0.5 else None
        for wait, rate, window in zip(wait_ms, iops, WINDOWS)
    )
