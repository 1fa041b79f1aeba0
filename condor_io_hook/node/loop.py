"""The hook itself. It follows a reconfig by itself, and exits only to let new code run."""

from __future__ import annotations

import argparse
import functools
import gc
import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from condor_io_hook.common.beats import FIRST_INTERVAL_S, beats, hold_stop_signals
from condor_io_hook.common.errors import Trouble
from condor_io_hook.common.streams import emit
from condor_io_hook.condor.config import under_startd
from condor_io_hook.condor.exits import log
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.health.states import OVERLOADED
from condor_io_hook.node.hook_config import HookConfig
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.monitor import SAVE_EVERY_S, NodeMonitor
from condor_io_hook.node.publish.ads import AdWriter
from condor_io_hook.node.publish.collector_updates import is_at_rest
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.report import Report
from condor_io_hook.node.sample import Known, Sample
from condor_io_hook.node.store.state import NodeStateFile

if TYPE_CHECKING:
    from condor_io_hook.node.store.flight_recorder import FlightRecorder

# We make no cycles, so Python never runs a full collection by itself. Nothing else empties its
# lists of spare tuples, which grow for days.
COLLECT_EVERY = 360  # samples
READ_ANEW = "the hook has read HTCondor's configuration anew"


def formatter(as_json: bool, settings: Settings) -> Callable[[Report], str]:
    if not as_json:
        return AdWriter(settings, under_startd()).format
    from condor_io_hook.node.publish.json_lines import format_json

    return format_json


class Hook:
    """A monitor that outlives its process."""

    def __init__(
        self, settings: Settings, state: NodeStateFile[Any], recorder: FlightRecorder | None = None
    ) -> None:
        self._recorder = recorder
        self._settings = settings
        self._state = state
        self._monitor: NodeMonitor = state.load()
        self._saved_at = float("-inf")
        self._victims: list[str | None] = []

    @property
    def detailed(self) -> list[str]:
        return self._monitor.top_jobs.slots

    def known_devices(self) -> dict[str, Known]:
        return self._monitor.known_devices()

    def step(self, sample: Sample, trouble: Trouble | None = None) -> Report:
        if not self._monitor.continues_with(sample):
            self._monitor = self._monitor.after_reboot()
        problems = trouble, self._state.trouble, self._recorder.trouble if self._recorder else None
        if any(problems):
            sample = sample._replace(problems=(*sample.problems, *filter(None, problems)))
        if self._recorder:
            self._recorder.add(sample, self._monitor)
        report = self._monitor.step(sample, self._settings)
        victims = [d.decided.victim for d in report.directories if d.decided]
        due = sample.clock - self._saved_at >= SAVE_EVERY_S
        # No counter of the kernel's would give these back: the hour's victims, and throttled time.
        has_news = victims != self._victims or bool(sample.governed and sample.governed.throttled)
        if report.has_rates and (due or has_news):
            self._saved_at, self._victims = sample.clock, victims
            self.save()
        return report

    def save(self) -> None:
        self._state.save(self._monitor)


def _flight_recorder(node: LiveNode) -> FlightRecorder | None:
    if not node.settings.record:
        return None
    from condor_io_hook.node.store.flight_recorder import FlightRecorder, recorder_directory

    directory = recorder_directory(node.config, node.settings)
    return FlightRecorder(directory, node.settings.record, node.own_knobs)


def _measure_once(arguments: argparse.Namespace, monitor: NodeMonitor) -> None:
    node = LiveNode(arguments)
    measure_s = arguments.interval or FIRST_INTERVAL_S
    two_beats = itertools.islice(beats(measure_s, measure_s), 2)
    reports = [monitor.step(node.sample(), node.settings) for _ in two_beats]
    emit(formatter(arguments.json, node.settings)(reports[-1]))


def _publish(
    arguments: argparse.Namespace,
    state: type[NodeStateFile[Any]],
    config: HookConfig,
    changes: ChangeLog,
) -> None:
    """Print ads until a signal comes, or a newer configuration."""
    node = LiveNode(arguments, config.current())
    node.sampler.only_for_ads = not arguments.json
    recorder = _flight_recorder(node)
    hook = Hook(node.settings, state(*node.state_place(os.geteuid())), recorder)
    format_report = formatter(arguments.json, node.settings)
    learned = node.device_files[0]
    keeps = under_startd() or not node.config.startd_pid  # a startd's file has one writer
    ends_within = functools.partial(config.outdates, node.config)
    for count, _ in enumerate(beats(node.settings.interval, ends_within=ends_within), 1):
        report = hook.step(node.sample(hook.detailed), config.trouble)
        states = [each.state for each in (*report.directories, report.shared) if each]
        node.claims.in_trouble = OVERLOADED in states
        node.claims.at_rest = is_at_rest(report) and not recorder  # a recording needs the owners
        if report.has_rates:
            emit(format_report(report))
            for line in changes.news(report):
                log(line)
            if keeps:
                learned.keep(hook.known_devices, report.sample.clock)
        if count % COLLECT_EVERY == 0:
            gc.collect()
    hook.save()
    if keeps:
        learned.close(hook.known_devices)
    if recorder:
        recorder.close()


def run(arguments: argparse.Namespace, state: type[NodeStateFile[Any]]) -> int:
    """`state` keeps the kind of monitor that is to run."""
    hold_stop_signals()
    if arguments.once:
        _measure_once(arguments, state.kind())
        return 0
    config, changes = HookConfig(arguments.local_name), ChangeLog()
    while not config.end:
        _publish(arguments, state, config, changes)
        gc.collect()
        log(f"the hook exits {config.end}" if config.end else READ_ANEW)
    return 0
