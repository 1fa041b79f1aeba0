"""The counters of NFS mounts. Reading them touches no mount, and keeps no automount alive."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

from condor_io_hook.common.files import read
from condor_io_hook.node.read.mounts import NFS_TYPES, Mount, unescape
from condor_io_hook.node.read.sunrpc import Route, calls_in_flight
from condor_io_hook.node.sample import NfsConnection, NfsCount, NfsMount

# An operation that is not named here is a change.
_KINDS = {
    name: kind
    for kind, operations in {
        NfsCount.READS: "READ READ_PLUS",
        NfsCount.WRITES: "WRITE",
        NfsCount.LOOKUPS: "GETATTR LOOKUP LOOKUPP ACCESS READLINK FSINFO PATHCONF OPEN_NOATTR "
        "CLOSE",
        NfsCount.SLOW: "COMMIT COPY CLONE ALLOCATE DEALLOCATE ZERO_RANGE LAYOUTCOMMIT",
        # These keep up the connection, and every NFS 4 mount of a server repeats their counts.
        None: "NULL RENEW SEQUENCE SETCLIENTID SETCLIENTID_CONFIRM EXCHANGE_ID CREATE_SESSION "
        "DESTROY_SESSION DESTROY_CLIENTID RECLAIM_COMPLETE BIND_CONN_TO_SESSION GET_LEASE_TIME",
    }.items()
    for name in operations.split()
}
# These name no file that could be missing, and a full filesystem does not refuse them.
_ALWAYS_WORK = {
    "GETATTR",
    "ACCESS",
    "READ",
    "READ_PLUS",
    "READDIR",
    "READDIRPLUS",
    "FSSTAT",
    "STATFS",
}
_N = " ([0-9]{1,20})"
# Calls, transmissions, timeouts, bytes sent and received, three times, and from Linux 5.3 errors.
_OPERATION = re.compile(rf"\s*(\w+):{_N} [0-9]+ [0-9]+{_N * 5}(?:{_N})?(?!\S)")
_AGE = re.compile(r"\tage:\s*([0-9]{1,20})")
# The source port, sends, receives, and the pending queue summed over the sends, which RDMA lacks.
_TRANSPORT = re.compile(
    rf"xprt:\s*(?:udp{_N} \d+|\w+{_N}(?: \d+){{4}}){_N}{_N}(?:(?: \d+){{5}}{_N}\n)?"
)
_HEADER = re.compile(r"(?:device )?([^ ]+) mounted on ([^ ]+) with fstype nfs4? ")
_NO_CALLS = (0,) * 7


class _Filesystem:
    """The sums of one superblock's table. Only the lines that have changed are parsed again."""

    def __init__(self) -> None:
        self._text = ""
        self._rows: dict[str, tuple[int, ...]] = {}
        self._trips_ms: dict[str, float] = {}
        self._sums = [0] * NfsCount.ALL
        self.mount = NfsMount("", (), "")

    def update(self, block: str) -> NfsMount:
        head, _, text = block.partition("per-op statistics\n")
        if text != self._text:
            self._add(self._changed_lines(text))
            age = _AGE.search(head)
            quickest_ms = min(filter(None, self._trips_ms.values()), default=0.0)
            self.mount = NfsMount(
                *self.mount[:3], age and int(age[1]), round(quickest_ms, 3), tuple(self._sums)
            )
        return self.mount

    def _changed_lines(self, text: str) -> Iterable[str]:
        old, new, self._text = self._text.split("\n"), text.split("\n"), text
        if len(old) == len(new):
            return itertools.compress(new, map(operator.ne, old, new))
        self._rows, self._trips_ms, self._sums = {}, {}, [0] * NfsCount.ALL
        return (line for line in new if ": 0 " not in line)

    def _add(self, lines: Iterable[str]) -> None:
        sums = self._sums
        for match in filter(None, map(_OPERATION.match, lines)):
            name, *numbers = match.groups("0")
            old, row = self._rows.get(name, _NO_CALLS), tuple(map(int, numbers))
            self._rows[name] = row
            # The kernel rounds the sum of the round trips down.
            self._trips_ms[name] = row[0] and row[2] and (row[4] + 1) / row[0]
            if (at := _KINDS.get(name, NfsCount.CHANGES)) is None:
                continue
            calls, sent, received, queued_ms, trip_ms, wait_ms, errors = map(operator.sub, row, old)
            sums[at] += calls
            sums[at + 1] += sent + received
            sums[at + 2] += queued_ms
            sums[at + 3] += trip_ms
            sums[at + 4] += wait_ms
            sums[NfsCount.ERRORS] += errors
            if name in _ALWAYS_WORK:
                sums[NfsCount.REFUSALS] += errors


class _Link(NamedTuple):
    """What mountinfo says of a connection, and where mountstats has its counters."""

    address: str
    port: str
    blocks: list[int]


class NfsReader:
    """A mount is known by its superblock, and a connection by where it leads."""

    def __init__(self) -> None:
        self._mounts: list[Mount] = []
        self._headers: list[str] = []
        self._filesystems: dict[str, tuple[int, _Filesystem]] = {}  # with the place of its block
        self._links: dict[str, _Link] = {}
        self._answered: dict[str, int] = {}

    def follow(self, mounts: list[Mount]) -> None:
        self._mounts, self._headers = [mount for mount in mounts if mount.type in NFS_TYPES], []

    def read(self, root: str) -> tuple[dict[str, NfsMount], dict[str, NfsConnection]]:
        """Return the mounts by their device numbers, and their connections."""
        blocks = (read(f"{root}/proc/self/mountstats") or "").split("\ndevice ")
        if (headers := [block[: block.find("\n")] for block in blocks]) != self._headers:
            self._headers = headers
            self._match()
        mounts = {n: each.update(blocks[at]) for n, (at, each) in self._filesystems.items()}
        return mounts, self._connections(root, blocks)

    def _match(self) -> None:
        """mountstats has no device numbers. It lists mounts in the same order as mountinfo."""
        by_names: dict[tuple[str, str], list[Mount]] = {}
        points: dict[str, dict[str, None]] = {}
        for mount in self._mounts:
            by_names.setdefault((mount.source, mount.point), []).append(mount)
            points.setdefault(mount.number, {})[mount.point] = None
        earlier, self._filesystems, self._links = self._filesystems, {}, {}
        for at, match in enumerate(map(_HEADER.match, self._headers)):
            namesakes = by_names.get((unescape(match[1]), unescape(match[2]))) if match else None
            if not namesakes or (mount := namesakes.pop(0)).number in self._filesystems:
                continue
            options = dict(option.partition("=")[::2] for option in mount.options)
            address, port, *rest = (
                options.get(key, "") for key in ("addr", "port", "vers", "proto")
            )
            link = _Link(address or mount.source, port if port.strip("0") else "2049", [])
            connection = " ".join((link.address, link.port, *rest))
            self._links.setdefault(connection, link).blocks.append(at)
            filesystem = earlier[mount.number][1] if mount.number in earlier else _Filesystem()
            filesystem.mount = filesystem.mount._replace(
                export=mount.source, points=tuple(points[mount.number]), connection=connection
            )
            self._filesystems[mount.number] = at, filesystem

    def _connections(self, root: str, blocks: list[str]) -> dict[str, NfsConnection]:
        found: dict[str, NfsConnection] = {}
        by_route: dict[tuple[str, ...], list[str]] = {}
        for name, (address, port, (first, *_)) in self._links.items():
            lines = _TRANSPORT.findall(blocks[first])
            sent, answered, met = (sum(int(line[at] or 0) for line in lines) for at in (2, 3, 4))
            found[name] = NfsConnection(sent, answered, None, met * len(lines))
            routes = [("from", line[0] or line[1]) for line in lines]
            for route in *routes, ("to", port), ():
                by_route.setdefault((address, *route), []).append(name)
        waiting = calls_in_flight(root, {link.address for link in self._links.values()})
        if waiting is not None:
            in_flight, elsewhere = dict.fromkeys(found, 0), 0
            for route, calls in waiting.items():
                owners = self._owners(route, by_route, found)
                in_flight.update((name, in_flight[name] + calls) for name in owners)
                elsewhere += 0 if owners else calls
            for name, link in self._links.items():
                has_data_servers = elsewhere and any(
                    "pnfs=LAYOUT" in blocks[n] for n in link.blocks
                )
                found[name] = found[name]._replace(
                    in_flight=in_flight[name], for_data=elsewhere if has_data_servers else 0
                )
        self._answered = {name: each.answered for name, each in found.items()}
        return found

    def _owners(
        self,
        route: Route,
        by_route: dict[tuple[str, ...], list[str]],
        now: dict[str, NfsConnection],
    ) -> list[str]:
        """Where the ports do not tell which connection it is, the counters must."""
        names = (
            by_route.get((route.address, "from", route.source_port))
            or by_route.get((route.address, "to", route.port))
            or by_route.get((route.address,), [])
        )
        answering = {name for name in names if now[name].answered != self._answered.get(name)}
        if route.is_closed:
            names = [name for name in names if name not in answering] or names
        return [n for n in names if n in answering or now[n].sent > now[n].answered] or names
