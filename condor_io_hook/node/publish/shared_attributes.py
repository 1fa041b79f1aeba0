"""The attributes of the storage beyond EXECUTE, as rows like those of attributes.py."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from urllib.parse import quote

from condor_io_hook.node.attribute import Attribute
from condor_io_hook.node.health.states import STATES, TROUBLED
from condor_io_hook.node.publish.shared_sentences import path_reason
from condor_io_hook.node.report import PathReport, ServerReport, SharedReport

MOST_PATHS, MOST_SERVERS, MOST_USERS = 8, 4, 3  # every dynamic slot carries a copy
LEAST_IOPS = 0.5


def _troubled_paths(shared: SharedReport) -> tuple[str, ...]:
    troubled = [path for path in shared.paths if path.state in TROUBLED]
    troubled.sort(key=lambda path: not path.is_named)
    points = (point for path in troubled if path.mount for point in path.mount.points)
    names = dict.fromkeys((*(path.storage.directory for path in troubled), *points))
    return tuple(name[:200] for name in names)[:MOST_PATHS]


def _servers(shared: SharedReport) -> tuple[str, ...]:
    def rank(server: ServerReport) -> tuple[int, float]:
        return STATES.index(server.state), server.load.iops[0] or 0.0

    ranked = sorted(shared.servers, key=rank, reverse=True)
    notable = (s for s in ranked if s.state in TROUBLED or rank(s)[1] >= LEAST_IOPS)
    return tuple(map(_server, notable))[:MOST_SERVERS]


def _server(server: ServerReport) -> str:
    load, percent = server.load, Counter[str]()
    for job in server.jobs:
        if job.claim and job.claim.user:
            percent[job.claim.user] += round(1000 * job.part)
    words = {
        "server": _word(server.name),
        "state": server.state,
        "iops": f"{load.iops[0] or 0:.1f}",
        "metadata": f"{load.metadata_iops[0] or 0:.1f}",
        "bandwidth": f"{load.bandwidth[0] or 0:.0f}",
        "users": ",".join(f"{_word(u)}:{n / 10:.0f}" for u, n in percent.most_common(MOST_USERS)),
    }
    return " ".join(f"{key}={text}" for key, text in words.items() if text)


def _word(name: str) -> str:
    return quote(name[:100], safe="@[]", errors="replace")


def _series(name: str, unit: str, get: Callable[[SharedReport], object], meaning: str) -> Attribute:
    return Attribute(name, "real", unit, meaning, (1,), get)


def _each(name: str, unit: str, get: Callable[[PathReport], object], meaning: str) -> Attribute:
    return Attribute(name, "real", unit, meaning, (), get)


# fmt: off
SHARED = (
    _series("SharedIOPS", "1/s", lambda s: s.iops, "This node's NFS calls, and the jobs' reads and "
            "writes on the local paths of IO_HOOK_WATCH."),
    _series("SharedIOPSMetadata", "1/s", lambda s: s.metadata_iops,
            "The NFS calls among them that neither read nor write, such as GETATTR."),
    _series("SharedIOBandwidth", "bytes/s", lambda s: s.bandwidth,
            "What is read and written there."),
    _series("SharedIOLatency", "ms", lambda s: s.latency_ms,
            "The mean time for one request there. Undefined while there are none."),
    Attribute("SharedIOState", "string", "", "The worst state of any such storage, in the words of "
              "ExecuteIOState.", get=lambda s: s.state),
    Attribute("SharedIOReason", "string", "", "Why, in one sentence that names the mount.",
              get=lambda s: path_reason(s.paths[0])),
    Attribute("SharedIOTroubledPaths", "list", "", f"Up to {MOST_PATHS} named paths and mount "
              "points that are overloaded or stalled. Only in the ad while set.",
              get=_troubled_paths, rare=True),
    Attribute("SharedIOStalledPath", "string", "", "A path of IO_HOOK_WATCH that is stalled. With "
              "IO_HOOK_DRAIN, no job starts then. Only in the ad while set.",
              get=lambda s: s.stalled_path, rare=True),
    Attribute("SharedIOServers", "list", "", f"For the command pool: up to {MOST_SERVERS} NFS "
              "servers, each with its state, this node's load, and the likely users' parts of that "
              "in percent. Only in the ad while set.", get=_servers, rare=True),
)

# Of each mount, named path and server. These are only in the JSON and the metrics.
EACH = (
    _each("IOPS", "1/s", lambda a: a.load.iops,
          "On NFS all calls, and on a local disk the jobs' reads and writes."),
    _each("IOPSRead", "1/s", lambda a: a.load.read_iops, "The reads among them."),
    _each("IOPSWrite", "1/s", lambda a: a.load.write_iops, "The writes among them."),
    _each("IOPSMetadata", "1/s", lambda a: a.load.metadata_iops, "The other NFS calls."),
    _each("Bandwidth", "bytes/s", lambda a: a.load.bandwidth, "What is read and written."),
    _each("Latency", "ms", lambda a: a.load.latency_ms, "The whole time for one request."),
    _each("ServerLatency", "ms", lambda a: a.load.trip_ms,
          "The part of it from the sending of an NFS call to its answer."),
    _each("ClientLatency", "ms", lambda a: a.load.queued_ms,
          "The part of it that an NFS call waits in this node before it is sent."),
    _each("Slowdown", "times", lambda a: a.slowdown,
          "How many times longer a request takes than on that server or disk at its best."),
)
# fmt: on
