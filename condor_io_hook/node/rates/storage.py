"""The load on one storage: what jobs do to it, and what its disks report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.rates.averages import UNKNOWN, WINDOWS, Averages, Means
from condor_io_hook.node.rates.disks import DiskRate, Rate, disk_rate, is_replaced, uncopied
from condor_io_hook.node.rates.held import HeldRequests
from condor_io_hook.node.rates.job_counters import NOTHING, Counted, Growth, JobCounters, add
from condor_io_hook.node.rates.neighbours import NeighbourCounters
from condor_io_hook.node.rates.stack import load_of, own_parts
from condor_io_hook.node.sample import Layer, Parent, Sample, Storage

HISTORY_S, HISTORY_STEP_S = 600, 5


class Interval(NamedTuple):
    """What happened on one storage between two samples."""

    storage: Storage
    clock: float  # at its end
    elapsed_s: float
    source: str
    total: Optional[Growth]  # per second
    jobs: dict[str, Optional[Growth]]  # in the whole interval
    new_jobs: set[str]
    layers: dict[str, Optional[DiskRate]]  # every device of the stack, from the top down
    top: tuple[str, ...]  # the devices under the filesystem, or the disks if those keep no counts
    own_parts: dict[str, float]  # of each one's load: what comes down from our filesystem
    replaced: list[str]  # the layers whose name another device has taken
    daemons: Optional[Growth] = None  # HTCondor's own I/O, per second
    beside: dict[str, Rate] = {}  # jobs' I/O on neighbouring volumes, by slot  # noqa: RUF012
    metadata: Optional[float] = None  # NFS calls a second beyond the reads and writes of `total`

    @property
    def disks(self) -> dict[str, Optional[DiskRate]]:
        return {name: self.layers.get(name) for name in self.storage.disks}

    @property
    def stack(self) -> list[Layer]:
        """Those that `layers` names. A job's own volume is one only while it holds requests."""
        by_name = {layer.name: layer for layer in self.storage.known_layers}
        return [by_name[name] for name in self.layers]

    @property
    def filesystem_load(self) -> Growth:
        """What the devices right under the filesystem did. Cgroups count at the same place."""
        storage = self.storage
        copies = storage.disk_copies if self.top == storage.disks else storage.counted_copies
        reads, writes, read_bytes, write_bytes = load_of(map(self.layers.get, self.top))
        return reads, writes / copies, read_bytes, write_bytes / copies

    def rate_of(self, slot: str) -> Rate:
        """Turn a job's counters into its load."""
        growth = self.jobs.get(slot) or NOTHING
        return uncopied(growth, self.storage.counted_copies, self.elapsed_s or 1)

    @property
    def running_iops(self) -> float:
        """The weighted load of the jobs that are still there."""
        return sum(self.rate_of(slot).weighted for slot in self.jobs)

    @property
    def beside_iops(self) -> float:
        """The weighted load that jobs have on neighbouring volumes, beyond `total`."""
        beside = sum(rate.weighted for rate in self.beside.values())
        if beside and self.total and self.storage.counted != self.storage.permanent:
            # Of a job that has not used its own volume, `total` has all that reached the disks.
            beside -= max(0.0, uncopied(self.total, 1).weighted - self.running_iops)
        return max(0.0, beside)

    def has_io_of(self, slot: str) -> bool:
        return bool(self.rate_of(slot).iops) or slot in self.beside

    def elsewhere_iops(self, layers: Iterable[str]) -> float:
        """Return what other users of these layers add, on the scale of our filesystem's load."""
        loads = {n: uncopied(rate[:4], 1).weighted for n in layers if (rate := self.layers.get(n))}
        ours = sum(load * self.own_parts[name] for name, load in loads.items())
        theirs = sum(loads.values()) - ours
        return theirs * uncopied(self.filesystem_load, 1).weighted / ours if ours else theirs

    @property
    def disks_iops(self) -> float:
        """All load on the disks, in weighted IOPS as they would count in a job's cgroup."""
        return uncopied(self.filesystem_load, 1).weighted + self.elsewhere_iops(self.storage.disks)


class StorageFigures(NamedTuple):
    """The averages of one storage. StorageLoad.average has a line for each."""

    iops: Means
    read_iops: Means
    write_iops: Means
    bandwidth: Means
    read_bandwidth: Means
    write_bandwidth: Means
    daemon_iops: Means
    daemon_bandwidth: Means
    device_iops: Means
    device_bandwidth: Means
    latency_ms: Means
    queue: Means
    busy: Means
    all_load: Means  # Interval.disks_iops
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
    counters: dict[str, JobCounters] = field(default_factory=dict)  # by parent cgroup
    permanent: tuple[str, ...] = ()
    averages: Averages = field(default_factory=Averages)
    history: list[Point] = field(default_factory=list)  # so that top has charts at once
    daemons: JobCounters = field(default_factory=JobCounters)
    neighbours: NeighbourCounters = field(default_factory=NeighbourCounters)
    held: HeldRequests = field(default_factory=HeldRequests)

    def measure(self, storage: Storage, before: Optional[Sample], after: Sample) -> Interval:
        elapsed_s = after.clock - before.clock if before else 0.0
        if storage.permanent and storage.permanent != self.permanent:
            self.counters, self.permanent = {}, storage.permanent  # other devices, other counters
            self.daemons = JobCounters()
        layers, was = storage.known_layers, before.disks if before else {}
        layers = layers[: len(layers) - len(storage.volumes)]
        rates = {n: disk_rate(was.get(n), after.disks.get(n), elapsed_s) for n, *_ in layers}
        replaced = [
            n for n in rates if not rates[n] and is_replaced(was.get(n), after.disks.get(n))
        ]
        total, jobs, new = Counted(None, {}, set())
        if storage.per_job and not after.no_job_io:
            source = "cgroup"
            total, jobs, new = self._count_jobs(storage, after, elapsed_s)
        else:
            source = "device" if storage.devices else "none"
            self.counters = {}
            devices = [rates.get(name) for name in storage.devices]
            total = load_of(devices) if devices and all(devices) else None
        if total:
            copies = storage.counted_copies
            total = (total[0], total[1] / copies, total[2], total[3] / copies)
        self.remember([rate for name in storage.disks if (rate := rates.get(name))], after.clock)
        counting = any(any(after.disks.get(name, ())[:2]) for name in storage.devices)
        top = storage.devices if counting else storage.disks
        parts = own_parts(layers, rates) if counting else dict.fromkeys(rates, 1.0)
        daemons = self._count_daemons(storage, after.daemons, source, elapsed_s)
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
            top=top,
            own_parts={**dict.fromkeys(held, 1.0), **parts},
            replaced=replaced,
            daemons=daemons,
        )
        return interval._replace(beside=self._count_beside(interval, after))

    def _count_beside(self, interval: Interval, sample: Sample) -> dict[str, Rate]:
        """What a stack adds to a job's requests looks the same, so the disks must confirm it."""
        if interval.source != "cgroup":
            self.neighbours = NeighbourCounters()
            return {}
        storage = interval.storage
        rates = self.neighbours.advance(sample, storage, interval.jobs, interval.elapsed_s)
        if not rates:
            return {}
        room = interval.elsewhere_iops(storage.disks)
        if storage.counted != storage.permanent:  # the jobs' volumes can lie right on the disks
            room = interval.disks_iops - interval.running_iops
        part = min(1.0, room / sum(rate.weighted for rate in rates.values()))
        return {s: Rate(r.iops * part, r.bandwidth * part) for s, r in rates.items() if part > 0}

    def _count_daemons(
        self, storage: Storage, cgroup: Optional[Parent], source: str, elapsed_s: float
    ) -> Optional[Growth]:
        if cgroup is None or source != "cgroup" or not storage.permanent:
            self.daemons = JobCounters()
            return None
        below_volumes = storage._replace(counted=storage.permanent)
        total = self.daemons.advance(cgroup, below_volumes, elapsed_s).total
        if total is None or not elapsed_s:
            return None
        writing_s = elapsed_s * storage.counted_copies
        return (
            total[0] / elapsed_s,
            total[1] / writing_s,
            total[2] / elapsed_s,
            total[3] / writing_s,
        )

    def _count_jobs(self, storage: Storage, sample: Sample, elapsed_s: float) -> Counted:
        self.counters = {path: self.counters.get(path) or JobCounters() for path in sample.parents}
        totals, jobs, new = [], {}, set()
        for path, parent in sample.parents.items():
            counted = self.counters[path].advance(parent, storage, elapsed_s)
            jobs.update(counted.jobs)
            new.update(counted.new)
            if parent.exists:
                totals.append(counted.total)
        known = [total for total in totals if total]
        unknown = (totals and not known) or (not storage.permanent if jobs else sample.unmeasured)
        if unknown or not elapsed_s:
            return Counted(None, jobs, new)
        reads, writes, read_bytes, write_bytes = (amount / elapsed_s for amount in add(known))
        return Counted((reads, writes, read_bytes, write_bytes), jobs, new)

    def remember(self, rates: list[DiskRate], clock: float) -> None:
        if rates and not (self.history and clock - self.history[-1].clock < HISTORY_STEP_S):
            point = Point(
                clock,
                sum(rate.iops for rate in rates),
                sum(rate.bandwidth for rate in rates),
                max((rate.wait_ms / rate.iops for rate in rates if rate.iops), default=None),
                max(rate.queue for rate in rates),
            )
            self.history = [p for p in self.history if clock - p.clock < HISTORY_S] + [point]

    def average(self, interval: Interval) -> StorageFigures:
        """The names of these series are their names in the state file."""
        latest: dict[str, Optional[float]] = {}
        total = interval.total
        latest["read_iops"], latest["write_iops"] = total[:2] if total else (None, None)
        latest["read_bandwidth"], latest["write_bandwidth"] = total[2:] if total else (None, None)
        latest["iops"], latest["bandwidth"] = uncopied(total, 1) if total else (None, None)
        if interval.metadata is not None:
            latest["iops"] = interval.metadata + (latest["iops"] or 0.0)
            latest["metadata_iops"] = interval.metadata
        daemons = uncopied(interval.daemons, 1) if interval.daemons else (None, None)
        latest["daemon_iops"], latest["daemon_bandwidth"] = daemons
        disks = interval.disks
        latest["all_load"] = interval.disks_iops if any(disks.values()) else None
        of_storage = list(latest)
        for disk, rate in disks.items():
            for name in "iops", "bandwidth", "wait_ms", "queue", "busy":  # of a DiskRate
                latest[f"{disk} {name}"] = rate and getattr(rate, name)
            if rate and rate.calls:
                latest[f"{disk} busy"] = None  # only the verdict may use its estimate
                latest["queued_ms"], latest["trip_ms"] = rate.calls.queued_ms, rate.calls.trip_ms
        means = self.averages.add(latest, interval.elapsed_s)

        def of_disks(name: str) -> list[Means]:
            return [means[f"{disk} {name}"] for disk in disks]

        iops = _sum(of_disks("iops"))
        return StorageFigures(
            **{name: means[name] for name in of_storage},
            **{n: per_request(means[n], iops) for n in ("queued_ms", "trip_ms") if n in means},
            device_iops=iops,
            device_bandwidth=_sum(of_disks("bandwidth")),
            latency_ms=_worst(list(map(per_request, of_disks("wait_ms"), of_disks("iops")))),
            queue=_worst(of_disks("queue")),
            busy=_worst(of_disks("busy")),
        )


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
