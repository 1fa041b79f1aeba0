"""Draw a recording."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import defaultdict

from rich.console import Console
from rich.progress import Progress

from condor_io_hook.cli.replay import Replay
from condor_io_hook.errors import BadInput, needing_extra
from condor_io_hook.publish.log_lines import ChangeLog
from condor_io_hook.sample import MAX_DIRECTORIES
from condor_io_hook.store.atomic import check_output, write_output
from condor_io_hook.text import printable
from condor_io_hook.views.timeline import Timeline


def main(arguments: argparse.Namespace) -> int:
    source = arguments.file
    if source == "-":
        raise BadInput("report needs a file: save the recording first")
    output = arguments.output or os.path.splitext(source)[0] + ".html"
    replay = Replay([source], arguments.execute, arguments.set)
    if os.path.exists(output) and os.path.samefile(source, output):
        raise BadInput(f"{output} is the recording itself: give another --output")
    check_output(output)
    if os.path.lexists(output) and not arguments.force:
        raise BadInput(f"{output} exists: give another --output, or --force to overwrite it")
    with needing_extra("report"):
        from condor_io_hook.views.page import page

    timelines: defaultdict[str, Timeline] = defaultdict(Timeline)
    log = ChangeLog()
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as progress:
        task = progress.add_task("Reading", total=os.path.getsize(source))
        for report in replay.reports():
            for directory in report.directories:
                timeline = timelines[directory.storage.directory]
                timeline.add(report, directory, log.news_of(report, directory))
            if len(timelines) > MAX_DIRECTORIES:
                raise BadInput(
                    f"{source} has over {MAX_DIRECTORIES} directories: choose with --execute"
                )
            progress.update(task, completed=replay.bytes_read)
    if not any(timeline.buckets for timeline in timelines.values()):
        raise BadInput(f"{source} has only one sample, and a rate takes two")
    write_output(output, page(os.path.basename(source), timelines).encode())
    states = {directory: dict(timeline.state_s) for directory, timeline in timelines.items()}
    print(
        json.dumps({"Page": output, "SecondsInState": states})
        if arguments.json
        else f"Wrote {printable(output)}"
    )
    return 0
