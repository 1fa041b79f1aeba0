"""A report as Prometheus metrics, named after the table of attributes. Unknown is absent."""

from __future__ import annotations

import re
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from condor_io_hook.measure.averages import WINDOWS
from condor_io_hook.policy.costs import Cost
from condor_io_hook.publish.attributes import (
    DEVICES,
    NODE,
    PROBLEM,
    SOURCE,
    STATE,
    VERSION,
    Attribute,
)
from condor_io_hook.report import Report
from condor_io_hook.text import printable
from condor_io_hook.verdict.states import STATES

# Prometheus wants base units, and their names at the end.
_UNITS = {
    "bytes/s": ("_bytes_per_second", 1),
    "ms": ("_seconds", 1e-3),
    "s": ("_seconds", 1),
    "Unix time": ("_timestamp_seconds", 1),
    "%": ("_ratio", 1e-2),
}

_WATCHED = 'With mode="watched", an estimate for a defence that is off.'
# Each counter's name and meaning, and its fields of a Cost: enforced, and watched.
_COUNTERS = (
    ("overloaded", "Time for which the storage was overloaded.", ["overloaded"]),
    ("idle_core", f"Idle cores while admission was refusing some jobs, whether any waited or not. "
     f"{_WATCHED}", ["idle_cores", "would_idle_cores"]),
    ("throttled_job", f"Jobs that the governor held back. {_WATCHED}",
     ["throttled_jobs", "would_throttle_jobs"]),
    ("evicted_core", f"The run of each evicted job, times its cores. {_WATCHED}",
     ["evicted_cores", "would_evict_cores"]),
)  # fmt: skip


def metric_name(row: Attribute) -> str:
    """The row LATENCY gives condor_io_device_latency_seconds."""
    words = re.findall(
        r"IOPS|IO|[A-Z][a-z]+", re.sub(r"^Execute(IO(?!PS|Pressure))?", "", row.name)
    )
    return "_".join(["condor_io", *map(str.lower, words)]) + _UNITS.get(row.unit, ("", 1))[0]


class _Costs(Collector):
    def __init__(self, costs: dict[str, Cost]) -> None:
        self._costs = {printable(directory): cost for directory, cost in costs.items()}

    def collect(self) -> Iterator[CounterMetricFamily]:
        for name, meaning, fields in _COUNTERS:
            labels = ["directory", "mode"][: len(fields)]
            family = CounterMetricFamily(f"condor_io_{name}_seconds", meaning, labels=labels)
            for directory, cost in self._costs.items():
                for mode, field in zip(("enforced", "watched"), fields):
                    family.add_metric([directory, mode][: len(fields)], getattr(cost, field))
            yield family


def format_metrics(report: Report, hook_runs: bool, costs: dict[str, Cost] | None = None) -> bytes:
    """`costs` are the totals so far, by directory."""
    registry = CollectorRegistry()
    if costs:
        registry.register(_Costs(costs))

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, registry=registry)

    gauge("condor_io_hook_up", "Whether the averages are those of a running hook.").set(hook_runs)
    directories = {printable(d.storage.directory): d for d in report.directories}
    for row in NODE:
        if row.type in ("real", "integer", "boolean"):
            windows = [""] if row.windows is None else WINDOWS
            meaning = f"{row.name}: {row.meaning}"
            metric = gauge(
                metric_name(row), meaning, "directory", *(["window"] if windows[0] else [])
            )
            for directory, found in directories.items():
                for window, value in zip(
                    windows, row.get(found) if windows[0] else [row.get(found)]
                ):
                    if value is not None:
                        labels = [directory, f"{window}m"] if window else [directory]
                        metric.labels(*labels).set(value * _UNITS.get(row.unit, ("", 1))[1])
    state = gauge("condor_io_state", f"{STATE.name}: 1 for the current one.", "directory", "state")
    problem = gauge("condor_io_problem", f"Whether {PROBLEM.name} names one.", "directory")
    slow = gauge("condor_io_disk_slow", "Whether the disk itself has become slow.", "directory")
    gauge("condor_io_paused", "Whether every defence only watches for a time.").set(
        bool(report.sample.paused_until)
    )
    about = "The disks, and where the figures come from."
    info = gauge("condor_io_info", about, "directory", "devices", "source", "version")
    for directory, found in directories.items():
        for name in STATES:
            state.labels(directory, name).set(found.state == name)
        problem.labels(directory).set(bool(found.problems))
        slow.labels(directory).set(found.cause.has_become_slow)
        texts = (printable(row.get(found) or "") for row in (DEVICES, SOURCE, VERSION))
        info.labels(directory, *texts).set(1)
    return generate_latest(registry)
