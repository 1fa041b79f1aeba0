"""Who has loaded the disks, from HTCondor's own history. It needs no root, and changes nothing."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import pwd
import time

from rich.progress import Progress

from condor_io_hook.access_point.job_ads import Naming, number
from condor_io_hook.access_point.workloads import tables as workloads
from condor_io_hook.access_point.workloads.totals import ATTRIBUTES, Totals
from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.progress import progress_bar
from condor_io_hook.common.span import Span, span_of
from condor_io_hook.common.streams import reader_may_leave, say
from condor_io_hook.common.text import local
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import KIND
from condor_io_hook.condor.schedd import Schedd, knob_in_files

# A job may stay in the queue long after its end, so the history is only roughly in their order.
OLDER_IN_A_ROW = 20_000


def _read(span: Span, progress: Progress) -> tuple[Totals, float | None]:
    """Also return when the oldest job ended, if the history does not reach back far enough."""
    naming = Naming(knob_in_files(KIND))
    totals, older, now = Totals(naming), 0, time.time()
    oldest = now
    task = progress.add_task("Reading the history", total=max(1, now - span.since))
    schedd = Schedd(Config({}, True, "", None, None, []))
    with contextlib.closing(schedd.history((*naming.attributes, *ATTRIBUTES))) as jobs:
        for count, ad in enumerate(jobs):
            ended = number(ad, "EnteredCurrentStatus") or 0
            oldest, older = min(oldest, ended or oldest), (older + 1) * (ended < span.since)
            if older >= OLDER_IN_A_ROW:
                break
            if span.since <= ended <= span.until:
                totals.add(ad)
            if count % 1000 == 0:
                said = f"Reading the history: {count} jobs"
                progress.update(task, description=said, completed=now - max(ended, span.since))
    return totals, oldest if span.since < oldest < now else None


def main(arguments: argparse.Namespace) -> int:
    if arguments.json and arguments.csv:
        raise BadInput("give --json or --csv, not both")
    span = span_of(arguments.since, arguments.until, time.time())
    if span.since > span.until:
        raise BadInput(f"--until is before --since: {span}")
    if span.since > time.time():
        raise BadInput(f"--since is in the future: {local(span.since)}")
    user = pwd.getpwuid(os.getuid()).pw_name if arguments.mine else arguments.user
    with progress_bar() as progress:
        totals, oldest = _read(span, progress)
    summary = workloads.summarize(totals, user, oldest)
    rows = summary["Kinds"][: arguments.limit]
    if arguments.json:
        say(json.dumps({**summary, "Kinds": rows}, allow_nan=False))
        return 0
    with reader_may_leave():
        if arguments.csv:
            workloads.write_csv(rows)
        else:
            workloads.show(summary, span, arguments.limit, user)
    return 0
