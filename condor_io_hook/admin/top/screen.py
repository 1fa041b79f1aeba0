"""One screen of top."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from condor_io_hook.admin.outsiders import Outsider
from condor_io_hook.admin.top import shared as top_shared
from condor_io_hook.common.terminal import STATE_STYLES, latency, plain, table
from condor_io_hook.common.text import short
from condor_io_hook.node.publish import sentences
from condor_io_hook.node.publish.words import whose
from condor_io_hook.node.rates.storage import HISTORY_S, Point
from condor_io_hook.node.report import DirectoryReport, JobReport, Report
from condor_io_hook.node.sample import Claim

CHART_WIDTH = 40
CHARTS = (("IOPS", ""), ("Bytes", "B/s"), ("Latency", "ms"), ("Queue", ""))  # as in a Point


def chart(
    history: list[Point], index: int, now: float, ascii_only: bool
) -> tuple[str, float | None]:
    """Return the last ten minutes as one line of bars, and the value of the highest."""
    columns: list[float | None] = [None] * CHART_WIDTH
    for point in history:
        value, age_s = point[index], now - point.clock
        if value is not None and 0 <= age_s < HISTORY_S:
            at = CHART_WIDTH - 1 - int(age_s / HISTORY_S * CHART_WIDTH)
            columns[at] = max(value, columns[at] or 0.0)
    top = max((value for value in columns if value is not None), default=None)
    bars = "_.-:=+*#" if ascii_only else "▁▂▃▄▅▆▇█"
    line = (" " if v is None else bars[round(v / (top or 1) * 7)] for v in columns)
    return "".join(line), top


def _directory(
    directory: DirectoryReport,
    clock: float,
    ascii_only: bool,
    hook_acts: bool,
) -> list[RenderableType]:
    storage, load, state = directory.storage, directory.load, directory.state
    models = {layer.name: layer.model for layer in storage.layers}
    layers = [
        f"{layer} [{models[layer]}]" if models.get(layer) else layer for layer in storage.stack
    ]
    rows, series = [], (load.device_iops, load.device_bandwidth, load.latency_ms, load.queue)
    for index, ((label, unit), means) in enumerate(zip(CHARTS, series), 1):
        line, top = chart(directory.history, index, clock, ascii_only)
        rows.append([label, *(_amount(m, unit) for m in means[::2]), line, _amount(top, unit)])
    stack = " > ".join(filter(None, (storage.filesystem, *layers)))
    cores = (
        f"jobs {short(directory.host.job_cpus[0])}, others {short(directory.host.other_cpus[0])}"
    )
    parts: list[RenderableType] = [
        plain(f"{storage.directory}: {stack}", "bold"),
        plain(state, STATE_STYLES.get(state, "")) + plain(f": {sentences.reason(directory)}"),
        plain(
            f"Load: {' '.join(map(short, directory.fullness))} (1, 5, 15 min; 1 is just full). "
            f"Slowdown: {' '.join(map(short, directory.slowdown))}."
        ),
        table(f"DISK<7|1 MIN|15 MIN|LAST 10 MINUTES<{CHART_WIDTH}|PEAK", rows),
        plain(
            f"Jobs: {' '.join(map(short, load.iops))} IOPS (1, 5, 15 min), "
            f"{short(load.bandwidth[0], 'B/s')}. Cores: {cores}."
        ),
    ]
    if (load.daemon_iops[0] or 0) >= 0.5 or directory.transferring:
        slots = sentences.some([slot.partition("@")[0] for slot in directory.transferring], 6)
        own = f"{short(load.daemon_iops[0])} IOPS, {short(load.daemon_bandwidth[0], 'B/s')}"
        parts.append(plain(f"HTCondor itself: {own}. Transferring: {slots or 'no slot'}."))
    if hook_acts and (refused := directory.values.get("ExecuteIORefusal")):
        parts.append(plain(f"Refusing: {refused}"))
    if directory.problems:
        parts.append(plain(f"Problem: {sentences.problems(directory)}", "yellow"))
    return parts


def _amount(value: float | None, unit: str) -> str:
    return latency(value) if unit == "ms" else short(value, unit)


def _percent(value: object) -> str:
    return f"{value:.0f}" if isinstance(value, float) else "-"


def _job(job: JobReport) -> list[str]:
    waits, claim, detail = job.waits, job.claim, job.detail
    return [
        *whose(job.slot, claim),
        short(job.load.iops[0]),
        short(job.load.bandwidth[0]),
        _percent(job.share),
        f"{short(job.cpus_used)}/{'-' if claim.cpus is None else f'{claim.cpus:g}'}",
        f"{short(detail and detail.memory_bytes)}/{short(detail and detail.memory_limit)}",
        "/".join(map(_percent, (waits.io_pressure, waits.cpu_pressure, waits.memory_pressure))),
    ]


def view(
    report: Report, outsiders: list[Outsider], notes: list[str],
    ascii_only: bool, most_jobs: int | None = None, hook_acts: bool = True,
) -> RenderableType:  # fmt: skip
    """Without `hook_acts`, the startd refuses no job, whatever the report's decisions are."""
    parts: list[RenderableType] = []
    for directory in report.directories:
        parts += _directory(directory, report.sample.clock, ascii_only, hook_acts)
    if (governed := report.sample.governed) and governed.limits:
        from condor_io_hook.defences.limits import describe

        parts += [plain(f"Governor: {line}.") for line in describe(governed.limits)]
    if report.sample.paused_until and report.directories[0].decided:
        notes = [f"Paused: {sentences.paused(report.sample.paused_until)}.", *notes]
    parts += [plain(note, "yellow") for note in notes]
    if report.shared:
        parts += top_shared.view(report.shared, fits_a_screen=most_jobs is not None)
    parts.append(Text())
    jobs, read = list(map(_job, report.jobs)), {job.slot for job in report.jobs}
    for slot in (s for d in report.directories for s in d.unmeasured if s not in read):
        jobs.append([*whose(slot, report.sample.claims.get(slot, Claim())), "unknown", *"-" * 5])
    shown = jobs[:most_jobs]
    columns = "SLOT<11|OWNER<10|JOB<9|IOPS|B/S|DISK%|CPU|MEMORY|WAIT% IO/CPU/MEM"
    parts.append(table(columns, shown) if shown else Text("No jobs."))
    if len(shown) < len(jobs):
        parts.append(Text(f"... and {len(jobs) - len(shown)} more jobs; --once shows all."))
    if outsiders:
        rows = ([p.name, p.user, p.pid, short(p.bandwidth), short(p.cpus)] for p in outsiders)
        parts += [Text(), table("OUTSIDE HTCONDOR<24|USER<12|PID|B/S|CPU", rows)]
    return Group(*parts)
