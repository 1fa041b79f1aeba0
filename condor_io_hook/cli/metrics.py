"""Print the hook's figures for Prometheus. It runs apart, so a slow disk cannot hold the hook."""

from __future__ import annotations

import argparse
import itertools

from condor_io_hook.cli.live import FIRST_INTERVAL_S, LiveNode, beats, hold_stop_signals
from condor_io_hook.cli.run import emit
from condor_io_hook.errors import BadInput, needing_extra
from condor_io_hook.output.json_lines import format_json
from condor_io_hook.store.atomic import replace_file


def main(arguments: argparse.Namespace) -> int:
    with needing_extra("metrics"):
        from condor_io_hook.output.metrics import format_metrics
    hold_stop_signals()
    node = LiveNode(arguments)
    monitor = node.hooks_monitor(node.sample(()))
    hook_runs = monitor.last is not None
    for _ in itertools.islice(beats(FIRST_INTERVAL_S), 1 if hook_runs else 2):
        report = monitor.step(node.sample(()), node.settings)
    data = format_json(report).encode() if arguments.json else format_metrics(report, hook_runs)
    if not arguments.output:
        emit(data.decode())
        return 0
    try:
        replace_file(arguments.output, data)
    except OSError as error:
        raise BadInput(f"cannot write {arguments.output}: {error.strerror}") from None
    return 0
