"""A report as Prometheus metrics, named after the table of attributes. Unknown is absent."""

from __future__ import annotations

import re

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from condor_io_hook.measure.averages import WINDOWS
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


def metric_name(row: Attribute) -> str:
    """The row LATENCY gives condor_io_device_latency_seconds."""
    words = re.findall(
        r"IOPS|IO|[A-Z][a-z]+", re.sub(r"^Execute(IO(?!PS|Pressure))?", "", row.name)
    )
    return "_".join(["condor_io", *map(str.lower, words)]) + _UNITS.get(row.unit, ("", 1))[0]


def format_metrics(report: Report, hook_runs: bool) -> bytes:
    registry = CollectorRegistry()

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
    about = "The disks, and where the figures come from."
    info = gauge("condor_io_info", about, "directory", "devices", "source", "version")
    for directory, found in directories.items():
        for name in STATES:
            state.labels(directory, name).set(found.state == name)
        problem.labels(directory).set(bool(found.problems))
        texts = (printable(row.get(found) or "") for row in (DEVICES, SOURCE, VERSION))
        info.labels(directory, *texts).set(1)
    return generate_latest(registry)
