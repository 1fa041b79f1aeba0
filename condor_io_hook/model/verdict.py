"""The state of one storage, who causes it, and the sentence that says so."""

import math
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model.disk_load import OVERLOAD_QUEUE, DiskLoad
from condor_io_hook.model.jobs import JobLoads
from condor_io_hook.model.load import Interval
from condor_io_hook.model.rates import work
from condor_io_hook.model.sample import Claim, Storage
from condor_io_hook.model.states import BUSY, HEALTHY, OVERLOADED, STALLED, STATES, UNKNOWN

STALL_S = 30  # a disk that spins up or resets is quiet for less
RISE_S, FALL_S = 15, 30  # how long the evidence must last before the state follows it
BUSY_PERCENT = 70
LEAVING_MARGIN = 0.85  # thresholds are this much lower for staying in a state
LONE_SHARE = 0.8
SHARE_S = 60  # cgroups count a request at its start and disks at its end, which can be far apart


@dataclass
class Verdict:
    state: str = UNKNOWN
    since: float = 0.0
    watched_s: float = 0.0
    contrary_s: float = 0.0  # how long the evidence has differed from the state
    stack_hung_s: float = 0.0
    disks: dict[str, DiskLoad] = field(default_factory=dict)
    jobs_work: float = 0.0  # over SHARE_S, like all_work
    all_work: float = 0.0
    jobs_known: bool = False
    lone_at: Optional[float] = None  # when one job last made nearly all of the load

    def step(self, storage: Storage, interval: Interval, jobs: JobLoads, clock: float) -> None:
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
            self._add_shares(storage, interval)
            queue_now = max(max(rate.queue, rate.in_flight) for rate in rates.values())
            self._follow(
                self._evidence(self._lone_job(jobs, clock), queue_now), interval.elapsed_s, clock
            )

    def _enter(self, state: str, clock: float) -> None:
        if state != self.state:
            self.state, self.since = state, clock
        self.contrary_s = 0.0

    def _add_shares(self, storage: Storage, interval: Interval) -> None:
        everything = interval.disks_work(storage.disk_copies)
        total = interval.total if interval.source == "cgroup" else None
        gain = -math.expm1(-interval.elapsed_s / SHARE_S) if self.jobs_known else 1.0
        self.jobs_known = total is not None
        jobs = work(total[0] + total[1], total[2] + total[3]) if total else 0.0
        self.jobs_work += gain * (jobs - self.jobs_work)
        self.all_work += gain * (everything - self.all_work)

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
        """The jobs' part of the disks' work, from 0 to 1."""
        if not self.jobs_known:
            return None
        return min(1.0, self.jobs_work / self.all_work) if self.all_work else 0.0

    @property
    def jobs_cause_it(self) -> bool:
        """Jobs do most of the work, or their part of the queue would be an overload alone."""
        share = self.jobs_share or 0.0
        return share >= 0.5 or (share >= 0.25 and share * self.worst[1].queue >= OVERLOAD_QUEUE)

    def _lone_job(self, jobs: JobLoads, clock: float) -> bool:
        share = self.jobs_share or 0.0
        if share >= LONE_SHARE * LEAVING_MARGIN and jobs.top_part() >= LONE_SHARE:
            self.lone_at = clock
            return True
        # Its writes can outlast it.
        ended = sum(job.work for job in jobs.by_slot.values()) < jobs.jobs_work / 2
        return ended and self.lone_at is not None and clock - self.lone_at < SHARE_S

    def reason(self, storage: Storage, jobs: JobLoads, claims: dict[str, Claim]) -> str:
        if storage.fault:
            return f"The filesystem of {storage.directory} {storage.fault}."
        if self.state == UNKNOWN:
            return f"No figures from the disk: {storage.problem or 'they take two readings'}."
        if self.state == STALLED:
            name = max(self.disks, key=lambda name: self.disks[name].hung_s)
            hung_s = max(self.disks[name].hung_s, self.stack_hung_s)
            name = name if self.disks[name].hung_s else ",".join(storage.devices)
            return f"{name} holds requests and has finished none for {hung_s:.0f} s."
        name, disk = self.worst
        if self.state == HEALTHY:
            return f"{name} is {disk.busy:.0f}% busy, with no lasting queue."
        figures = f"{disk.queue:.0f} request{'s' * (round(disk.queue) != 1)} in flight"
        figures += f", {_ms(disk.latency_ms)} each"
        if self.state == BUSY:
            return f"{name} is fully used and keeps up ({figures}); {self._cause(jobs, claims)}."
        alone = f", against {_ms(disk.baseline_ms)} under light load" if disk.baseline_ms else ""
        return f"{name} has {figures}{alone}; {self._cause(jobs, claims)}."

    def _cause(self, jobs: JobLoads, claims: dict[str, Claim]) -> str:
        if self.jobs_share is None:
            return "jobs cannot be told from other load here"
        if not self.jobs_cause_it:
            return f"{1 - self.jobs_share:.0%} of the load comes from outside HTCondor"
        slot = jobs.heaviest()
        cause = f"jobs cause {self.jobs_share:.0%} of the load"
        if slot is None or jobs.top_part() < 0.001:
            return cause
        claim = jobs.claim(slot, claims)
        whose = f" (job {claim.job_id} of {claim.user})" if claim.user else ""
        return f"{cause}, most of all {slot.partition('@')[0]}{whose}"


def _ms(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{milliseconds:.2g} ms"
