"""From two readings of the NFS mounts and their connections to an interval."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.disks import TRICKLE
from condor_io_hook.node.rates.storage import StorageFigures, per_request
from condor_io_hook.node.sample import NfsConnection, NfsCount, NfsMount, Sample

Growth = tuple[int, ...]  # of a mount's counts
NO_GROWTH = (0,) * NfsCount.ALL


class Calls(NamedTuple):
    """Those that have ended, per second."""

    rate: float
    bandwidth: float
    queued_ms: float  # in this node, before they were sent
    trip_ms: float  # from then until the answer
    wait_ms: float  # in all


class Traffic(NamedTuple):
    reads: Calls
    writes: Calls
    lookups: Calls
    changes: Calls
    slow: Calls

    @classmethod
    def of(cls, growth: Growth, elapsed_s: float) -> "Traffic":
        rates = [count / elapsed_s for count in growth]
        return cls(*(Calls(*rates[at : at + 5]) for at in NfsCount.KINDS))

    @property
    def whole(self) -> Calls:
        """Its bandwidth is that of the data."""
        whole = Calls(*map(sum, zip(*self)))
        return whole._replace(bandwidth=self.reads.bandwidth + self.writes.bandwidth)

    @property
    def metadata(self) -> float:
        return self.lookups.rate + self.changes.rate + self.slow.rate


class NfsInterval(NamedTuple):
    """A mount or a connection that did nothing is in none of these."""

    elapsed_s: float = 0.0
    mounts: dict[str, Optional[Growth]] = {}  # None where it is unknown  # noqa: RUF012
    connections: dict[str, Growth] = {}  # noqa: RUF012
    silent: dict[str, bool] = {}  # whether it is only a data server of pNFS  # noqa: RUF012

    def traffic(self, growth: Optional[Growth]) -> Optional[Traffic]:
        return Traffic.of(growth, self.elapsed_s) if growth and self.elapsed_s else None


@dataclass
class NfsCounters:
    # By connection: the calls that were sent and will never be answered, as after a reconnect.
    lost: dict[str, int] = field(default_factory=dict)

    def advance(self, before: Optional[Sample], after: Sample) -> NfsInterval:
        if before is None:
            self.lost = {name: c.sent - c.answered for name, c in after.connections.items()}
            return NfsInterval()
        elapsed_s, earlier = after.clock - before.clock, before.nfs
        mounts: dict[str, Optional[Growth]] = {}
        by_connection: dict[str, list[Growth]] = {}
        for number, mount in after.nfs.items():
            old = earlier.get(number)
            if mount is not old and (growth := _growth(old, mount, elapsed_s)) != NO_GROWTH:
                mounts[number] = growth
                by_connection.setdefault(mount.connection, []).append(growth or NO_GROWTH)
        connections = {name: sum_of_growths(each) for name, each in by_connection.items()}
        lost, self.lost, silent = self.lost, {}, {}
        for name in after.connections.keys() & before.connections.keys():
            then, now = before.connections[name], after.connections[name]
            if self._held(name, then, now, lost.get(name)) and then.answered == now.answered:
                silent[name] = False
            elif held := min(then.for_data, now.for_data):
                # Data servers have no counters of their own, but their calls are the mounts'.
                reads, writes, *_ = Traffic.of(connections.get(name, NO_GROWTH), elapsed_s)
                if held > TRICKLE * (reads.wait_ms + writes.wait_ms) / 1000:
                    silent[name] = True
        return NfsInterval(elapsed_s, mounts, connections, silent)

    def _held(self, name: str, old: NfsConnection, new: NfsConnection, lost: Optional[int]) -> int:
        """Return the calls at both ends of the interval. An old kernel tells only of sent ones."""
        if old.in_flight is not None and new.in_flight is not None:
            return min(old.in_flight, new.in_flight)
        gaps = old.sent - old.answered, new.sent - new.answered
        # An answer ends the doubt about the calls that were sent before the interval.
        self.lost[name] = min(
            gaps[1], gaps[0] if lost is None or new.answered != old.answered else lost
        )
        return max(0, min(gaps) - self.lost[name])


def _growth(old: Optional[NfsMount], new: NfsMount, elapsed_s: float) -> Optional[Growth]:
    """A mount that has come back can have its old number, and counts from zero again."""
    age_s = float("inf") if new.age_s is None else new.age_s
    if old and old.connection == new.connection:
        growth = tuple(map(operator.sub, new.counts, old.counts))
        if old == new or (age_s >= max(old.age_s or 0, elapsed_s - 1) and min(growth) >= 0):
            return growth
    return new.counts if age_s <= elapsed_s + 1 else None


def sum_of_growths(each: Iterable[Growth]) -> Growth:
    return tuple(map(sum, zip(NO_GROWTH, *each)))


def overlap(old: Optional[NfsConnection], new: Optional[NfsConnection]) -> float:
    """Return the calls in flight while there are any. The mean queue hides a short flood."""
    if not (old and new and new.sent > old.sent):
        return 1.0
    return 1 + max(0, new.met - old.met) / (new.sent - old.sent)


def average(averages: Averages, traffic: Optional[Traffic], elapsed_s: float) -> StorageFigures:
    """The names of these series are their names in the state file."""
    known = traffic or Traffic.of(NO_GROWTH, 1)
    whole = known.whole
    latest = {
        "iops": whole.rate,
        "read_iops": known.reads.rate,
        "write_iops": known.writes.rate,
        "metadata_iops": known.metadata,
        "bandwidth": whole.bandwidth,
        "read_bandwidth": known.reads.bandwidth,
        "write_bandwidth": known.writes.bandwidth,
        "queued_ms": whole.queued_ms,
        "trip_ms": whole.trip_ms,
        "latency_ms": whole.wait_ms,
        "queue": whole.wait_ms / 1000,
    }
    means = averages.add({**latest} if traffic else dict.fromkeys(latest), elapsed_s)
    times = {
        name: per_request(means[name], means["iops"]) for name in means if name.endswith("_ms")
    }
    return StorageFigures(**{**means, **times})
