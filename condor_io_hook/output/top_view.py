"""One screen of top."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from condor_io_hook.kernel.processes import Outsider
from condor_io_hook.model.directory import HISTORY_S
from condor_io_hook.model.report import DirectoryReport, JobReport, Point, Report
from condor_io_hook.output.limits import describe
from condor_io_hook.output.terminal import STATE_STYLES, plain, table
from condor_io_hook.output.text import short

CHART_WIDTH = 40
CHARTS = (
    ("IOPS", "IOPS", ""),
    ("Bytes", "Bandwidth", "B/s"),
    ("Latency", "Latency", "ms"),
    ("Queue", "Queue", ""),
)


def chart(
    history: list[Point], index: int, now: float, ascii_only: bool
) -> tuple[str, float | None]:
    """Return the last ten minutes as one line of bars, and the value of the highest."""
    columns: list[float | None] = [None] * CHART_WIDTH
    for point in history:
        value, age_s = point[index], now - point[0]
        if value is not None and 0 <= age_s < HISTORY_S:
            at = CHART_WIDTH - 1 - int(age_s / HISTORY_S * CHART_WIDTH)
            columns[at] = max(value, columns[at] or 0.0)
    top = max((value for value in columns if value is not None), default=None)
    bars = "_.-:=+*#" if ascii_only else "▁▂▃▄▅▆▇█"
    line = (" " if v is None else bars[round(v / (top or 1) * 7)] for v in columns)
    return "".join(line), top


def _directory(
    directory: DirectoryReport, clock: float, models: dict[str, str], ascii_only: bool
) -> list[RenderableType]:
    storage, values = directory.storage, directory.values
    layers = [
        f"{layer} [{models[layer]}]" if models.get(layer) else layer for layer in storage.stack
    ]
    state = str(values["ExecuteIOState"])
    rows = []
    for index, (label, name, unit) in enumerate(CHARTS, 1):
        line, top = chart(directory.history, index, clock, ascii_only)
        means = [_amount(values[f"ExecuteDevice{name}{window}"], unit) for window in (1, 15)]
        rows.append([label, *means, line, _amount(top, unit)])
    jobs = " ".join(short(values[f"ExecuteIOPS{window}"]) for window in (1, 5, 15))
    parts: list[RenderableType] = [
        plain(
            f"{storage.directory}: {' > '.join(filter(None, (storage.filesystem, *layers)))}",
            "bold",
        ),
        plain(state, STATE_STYLES.get(state, "")) + plain(f": {values['ExecuteIOReason']}"),
        table(f"DISK<7|1 MIN|15 MIN|LAST 10 MINUTES<{CHART_WIDTH}|PEAK", rows),
        plain(
            f"Jobs: {jobs} IOPS (1, 5, 15 min), {short(values['ExecuteIOBandwidth1'], 'B/s')}. "
            f"Cores: jobs {short(values['ExecuteJobCpus1'])}, "
            f"others {short(values['ExecuteOtherCpus1'])}."
        ),
    ]
    if values["ExecuteIOProblem"]:
        parts.append(plain(f"Problem: {values['ExecuteIOProblem']}", "yellow"))
    return parts


def _amount(value: object, unit: str) -> str:
    if unit == "ms" and isinstance(value, float):
        return short(value / 1000, "s") if value >= 1000 else f"{value:.3g} ms"
    return short(value, unit)


def _percent(value: object) -> str:
    return f"{value:.0f}" if isinstance(value, float) else "-"


def _job(job: JobReport) -> list[str]:
    values, claim, detail = job.values, job.claim, job.detail
    return [
        job.slot.partition("@")[0],
        claim.user.partition("@")[0] or "-",
        claim.job_id or "-",
        short(values["JobIOPS1"]),
        short(values["JobIOBandwidth1"]),
        _percent(values["JobIOShare1"]),
        f"{short(job.cpus_used)}/{'-' if claim.cpus is None else f'{claim.cpus:g}'}",
        f"{short(detail and detail.memory_bytes)}/{short(detail and detail.memory_limit)}",
        "/".join(_percent(values[f"Job{name}Pressure1"]) for name in ("IO", "Cpu", "Memory")),
    ]


def view(
    report: Report,
    outsiders: list[Outsider],
    models: dict[str, str],
    notes: list[str],
    ascii_only: bool,
    most_jobs: int | None = None,
) -> RenderableType:
    parts: list[RenderableType] = []
    for directory in report.directories:
        parts += _directory(directory, report.sample.clock, models, ascii_only)
    governed = report.sample.governed
    parts += [plain(f"Governor: {line}.") for line in describe(governed.limits if governed else ())]
    parts += [*(plain(note, "yellow") for note in notes), Text()]
    shown = report.jobs[:most_jobs]
    columns = "SLOT<11|OWNER<10|JOB<9|IOPS|B/S|DISK%|CPU|MEMORY|WAIT% IO/CPU/MEM"
    parts.append(table(columns, map(_job, shown)) if shown else Text("No jobs."))
    if len(shown) < len(report.jobs):
        parts.append(
            Text(f"... and {len(report.jobs) - len(shown)} lighter jobs; --once shows all.")
        )
    if outsiders:
        rows = ([p.name, p.user, p.pid, short(p.bandwidth), short(p.cpus)] for p in outsiders)
        parts += [Text(), table("OUTSIDE HTCONDOR<24|USER<12|PID|B/S|CPU", rows)]
    return Group(*parts)
