"""The counters of NFS mounts. Reading them touches no mount, and keeps no automount alive."""

from __future__ import annotations

import collections
import re

from condor_io_hook.common.files import names, read, read_line
from condor_io_hook.node.read.mounts import NFS_TYPES, Mount, unescape
from condor_io_hook.node.sample import NfsMount, NfsServer, server_of

# An operation is of the kind that has its name, and otherwise a change. The numbers are the places
# of NfsMount's reads, writes, lookups, changes and slow_calls.
_READS, _WRITES, _LOOKUPS, _CHANGES, _SLOW, _UPKEEP = range(6)
_KINDS = {
    name: kind
    for kind, operations in {
        _READS: "READ READ_PLUS",
        _WRITES: "WRITE",
        _LOOKUPS: "GETATTR LOOKUP LOOKUPP ACCESS READLINK FSINFO PATHCONF OPEN_NOATTR CLOSE",
        _SLOW: "COMMIT COPY CLONE ALLOCATE DEALLOCATE ZERO_RANGE LAYOUTCOMMIT",
        # These keep up the connection, and every NFS 4 mount of a server repeats their counts.
        _UPKEEP: "NULL RENEW SEQUENCE SETCLIENTID SETCLIENTID_CONFIRM EXCHANGE_ID CREATE_SESSION "
        "DESTROY_SESSION DESTROY_CLIENTID RECLAIM_COMPLETE BIND_CONN_TO_SESSION GET_LEASE_TIME",
    }.items()
    for name in operations.split()
}
_NUMBER = r"([0-9]{1,20})"
# Calls, transmissions, timeouts, bytes sent and received, and the three times. Most are unused.
_OPERATION = re.compile(rf": ([1-9][0-9]{{0,19}}) [0-9]+ [0-9]+{f' {_NUMBER}' * 5}(?!\S)")
_AGE = re.compile(rf"\n\s*age:\s*{_NUMBER}")
# Sends, receives, and the sum of the pending queue's length at each send, which RDMA does not have.
_CONNECTION = re.compile(
    rf"xprt:\s*(?:udp(?: \d+){{2}}|\w+(?: \d+){{5}}) {_NUMBER} {_NUMBER} "
    rf"(?:(?:\d+ ){{5}}{_NUMBER}\n)?"
)
_HEADER = re.compile(r"(?:device )?(\S+) mounted on (\S+) with fstype nfs4?(?!\S)")


class NfsReader:
    """For one list of mounts. With an automounter that changes often, and a new reader takes over.

    A mount whose counters have not changed is not parsed again.
    """

    def __init__(self, root: str, mounts: list[Mount], earlier: NfsReader | None = None) -> None:
        self._root = root
        self._by_place = {(m.source, m.point): m for m in mounts if m.type in NFS_TYPES}
        self._points: dict[str, list[str]] = {}  # mounts with one number share their counters
        self._addresses: dict[str, set[str]] = {}
        self._connections: dict[str, str] = {}  # the server of one mount on each connection
        firsts: dict[tuple[str | None, ...], str] = {}
        for mount in self._by_place.values():
            server = server_of(mount.source)
            self._points.setdefault(mount.number, []).append(mount.point)
            options = dict(option.partition("=")[::2] for option in mount.options)
            self._addresses.setdefault(server, set()).add(options.get("addr", server))
            way = server, *map(options.get, ("addr", "vers", "proto", "port"))
            self._connections[firsts.setdefault(way, mount.number)] = server
        self._headers: dict[str, Mount | None] = {}
        self._seen: dict[str, tuple[str, NfsMount]] = {
            number: (text, mount)
            for number, (text, mount) in (earlier._seen if earlier else {}).items()
            if list(mount.points) == self._points.get(number)
            and (mount.export, mount.points[0]) in self._by_place
        }

    def read(self) -> tuple[dict[str, NfsMount], dict[str, NfsServer]]:
        """Return the mounts by their device numbers, and their servers by name."""
        mounts: dict[str, NfsMount] = {}
        totals: dict[str, tuple[int, int, int]] = {}
        for block in (read(f"{self._root}/proc/self/mountstats") or "").split("\ndevice "):
            head, found, operations = block.partition("per-op statistics\n")
            mount = self._mount(head[: head.find("\n")]) if found else None
            if mount is None or mount.number in mounts:
                continue
            seen = self._seen.get(mount.number)
            if seen is None or seen[0] != operations:
                points = tuple(self._points[mount.number])
                seen = operations, _parse(mount.source, points, head, operations)
                self._seen[mount.number] = seen
            mounts[mount.number] = seen[1]
            if server := self._connections.get(mount.number):
                connections = _CONNECTION.findall(head)
                for sent, answered, pending in connections:
                    met = int(pending or 0) * len(connections)  # the others have as many
                    a, b, c = totals.get(server, (0, 0, 0))
                    totals[server] = a + int(sent), b + int(answered), c + met
        waiting = calls_in_flight(self._root)
        return mounts, {
            server: NfsServer(
                sent,
                answered,
                None if waiting is None else sum(waiting[a] for a in self._addresses[server]),
                met,
            )
            for server, (sent, answered, met) in totals.items()
        }

    def _mount(self, header: str) -> Mount | None:
        if header not in self._headers:
            match = _HEADER.match(header)
            self._headers[header] = match and self._by_place.get(
                (unescape(match[1]), unescape(match[2]))
            )
        return self._headers[header]


def _parse(export: str, points: tuple[str, ...], head: str, operations: str) -> NfsMount:
    sums = [(0, 0, 0, 0, 0)] * (_UPKEEP + 1)
    quickest_ms = None
    for match in _OPERATION.finditer(operations):
        name = operations[operations.rfind("\n", 0, match.start()) + 1 : match.start()].strip()
        calls, sent, received, queued_ms, trip_ms, total_ms = map(int, match.groups())
        kind = _KINDS.get(name, _CHANGES)
        a, b, c, d, e = sums[kind]
        sums[kind] = a + calls, b + sent + received, c + queued_ms, d + trip_ms, e + total_ms
        mean_ms = (trip_ms + 1) / calls  # the kernel rounds the sum down
        if received and (quickest_ms is None or mean_ms < quickest_ms):
            quickest_ms = mean_ms
    age = _AGE.search(head)
    return NfsMount(
        export, points, age and int(age[1]), round(quickest_ms or 0.0, 3), *sums[:_UPKEEP]
    )


def calls_in_flight(root: str) -> collections.Counter[str] | None:
    """Return them by the server's address, or None before Linux 5.14.

    mountstats counts a call only when it ends. One that waits for a connection is only here.
    """
    home = f"{root}/sys/kernel/sunrpc/xprt-switches"
    switches = names(home)
    found: collections.Counter[str] = collections.Counter()
    for switch in switches:
        info = read(f"{home}/{switch}/xprt_switch_info", True) or ""
        if match := re.search(r"^queue_len=([1-9][0-9]{0,9})$", info, re.M):
            paths = (name for name in names(f"{home}/{switch}") if name.startswith("xprt-"))
            for address in {read_line(f"{home}/{switch}/{path}/dstaddr") for path in paths}:
                found[address] += int(match[1])
    return found if switches else None
