"""The report's charts, as SVG. No outside text goes into them: the page has the legends."""

from __future__ import annotations

import heapq
import io
import math
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

import matplotlib
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from condor_io_hook.admin.report.course import Bucket, Hole
from condor_io_hook.admin.report.curve import CurvePoint
from condor_io_hook.node.health.disk import Recent

Line = tuple[Sequence["float | None"], str]  # values, colour
# The colour, and the height at which it begins. Blue over the whole of the orange would look grey.
SHADES = {
    "state Overloaded": ("#d55e001f", 0.0),
    "state Stalled": ("#0000001f", 0.0),
    "throttled": ("#56b4e9", 0.96),
}
HATCHING = "#999999"  # of time without samples


def _date(seconds: float) -> Any:
    return datetime.fromtimestamp(seconds % 2**35, timezone.utc)


def _points(buckets: list[Bucket], holes: Sequence[Hole]) -> list[tuple[float, int | None]]:
    """Return each time to draw, and its bucket's number. A line runs up to a hole, and breaks."""
    points: list[tuple[float, int | None]] = []
    starts = [(bucket.start, number) for number, bucket in enumerate(buckets)]
    for start, number in heapq.merge(starts, sorted((hole.start, -1) for hole in holes)):
        if number >= 0:
            points.append((start, number))
        else:
            points += [(start, points[-1][1] if points else None), (start, None)]
    return points


def chart(
    buckets: list[Bucket],
    lines: list[Line],
    unit: str,
    stacked: bool = False,
    holes: Sequence[Hole] = (),
) -> str:
    points = _points(buckets, holes)
    times: Any = [_date(seconds) for seconds, _ in points]
    figure = Figure(figsize=(10, 1.9))
    figure.subplots_adjust(left=0.08, right=0.975, top=0.95, bottom=0.22)
    axes = figure.subplots()
    series = [
        [math.nan if n is None or (value := values[n]) is None else value for _, n in points]
        for values, _ in lines
    ]
    colours = [colour for _, colour in lines]
    if stacked:
        axes.stackplot(times, series, colors=colours, linewidth=0)
    else:
        for values, colour in zip(series, colours):
            axes.plot(
                times, values, color=colour, linewidth=1.3, marker="." if len(times) < 5 else ""
            )
        for name, (colour, bottom) in SHADES.items():
            shaded = [n is not None and buckets[n].rate(name) >= 0.25 for _, n in points]
            axes.fill_between(
                times, bottom, 1, where=shaded, color=colour, linewidth=0,
                transform=axes.get_xaxis_transform(),
            )  # fmt: skip
    if holes:
        axes.broken_barh(
            [(_date(hole.start), _date(hole.end) - _date(hole.start)) for hole in holes],
            (0, 1),
            transform=axes.get_xaxis_transform(),
            facecolor="white",
            edgecolor=HATCHING,
            hatch="///",
            linewidth=0,
            zorder=2.4,  # over the lines, since a long step can have a hole within it
        )
    start, end = min(times), max([*times, *(_date(hole.end) for hole in holes)])
    if start < end:
        axes.set_xlim(start, end)
    axes.set_ylim(0, max(axes.get_ylim()[1], {"s": 1e-3, "%": 100}.get(unit, 5)))
    axes.yaxis.set_major_formatter(ticker.EngFormatter(unit))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call,unused-ignore]
    return _as_svg(figure)


def curve_chart(curve: list[CurvePoint], now: Recent, colours: Sequence[str]) -> str:
    figure = Figure(figsize=(10, 2.4))
    figure.subplots_adjust(left=0.08, right=0.99, top=0.88, bottom=0.2)
    queues = [point.queue for point in curve]
    queue_now = max(1.0, 100 * now.queue / now.busy) if now.busy >= 50 else 1.0
    panels = (
        ("Requests a second", "", [point.iops for point in curve], now.iops),
        ("Latency", "s", [point.latency_ms / 1000 for point in curve], now.latency_ms / 1000),
    )
    for axes, (title, unit, values, present) in zip(figure.subplots(1, 2), panels):
        axes.plot(queues, values, color=colours[0], marker="o", markersize=4)
        axes.plot([queue_now], [present], color=colours[1], marker="D", clip_on=False)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel("Requests in flight")
        axes.set_xscale("log", base=2)
        axes.set_xlim(0.9, 1.3 * max(queue_now, 4, *queues))
        axes.set_ylim(0, 1.1 * max(present, *values))
        axes.xaxis.set_major_formatter(ticker.ScalarFormatter())
        axes.yaxis.set_major_formatter(ticker.EngFormatter(unit))
    return _as_svg(figure)


def _as_svg(figure: Figure) -> str:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
