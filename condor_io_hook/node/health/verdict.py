"""The state of one storage, and who causes it. Every layer of its stack is judged."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.health.blame import Blame
from condor_io_hook.node.health.device import Device, slowest_disk
from condor_io_hook.node.health.disk import (
    OVERLOAD_BUSY,
    DiskLoad,
    Recent,
    while_busy,
)
from condor_io_hook.node.health.fullness import HUNG, fullness
from condor_io_hook.node.health.knowledge import as_measured, merged
from condor_io_hook.node.health.learning import Point
from condor_io_hook.node.health.states import (
    LEAVING_MARGIN,
    OVERLOADED,
    STALL_S,
    STALLED,
    UNKNOWN,
    Judged,
)
from condor_io_hook.node.rates.averages import Averages, Means
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.jobs import JobLoads, Waiting
from condor_io_hook.node.sample import Claim, Known, Layer, Sample, Storage

OWN_WAITING = 2  # a layer whose requests take so much longer than the disks' has its own queue
IDLE_PERCENT, FEW_REQUESTS = 5, 20
DAEMONS_SHARE = 1 / 3  # the least that the largest of the three parts can have


class Cause(NamedTuple):
    """The figures behind a state."""

    device: str  # the layer that decides it
    hung_s: float
    suspended: bool
    load: Recent
    has_become_slow: bool
    jobs_share: Optional[float]  # None where jobs cannot be told from other load
    jobs_cause_it: bool
    slot: Optional[str]  # of the heaviest job, if any has a part worth naming
    claim: Claim
    daemons_share: float = 0.0
    daemons_cause_it: bool = False
    latest: Recent = Recent()
    main_key: str = ""  # the kind and size of the requests that take most of that layer's time
    is_as_known: bool = False  # whether it is known for those, and as quick as it ever was
    decline: float = 1.0  # how many times longer they take at best than when it was measured


@dataclass
class Verdict(Judged):
    disks: dict[str, DiskLoad] = field(default_factory=dict)  # all layers, from the top down
    blame: Blame = field(default_factory=Blame)
    slowdown: Averages = field(default_factory=Averages)
    judged: list[str] = field(default_factory=list, compare=False)  # the layers that count now
    deciding: str = field(default="", compare=False)
    fullness: Averages = field(default_factory=Averages)

    def afresh(self) -> "Verdict":
        """Return one that knows the devices and the last day, and nothing of the present load."""
        disks = {
            name: DiskLoad(learner=disk.learner, identity=disk.identity, recalled=disk.recalled)
            for name, disk in self.disks.items()
        }
        return Verdict(disks=disks, overloaded=self.overloaded)

    def recognise(self, interval: Interval, sample: Sample, earlier: dict[str, Known]) -> None:
        """Give each layer what is known of its device. `earlier` is by identity."""
        old, self.disks = self.disks, {}
        for layer in interval.stack:
            disk = old.get(layer.name)
            if disk is None or layer.name in interval.replaced:
                disk = DiskLoad()
                disk.learner.known = earlier.get(layer.identity, Known())
            self.disks[layer.name], disk.identity = disk, layer.identity or disk.identity
            learner = disk.learner
            if not disk.recalled and (remembered := sample.remembered.get(layer.identity)):
                learner.known, disk.recalled = merged(learner.known, remembered), True
            measured = sample.measured.get(layer.identity)
            if measured and measured.time != learner.known.measured_at:
                learner.known, disk.slow_s = as_measured(measured), 0.0

    def observe(self, interval: Interval) -> None:
        """Take each layer's figures."""
        storage, clock = interval.storage, interval.clock
        rates = {name: rate for name, rate in interval.layers.items() if rate}
        disks = [name for name in storage.disks if name in rates]
        queue_below = max((while_busy(rates[n]) for n in disks if rates[n].queue >= 1), default=1)
        for layer in interval.stack:
            if rate := rates.get(layer.name):
                queue = max(while_busy(rate), queue_below if layer.below else 1)
                now = Point(queue, 0.0, rate.busy or 100.0, clock)
                alone = _is_one_drive(layer, storage)
                self.disks[layer.name].add(rate, layer, now, interval.elapsed_s, alone)
        self._choose_layers(storage)

    def waiting(self, interval: Interval, throttled: Collection[str]) -> Waiting:
        disk, disks_iops = self.worst[1], interval.disks_iops
        queue = self.width(interval.storage) * disk.latest.queue
        return Waiting(
            queue / (disks_iops or 1), disk.latest.busy / 100, bool(disk.hung_s), throttled
        )

    def judge(self, interval: Interval, jobs: JobLoads, sample: Sample) -> tuple[Means, Means]:
        """Settle the state. Return the averages of the slowdown, and of how full the storage is."""
        storage, clock = interval.storage, interval.clock
        rates = {name: rate for name, rate in interval.layers.items() if rate}
        disks = [] if interval.uncounting else [name for name in storage.disks if name in rates]
        hung_s = max((self.disks[name].hung_s for name in rates), default=0)
        if storage.fault or hung_s >= STALL_S:
            self.enter(STALLED)
        elif not disks:
            self.enter(UNKNOWN)
        elif not hung_s or self.state == UNKNOWN:  # else it may be a stall: wait and see
            layers = disks if self.deciding in storage.disks else [self.deciding]
            self.blame.add(interval, layers, jobs, self.worst[1].latest)
            self._weigh(jobs, clock, interval.elapsed_s)
        if disks:
            self.count(interval.elapsed_s)
        latest = {"slowdown": self._latest_slowdown(interval) if disks and not hung_s else None}
        slowdown = self.slowdown.add(latest, interval.elapsed_s)["slowdown"]
        latest = {"load": self._latest_fullness(interval, sample) if disks or hung_s else None}
        full = self.fullness.add(latest, interval.elapsed_s)["load"]
        if self.state == STALLED:  # an idle past must not make up for that
            full = tuple(max(HUNG, mean or 0.0) for mean in full)
        return slowdown, full

    def _latest_fullness(self, interval: Interval, sample: Sample) -> Optional[float]:
        """That of the fullest layer. If one is unknown, so is this, unless another is full."""
        each = [
            fullness(self.disks[layer.name], rate, layer, sample.measured.get(layer.identity))
            for layer in interval.stack
            if (rate := interval.layers[layer.name]) and (rate.hung or layer.name in self.judged)
        ]
        most = max(filter(None, each), default=0.0)
        return None if None in each and most < 1 else most

    def _choose_layers(self, storage: Storage) -> None:
        """A layer above the disks counts only while it is busy, and adds waiting of its own.

        Otherwise it merely shows the queue below it, or a counter that is wrong.
        """
        disks = [name for name in self.disks if name in storage.disks]
        disks_ms = max((self.disks[name].recent.latency_ms for name in disks), default=0)
        self.judged = [
            name
            for name, layer in self.disks.items()
            if name in disks
            or (
                layer.recent.busy >= OVERLOAD_BUSY * LEAVING_MARGIN
                and layer.recent.latency_ms >= OWN_WAITING * disks_ms
            )
        ]
        troubled = [name for name in self.judged if self.disks[name].in_trouble(LEAVING_MARGIN)]
        busiest = max(self.judged, key=lambda name: self.disks[name].recent.queue, default="")
        if troubled:  # of the layers that show the same wait, the lowest causes it
            longest_ms = max(self.disks[name].recent.latency_ms for name in troubled)
            same = [
                n for n in troubled if self.disks[n].recent.latency_ms * OWN_WAITING > longest_ms
            ]
            among_disks = [name for name in troubled if name in disks]
            busiest = max(among_disks or same[-1:], key=lambda n: self.disks[n].recent.queue)
        slow = [name for name in disks if self.disks[name].has_become_slow]
        self.deciding = slow[0] if slow and (not troubled or slow[0] in troubled) else busiest

    def _latest_slowdown(self, interval: Interval) -> Optional[float]:
        """A few stray requests on an idle disk say nothing, so that counts as at its best."""
        found = []
        known_before = any(any(weights) for _, weights in self.slowdown.series.values())
        for disk in (self.disks[name] for name in self.judged):
            latest = disk.latest
            if latest.busy < IDLE_PERCENT and latest.iops * interval.elapsed_s < FEW_REQUESTS:
                bests = disk.learner.known.bests.values()
                known = known_before or any(best.record_ms for best in bests)
                found.append((0.0, 1.0 if known else None))
            else:
                found.append((latest.queue, latest.slowdown or disk.recent.slowdown))
        if not found or max(found, key=lambda each: each[0])[1] is None:
            return None
        return max(slowdown for _, slowdown in found if slowdown)

    def _weigh(self, jobs: JobLoads, clock: float, elapsed_s: float) -> None:
        margin, layers = self.margin_of(OVERLOADED), [self.disks[name] for name in self.judged]
        troubled = [layer for layer in layers if layer.in_trouble(margin)]
        harmless = self.blame.harms_only_itself(jobs, clock, margin)
        # A queue that is already gone does not count; nor one that a job makes for itself.
        present = any(self.state == OVERLOADED or layer.has_a_queue for layer in troubled)
        overloaded = (present and not harmless) or any(layer.has_become_slow for layer in troubled)
        busy = 100.0 if troubled else max((layer.recent.busy for layer in layers), default=0.0)
        self.follow(overloaded, busy, elapsed_s, any(d.recovering for d in self.disks.values()))

    @property
    def worst(self) -> tuple[str, DiskLoad]:
        return self.deciding, self.disks.get(self.deciding) or DiskLoad()

    def width(self, storage: Storage) -> float:
        """Return how many times the deciding device's queue the whole storage has."""
        own = self.worst[1].recent.queue
        if not own or self.deciding not in storage.disks:
            return 1.0
        return sum(self.disks[name].recent.queue for name in storage.disks) / own

    @property
    def jobs_cause_it(self) -> bool:
        disk = self.worst[1]
        return self.blame.jobs_cause(disk.recent.queue) and not disk.has_become_slow

    @property
    def daemons_cause_it(self) -> bool:
        return self.blame.daemons_share >= DAEMONS_SHARE and not self.worst[1].has_become_slow

    def device(self, storage: Storage) -> Device:
        known = {name: disk.learner.known for name, disk in self.disks.items()}
        return slowest_disk(storage, known)._replace(overloaded_percent=self.overloaded_percent)

    def cause(self, jobs: JobLoads, sample: Sample) -> Cause:
        suspended = [name for name, counters in sample.disks.items() if counters.suspended]
        device, disk = self.worst
        hung_s = max((layer.hung_s for layer in self.disks.values()), default=0)
        if self.state == STALLED and hung_s:  # the layers above the lowest one only wait for it
            hung = [name for name, layer in self.disks.items() if layer.hung_s >= hung_s / 2]
            device = ([name for name in hung if name in suspended] or hung)[-1]
        slot = jobs.heaviest if jobs.top_part() >= 0.001 else None
        best = disk.learner.known.bests.get(disk.main_key)
        return Cause(
            device=device,
            hung_s=hung_s,
            suspended=device in suspended,
            load=disk.recent,
            has_become_slow=disk.has_become_slow,
            jobs_share=self.blame.jobs_share,
            jobs_cause_it=self.jobs_cause_it,
            slot=slot,
            claim=jobs.claim(slot or "", sample.claims),
            daemons_share=self.blame.daemons_share,
            daemons_cause_it=self.daemons_cause_it,
            latest=disk.latest,
            main_key=disk.main_key,
            is_as_known=disk.is_as_known,
            decline=best.decline if best else 1.0,
        )


def _is_one_drive(layer: Layer, storage: Storage) -> bool:
    """Any other disk could be a large array behind a controller."""
    return not layer.below and (layer.rotational is False or len(storage.disks) > 1)
