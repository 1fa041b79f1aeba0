"""pool --disks, on rows as condor_status prints them."""

import json
import random

import pytest

from benchmarks.peers import count, draw_pool, live, named_parts, outcomes
from condor_io_hook.admin.pool.disks import ATTRIBUTES, summarize
from condor_io_hook.admin.pool.disks_text import show

NAMES = {"model": "ExecuteDeviceModel", "stack": "ExecuteDeviceStack"}
NAMES |= {"decline": "ExecuteDeviceDecline", "overloaded": "ExecuteIOOverloadedPercent"}


def ad(machine, ms="undefined", **more):
    values = {
        "Machine": machine,
        "Name": f"slot1@{machine}",
        "MyCurrentTime": 1000,
        "ExecuteIOUpdateTime": 1000,
        "ExecuteIODevices": "sda",
        "ExecuteDeviceModel": "M",
        "ExecuteDeviceStack": "1 disk",
        "ExecuteDeviceBestLatency": ms,
        **{NAMES.get(name, name): value for name, value in more.items()},
    }
    return [str(values.get(name, "undefined")) for name in ATTRIBUTES]


def peers(latencies, **more):
    return [ad(f"peer{number}", ms, **more) for number, ms in enumerate(latencies)]


def named(ads):
    return [disk["Machine"] for disk in summarize(ads, 1)["SlowDisks"]]


def shown(ads, capsys):
    show(summarize(ads, 10), 10)
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("others", "bar_ms"), [([4] * 4, 6), ([2, 2, 2, 4, 4, 8, 8, 8], 64)], ids=["alike", "spread"]
)
def test_a_disk_is_named_only_above_the_bar_of_its_group(others, bar_ms):
    assert named([*peers(others), ad("n", bar_ms)]) == []
    assert named([*peers(others), ad("n", bar_ms + 0.01)]) == ["n"]


def test_a_slow_fifth_is_named_whatever_the_limit():
    rng = random.Random(1)
    sound = peers(rng.lognormvariate(0, 0.07) for _ in range(160))
    slow = [ad(f"slow{n}", 2 * rng.lognormvariate(0, 0.07)) for n in range(40)]
    assert sorted(named(sound + slow)) == sorted(row[0] for row in slow)


def test_a_model_that_spreads_widely_is_not_thinned_out():
    rng = random.Random(1)
    latencies = [rng.lognormvariate(0, 0.4) for _ in range(2000)]
    assert sum(ms > 1.5 for ms in latencies) > 250
    found = named([*peers(latencies), ad("n", 6)])
    assert found[0] == "n"
    assert len(found) <= 15


def test_a_few_absurd_ads_hide_no_slow_disk_and_condemn_no_sound_one():
    assert named([*peers([1e-5, 1e-5, 4, 4, 4.1, 4.2, 3.9, 4, 9e5]), ad("n", 8)]) == ["peer8", "n"]


def test_peers_have_the_same_model_and_stack():
    others = ad("other model", 9, model="N"), ad("other stack", 9, stack="lvm on 1 disk")
    assert named([*peers([4] * 5), *others]) == []


def test_an_ad_without_a_stack_is_grouped_by_its_number_of_disks():
    two = ad("two", 9, stack="undefined", ExecuteIODevices="sda,sdb")
    ads = [*peers([4] * 5), ad("one", 9, stack="undefined"), two]
    assert named(ads) == ["one"]
    assert [group["Stack"] for group in summarize(ads, 1)["Groups"]] == ["1 disk", "2 disks"]


@pytest.mark.parametrize("model", ["undefined", "", " "])
def test_disks_of_unknown_model_are_no_peers(model, capsys):
    ads = peers([0.1] * 9 + [8], model=model)
    assert named(ads) == []
    assert "since the model is unknown: unknown model (1 disk)" in shown(ads, capsys)


def test_unknown_and_stale_disks_are_shown_and_are_no_peers(capsys):
    stale = ad("stale", 99, decline=3, overloaded=50, ExecuteIOUpdateTime=1)
    bare = ad("bare", ExecuteIOUpdateTime="undefined", ExecuteIODevices="undefined")
    ads = [*peers([4, 4, 4, 9]), ad("new"), ad("zero", 0), stale, bare]
    summary = summarize(ads, 10)
    assert summary["SlowDisks"] == summary["MostOverloaded"] == []
    (group,) = summary["Groups"]
    assert [group[key] for key in ("Disks", "Unknown", "Stale", "SlowAbove")] == [7, 2, 1, None]
    text = shown(ads, capsys)
    assert "Too few peers to compare (a group needs 5 known disks): M (1 disk)" in text
    assert "Latency not known: new sda, zero sda Stale hook: stale sda No hook: bare" in text


def test_a_decline_counts_against_peers_and_is_named_without_them(capsys):
    array = {"ExecuteIODevices": "sda,sdb", "ExecuteDeviceSlowest": "sdb"}
    ads = [*peers([4] * 5), ad("n", 4, decline=2.5, **array), ad("alone", 1, decline=2, model="N")]
    text = shown(ads, capsys)
    assert "n sdb: 10 ms, 2.5 times its peers, 2.5 times its own best; M (1 disk)" in text
    assert "alone sda: 2 ms, 2.0 times its own best; N (1 disk)" in text


def test_a_storage_counts_once_and_two_on_a_machine_count_twice():
    slots = [ad("n", 9, Name=f"slot{n}@n") for n in range(20)]
    spare = ad("n", Name="slot1@spare@n", MyCurrentTime=1001)
    second = ad("n", 4, Name="slot21@n", ExecuteIODevices="sdb")
    summary = summarize([*peers([4] * 3), *slots, spare, second], 10)
    assert summary["Disks"] == 5
    assert [(disk["Machine"], disk["Device"]) for disk in summary["SlowDisks"]] == [("n", "sda")]


def test_an_older_ad_does_not_hide_that_the_hook_has_died():
    summary = summarize([ad("n", 4), ad("n", 4, Name="slot2@n", MyCurrentTime=1200)], 10)
    assert [disk["Machine"] for disk in summary["StaleDisks"]] == ["n"]


def test_a_groups_overload_counts_calm_disks_but_not_those_of_an_older_release():
    older = ad("older", model="undefined", stack="undefined")
    summary = summarize([ad("a", overloaded=10), ad("b", overloaded=50), ad("c"), older], 1)
    assert [group["OverloadedPercent"] for group in summary["Groups"]] == [20, None]
    assert [disk["Machine"] for disk in summary["MostOverloaded"]] == ["b"]


@pytest.mark.parametrize("odd", ["nan", "inf", "-1", "0", "1e-320", "9e17", "", "[red]\x1b[2J"])
@pytest.mark.parametrize("name", ATTRIBUTES)
def test_nothing_in_an_ad_spoils_the_json_or_the_text(name, odd, capsys):
    ads = [*peers([4] * 5), ad("slow", 9), ad("odd", 4, **{"decline": 2, name: odd})]
    assert "slow" in named(ads)
    json.dumps(summarize(ads, 10), allow_nan=False)
    assert "\x1b" not in shown(ads, capsys)


def test_an_empty_pool(capsys):
    assert shown([], capsys) == "0 disks: 0 compared with their peers, 0 slow"


def test_disks_that_were_measured_and_that_the_monitor_has_followed():
    """benchmarks/peers.py has the whole of it."""
    pool = list(draw_pool(disks=40, models=2, seed=1, loads=["light", "floods"]))
    counts = outcomes(pool, [live(disk, seed=1, measured=True) for disk in pool])
    assert count(counts, "from the start")
    assert count(counts, "declining")
    assert named_parts(counts) == (1, 0)
