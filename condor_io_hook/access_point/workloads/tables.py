"""The kinds of job in a history, as JSON, as CSV and as a table."""

from __future__ import annotations

import csv
import math
import sys
from typing import Any

from condor_io_hook.access_point.job_ads import NEARLY_WHOLE
from condor_io_hook.access_point.workloads.totals import Total, Totals
from condor_io_hook.common.span import Span
from condor_io_hook.common.terminal import console, plain, table
from condor_io_hook.common.text import local, printable, short

Row = dict[str, Any]  # as in the JSON
TABLE_ROWS = 20
_COLUMNS = (
    "USER*|PROGRAM*|BATCH*|JOBS|WITH\nFIGURES|CORE\nHOURS|TIME\nSEEN|BYTES|LOAD"
    "|SLOWED\nHOURS|LOST\nCORE-H"
)
_STARTS_A_FORMULA = tuple("=+-@")


def _row(user: str, program: str, total: Total, all_load: float) -> Row:
    has_figures = bool(total.jobs_with_figures)
    has_bytes = has_figures or total.bytes
    return {
        "User": user,
        "Program": program,
        "Batches": [batch for batch, _ in total.batches.most_common()],
        "Jobs": total.jobs,
        "JobsWithFigures": total.jobs_with_figures,
        "CoreHours": round(total.core_s / 3600, 3),
        "MeasuredCoreHours": round(total.measured_core_s / 3600, 3),
        "Bytes": round(total.bytes) if has_bytes else None,
        "Requests": round(total.requests) if has_figures else None,
        "LoadPercent": round(100 * total.load / (all_load or 1), 2) if has_bytes else None,
        "ThrottledHours": round(total.throttled_s / 3600, 3),
        "EvictedCoreHours": round(total.evicted_core_s / 3600, 3),
        "MeasuredPercent": math.floor(100 * total.measured_core_s / (total.core_s or 1)),
        "UnmeasuredBytes": round(total.unmeasured_bytes),
    }


def summarize(totals: Totals, user: str | None, oldest: float | None) -> Row:
    """A share is of all users' load, also where only one user's kinds are listed."""
    all_load = sum(total.load for total in totals.by_kind.values())
    heaviest_first = sorted(totals.by_kind.items(), key=lambda k: (-k[1].load, -k[1].core_s, k[0]))
    rows = [
        _row(name, program, total, all_load)
        for (name, program), total in heaviest_first
        if user in (None, name, name.rpartition("@")[0])
    ]
    sums = "Jobs", "JobsWithFigures", "CoreHours", "MeasuredCoreHours"
    return {
        **{key: round(sum(row[key] for row in rows), 3) for key in sums},
        "HistoryBegins": oldest,
        "Kinds": rows,
    }


def _cell(value: object) -> object:
    """A spreadsheet takes a cell with a quote before it as text. Some also split cells at a ;."""
    if isinstance(value, list):
        value = " | ".join(value)
    if not isinstance(value, str):
        return value
    text = printable(value).replace(";", ",")
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text


def write_csv(rows: list[Row]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(_row("", "", Total(), 0))
    writer.writerows(map(_cell, row.values()) for row in rows)


def _hours(hours: float) -> str:
    return "0" if not hours else "<0.1" if hours < 0.05 else short(hours)


def _bytes(row: Row) -> str:
    """Where a part was not measured, they are a floor."""
    is_whole = row["MeasuredPercent"] >= 100 * NEARLY_WHOLE and not row["UnmeasuredBytes"]
    return short(row["Bytes"]) if is_whole or row["Bytes"] is None else f">{short(row['Bytes'])}"


def show(summary: Row, span: Span, limit: int | None, user: str | None) -> None:
    out, rows, limit = console(), summary["Kinds"], limit or TABLE_ROWS
    if summary["HistoryBegins"]:
        span = span._replace(since=summary["HistoryBegins"])
    when = str(span) if math.isfinite(span.until) else f"since {local(span.since)}"
    if not rows:
        out.print(plain(f"No job{f' of {user}' if user else ''} that has run has ended {when}."))
        return
    covered = 100 * summary["MeasuredCoreHours"] / (summary["CoreHours"] or 1)
    out.print(
        f"{summary['Jobs']} jobs have ended {when}"
        + ", which is all that the history holds" * bool(summary["HistoryBegins"])
        + f". {summary['JobsWithFigures']} have figures, for {covered:.0f}% of the core-hours."
    )
    cells = (
        [
            row["User"].rpartition("@")[0] or row["User"],
            row["Program"],
            "".join(row["Batches"][:1]) + ", ..." * bool(row["Batches"][1:]),
            row["Jobs"],
            row["JobsWithFigures"],
            _hours(row["CoreHours"]),
            f"{row['MeasuredPercent']}%",
            _bytes(row),
            "-" if row["LoadPercent"] is None else f"{row['LoadPercent']:.0f}%",
            _hours(row["ThrottledHours"]),
            _hours(row["EvictedCoreHours"]),
        ]
        for row in rows[:limit]
    )
    out.print("", table(_COLUMNS, cells), sep="")
    if rows[limit:]:
        out.print(f"... and {len(rows) - limit} more; raise --limit to see them.")
