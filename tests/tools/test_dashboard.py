"""The dashboard's own queries, answered by promtool for a pool with every kind of node."""

import json
import subprocess

import pytest

from condor_io_hook.admin.install.config_files import SHARE
from condor_io_hook.node.health.states import STATES
from tests.publish.test_metrics import program

PANELS = {
    panel["title"]: panel
    for panel in json.loads((SHARE / "io-hook-dashboard.json").read_text())["panels"]
}


def startd(instance, state, name="", up=1, stale=False, flags=0):
    """Return twenty minutes of one startd's series."""
    who = f'instance="{instance}", job="node"' + (f', startd="{name}"' if name else "")
    disk = f'{who}, directory="/e"'
    series = {
        f"hook_up{{{who}}}": f"{up}x20",
        f"update_time_timestamp_seconds{{{disk}}}": "0x20" if stale else "0+60x20",
        f"disk_slow{{{disk}}}": f"{flags}x20",
        f"throttled{{{disk}}}": f"{flags}x20",
        f'slowdown{{{disk}, window="1m"}}': "3x20",
        f"overloaded_seconds_total{{{disk}}}": f"0+{60 * (state == 'Overloaded')}x20",
        **{f'state{{{disk}, state="{s}"}}': f"{int(s == state)}x20" for s in STATES},
    }
    return [{"series": f"condor_io_{name}", "values": values} for name, values in series.items()]


MIXED_POOL = [
    *startd("well", "Healthy"),
    *startd("stalled", "Stalled", flags=1),
    *startd("twins", "Overloaded"),
    *startd("twins", "Overloaded", name="SPARE"),
    *startd("half", "Busy"),
    *startd("half", "Stalled", name="SPARE", stale=True, flags=1),
    *startd("stale", "Healthy", stale=True, flags=1),
    *startd("dead", "Healthy", up=0),
    *startd("both", "Stalled", up=0, stale=True),
]


def query(title, index=0, node=""):
    text = PANELS[title]["targets"][index]["expr"]
    return text.replace("$node", node).replace("$__range", "15m")


def check(tmp_path, series, answers):
    """`answers` has each query's values by their labels."""
    cases = [
        {
            "expr": text,
            "eval_time": "20m",
            "exp_samples": [{"labels": labels, "value": value} for labels, value in answer.items()],
        }
        for text, answer in answers.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (tmp_path / "cases.yml").write_text(json.dumps({"tests": [test]}))
    command = [program("promtool"), "test", "rules", tmp_path / "cases.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_silent_hook_is_counted_as_silent_and_as_nothing_else(tmp_path):
    numbers = {
        "Nodes": 7,
        "Overloaded": 1,
        "Stalled": 1,
        "Slow disks": 1,
        "Silent hooks": 4,
        "Throttling": 1,
        "Node-hours overloaded": 0.25,
    }
    slowest = query("The ten slowest disks, against their best")
    answers = {
        **{query(title): {"{}": number} for title, number in numbers.items()},
        query("Nodes in each state"): {f'{{state="{s}"}}': int(s != "Unknown") for s in STATES},
        query("Nodes in each state", 1): {"{}": 4},
        f"count by (instance) ({slowest})": {
            f'{{instance="{name}"}}': count
            for name, count in {"well": 1, "stalled": 1, "twins": 2, "half": 1}.items()
        },
        f"count({query('Slowdown and queue', node='half')})": {"{}": 1},
        query("Slowdown and queue", node="stale"): {},
    }
    check(tmp_path, MIXED_POOL, answers)


def test_none_is_zero_and_unknown_is_no_data(tmp_path):
    silent, stalled = query("Silent hooks"), query("Stalled")
    check(tmp_path, startd("well", "Healthy"), {silent: {"{}": 0}, stalled: {"{}": 0}})
    check(tmp_path, startd("stale", "Healthy", stale=True), {silent: {"{}": 1}, stalled: {}})
    check(tmp_path, [], {silent: {}, stalled: {}})


def colour(title, value):
    """Grafana takes the last step that the value reaches, and the first where there is no data."""
    first, *steps = PANELS[title]["fieldConfig"]["defaults"]["thresholds"]["steps"]
    reached = [step for step in steps if value is not None and value >= step["value"]]
    return [first, *reached][-1]["color"]


@pytest.mark.parametrize("title", [title for title in PANELS if PANELS[title]["type"] == "stat"])
def test_only_trouble_is_coloured(title):
    trouble = {
        "Overloaded": "orange",
        "Stalled": "red",
        "Slow disks": "orange",
        "Slower than their peers": "orange",
        "Slower than they once were": "orange",
        "Silent hooks": "red",
    }
    assert colour(title, None) == "text"
    assert colour(title, 0) == ("green" if title in trouble else "text")
    assert {colour(title, value) for value in (1, 12, 300)} == {trouble.get(title, "text")}


def test_a_servers_load_counts_each_machine_once_and_no_silent_one(tmp_path):
    mounts = 'server="fs1", path="/a", window="1m"'
    calls = [
        {"series": f"condor_io_watched_iops{{{who}, {mounts}}}", "values": "100x20"}
        for who in (
            'instance="well"',
            'instance="twins"',
            'instance="twins", startd="SPARE"',
            'instance="stale"',
        )
    ]
    check(
        tmp_path, MIXED_POOL + calls, {query("Calls to each NFS server"): {'{server="fs1"}': 200}}
    )
