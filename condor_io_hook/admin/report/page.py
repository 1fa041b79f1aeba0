"""One self-contained HTML page of a recording."""

from __future__ import annotations

import datetime
import html
import time
from collections.abc import Iterable, Mapping

from condor_io_hook import __version__
from condor_io_hook.admin.report import cost_summary
from condor_io_hook.admin.report.charts import Line, chart, curve_chart
from condor_io_hook.admin.report.course import OTHER_USERS, Course
from condor_io_hook.admin.report.shared_timelines import PathTimeline, SharedTimelines
from condor_io_hook.admin.report.timeline import Timeline, Total
from condor_io_hook.common.text import printable, short

# These can be told apart without seeing red and green.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
GREY, YELLOW, PALE = "#777777", "#f0e442", "#cccccc"
LISTED_HOLES, LISTED_JOBS, DRAWN_PATHS = 10, 10, 6
NOT_KNOWN = "This was not known at any time of the span."

# Title, unit, factor, and each line's series in the timeline and label.
Chart = tuple[str, str, float, dict[str, str]]
CHARTS = (
    ("Requests a second", "", 1, {"disks' iops": "the disks", "jobs' iops": "jobs"}),
    ("Bytes a second", "B", 1, {"disks' bandwidth": "the disks", "jobs' bandwidth": "jobs"}),
    ("Latency", "s", 1e-3, {"latency": "of the slowest disk"}),
    ("Slowdown", "", 1, {"slowdown": "times as long as at best"}),
    ("Time that jobs wait", "%", 1,
     {"io pressure": "for I/O", "cpu pressure": "for a CPU", "memory pressure": "for memory"}),
    ("Admission", "", 1, {"heavy jobs": "heavy jobs", "ceiling": "their ceiling"}),
)  # fmt: skip
PATH_CHARTS = (
    ("Requests a second", "", 1, {"iops": "all", "metadata": "NFS metadata calls"}),
    ("Bytes a second", "B", 1, {"bandwidth": "read and written"}),
    ("Latency", "s", 1e-3, {"latency": "in all", "in the client": "in this node's NFS queue"}),
)

HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff; overflow-wrap: anywhere }
h3 { margin: 1.4rem 0 0 } svg { width: 100%; height: auto }
.key { font-weight: normal; font-size: 14px; margin-left: 1em; display: inline-block }
.key i { display: inline-block; width: .8em; height: .8em; margin-right: .3em }
table { border-collapse: collapse; margin-top: .5rem }
th, td { text-align: left; vertical-align: top; padding: .15rem 1.2rem .15rem 0;
         border-bottom: 1px solid #ddd }
.costs td:not(:last-child), .events td:first-child { white-space: nowrap }
footer { margin-top: 2rem; color: #666 }
</style>
"""


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds % 2**35))


def _table(header: list[str], rows: Iterable[Iterable[object]], kind: str = "") -> str:
    head = "".join(f"<th>{name}" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}' for cell in row)}\n" for row in rows)
    return f'<table class="{kind}"><tr>{head}\n{body}</table>' if body else "<p>None.</p>"


def _heading(title: str, keys: Iterable[tuple[str, str]]) -> str:
    legend = "".join(
        f'<span class="key"><i style="background:{c}"></i>{_text(name)}</span>' for name, c in keys
    )
    return f"<h3>{title}{legend}</h3>"


def _amounts(total: Total) -> list[str]:
    return [short(total.requests), short(total.size, "B")]


def _load_chart(timeline: Timeline, named: list[str]) -> list[str]:
    buckets = timeline.buckets
    by_user = [[bucket.rate(f"user {user}") for bucket in buckets] for user in named]
    jobs = [sum(b.rate(name) for name in b.sums if name.startswith("user ")) for b in buckets]
    others = [total - sum(parts) for total, *parts in zip(jobs, *by_user)]
    daemons = [bucket.rate("daemons") for bucket in buckets]
    outside = [max(0.0, b.rate("disks") - b.rate("daemons") - j) for j, b in zip(jobs, buckets)]
    colours = [*COLOURS[: len(named)], GREY, YELLOW, PALE]
    lines: list[Line] = list(zip([*by_user, others, daemons, outside], colours))
    labels = [*named, "other users", "HTCondor's transfers", "outside HTCondor, or not attributed"]
    return [
        _heading("Who causes the load", zip(labels, colours)),
        chart(buckets, lines, "", stacked=True, holes=timeline.holes),
        "<p>These are weighted IOPS: each request counts as 1, and each 128 KiB as 1 more.</p>",
    ]


def _causes(timeline: Timeline) -> list[str]:
    users = sorted(timeline.users, key=timeline.users.__getitem__, reverse=True)
    user_rows = ([user, *_amounts(timeline.users[user])] for user in users[:20])
    job_rows = (
        [job.claim.job_id, job.claim.user, job.claim.command, job.slot, *_amounts(job)]
        for job in timeline.heaviest_jobs()
    )
    return [
        *_load_chart(timeline, [user for user in users if user != OTHER_USERS][: len(COLOURS)]),
        "<h3>Heaviest users</h3>",
        _table(["User", "Requests", "Bytes"], user_rows),
        "<h3>Heaviest jobs</h3>",
        _table(["Job", "User", "Command", "Slot", "Requests", "Bytes"], job_rows),
    ]


def _curve(timeline: Timeline) -> list[str]:
    device, curve = timeline.curves.fullest()
    if not curve or timeline.last is None:
        return []
    keys = [("seen", COLOURS[0]), ("the load at the end", COLOURS[1])]
    return [
        _heading(f"Response curve of {_text(device)}", keys),
        curve_chart(curve, timeline.last.cause.load, COLOURS[:2]),
        "<p>Where the requests a second stop rising, a longer queue adds only waiting. Each kind",
        "and size of request has its own curve. This is the one of which most is known.</p>",
    ]


def _length(seconds: float) -> datetime.timedelta:
    return datetime.timedelta(seconds=round(seconds % 2**35))


def _percent(part: float) -> str:
    """Rounding must not hide a short hole or a short stall."""
    return "under 1%" if part < 0.005 else "over 99%" if 0.995 <= part < 1 else f"{part:.0%}"


def _holes(timeline: Timeline) -> list[str]:
    if not timeline.holes:
        return []
    longest = sorted(timeline.holes, reverse=True)[:LISTED_HOLES]
    rows = sorted([_when(h.start), _when(h.end), str(_length(h.seconds))] for h in longest)
    parts = [
        f"<h3>Time without samples</h3><p>There are no samples for {_length(timeline.holes_s)}",
        "(hours, minutes and seconds). That time counts as Unknown, and is hatched in the charts.",
    ]
    if timeline.hole_count > len(longest):
        parts.append(f"These are the longest {len(longest)} of {timeline.hole_count} holes.")
    if timeline.hole_count > len(timeline.holes):
        parts.append(f"Only the longest {len(timeline.holes)} are drawn.")
    return [*parts, "</p>", _table(["From (UTC)", "To", "Length"], rows)]


def _states(timeline: Course) -> str:
    total_s = sum(timeline.state_s.values())
    return ", ".join(
        f"{state} {_percent(seconds / total_s)}"
        for state, seconds in sorted(timeline.state_s.items(), key=lambda item: -item[1])
    )


def _charts(timeline: Course, charts: Iterable[Chart]) -> list[str]:
    buckets, parts = timeline.buckets, []
    for title, unit, factor, labels in charts:
        lines: list[Line] = [
            ([None if (mean := b.mean(name)) is None else mean * factor for b in buckets], colour)
            for name, colour in zip(labels, COLOURS)
        ]
        parts.append(_heading(title, zip(labels.values(), COLOURS)))
        if any(value is not None for values, _ in lines for value in values):
            parts.append(chart(buckets, lines, unit, holes=timeline.holes))
        else:  # empty axes would read as 0
            parts.append(f"<p>{NOT_KNOWN}</p>")
    return parts


def _section(directory: str, timeline: Timeline) -> list[str]:
    buckets, last = timeline.buckets, timeline.last
    if not (buckets or timeline.holes) or last is None:
        return []
    costs = cost_summary.rows(timeline.cost, timeline.holes_s, known=bool(buckets))
    defences = ", ".join(timeline.defences) or "none"
    stack = " > ".join((last.storage.filesystem, *last.storage.stack))
    span = f"{_when(timeline.start)} to {_when(timeline.end)} UTC"
    parts = [
        f"<h2>{_text(directory)}</h2><p>{_text(stack)}<br>{span}: <b>{_states(timeline)}</b>.<br>",
        f"Defences that were on: {defences}. Lines are one-minute averages. The background is",
        "orange for overload and grey for a stall. A blue bar marks throttling.</p>",
        *_holes(timeline),
        "<h3>Cost and gain</h3>",
        _table(cost_summary.HEADER, costs, "costs"),
    ]
    parts += [
        *_charts(timeline, CHARTS),
        *_curve(timeline),
        *_causes(timeline),
        "<h3>What the defences did, or would have done</h3>",
    ]
    if timeline.event_count > len(timeline.events):
        parts.append(f"<p>The last {len(timeline.events)} of {timeline.event_count} events.</p>")
    rows = ([_when(when), line] for when, line in timeline.events)
    return [*parts, _table(["Time (UTC)", "Event"], rows, "events")]


def _shared(paths: dict[str, PathTimeline], events: Iterable[tuple[float, str]]) -> list[str]:
    rows = ([path, t.source, _states(t), short(t.weighted)] for path, t in paths.items())
    parts = [
        "<h2>NFS mounts and named paths</h2><p>The time in which one was not mounted is Unknown.",
        f"Up to {DRAWN_PATHS} that had load or trouble are drawn.</p>",
        _table(["Path", "On", "States", "Weighted requests"], rows),
        "<h3>Trouble, and its end</h3>",
        _table(["Time (UTC)", "Event"], ([_when(when), line] for when, line in events), "events"),
    ]
    for name, line in [item for item in paths.items() if any(item[1].rank())][:DRAWN_PATHS]:
        jobs = (
            [job, user, slot, _percent(min(1, amount / line.weighted)), certainty]
            for (job, user, slot, certainty), amount in line.jobs.most_common(LISTED_JOBS)
            if amount
        )
        parts += [
            f"<h2>{_text(name)}</h2>",
            *_charts(line, PATH_CHARTS),
            "<h3>Jobs that loaded it, or on NFS its server</h3>",
            _table(["Job", "User", "Slot", "Part", "How sure"], jobs),
        ]
    return parts


def _headline(courses: Mapping[str, Course]) -> str:
    """The storage that was in trouble for longest comes first, be it a disk or a mount."""
    worst_first = sorted(courses.items(), key=lambda item: -item[1].troubled_s)
    lines = (f"{_text(name)}: <b>{_states(course)}</b>" for name, course in worst_first)
    return f"<p>{'<br>'.join(lines)}</p>"


def page(name: str, timelines: dict[str, Timeline], shared: SharedTimelines | None = None) -> str:
    title = f"Disk load in {_text(name)}"
    sections = (part for item in timelines.items() for part in _section(*item))
    paths = shared.ranked() if shared else {}
    troubled = {path: line for path, line in list(paths.items())[:DRAWN_PATHS] if line.troubled_s}
    return "\n".join(
        [
            HEAD,
            f"<title>{title}</title><h1>{title}</h1>",
            _headline({**troubled, **{d: line for d, line in timelines.items() if line.state_s}}),
            *sections,
            *(_shared(paths, shared.events) if shared and paths else ()),
            f"<footer>condor-io-hook {__version__}</footer></html>\n",
        ]
    )
