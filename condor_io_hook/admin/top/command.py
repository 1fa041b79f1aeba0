"""A live view. Through a pipe it prints one view, or --count of them."""

from __future__ import annotations

import argparse
import itertools
import json
import sys
from collections.abc import Iterator

from rich.console import RenderableType
from rich.live import Live

from condor_io_hook.admin.hooks_state import hooks_monitor
from condor_io_hook.admin.outsiders import Outsider, Outsiders
from condor_io_hook.admin.top import screen as top
from condor_io_hook.admin.top.hook import HookWatch
from condor_io_hook.common import terminal
from condor_io_hook.common.beats import beats, hold_stop_signals
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.publish.freshness import MISSING, STALE
from condor_io_hook.node.publish.json_lines import as_document
from condor_io_hook.node.report import Report

REFRESH_S = 2.0
OUTSIDERS = 3


def watch(node: LiveNode, interval_s: float) -> Iterator[tuple[Report, list[Outsider]]]:
    """Start from the hook's own averages where it runs, so that both say the same."""
    outsiders, monitor = Outsiders(), None
    for _ in beats(interval_s, interval_s):
        sample = node.sample(patience_s=0)
        heaviest = outsiders.heaviest(node.cgroups_of_jobs(sample), OUTSIDERS)
        if monitor:
            yield monitor.step(sample, node.settings), heaviest
        else:
            monitor = hooks_monitor(node, sample)
            monitor.step(sample, node.settings)


def main(arguments: argparse.Namespace) -> int:
    hold_stop_signals()
    node = LiveNode(arguments)
    hook_watch = HookWatch(node.config)
    full_screen = sys.stdout.isatty() and not arguments.json and arguments.count != 1
    count = arguments.count or (None if full_screen else 1)
    frames = itertools.islice(watch(node, arguments.interval or REFRESH_S), count)
    if arguments.json:
        for report, outsiders in frames:
            keys = "Pid", "User", "Command", "CpusUsed", "Bandwidth"
            outside = [dict(zip(keys, process)) for process in outsiders]
            document = {**as_document(report), "Outside": outside, **hook_watch.look()[0].as_json()}
            print(json.dumps(document, allow_nan=False), flush=True)
        return 0

    console = terminal.console()

    def draw(report: Report, outsiders: list[Outsider], most_jobs: int | None) -> RenderableType:
        absent = "" if node.config.startd_cgroup or report.jobs else "no startd is running here"
        problem = node.claims.trouble.text if node.claims.trouble else absent
        notes = [f"Owners are unknown: {problem}."] if problem else []
        hook, warning = hook_watch.look()
        return top.view(
            report,
            outsiders,
            notes=[warning, *notes] if warning else notes,
            ascii_only=console.options.ascii_only,
            most_jobs=most_jobs,
            hook_acts=hook.health not in (STALE, MISSING),
        )

    if not full_screen:
        for frame in frames:
            console.print(draw(*frame, None))
        return 0
    with Live("Measuring...", console=console, screen=True, auto_refresh=False) as screen:
        screen.refresh()
        for frame in frames:
            without_jobs = len(console.render_lines(draw(*frame, 0)))
            screen.update(draw(*frame, max(1, console.height - without_jobs - 1)), refresh=True)
    return 0
