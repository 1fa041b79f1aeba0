"""The state of one storage, and who causes it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import Averages
from condor_io_hook.measure.jobs import JobLoads
from condor_io_hook.measure.rates import uncopied
from condor_io_hook.measure.storage import Interval
from condor_io_hook.sample import Claim, Storage
from condor_io_hook.verdict.disk import OVERLOAD_QUEUE, DiskLoad
from condor_io_hook.verdict.states import BUSY, HEALTHY, OVERLOADED, STALLED, STATES, UNKNOWN

STALL_S = 30  # a disk that spins up or resets is quiet for less
RISE_S, FALL_S = 15, 30  # how long the evidence must last before the state follows it
BUSY_PERCENT = 70
LEAVING_MARGIN = 0.85  # thresholds are this much lower for staying in a state
LONE_SHARE = 0.8
SHARE_S = 60  # cgroups count a request at its start and disks at its end, which can be far apart


class Cause(NamedTuple):
    """The figures behind a state."""

    device: str  # the one that decides it
    hung_s: float
    busy: float
    queue: float
    latency_ms: float
    baseline_ms: Optional[float]
    jobs_share: Optional[float]  # None where jobs cannot be told from other load
    jobs_cause_it: bool
    slot: Optional[str]  # of the heaviest job, if any has a part worth naming
    claim: Claim


@dataclass
class Verdict:
    state: str = UNKNOWN
    since: float = 0.0
    watched_s: float = 0.0
    contrary_s: float = 0.0  # how long the evidence has differed from the state
    stack_hung_s: float = 0.0
    disks: dict[str, DiskLoad] = field(default_factory=dict)
    jobs_iops: float = 0.0  # weighted and over SHARE_S, like all_iops
    all_iops: float = 0.0
    averages: Averages = field(default_factory=Averages)  # which give those two
    jobs_known: bool = False
    lone_at: Optional[float] = None  # when one job last made nearly all of the load

    def judge(self, storage: Storage, interval: Interval, jobs: JobLoads) -> None:
        clock = interval.clock
        rates = {name: rate for name, rate in interval.disks.items() if rate}
        self.disks = {name: self.disks.get(name) or DiskLoad() for name in storage.disks}
        for name, rate in rates.items():
            self.disks[name].add(rate, interval.elapsed_s)
        # Requests can be stuck above disks that are idle, as when multipath has no path left.
        stuck = any(rate and rate.hung for rate in interval.devices.values())
        stuck = stuck and not any(rate.iops for rate in rates.values())
        self.stack_hung_s = self.stack_hung_s + interval.elapsed_s if stuck else 0.0
        hung_s = max([self.stack_hung_s, *(self.disks[name].hung_s for name in rates)])

        if storage.fault or hung_s >= STALL_S:
            self._enter(STALLED, clock)
        elif not rates:
            self._enter(UNKNOWN, clock)
        elif not hung_s or self.state == UNKNOWN:  # else it may be a stall: wait and see
            self._add_shares(interval)
            queue_now = max(max(rate.queue, rate.in_flight) for rate in rates.values())
            self._follow(
                self._evidence(self._lone_job(jobs, clock), queue_now), interval.elapsed_s, clock
            )

    def _enter(self, state: str, clock: float) -> None:
        if state != self.state:
            self.state, self.since = state, clock
        self.contrary_s = 0.0

    def _add_shares(self, interval: Interval) -> None:
        total = interval.total if interval.source == "cgroup" else None
        latest = {"jobs": uncopied(total, 1).weighted if total else 0.0, "all": interval.disks_iops}
        elapsed_s = interval.elapsed_s if self.jobs_known else math.inf  # which forgets the past
        self.jobs_iops, self.all_iops = self.averages.smooth(latest, elapsed_s, SHARE_S)
        self.jobs_known = total is not None

    def _evidence(self, lone_job: bool, queue_now: float) -> str:
        staying = self.state == OVERLOADED
        overloaded = any(
            d.overloaded(LEAVING_MARGIN if staying else 1) for d in self.disks.values()
        )
        # A queue that is already gone does not count; nor one that a job makes for itself.
        if overloaded and (staying or queue_now >= OVERLOAD_QUEUE) and not lone_job:
            return OVERLOADED
        margin = LEAVING_MARGIN if self.state in (BUSY, OVERLOADED) else 1
        busy = any(disk.busy >= BUSY_PERCENT * margin for disk in self.disks.values())
        return BUSY if busy or overloaded else HEALTHY

    def _follow(self, evidence: str, elapsed_s: float, clock: float) -> None:
        starting = self.watched_s < RISE_S or self.state in (UNKNOWN, STALLED)
        self.watched_s += elapsed_s
        self.contrary_s += elapsed_s
        hold_s = RISE_S if STATES.index(evidence) > STATES.index(self.state) else FALL_S
        if starting or evidence == self.state or self.contrary_s >= hold_s:
            self._enter(evidence, clock)

    @property
    def worst(self) -> tuple[str, DiskLoad]:
        return max(
            self.disks.items(),
            key=lambda item: (item[1].overloaded(LEAVING_MARGIN), item[1].queue),
            default=("", DiskLoad()),
        )

    @property
    def jobs_share(self) -> Optional[float]:
        """The jobs' part of the disks' load, from 0 to 1."""
        if not self.jobs_known:
            return None
        return min(1.0, self.jobs_iops / self.all_iops) if self.all_iops else 0.0

    @property
    def jobs_cause_it(self) -> bool:
        """Jobs do most of the I/O, or their part of the queue would be an overload alone."""
        share = self.jobs_share or 0.0
        return share >= 0.5 or (share >= 0.25 and share * self.worst[1].queue >= OVERLOAD_QUEUE)

    def _lone_job(self, jobs: JobLoads, clock: float) -> bool:
        share = self.jobs_share or 0.0
        if share >= LONE_SHARE * LEAVING_MARGIN and jobs.top_part() >= LONE_SHARE:
            self.lone_at = clock
            return True
        # Its writes can outlast it.
        ended = jobs.running_iops < jobs.jobs_iops / 2
        return ended and self.lone_at is not None and clock - self.lone_at < SHARE_S

    def cause(self, storage: Storage, jobs: JobLoads, claims: dict[str, Claim]) -> Cause:
        device, disk = self.worst
        hung_s = max([self.stack_hung_s, *(each.hung_s for each in self.disks.values())])
        if self.state == STALLED:
            hung = [name for name, each in self.disks.items() if each.hung_s]
            device = max(
                hung, key=lambda n: self.disks[n].hung_s, default=",".join(storage.devices)
            )
        slot = jobs.heaviest if jobs.top_part() >= 0.001 else None
        return Cause(
            device, hung_s, disk.busy, disk.queue, disk.latency_ms, disk.baseline_ms,
            self.jobs_share, self.jobs_cause_it, slot, jobs.claim(slot or "", claims),
        )  # fmt: skip
