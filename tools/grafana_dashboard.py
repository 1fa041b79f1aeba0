"""The Grafana dashboard, built with Grafana's own SDK: the pool, its models, then one node."""

from __future__ import annotations

from typing import Any

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DynamicConfigValue,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
)

from condor_io_hook.node.health.states import STATES

SOURCE = DataSourceRef(type_val="prometheus", uid="${source}")
NODE = 'instance="$node"'
NODE_NOW = f'{NODE}, window="1m"'
_WHICH_DISK = " {{startd}} {{directory}}"

# node_exporter serves a file's last values for ever. The age is that of the alert rules.
_STALE = "time() - max without (directory) (condor_io_update_time_timestamp_seconds) > 300"
_SILENT = f"condor_io_hook_up == 0 or {_STALE}"
_OR_NONE = "or 0 * count(condor_io_hook_up)"  # a count of nothing is otherwise "No data"

_NEUTRAL = "text"  # Grafana's name for the colour of plain text
STATE_COLOURS = {
    **dict.fromkeys(STATES, "gray"),
    "Healthy": "green",
    "Busy": "yellow",
    "Overloaded": "orange",
    "Stalled": "red",
    "Silent": "purple",
}


def _unless(series: str, startds: str) -> str:
    return f"{series} unless on (instance, startd) ({startds})"


def _nodes(flag: str) -> str:
    """Count the nodes on which a running hook sets the flag."""
    return f"sum(max by (instance) ({_unless(flag, _SILENT)}))"


def _in_state(state: str) -> str:
    return _nodes(f'condor_io_state{{state="{state}"}}')


def _hours(counter: str, mode: str) -> str:
    return f'sum(increase(condor_io_{counter}_seconds_total{{mode="{mode}"}}[$__range])) / 3600'


def _counted_and_estimated(counter: str) -> dict[str, str]:
    return {
        "counted": _hours(counter, "enforced"),
        "estimate, where off": _hours(counter, "watched"),
    }


# Each count's title, its query, and its colour from 1 up. It is green at 0, unless it is neutral.
POOL_NUMBERS = {
    "Nodes": ("count(count by (instance) (condor_io_hook_up))", _NEUTRAL),
    "Overloaded": (_in_state("Overloaded"), STATE_COLOURS["Overloaded"]),
    "Stalled": (_in_state("Stalled"), STATE_COLOURS["Stalled"]),
    "Slow disks": (_nodes("condor_io_disk_slow"), "orange"),
    "Silent hooks": (f"count({_SILENT}) {_OR_NONE}", "red"),
    "Throttling": (_nodes("condor_io_throttled"), _NEUTRAL),
}
# Each panel's title, and its queries by their legends.
POOL_COSTS = {
    "Node-hours overloaded": {
        "counted": "sum(max by (instance, directory) "  # two startds may share a disk
        "(increase(condor_io_overloaded_seconds_total[$__range]))) / 3600"
    },
    "Core-hours idle while refusing, at most": _counted_and_estimated("idle_core"),
    "Job-hours throttled": _counted_and_estimated("throttled_job"),
    "Core-hours lost to eviction": _counted_and_estimated("evicted_core"),
}
NODES_BY_STATE = {
    "{{state}}": (
        f"sum by (state) (max by (instance, state) ({_unless('condor_io_state', _SILENT)}))"
    ),
    "Silent": f"count(count by (instance) ({_SILENT})) {_OR_NONE}",
}
_SLOWDOWNS = _unless('condor_io_slowdown{window="1m"}', _SILENT)
_LOADS = _unless('condor_io_load{window="1m"}', _SILENT)
FULLEST_DISKS = {"{{instance}}" + _WHICH_DISK: f"topk(10, {_LOADS})"}
SLOWEST_DISKS = {"{{instance}}" + _WHICH_DISK: f"topk(10, {_SLOWDOWNS})"}
# These read the series that the alert rules record. With too few peers they have no data.
_TIMES_USUAL = "disk:condor_io_times_usual:ratio"
_IS_SLOW = f"{_TIMES_USUAL} > bool on (model, stack) group_left () model:condor_io_slow_above:ratio"
PEER_NUMBERS = {
    "Slower than their peers": f"sum({_IS_SLOW})",
    "Slower than they once were": "sum(disk:condor_io_device_decline:max >= bool 1.5)",
}
_OF_MODEL = "condor_io_device_info * ignoring (device, model, stack) group_left ()"
_OVERLOADED = f"{_OF_MODEL} condor_io_overloaded_ratio or 0 * condor_io_device_info"
# These charts, and those of a node, also have a unit.
PEER_CHARTS = {
    ("The ten slowest disks, against their peers", "none"): {
        "{{instance}} {{device}} {{model}}": f"topk(10, {_TIMES_USUAL})"
    },
    ("Usual time for a small read", "s"): {
        "{{model}} ({{stack}})": "model:condor_io_read_latency_seconds:median"
    },
    ("Time overloaded in about the last day", "percentunit"): {
        "{{model}} ({{stack}})": f"avg by (model, stack) ({_unless(f'({_OVERLOADED})', _SILENT)})"
    },
}
# A machine's startds all see the same mounts.
_PATH = "max by (instance, server, path)"


def _by_server(series: str) -> str:
    return f"sum by (server) ({_PATH} ({_unless(series, _SILENT)}))"


def _paths_in_state(state: str) -> str:
    flag = f'condor_io_watched_state{{state="{state}"}}'
    return f"sum by (server) (max by (instance, server) ({_unless(flag, _SILENT)}))"


_ON_NFS = 'window="1m", server!=""'
_CALLS = f"condor_io_watched_iops{{{_ON_NFS}}}"
SERVER_CHARTS = {
    ("Calls to each NFS server", "iops"): {
        "{{server}}": _by_server(_CALLS),
        "{{server}}, metadata": _by_server(f"condor_io_watched_iops_metadata{{{_ON_NFS}}}"),
    },
    ("The ten mounts with most calls", "iops"): {
        "{{instance}} {{server}} {{path}}": f"topk(10, {_PATH} ({_unless(_CALLS, _SILENT)}))"
    },
    ("Nodes on which other storage is in trouble", "none"): {
        f"{state} {{{{server}}}}": _paths_in_state(state) for state in ("Overloaded", "Stalled")
    },
}
PATH_CHARTS = {
    ("Requests to NFS and named paths", "iops"): {
        "all": f"condor_io_watched_iops{{{NODE_NOW}}}",
        "metadata": f"condor_io_watched_iops_metadata{{{NODE_NOW}}}",
    },
    ("Their bytes", "Bps"): {"all": f"condor_io_watched_bandwidth_bytes_per_second{{{NODE_NOW}}}"},
    ("Their latency", "s"): {
        "all": f"condor_io_watched_latency_seconds{{{NODE_NOW}}}",
        "in this node's queue": f"condor_io_watched_client_latency_seconds{{{NODE_NOW}}}",
    },
}
NODE_CHARTS = {
    ("Load: 1 is just full", "none"): {
        f"{minutes} min": f'condor_io_load{{{NODE}, window="{minutes}m"}}' for minutes in (1, 5, 15)
    },
    ("Requests", "iops"): {
        "disks": f"condor_io_device_iops{{{NODE_NOW}}}",
        "jobs": f"condor_io_iops{{{NODE_NOW}}}",
        "HTCondor's transfers": f"condor_io_daemon_iops{{{NODE_NOW}}}",
    },
    ("Bytes", "Bps"): {
        "disks": f"condor_io_device_bandwidth_bytes_per_second{{{NODE_NOW}}}",
        "jobs": f"condor_io_bandwidth_bytes_per_second{{{NODE_NOW}}}",
        "HTCondor's transfers": f"condor_io_daemon_bandwidth_bytes_per_second{{{NODE_NOW}}}",
    },
    ("Latency", "s"): {"slowest disk": f"condor_io_device_latency_seconds{{{NODE_NOW}}}"},
    ("Slowdown and queue", "none"): {
        "times the best latency": f"condor_io_slowdown{{{NODE_NOW}}}",
        "requests in flight": f"condor_io_device_queue{{{NODE_NOW}}}",
    },
    ("Time that jobs wait", "percentunit"): {
        "for I/O": f"condor_io_io_pressure_ratio{{{NODE_NOW}}}",
        "for a CPU": f"condor_io_cpu_pressure_ratio{{{NODE_NOW}}}",
        "for memory": f"condor_io_memory_pressure_ratio{{{NODE_NOW}}}",
    },
    ("Defences", "none"): {
        "heavy jobs": f"condor_io_heavy_jobs{{{NODE}}}",
        "their ceiling": f"condor_io_job_ceiling{{{NODE}}}",
        "throttling": f"condor_io_throttled{{{NODE}}}",
        "paused": f"condor_io_paused{{{NODE}}}",
    },
}


def _panel(kind: Any, title: str, queries: dict[str, str], width: int) -> Any:
    panel = kind.Panel().title(title).datasource(SOURCE).span(width).min(0)
    for letter, (legend, text) in zip("ABCD", queries.items()):
        query = prometheus.Dataquery().ref_id(letter).expr(text).legend_format(legend)
        panel.with_target(query.instant() if kind is stat else query)
    return panel.height(4 if kind is stat else 8)


def _number(title: str, queries: dict[str, str], width: int, colour: str = _NEUTRAL) -> Any:
    """The first step also colours "No data", which must not look healthy."""
    steps = [Threshold(value=None, color=_NEUTRAL)]
    if colour != _NEUTRAL:
        steps += [Threshold(value=0, color="green"), Threshold(value=1, color=colour)]
    thresholds = dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
    return _panel(stat, title, queries, width).thresholds(thresholds)


def _states() -> Any:
    panel = _panel(timeseries, "Nodes in each state", NODES_BY_STATE, 8).unit("none")
    for state, colour in STATE_COLOURS.items():
        fixed = DynamicConfigValue(id_val="color", value={"mode": "fixed", "fixedColor": colour})
        panel.override_by_name(state, [fixed])
    return panel


def text() -> str:
    nodes = dashboard.QueryVariable("node").label("Node").datasource(SOURCE)
    nodes.query("label_values(condor_io_hook_up, instance)")
    board = (
        dashboard.Dashboard("HTCondor scratch disks")
        .uid("condor-io-hook")
        .description("Generated by: python -m tools.generate")
        .time("now-24h", "now")
        .refresh("1m")
        .with_variable(dashboard.DatasourceVariable("source").label("Source").type("prometheus"))
        .with_variable(nodes.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED))
        .with_row(dashboard.Row("The pool"))
    )
    for title, (query, colour) in POOL_NUMBERS.items():
        board.with_panel(_number(title, {"nodes": query}, 4, colour))
    board.with_panel(_states())
    for title, queries in (
        ("The ten fullest disks: 1 is just full", FULLEST_DISKS),
        ("The ten slowest disks, against their best", SLOWEST_DISKS),
    ):
        board.with_panel(_panel(timeseries, title, queries, 8).unit("none"))
    for title, queries in POOL_COSTS.items():
        board.with_panel(_number(title, queries, 6).decimals(1))
    board.with_row(dashboard.Row("Disks by model"))
    for title, query in PEER_NUMBERS.items():
        board.with_panel(_number(title, {"disks": query}, 12, "orange"))
    for (title, unit), queries in PEER_CHARTS.items():
        board.with_panel(_panel(timeseries, title, queries, 8).unit(unit))
    board.with_row(dashboard.Row("File servers and named paths"))
    for (title, unit), queries in SERVER_CHARTS.items():
        board.with_panel(_panel(timeseries, title, queries, 8).unit(unit))
    board.with_row(dashboard.Row("Node $node"))
    for charts, which in (NODE_CHARTS, _WHICH_DISK), (PATH_CHARTS, " {{startd}} {{path}}"):
        for (title, unit), queries in charts.items():
            fresh = {legend + which: _unless(query, _STALE) for legend, query in queries.items()}
            board.with_panel(_panel(timeseries, title, fresh, 8).unit(unit))
    return str(JSONEncoder(sort_keys=True, indent=1).encode(board.build())) + "\n"
