"""What each job has done so far, and for how long it has waited for the disk.

The access point divides the work by the time without the waiting. That gives the same load on an
idle disk, on a full one and under the governor.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates.disks import weighted_iops
from condor_io_hook.node.rates.job_counters import NOTHING
from condor_io_hook.node.rates.jobs import IDLE
from condor_io_hook.node.rates.storage import Interval
from condor_io_hook.node.sample import Claim

LIGHT_IOPS = 1


class Usage(NamedTuple):
    first_seen: int  # Unix time. A job that started later is the slot's next one.
    seconds: float  # for which it was measured
    waited_s: float
    requests: float
    bytes: float


@dataclass
class Tally:
    first_seen: int
    unsure_s: float  # its first interval, of which it has only run a part
    seconds: float = 0.0
    waited_s: float = 0.0
    requests: float = 0.0
    bytes: float = 0.0


@dataclass
class Tallies:
    by_slot: dict[str, Tally] = field(default_factory=dict)

    def follow(
        self,
        interval: Interval,
        verdict: Verdict,
        *,
        time: Optional[int],
        claims: dict[str, Claim],
        throttled: Collection[str],
    ) -> None:
        old, self.by_slot, elapsed_s = self.by_slot, {}, interval.elapsed_s
        disk, disks_iops = verdict.worst[1], interval.disks_iops
        queue = verdict.width(interval.storage) * disk.latest.queue
        for slot, growth in interval.jobs.items() if time else ():
            is_new, claim = slot in interval.new_jobs, claims.get(slot)
            tally = (None if is_new else old.get(slot)) or Tally(time or 0, elapsed_s * is_new)
            self.by_slot[slot] = tally
            if growth is None or disk.hung_s or (claim and claim.suspended):
                continue
            tally.seconds += elapsed_s
            if tally.unsure_s and claim and claim.started and claim.started <= tally.first_seen:
                before_its_start_s = tally.unsure_s - (tally.first_seen - claim.started + 0.5)
                tally.seconds = max(0.5, tally.seconds - max(0.0, before_its_start_s))
                tally.unsure_s = 0.0
            if growth is NOTHING and slot not in interval.beside and slot not in throttled:
                continue
            own, beside = interval.rate_of(slot), interval.beside.get(slot, IDLE)
            iops, bandwidth = own.iops + beside.iops, own.bandwidth + beside.bandwidth
            in_flight = queue * weighted_iops(iops, bandwidth) / (disks_iops or 1)
            # A job that does next to nothing feels no limit.
            is_held = slot in throttled and tally.requests > LIGHT_IOPS * tally.seconds
            waiting = 1.0 if is_held else min(in_flight, disk.latest.busy / 100)
            tally.waited_s = min(tally.seconds, tally.waited_s + waiting * elapsed_s)
            tally.requests += iops * elapsed_s
            tally.bytes += bandwidth * elapsed_s


def usage_by_slot(storages: list[Tallies]) -> dict[str, Usage]:
    """Return each job's usage of the storage that it uses most."""
    found: dict[str, Usage] = {}
    for tallies in storages:
        for slot, t in tallies.by_slot.items():
            if t.seconds and (slot not in found or t.requests > found[slot].requests):
                found[slot] = Usage(t.first_seen, t.seconds, t.waited_s, t.requests, t.bytes)
    return found
