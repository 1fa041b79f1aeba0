"""The part of top about the storage beyond EXECUTE."""

from __future__ import annotations

from rich.console import RenderableType
from rich.text import Text

from condor_io_hook.common.terminal import STATE_STYLES, latency, plain, table
from condor_io_hook.common.text import short
from condor_io_hook.node.health.states import HEALTHY
from condor_io_hook.node.publish.shared_sentences import path_reason
from condor_io_hook.node.publish.words import whose
from condor_io_hook.node.report import JobOnStorage, PathReport, SharedReport
from condor_io_hook.node.sample import Claim

ROWS_ON_A_SCREEN = 4


def _path(path: PathReport) -> list[object]:
    state, load = path.state, path.load
    where = path.server or ",".join(path.storage.disks)
    return [
        path.storage.directory,
        where or path.storage.filesystem or "-",
        plain(state, STATE_STYLES.get(state, "")),
        *(short(means[0]) for means in (load.iops, load.metadata_iops, load.bandwidth)),
        latency(load.latency_ms[0]),
    ]


def _job(job: JobOnStorage, where: str) -> list[object]:
    amounts = (job.load.iops[0], job.load.bandwidth[0]) if job.load else (None, None)
    return [
        *whose(job.slot, job.claim or Claim()),
        where,
        *map(short, amounts),
        f"{100 * job.part:.0f}",
        job.certainty,
    ]


def view(shared: SharedReport, fits_a_screen: bool) -> list[RenderableType]:
    most = ROWS_ON_A_SCREEN if fits_a_screen else None
    paths = shared.paths[:most]
    columns = "OTHER STORAGE<22|ON<16|STATE<10|IOPS|METADATA|B/S|LATENCY"
    parts: list[RenderableType] = [Text(), table(columns, map(_path, paths))]
    if more := len(shared.paths) - len(paths) + shared.unlisted_mounts:
        totals = f"{short(shared.iops[0])} IOPS, {short(shared.bandwidth[0], 'B/s')}"
        parts.append(plain(f"... and {more} more. All together: {totals}."))
    by_cause = {path.cause: path for path in reversed(paths)}
    parts += [
        plain(path_reason(path)) for path in reversed(by_cause.values()) if path.state != HEALTHY
    ]
    jobs = [(job, server.name) for server in shared.servers for job in server.jobs]
    local = (path for path in shared.paths if not path.mount)
    jobs += [(job, path.storage.directory) for path in local for job in path.jobs]
    jobs.sort(key=lambda pair: -pair[0].part)
    if jobs:
        columns = "SLOT<11|OWNER<10|JOB<9|LOADS<22|IOPS|B/S|PART%|HOW SURE<8"
        parts.append(table(columns, (_job(*pair) for pair in jobs[:most])))
    return parts
