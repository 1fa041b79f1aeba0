"""From a report to the limits that should hold now. Nothing here touches the world."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.governor import io_max
from condor_io_hook.governor.background import Background, spare_cpu
from condor_io_hook.governor.calibration import Calibration
from condor_io_hook.governor.fixed import Fixed
from condor_io_hook.governor.throttle import Reading, Throttle
from condor_io_hook.node.counts import IDLE
from condor_io_hook.node.health.states import OVERLOADED, STALLED
from condor_io_hook.node.monitor import Directory, NodeMonitor
from condor_io_hook.node.rates.disks import LARGE_REQUEST_BYTES
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.report import Report
from condor_io_hook.node.sample import Claim, Limit, Sample, Storage

TURN_S = 20
QUEUEING_MARGIN = 0.7  # of what counts as an overload


class Allowance(NamedTuple):
    """Weighted IOPS that some jobs share."""

    kind: str
    slots: list[str]
    total: float
    reason: str
    turn: int
    at_a_time: int = 0  # see Throttle


@dataclass
class Planner:
    throttles: dict[str, Throttle] = field(
        default_factory=dict
    )  # by directory, like the next three
    backgrounds: dict[str, Background] = field(default_factory=dict)
    fixed: dict[str, Fixed] = field(default_factory=dict)
    kernels: dict[str, Calibration] = field(default_factory=dict)
    throttled: list[str] = field(default_factory=list)  # the directories whose jobs are held back

    def plan(self, report: Report, monitor: NodeMonitor, settings: Settings) -> list[Limit]:
        sample = report.sample
        settings = settings.only_watching() if sample.paused_until else settings  # guard
        self.throttled = []
        may_limit = (pair for pair in sample.claims.items() if _may_limit(pair[1]))  # guard
        background = {slot for slot, claim in may_limit if claim.background}
        limits = list(spare_cpu(sample, background))
        for directory in report.directories:
            storage, interval = directory.storage, directory.interval
            fixed = self.fixed.setdefault(storage.directory, Fixed())
            kernel = self.kernels.setdefault(storage.directory, Calibration())
            kernel.check(interval)
            known = monitor.directories[storage.directory]
            automatic = self._throttle(sample, interval, known, settings)
            spare = self._background(interval, background & interval.jobs.keys())
            wanted = fixed.limits(sample, interval, settings, kernel)
            own = _on_each_job(filter(None, (automatic, spare)), storage, kernel.step)
            wanted = _lower_of_both(wanted, own)
            limits += kernel.to_write(wanted, sample.clock)
            if fixed.reached or automatic:
                self.throttled.append(storage.directory)
        # Two directories can be partitions of one disk, which has a single line in io.max.
        return list({(limit.target, limit.file, limit.device): limit for limit in limits}.values())

    def _throttle(
        self, sample: Sample, interval: Interval, known: Directory, settings: Settings
    ) -> Allowance | None:
        storage = interval.storage
        throttle = self.throttles.setdefault(storage.directory, Throttle())
        verdict = known.verdict
        if not (
            settings.throttle
            and interval.source == "cgroup"
            and verdict.state != STALLED  # guard
            and sample.knows_claims(settings.stale_after_s)  # guard
        ):
            throttle.slots = set()
            return None
        recent = {
            slot: load.weighted_iops
            for slot, claim in sample.claims.items()
            if _may_limit(claim)  # guard
            and (load := known.jobs.of(slot, claim))
        }
        layers = (verdict.disks[name].latest for name in verdict.judged)
        queues = (layer.queue for layer in layers if layer.overloaded(QUEUEING_MARGIN))
        latest = {slot: interval.rate_of(slot).weighted for slot in recent}
        total = interval.total or IDLE
        large = total.bandwidth >= LARGE_REQUEST_BYTES * total.iops > 0
        reading = Reading(interval.disks_iops, max(queues, default=0), latest, recent, large)
        if throttle.slots:
            throttle.adjust(reading, sample.clock)
        elif verdict.state == OVERLOADED and verdict.jobs_cause_it and reading.queue:
            throttle.engage(max(reading.disk, verdict.blame.all_iops), reading, sample.clock)
        if not throttle.slots:
            return None
        reason = f"heavy jobs overloaded {','.join(storage.disks)}"
        turn = throttle.turn if throttle.at_a_time else int(sample.clock / TURN_S)
        slots = list(throttle.slots)
        return Allowance("automatic", slots, throttle.allowance, reason, turn, throttle.at_a_time)

    def _background(self, interval: Interval, slots: set[str]) -> Allowance | None:
        background = self.backgrounds.setdefault(interval.storage.directory, Background())
        rates = [rate for rate in interval.disks.values() if rate]
        background.adjust(
            len(slots) if rates else 0,
            used=sum(interval.rate_of(slot).weighted for slot in slots),
            disk=interval.disks_iops,
            queue=max((rate.queue for rate in rates), default=0),
            busy=max((rate.busy for rate in rates), default=0),
        )
        if background.allowance is None:
            return None
        return Allowance(
            "background",
            list(slots),
            background.allowance,
            "others want the disk",
            int(interval.clock / TURN_S),
        )


def _may_limit(claim: Claim) -> bool:
    """A job on its way out writes its checkpoint, and someone waits for its slot."""
    return not (claim.exempt or claim.leaving)  # guard


def _lower_of_both(fixed: list[Limit], own: list[Limit]) -> list[Limit]:
    """A container bears its part of a fixed limit in the same line of io.max as its own."""
    limits = {(limit.target, limit.device): limit for limit in fixed}
    for limit in own:
        other = limits.get((limit.target, limit.device), limit)
        limits[limit.target, limit.device] = limit._replace(
            value=io_max.lower(limit.value, other.value)
        )
    return list(limits.values())


def _on_each_job(allowances: Iterable[Allowance], storage: Storage, step: int) -> list[Limit]:
    """A job that has a share of several allowances takes the lowest."""
    by_slot: dict[str, list[Limit]] = {}
    in_order = sorted(allowances, key=lambda a: -a.total / len(a.slots))
    for kind, slots, total, reason, turn, at_a_time in in_order:
        total /= io_max.parts(storage)
        if at_a_time:
            shares = io_max.in_turns(total, slots, turn, at_a_time)
        else:
            shares = io_max.share_out(total, slots, turn, step)
        for slot, value in shares.items():
            by_slot[slot] = [
                Limit(kind, slot, "io.max", d, value, reason) for d in storage.permanent
            ]
    return [limit for slot in sorted(by_slot) for limit in by_slot[slot]]
