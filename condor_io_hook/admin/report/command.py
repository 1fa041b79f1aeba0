"""Draw a recording."""

from __future__ import annotations

import argparse
import json
import math
import os
import time
from collections import defaultdict

from condor_io_hook.admin.replay import Replay
from condor_io_hook.admin.report.cost_summary import as_hours
from condor_io_hook.admin.report.course import Course
from condor_io_hook.admin.report.shared_timelines import SharedTimelines
from condor_io_hook.admin.report.timeline import Timeline
from condor_io_hook.common.atomic import check_output, write_output
from condor_io_hook.common.errors import BadInput, needing_extra
from condor_io_hook.common.progress import progress_bar
from condor_io_hook.common.text import printable
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.sample import MAX_DIRECTORIES


def _seconds(course: Course) -> dict[str, int]:
    return {state: round(seconds) for state, seconds in course.state_s.items()}


def _figures(timelines: dict[str, Timeline]) -> dict[str, object]:
    """Each figure is given by directory."""
    lines = timelines.items()
    return {
        "SecondsInState": {name: _seconds(line) for name, line in lines},
        "SecondsWithoutSamples": {name: round(line.holes_s) for name, line in lines},
        "Cost": {name: as_hours(line.cost, known=bool(line.buckets)) for name, line in lines},
    }


def main(arguments: argparse.Namespace) -> int:
    source = arguments.file
    if source == "-":
        raise BadInput("report needs a file: save the recording first")
    now = time.time()
    replay = Replay([source] if source else [], arguments)
    stem = os.path.splitext(source)[0] if source else f"condor-io-{time.strftime('%Y%m%d-%H%M%S')}"
    output, name = arguments.output or f"{stem}.html", source or "the flight recorder"
    if source and os.path.exists(output) and os.path.samefile(source, output):
        raise BadInput(f"{output} is the recording itself: give another --output")
    check_output(output)
    if os.path.lexists(output) and not arguments.force:
        raise BadInput(f"{output} exists: give another --output, or --force to overwrite it")
    with needing_extra("report"):
        from condor_io_hook.admin.report.page import page

    timelines: defaultdict[str, Timeline] = defaultdict(lambda: Timeline(replay.span.since))
    log, shared = ChangeLog(), SharedTimelines()
    with progress_bar() as progress:
        recordings = replay.recordings
        task = progress.add_task("Reading", total=sum(each.size for each in recordings))
        for report in replay.reports(always_watching=True):
            for directory in report.directories:
                timeline = timelines[directory.storage.directory]
                timeline.add(report, directory, log.news_of(directory))
            shared.add(report, log.news_of_shared(report))
            if len(timelines) > MAX_DIRECTORIES:
                raise BadInput(
                    f"{name} has over {MAX_DIRECTORIES} directories: choose with --execute"
                )
            progress.update(task, completed=sum(each.bytes_read for each in recordings))
    if not any(timeline.state_s for timeline in timelines.values()):
        raise BadInput(f"{name} has only one sample, and a rate takes two")
    # A file ends with its last sample. "Since 03:00" in the flight recorder goes on until now.
    has_end = math.isfinite(replay.span.until) or (not source and math.isfinite(replay.span.since))
    if has_end:
        for timeline in timelines.values():
            timeline.end_at(min(replay.span.until, now))
    title = os.path.basename(source) if source else os.uname().nodename
    write_output(output, page(title, timelines, shared).encode())
    if arguments.json:
        paths = {name: _seconds(line) for name, line in shared.ranked().items()}
        watched = {"WatchedSecondsInState": paths} if paths else {}
        print(json.dumps({"Page": output, **_figures(timelines), **watched}))
    else:
        print(f"Wrote {printable(output)}")
    return 0
