"""A report as Prometheus metrics, named after the table of attributes. Unknown is absent."""

from __future__ import annotations

import re

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from condor_io_hook.model.attributes import NODE, Attribute
from condor_io_hook.model.averages import WINDOWS
from condor_io_hook.model.report import Report
from condor_io_hook.model.states import STATES
from condor_io_hook.output.text import printable

# Prometheus wants base units, and their names at the end.
_UNITS = {
    "bytes/s": ("_bytes_per_second", 1),
    "ms": ("_seconds", 1e-3),
    "s": ("_seconds", 1),
    "Unix time": ("_timestamp_seconds", 1),
    "%": ("_ratio", 1e-2),
}


def metric_name(row: Attribute) -> str:
    """ExecuteDeviceLatency becomes condor_io_device_latency_seconds."""
    words = re.findall(
        r"IOPS|IO|[A-Z][a-z]+", re.sub(r"^Execute(IO(?!PS|Pressure))?", "", row.name)
    )
    return "_".join(["condor_io", *map(str.lower, words)]) + _UNITS.get(row.unit, ("", 1))[0]


def format_metrics(report: Report, hook_runs: bool) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, registry=registry)

    gauge("condor_io_hook_up", "Whether the averages are those of a running hook.").set(hook_runs)
    directories = {printable(d.storage.directory): d.values for d in report.directories}
    for row in NODE:
        if row.type in ("real", "integer", "boolean"):
            windows = [""] if row.windows is None else WINDOWS
            meaning = f"{row.name}: {row.meaning}"
            metric = gauge(
                metric_name(row), meaning, "directory", *(["window"] if windows[0] else [])
            )
            for directory, values in directories.items():
                for window in windows:
                    if isinstance(value := values[f"{row.name}{window}"], (int, float)):
                        labels = [directory, f"{window}m"] if window else [directory]
                        metric.labels(*labels).set(value * _UNITS.get(row.unit, ("", 1))[1])
    state = gauge("condor_io_state", "ExecuteIOState: 1 for the current one.", "directory", "state")
    problem = gauge("condor_io_problem", "Whether ExecuteIOProblem names one.", "directory")
    info = gauge(
        "condor_io_info",
        "The disks, and where the figures come from.",
        "directory",
        "devices",
        "source",
        "version",
    )
    for directory, values in directories.items():
        for name in STATES:
            state.labels(directory, name).set(values["ExecuteIOState"] == name)
        problem.labels(directory).set(bool(values["ExecuteIOProblem"]))
        texts = (values[f"ExecuteIO{name}"] or "" for name in ("Devices", "Source", "HookVersion"))
        info.labels(directory, *(printable(str(text)) for text in texts)).set(1)
    return generate_latest(registry)
