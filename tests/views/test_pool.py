"""pool, on a node's ads as the collector has them: of different ages, and few with figures."""

import json

import pytest

from condor_io_hook.admin.pool.slots import ATTRIBUTES
from condor_io_hook.admin.pool.summary import summarize
from condor_io_hook.admin.pool.tables import show


def ad(age_s=0, **values):
    times = dict.fromkeys(("MyCurrentTime", "ExecuteIOUpdateTime"), 1000 - age_s)
    node = {"Machine": "n", "Name": "slot1@n", "ExecuteIOState": "Busy", "ExecuteIOPS1": 81}
    values = {**node, "ExecuteIOSource": "cgroup", **times, **values}
    texts = (values.get(name, "undefined") for name in ATTRIBUTES)
    return [
        "{ " + ",".join(map(json.dumps, text)) + " }" if type(text) is list else str(text)
        for text in texts
    ]


def job(user, iops, age_s=0, **more):
    return ad(age_s, DynamicSlot="true", RemoteUser=user, JobIOPS1=iops, **more)


@pytest.mark.parametrize(
    ("ads", "users", "rest"),
    [
        pytest.param([ad(), *[job("a", 2)] * 8], {"a": 16}, 65, id="eight of forty"),
        pytest.param([ad(), job("a", 16, 200), job("b", 5)], {"a": 16, "b": 5}, 60, id="two users"),
        pytest.param([ad()], {}, 81, id="no figure yet"),
        pytest.param([ad(), job("a", 162, 200)], {"a": 81}, 0, id="an old figure"),
        pytest.param(
            [ad(RemoteUser="a", JobIOPS1=16), ad(RemoteUser="b")], {"a": 16}, 65, id="static"
        ),
        pytest.param([ad(), job("AD\\b", 81)], {"AD\\b": 81}, 0, id="a Windows name"),
        pytest.param(
            [ad(), job("a", 81), ad(Name="slot1@spare@n", ExecuteIOPS1=16, age_s=-1)],
            {"a": 81},
            16,
            id="a second startd",
        ),
    ],
)
def test_a_user_gets_only_the_load_that_the_figures_of_that_users_jobs_show(ads, users, rest):
    for order in ads, ads[::-1]:
        summary = summarize(order, 10)
        assert {user["User"]: user["IOPS"] for user in summary["HeaviestUsers"]} == users
        assert summary["UnattributedLoad"] == {"IOPS": rest, "Bandwidth": None}


def test_only_the_newest_ad_speaks_for_a_node():
    old = job("a", 70, 200, ExecuteIOState="Overloaded")
    assert summarize([old, ad()], 10)["WorstNodes"][0]["ExecuteIOState"] == "Busy"
    dead = summarize([old, ad(ExecuteIOUpdateTime=800)], 10)
    assert (dead["WorstNodes"], dead["HeaviestUsers"]) == ([], [])
    assert dead["StaleHooks"] == [{"Machine": "n", "AgeSeconds": 200}]
    assert dead["UnattributedLoad"] == {"IOPS": None, "Bandwidth": None}


def test_a_second_startds_fresh_hook_does_not_hide_a_stale_one():
    summary = summarize([ad(), ad(Name="slot1@spare@n", ExecuteIOUpdateTime=800)], 10)
    assert (summary["Machines"], len(summary["StaleHooks"])) == (1, 1)


def test_the_json_ranks_every_node_and_the_table_shows_those_in_trouble(capsys):
    states = ["Healthy", "Stalled", "Unknown", "Busy", "Overloaded"]
    summary = summarize([ad(Machine=f"is-{state}", ExecuteIOState=state) for state in states], 10)
    ranked = [node["ExecuteIOState"] for node in summary["WorstNodes"]]
    assert ranked == ["Stalled", "Overloaded", "Busy", "Healthy", "Unknown"]
    show(summary, 10)
    shown = capsys.readouterr().out
    assert [state for state in states if f"is-{state}" in shown] == ["Stalled", "Overloaded"]
    assert shown.split("owner unknown)")[1].split()[:2] == ["-", "405"]


@pytest.mark.parametrize("odd", ["nan", "inf", "1.7e308", "-1.7e308", "9e17"])
@pytest.mark.parametrize("name", ATTRIBUTES)
def test_no_number_in_an_ad_spoils_the_json_or_the_table(name, odd):
    slot = job("a", 5, JobIOBandwidth1=5, ExecuteIOPS1="undefined")
    slot[ATTRIBUTES.index(name)] = odd
    summary = summarize([slot, slot], 10)
    assert json.loads(json.dumps(summary, allow_nan=False))["Machines"] == 1
    show(summary, 10)


def test_the_fullest_disk_comes_first_whatever_its_queue(capsys):
    nodes = {"array": (3.5, 40), "single": (12.5, 12.5)}
    ads = [
        ad(Machine=name, ExecuteIOState="Overloaded", ExecuteIOLoad1=load, ExecuteDeviceQueue1=n)
        for name, (load, n) in nodes.items()
    ]
    summary = summarize(ads, 10)
    assert [node["ExecuteIOLoad1"] for node in summary["WorstNodes"]] == [12.5, 3.5]
    show(summary, 10)
    assert " 3.5 " in capsys.readouterr().out
