"""The state of one storage, and who causes it. Every layer of its stack is judged."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import Averages, Means
from condor_io_hook.measure.jobs import JobLoads
from condor_io_hook.measure.storage import Interval
from condor_io_hook.sample import Claim, Sample, Storage
from condor_io_hook.verdict.blame import Blame
from condor_io_hook.verdict.curve import CurvePoint
from condor_io_hook.verdict.disk import OVERLOAD_BUSY, OVERLOAD_QUEUE, DiskLoad, Recent, while_busy
from condor_io_hook.verdict.states import BUSY, HEALTHY, OVERLOADED, STALLED, STATES, UNKNOWN

STALL_S = 30  # a disk that spins up or resets is quiet for less
RISE_S, FALL_S = 15, 30  # how long the evidence must last before the state follows it
BUSY_PERCENT = 65
LEAVING_MARGIN = 0.85  # thresholds are this much lower for staying in a state
OWN_WAITING = (
    2  # a layer has a queue of its own if its requests take so much longer than the disks'
)
IDLE_PERCENT, FEW_REQUESTS = 5, 20
DAEMONS_SHARE = 1 / 3  # the least that the largest of the three parts can have


class Cause(NamedTuple):
    """The figures behind a state."""

    device: str  # the layer that decides it
    hung_s: float
    suspended: bool
    load: Recent
    has_become_slow: bool
    curve: list[CurvePoint]  # as that layer has shown it under the present mix of requests
    jobs_share: Optional[float]  # None where jobs cannot be told from other load
    jobs_cause_it: bool
    slot: Optional[str]  # of the heaviest job, if any has a part worth naming
    claim: Claim
    daemons_share: float = 0.0
    daemons_cause_it: bool = False


@dataclass
class Verdict:
    state: str = UNKNOWN
    since: float = 0.0
    watched_s: float = 0.0
    contrary_s: float = 0.0  # how long the evidence has differed from the state
    disks: dict[str, DiskLoad] = field(default_factory=dict)  # all layers, from the top down
    blame: Blame = field(default_factory=Blame)
    slowdown: Averages = field(default_factory=Averages)
    judged: list[str] = field(default_factory=list)  # the layers whose figures count now
    deciding: str = ""

    def judge(self, storage: Storage, interval: Interval, jobs: JobLoads) -> Means:
        """Return the averages of the slowdown."""
        clock = interval.clock
        rates = {name: rate for name, rate in interval.layers.items() if rate}
        known = {name: disk for name, disk in self.disks.items() if name not in interval.replaced}
        self.disks = {name: known.get(name) or DiskLoad() for name in interval.layers}
        disks = [name for name in storage.disks if name in rates]
        queue_below = max((while_busy(rates[n]) for n in disks if rates[n].queue >= 1), default=1)
        for name, rate in rates.items():
            self.disks[name].add(
                rate, 1 if name in disks else queue_below, interval.elapsed_s, clock
            )
        self._choose_layers(storage)
        hung_s = max((self.disks[name].hung_s for name in rates), default=0)

        if storage.fault or hung_s >= STALL_S:
            self._enter(STALLED, clock)
        elif not disks:
            self._enter(UNKNOWN, clock)
        elif not hung_s or self.state == UNKNOWN:  # else it may be a stall: wait and see
            layers = disks if self.deciding in storage.disks else [self.deciding]
            self.blame.add(interval, layers, jobs, self.worst[1].latest)
            self._follow(self._evidence(jobs, clock), interval.elapsed_s, clock)
        latest = {"slowdown": self._latest_slowdown(interval) if disks and not hung_s else None}
        return self.slowdown.add(latest, interval.elapsed_s)["slowdown"]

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
                found.append((0.0, 1.0 if known_before or disk.learned.knows_a_best else None))
            else:
                found.append((latest.queue, latest.slowdown or disk.recent.slowdown))
        if not found or max(found, key=lambda each: each[0])[1] is None:
            return None
        return max(slowdown for _, slowdown in found if slowdown)

    def _enter(self, state: str, clock: float) -> None:
        if state != self.state:
            self.state, self.since = state, clock
        self.contrary_s = 0.0

    def _evidence(self, jobs: JobLoads, clock: float) -> str:
        staying = self.state == OVERLOADED
        margin = LEAVING_MARGIN if staying else 1
        layers = [self.disks[name] for name in self.judged]
        troubled = [layer for layer in layers if layer.in_trouble(margin)]
        harmless = self.blame.harms_only_itself(jobs, clock, margin)
        for layer in troubled:
            # A queue that is already gone does not count; nor one that a job makes for itself.
            now = layer.latest
            present = now.queue >= OVERLOAD_QUEUE * LEAVING_MARGIN and now.busy >= OVERLOAD_BUSY
            if layer.has_become_slow or ((staying or present) and not harmless):
                return OVERLOADED
        margin = LEAVING_MARGIN if self.state in (BUSY, OVERLOADED) else 1
        busy = any(layer.recent.busy >= BUSY_PERCENT * margin for layer in layers)
        return BUSY if busy or troubled else HEALTHY

    def _follow(self, evidence: str, elapsed_s: float, clock: float) -> None:
        starting = self.watched_s < RISE_S or self.state in (UNKNOWN, STALLED)
        self.watched_s += elapsed_s
        self.contrary_s += elapsed_s
        hold_s = RISE_S if STATES.index(evidence) > STATES.index(self.state) else FALL_S
        if starting or evidence == self.state or self.contrary_s >= hold_s:
            self._enter(evidence, clock)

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

    @property
    def transfers_overload_it(self) -> bool:
        """Admission cannot wait for the state to follow: more transfers would start meanwhile."""
        overloaded = self.state == OVERLOADED or self.worst[1].recent.overloaded()
        return overloaded and self.daemons_cause_it

    def cause(self, jobs: JobLoads, sample: Sample) -> Cause:
        suspended = [name for name, counters in sample.disks.items() if counters.suspended]
        device, disk = self.worst
        hung_s = max((layer.hung_s for layer in self.disks.values()), default=0)
        if self.state == STALLED and hung_s:  # the layers above the lowest one only wait for it
            hung = [name for name, layer in self.disks.items() if layer.hung_s >= hung_s / 2]
            device = ([name for name in hung if name in suspended] or hung)[-1]
        slot = jobs.heaviest if jobs.top_part() >= 0.001 else None
        curve = disk.learned.curves.get(disk.learned.mix)
        return Cause(
            device, hung_s, device in suspended, disk.recent, disk.has_become_slow,
            sorted(curve.points.values()) if curve else [],
            self.blame.jobs_share, self.jobs_cause_it, slot, jobs.claim(slot or "", sample.claims),
            self.blame.daemons_share, self.daemons_cause_it,
        )  # fmt: skip
