"""NFS as a source of reports. A connection is judged, and its mounts have its state."""

import heapq
from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.device import Device
from condor_io_hook.node.health.fullness import HUNG
from condor_io_hook.node.health.server import Server
from condor_io_hook.node.health.states import HEALTHY, STALL_S, STALLED, STATES, TROUBLED
from condor_io_hook.node.health.suspects import Load, Suspects, suspects
from condor_io_hook.node.rates.averages import UNKNOWN, Averages, Means
from condor_io_hook.node.rates.interval import NFS
from condor_io_hook.node.rates.nfs import (
    NO_GROWTH,
    NfsCounters,
    NfsInterval,
    average,
    overlap,
    sum_of_growths,
)
from condor_io_hook.node.rates.storage import Point, StorageLoad
from condor_io_hook.node.report import (
    Assessment,
    Findings,
    JobOnStorage,
    PathReport,
    ServerReport,
    Sums,
)
from condor_io_hook.node.sample import NfsCount, Sample, Storage

MOST_MOUNTS = 16  # that have averages of their own, beside the named ones; the totals cover all
NOTABLE_QUEUE = 0.3  # a connection with fewer calls in flight is in no trouble
FAILS = "fails every call, as a stale mount does"


@dataclass
class NfsSource:
    counters: NfsCounters = field(default_factory=NfsCounters)
    servers: dict[str, Server] = field(default_factory=dict)  # by connection, like the next
    server_loads: dict[str, Averages] = field(default_factory=dict)
    mount_loads: dict[str, Averages] = field(default_factory=dict)  # by device number and export
    ranks: dict[str, float] = field(default_factory=dict)  # the listed mounts' loads, by number
    failing: dict[str, tuple[float, float]] = field(default_factory=dict)  # first and latest clock
    suspects: Suspects = field(default_factory=Suspects)

    def step(self, before: Optional[Sample], sample: Sample) -> Findings:
        interval = self.counters.advance(before, sample)
        judged = self._judge(before, sample, interval)
        stale = self._stale_mounts(sample, interval)
        numbers = self._mounts_to_list(sample, interval, stale)
        servers = self._servers(numbers, judged, before, sample, interval)
        old, self.mount_loads, self.ranks = self.mount_loads, {}, {}
        paths, executes = [], dict[str, PathReport]()
        for number in numbers:
            mount, server = sample.nfs[number], servers[sample.nfs[number].connection]
            key = f"{number} {mount.export}"
            self.mount_loads[key] = old.get(key) or Averages()
            traffic = interval.traffic(interval.mounts.get(number, NO_GROWTH))
            load = average(self.mount_loads[key], traffic, interval.elapsed_s)
            self.ranks[number] = weighted_iops(load.iops[0] or 0.0, load.bandwidth[0] or 0.0)
            unnamed = Storage(mount.points[0], filesystem="nfs", nfs=number)
            path = PathReport(
                unnamed, server.state, load, server.slowdown, interval.elapsed_s, server.jobs,
                mount=mount, connection=server,
            )  # fmt: skip
            fault = FAILS if number in stale else ""
            named = [_on(path, each, fault, True) for each in sample.watched if each.nfs == number]
            paths += named or [_on(path, unnamed, fault)]
            executes.update(
                (each.directory, _on(path, each, fault))
                for each in sample.storages
                if each.nfs == number
            )
        sums = []
        if traffic := interval.traffic(sum_of_growths(interval.connections.values())):
            whole = traffic.whole
            sums = [Sums(whole.rate, whole.bandwidth, whole.rate, whole.wait_ms, traffic.metadata)]
        unlisted = len(sample.nfs) - len(numbers)
        return Findings(paths, sums, list(servers.values()), executes, unlisted)

    @staticmethod
    def as_directory(path: PathReport, found: Assessment, past: StorageLoad) -> Assessment:
        """An execute directory has its mount's load, and the device figures are its server's."""
        assert path.connection
        server, interval = path.connection, found.interval
        if server.latest:
            calls, bandwidth, _, _, wait_ms = server.latest.whole
            latency_ms = wait_ms / calls if calls else None
            past.remember(Point(interval.clock, calls, bandwidth, latency_ms, wait_ms / 1000))
        return found._replace(
            storage=path.storage,
            interval=interval._replace(source=NFS),
            load=path.load._replace(
                device_iops=server.load.iops,
                device_bandwidth=server.load.bandwidth,
                latency_ms=server.load.latency_ms,
                queue=server.load.queue,
            ),
            state=path.state,
            slowdown=server.slowdown,
            fullness=(HUNG,) * 3 if path.state == STALLED else UNKNOWN,
            device=Device(overloaded_percent=server.overloaded_percent),
            server=server,
        )

    def _judge(
        self, before: Optional[Sample], sample: Sample, interval: NfsInterval
    ) -> dict[str, Means]:
        """Judge each connection that may be in trouble, and return their slowdowns."""
        least_ms = 1000 * NOTABLE_QUEUE * interval.elapsed_s
        names = {
            *self.server_loads,
            *interval.silent,
            *(n for n, each in self.servers.items() if each.state != HEALTHY or each.recovering),
            *(
                n
                for n, growth in interval.connections.items()
                if NfsCount.wait_ms(growth) > least_ms
            ),
        }
        self.servers = {
            n: self.servers.get(n) or Server() for n in names if n in sample.connections
        }
        return self._add(set(self.servers), before, sample, interval)

    def _add(
        self, names: set[str], before: Optional[Sample], sample: Sample, interval: NfsInterval
    ) -> dict[str, Means]:
        distances: dict[str, list[float]] = {name: [] for name in names}
        for mount in sample.nfs.values() if names & interval.connections.keys() else ():
            if mount.quickest_ms and mount.connection in names:
                distances[mount.connection].append(mount.quickest_ms)
        found = dict.fromkeys(names, UNKNOWN)
        for name in names:
            server = self.servers.setdefault(name, Server())
            if before and (traffic := interval.traffic(interval.connections.get(name, NO_GROWTH))):
                found[name] = server.add(
                    traffic,
                    is_silent=name in interval.silent,
                    overlap=overlap(before.connections.get(name), sample.connections.get(name)),
                    distance_ms=min(distances[name], default=0.0),
                    elapsed_s=interval.elapsed_s,
                )
        return found

    def _stale_mounts(self, sample: Sample, interval: NfsInterval) -> list[str]:
        """One call that works ends it. A search for missing files fails too, and proves nothing."""
        failing = self.failing = {n: span for n, span in self.failing.items() if n in sample.nfs}
        for number, growth in interval.mounts.items():
            if not growth or not 0 < growth[NfsCount.ERRORS] >= NfsCount.calls(growth):
                failing.pop(number, None)
            elif growth[NfsCount.REFUSALS]:
                failing[number] = failing.get(number, (sample.clock,))[0], sample.clock
        return [number for number, (first, latest) in failing.items() if latest - first >= STALL_S]

    def _mounts_to_list(self, sample: Sample, interval: NfsInterval, stale: list[str]) -> list[str]:
        """Those that were asked for, then those in trouble, and then the busiest."""
        mounts = sample.nfs
        ranks = dict.fromkeys(mounts, 0.0)
        ranks.update((number, rank) for number, rank in self.ranks.items() if number in mounts)
        for number, growth in interval.mounts.items():
            ranks[number] = max(ranks[number], NfsCount.calls(growth or ()) / interval.elapsed_s)
        busiest = sorted(ranks, key=ranks.__getitem__, reverse=True)
        states = {name: each.state for name, each in self.servers.items() if each.state in TROUBLED}
        speakers = {mounts[n].connection: n for n in reversed(busiest)} if states else {}
        worst = heapq.nlargest(MOST_MOUNTS, sorted(states), lambda name: STATES.index(states[name]))
        chosen = dict.fromkeys((*stale, *filter(None, map(speakers.get, worst)), *busiest))
        asked = (each.nfs for each in sample.storages + sample.watched if each.nfs in mounts)
        return list(dict.fromkeys((*asked, *list(chosen)[:MOST_MOUNTS])))

    def _servers(
        self,
        numbers: list[str],
        judged: dict[str, Means],
        before: Optional[Sample],
        sample: Sample,
        interval: NfsInterval,
    ) -> dict[str, ServerReport]:
        """A connection has the name by which its first listed mount knows the server."""
        names: dict[str, str] = {}
        for number in numbers:
            names.setdefault(sample.nfs[number].connection, sample.nfs[number].server)
        slowdowns = {**judged, **self._add(names.keys() - judged, before, sample, interval)}
        self.server_loads = {name: self.server_loads.get(name) or Averages() for name in names}
        reports = {}
        for connection, name in names.items():
            traffic = interval.traffic(interval.connections.get(connection, NO_GROWTH))
            server = self.servers[connection]
            reports[connection] = ServerReport(
                name=name,
                state=server.state,
                load=average(self.server_loads[connection], traffic, interval.elapsed_s),
                slowdown=slowdowns[connection],
                latest=traffic,
                recent=server.recent,
                hung_s=server.hung_s,
                waits_for_data=interval.silent.get(connection, False),
                overloaded_percent=server.overloaded_percent,
            )
        return self._with_jobs(reports, sample, interval.elapsed_s)

    def _with_jobs(
        self, reports: dict[str, ServerReport], sample: Sample, elapsed_s: float
    ) -> dict[str, ServerReport]:
        if not (waits := self.suspects.follow(sample, elapsed_s)):
            return reports
        loads = {connection: _lately(report) for connection, report in reports.items()}
        for connection in (name for name, report in reports.items() if not report.hung_s):
            others = (load for name, load in loads.items() if name != connection)
            found = suspects(waits, loads[connection], Load(*map(sum, zip(*others))))
            jobs = (
                JobOnStorage(s.slot, sample.claims.get(s.slot), s.part, s.by_bytes) for s in found
            )
            reports[connection] = reports[connection]._replace(jobs=tuple(jobs))
        return reports


def _on(path: PathReport, storage: Storage, fault: str, is_named: bool = False) -> PathReport:
    storage = storage._replace(fault=storage.fault or fault)
    state = STALLED if storage.fault else path.state
    return path._replace(storage=storage, state=state, is_named=is_named)


def _lately(server: ServerReport) -> Load:
    """The average lags when a load sets in, and jobs would then seem to explain too much of it."""
    load, now = server.load, server.latest
    means = load.iops[0], load.bandwidth[0], load.write_bandwidth[0]
    latest = (now.whole.rate, now.whole.bandwidth, now.writes.bandwidth) if now else Load()
    return Load(*(max(mean or 0.0, each) for mean, each in zip(means, latest)))
