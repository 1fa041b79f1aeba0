"""A report as Prometheus metrics, named after the table of attributes. Unknown is absent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric

from condor_io_hook.common.text import printable
from condor_io_hook.node.attribute import Attribute
from condor_io_hook.node.health.states import STATES
from condor_io_hook.node.publish.attributes import (
    DEVICES,
    MODEL,
    NODE,
    PROBLEM,
    SLOWEST,
    SOURCE,
    STACK,
    STATE,
    VERSION,
)
from condor_io_hook.node.publish.shared_attributes import EACH, SHARED
from condor_io_hook.node.rates.averages import WINDOWS
from condor_io_hook.node.report import DirectoryReport, Report, SharedReport

_Series = Iterable[tuple[dict[str, str], float]]  # each one's labels, and its value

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
    name = re.sub(r"^(?:Execute|(Shared))(?:IO(?!PS|Pressure))?|Percent$", r"\1", row.name)
    words = re.findall(r"IOPS|IO|[A-Z][a-z]+", name)
    return "_".join(["condor_io", *map(str.lower, words)]) + _UNITS.get(row.unit, ("", 1))[0]


class _Families:
    """A collector. Each of its series has the startd's name as a label, if there is a name."""

    def __init__(self, startd: str) -> None:
        self._labels = {"startd": printable(startd)} if startd else {}
        self._families: list[Metric] = []

    def add(self, name: str, meaning: str, series: _Series, kind: str = "gauge") -> None:
        family = Metric(name, meaning, kind)
        ending = "_total" if kind == "counter" else ""
        for labels, value in series:
            family.add_sample(name + ending, {**self._labels, **labels}, float(value))
        if family.samples:
            self._families.append(family)

    def collect(self) -> list[Metric]:
        return self._families


def _counted(fields: list[str], costs: dict[str, dict[str, float]]) -> _Series:
    for directory, cost in {printable(name): cost for name, cost in costs.items()}.items():
        for mode, field in zip(("enforced", "watched"), fields):
            labels = {"mode": mode} if len(fields) > 1 else {}
            if field in cost:
                yield {"directory": directory, **labels}, cost[field]


def _measured(row: Attribute, reports: Iterable[tuple[dict[str, str], object]]) -> _Series:
    """Each report comes with its labels."""
    scale = _UNITS.get(row.unit, ("", 1))[1]
    windows = [{}] if row.windows is None else [{"window": f"{minutes}m"} for minutes in WINDOWS]
    for labels, found in reports:
        values = [row.get(found)] if row.windows is None else row.get(found)
        for window, value in zip(windows, values):
            if value is not None:
                yield {**labels, **window}, value * scale


def _described(directories: dict[str, DirectoryReport]) -> _Series:
    rows = {"devices": DEVICES, "source": SOURCE, "version": VERSION}
    for directory, found in directories.items():
        texts = {label: printable(row.get(found) or "") for label, row in rows.items()}
        yield {"directory": directory, **texts}, 1


def _slowest_disks(directories: dict[str, DirectoryReport]) -> _Series:
    for directory, found in directories.items():
        if device := SLOWEST.get(found) or DEVICES.get(found):
            labels = {"device": device, "model": MODEL.get(found), "stack": STACK.get(found)}
            texts = {label: printable(text or "") for label, text in labels.items()}
            yield {"directory": directory, **texts}, 1


def _add_rows(
    families: _Families, rows: tuple[Attribute, ...], sources: Mapping[str, object]
) -> None:
    """`sources` are what the rows read, by directory."""
    for row in (row for row in rows if row.type in ("real", "integer", "boolean")):
        labelled = (({"directory": name}, found) for name, found in sources.items())
        families.add(metric_name(row), f"{row.name}: {row.meaning}", _measured(row, labelled))


def _add_shared(families: _Families, shared: SharedReport) -> None:
    for row in (row for row in SHARED if row.type == "real"):
        families.add(metric_name(row), f"{row.name}: {row.meaning}", _measured(row, [({}, shared)]))
    by_labels = {
        (
            printable(path.storage.directory),
            printable(path.server),
        ): path
        for path in reversed(shared.paths)
    }
    paths = [({"path": name, "server": server}, path) for (name, server), path in by_labels.items()]
    for row in EACH:
        name = metric_name(row._replace(name=f"Watched{row.name}"))
        families.add(name, f"Of a mount or a named path. {row.meaning}", _measured(row, paths))
    families.add(
        "condor_io_watched_state",
        "1 for the current state of a mount or a named path.",
        [({**of, "state": state}, found.state == state) for of, found in paths for state in STATES],
    )
    families.add(
        "condor_io_watched_client_queue",
        "Whether an NFS mount is overloaded by a queue in this node, while its server is quick.",
        [(of, bool(f.connection and f.connection.queues_in_this_node)) for of, f in paths],
    )


def format_metrics(
    report: Report,
    hook_runs: bool,
    costs: dict[str, dict[str, float]] | None = None,
    startd: str = "",
) -> bytes:
    """`costs` are the totals so far, by directory. `startd` tells a node's startds apart."""
    families = _Families(startd)
    directories = {printable(d.storage.directory): d for d in report.directories}
    if costs:
        for name, meaning, fields in _COUNTERS:
            families.add(f"condor_io_{name}_seconds", meaning, _counted(fields, costs), "counter")
    families.add(
        "condor_io_hook_up", "Whether the averages are those of a running hook.", [({}, hook_runs)]
    )
    _add_rows(families, NODE, directories)
    if decided := report.directories[0].decided:
        outcomes = {name: d.decided.outcome for name, d in directories.items() if d.decided}
        _add_rows(families, decided.rows, outcomes)
        families.add(
            "condor_io_paused",
            "Whether every defence only watches for a time.",
            [({}, bool(report.sample.paused_until))],
        )
    if report.shared:
        _add_shared(families, report.shared)
    families.add(
        "condor_io_state",
        f"{STATE.name}: 1 for the current one.",
        [
            ({"directory": directory, "state": state}, found.state == state)
            for directory, found in directories.items()
            for state in STATES
        ],
    )
    families.add(
        "condor_io_problem",
        f"Whether {PROBLEM.name} names one, beside missing pressure or an unknown load.",
        [
            ({"directory": directory}, any(not problem.lack.is_extra for problem in found.problems))
            for directory, found in directories.items()
        ],
    )
    families.add(
        "condor_io_disk_slow",
        "Whether the disk itself has become slow.",
        [({"directory": name}, found.cause.has_become_slow) for name, found in directories.items()],
    )
    families.add(
        "condor_io_device_info",
        "The storage's slowest disk, its model, and the kind of stack.",
        _slowest_disks(directories),
    )
    families.add(
        "condor_io_info", "The disks, and where the figures come from.", _described(directories)
    )
    registry = CollectorRegistry()
    registry.register(families)
    return generate_latest(registry)
