"""Print the hook's figures for Prometheus. It runs apart, so a slow disk cannot hold the hook."""

from __future__ import annotations

import argparse
import contextlib
import itertools

from condor_io_hook.admin.hooks_state import hooks_monitor
from condor_io_hook.common import codec
from condor_io_hook.common.atomic import check_output, let_everyone_read, write_output
from condor_io_hook.common.beats import FIRST_INTERVAL_S, beats, hold_stop_signals
from condor_io_hook.common.errors import needing_extra
from condor_io_hook.common.streams import emit
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.monitor import Directory
from condor_io_hook.node.publish.json_lines import format_json
from condor_io_hook.node.report import Report

Totals = dict[str, float]  # seconds, by the fields of a Cost


def _totals(known: Directory, settings: Settings) -> Totals:
    totals = {}
    if settings.decides and known.defences:
        from condor_io_hook.defences.step import Protection

        with contextlib.suppress(ValueError):  # the step sets damaged state aside
            totals = codec.revived(Protection, known.defences).costs.total._asdict()
    return {**totals, "overloaded": known.overloaded_s}


def _measure(node: LiveNode) -> tuple[Report, dict[str, Totals] | None]:
    """Go on from the running hook's averages, or else measure for a moment.

    Look twice: state that the hook saves while we take a sample is too new for that sample.
    The costs are the hook's own, as it saved them: with our step added, a counter could fall.
    """
    own = Monitor()
    for _ in itertools.islice(beats(FIRST_INTERVAL_S), 2):
        sample = node.sample(())
        hooks = hooks_monitor(node, sample)
        if hooks.last:
            costs = {
                name: _totals(known, node.settings) for name, known in hooks.directories.items()
            }
            return hooks.step(sample, node.settings), costs
        report = own.step(sample, node.settings)
    return report, None


def main(arguments: argparse.Namespace) -> int:
    with needing_extra("metrics"):
        from condor_io_hook.admin.metrics.families import format_metrics
    if arguments.output:
        check_output(arguments.output)
    hold_stop_signals()
    node = LiveNode(arguments)
    report, costs = _measure(node)
    if arguments.json:
        data = format_json(report).encode()
    else:
        startd = node.config.local_name.upper() or node.site.startd_name or ""
        data = format_metrics(report, costs is not None, costs, startd)
    if arguments.output:
        let_everyone_read()
        write_output(arguments.output, data)
    else:
        emit(data.decode())
    return 0
