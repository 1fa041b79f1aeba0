"""NFS mounts and their servers, as sources of requests like any block device."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.rates.disks import (
    CHANGES,
    LOOKUPS,
    READS,
    WRITES,
    CallRate,
    DiskRate,
    Requests,
)
from condor_io_hook.node.rates.interval import NFS, Interval
from condor_io_hook.node.sample import Calls, NfsMount, NfsServer, Sample, Storage

_NONE: list[Calls] = [(0, 0, 0, 0, 0)] * 5


class NfsRates(NamedTuple):
    """One interval. A mount or a server that did nothing is in neither dict."""

    sample: Sample
    elapsed_s: float
    mounts: dict[str, Optional[list[Calls]]]  # what each has done; None if that is unknown
    servers: dict[str, DiskRate]

    def of_server(self, name: str) -> Optional[DiskRate]:
        return self.servers.get(name) or self._rate(_NONE)

    def of_mount(self, number: str) -> Optional[DiskRate]:
        return self._rate(self.mounts.get(number, _NONE))

    def _rate(self, grown: Optional[list[Calls]]) -> Optional[DiskRate]:
        return rate_of(grown, self.elapsed_s) if grown and self.elapsed_s else None

    def interval(
        self, storage: Storage, load: Optional[DiskRate], name: str, device: Optional[DiskRate]
    ) -> Interval:
        """`load` is what counts as the storage's. `device` takes the place of its disk."""
        return Interval(
            storage=storage._replace(devices=(name,), disks=(name,)),
            clock=self.sample.clock,
            elapsed_s=self.elapsed_s,
            source=NFS,
            total=load.load if load else None,
            jobs={},
            new_jobs=set(),
            layers={name: device},
            top=(name,),
            own_parts={name: 1.0},
            replaced=[],
            metadata=load and load.calls and load.calls.metadata,
        )


@dataclass
class NfsCounters:
    # By server: the calls that were sent and will never be answered, as after a new connection.
    lost: dict[str, int] = field(default_factory=dict)

    def advance(self, before: Optional[Sample], after: Sample) -> NfsRates:
        if before is None or not after.nfs:
            self.lost = {name: s.sent - s.answered for name, s in after.nfs_servers.items()}
            return NfsRates(after, 0.0, {}, {})
        elapsed_s, earlier = after.clock - before.clock, before.nfs
        mounts = {
            number: _grown(earlier.get(number), mount, elapsed_s)
            for number, mount in after.nfs.items()
            if mount is not earlier.get(number) and mount != earlier.get(number)
        }
        mounts = {n: grown for n, grown in mounts.items() if grown != _NONE}
        by_server: dict[str, list[list[Calls]]] = {}
        for number, grown in mounts.items():
            if grown:
                by_server.setdefault(after.nfs[number].server, []).append(grown)
        lost, self.lost, servers = self.lost, {}, {}
        distances = _distances(after) if by_server else {}
        for name in {*after.nfs_servers, *by_server}:
            old, new = before.nfs_servers.get(name), after.nfs_servers.get(name)
            waited, waiting = self._in_flight(name, old, new, lost.get(name))
            hung = bool(waited and waiting and old and new and old.answered == new.answered)
            if hung or name in by_server:
                grown = [_sum(kind) for kind in zip(_NONE, *by_server.get(name, ()))]
                rate = rate_of(grown, elapsed_s, distances.get(name, 0.0), _at_once(old, new))
                servers[name] = rate._replace(in_flight=waiting, hung=hung)
        return NfsRates(after, elapsed_s, mounts, servers)

    def _in_flight(
        self, name: str, old: Optional[NfsServer], new: Optional[NfsServer], lost: Optional[int]
    ) -> tuple[int, int]:
        """Return the calls at both ends of the interval. An old kernel tells only of sent ones."""
        if not (old and new):
            return 0, 0
        if old.in_flight is not None and new.in_flight is not None:
            return old.in_flight, new.in_flight
        gaps = old.sent - old.answered, new.sent - new.answered
        # An answer ends the doubt about the calls that were sent before the interval.
        least = gaps[0] if lost is None or new.answered != old.answered else lost
        least = self.lost[name] = min(least, gaps[1])
        return max(0, gaps[0] - least), gaps[1] - least


def _at_once(old: Optional[NfsServer], new: Optional[NfsServer]) -> float:
    """Return the calls in flight while there are any. The mean queue hides a short flood."""
    if not (old and new and new.sent > old.sent):
        return 1.0
    return 1 + max(0, new.met - old.met) / (new.sent - old.sent)


def _distances(sample: Sample) -> dict[str, float]:
    """No round trip to a server takes longer than its quickest kind of call has."""
    found: dict[str, float] = {}
    for mount in sample.nfs.values():
        if (ms := mount.quickest_ms) and ms < found.get(server := mount.server, float("inf")):
            found[server] = ms
    return found


def _sum(calls: tuple[Calls, ...]) -> Calls:
    count, size, queued_ms, trip_ms, total_ms = map(sum, zip(*calls))
    return count, size, queued_ms, trip_ms, total_ms


def _grown(old: Optional[NfsMount], new: NfsMount, elapsed_s: float) -> Optional[list[Calls]]:
    """A mount that has come back can have its old number, and counts from zero again."""
    age_s = float("inf") if new.age_s is None else new.age_s
    if old and old.export == new.export and age_s >= max(old.age_s or 0, elapsed_s - 1):
        grown = [
            (b[0] - a[0], b[1] - a[1], b[2] - a[2], b[3] - a[3], b[4] - a[4])
            for a, b in zip(old.kinds, new.kinds)
        ]
        if min(map(min, grown)) >= 0:
            return grown
    return list(new.kinds) if age_s <= elapsed_s + 1 else None


def rate_of(
    grown: list[Calls], elapsed_s: float, distance_ms: float = 0.0, at_once: float = 1.0
) -> DiskRate:
    """NFS counts no busy time. It follows from the calls' times, and from how they overlap."""
    reads, writes, *_ = grown
    calls, _, queued_ms, trip_ms, wait_ms = (each / elapsed_s for each in _sum(tuple(grown)))
    requests = (
        Requests(kind, count / elapsed_s, size / elapsed_s * is_data, ms / elapsed_s)
        for kind, is_data, (count, size, _, _, ms) in zip(
            (READS, WRITES, LOOKUPS, CHANGES), (True, True, False, False), grown
        )
        if count
    )
    return DiskRate(
        reads=reads[0] / elapsed_s,
        writes=writes[0] / elapsed_s,
        read_bytes=reads[1] / elapsed_s,
        write_bytes=writes[1] / elapsed_s,
        wait_ms=wait_ms,
        busy=min(100.0, wait_ms / 10 / at_once),
        queue=wait_ms / 1000,
        in_flight=0,
        hung=False,
        requests=tuple(requests),
        calls=CallRate(
            metadata=max(0.0, calls - (reads[0] + writes[0]) / elapsed_s),
            queued_ms=queued_ms,
            trip_ms=trip_ms,
            distance_ms=distance_ms,
        ),
    )
