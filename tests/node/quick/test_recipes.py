"""Each recipe of docs/using.rst, as it is written there, on real daemons."""

import re

import pytest

from tests.node.node import PROJECT, SECOND_STARTD, SLOW_DISK
from tests.node.quick.test_manual import examples
from tests.node.vm import wait_for

PAGE = PROJECT / "docs/using.rst"
BY_LOAD, BY_IOPS, EVICTING, *_ = (text for kind, text in examples(PAGE) if kind == "ini")
FULLEST, HEAVY_JOBS = (text for _, text in examples(PAGE) if text.startswith("condor_status"))
(RANK,) = re.findall(r"^    (rank = .*)", PAGE.read_text(), re.M)
SITE = "START = TARGET.Unwanted =!= true\nPREEMPT = TARGET.Doomed =?= true\n"
TAG = "+UsingLotsOfDiskIOPS = true"


def cluster(number):
    return f"ClusterId == {number}"


def await_refusal(node, number):
    """The negotiator has tried the job, and has not started it."""
    tried = f"{cluster(number)} && LastRejMatchTime > 0"
    wait_for(lambda: node.queue("ProcId", constraint=tried), 120, "a refusal", 3)
    assert node.running(cluster(number)) == 0


def starts(node, number):
    return [
        job["NumShadowStarts"] for job in node.queue("NumShadowStarts", constraint=cluster(number))
    ]


@pytest.mark.takes(3)
def test_the_recipes_for_start(node):
    node.install(SITE)
    node.set_disk_speed(SLOW_DISK)
    node.configure(BY_IOPS, "90-disk.conf")
    unwanted = node.submit("sleep 9000", user="bob", extra="+Unwanted = true")
    reader = node.submit("read 9000", extra=TAG)
    wait_for(lambda: node.value("ExecuteIOPS1") > 70, 240, "the reader's IOPS", 3)
    tagged, bystander = (node.submit("sleep 9000", user="bob", extra=more) for more in (TAG, ""))
    node.await_running(1, cluster(bystander))
    await_refusal(node, tagged)

    node.configure(BY_LOAD, "90-disk.conf")
    node.await_running(1, cluster(tagged))  # one reader only just fills the disk
    for number in range(5):
        node.background(f"outside{number}", "load read 9000")
    wait_for(lambda: (node.value("ExecuteIOLoad1") or 0) > 3, 180, "the load", 3)
    waiting = node.submit("sleep 9000", user="bob")
    await_refusal(node, waiting)
    node.stop_background("outside*")
    node.await_running(1, cluster(waiting), seconds=240)
    assert [starts(node, number) for number in (reader, tagged, bystander)] == [[1]] * 3
    assert node.running(cluster(unwanted)) == 0


@pytest.mark.takes(4)
def test_the_recipe_for_preempt_and_the_lists(node):
    """Only the three minutes are shortened."""
    node.install(SITE)
    node.configure(f"{BY_LOAD}\n{EVICTING.replace('180', '70')}", "90-disk.conf")
    bystander = node.submit("read 9000 2", user="bob")
    doomed = node.submit("sleep 9000", user="bob", extra="+Doomed = true")
    wait_for(
        lambda: node.evicted() == [{"Owner": "bob", "ClusterId": doomed, "ProcId": 0}],
        180,
        "the site's own",
        3,
    )
    node.run(f"condor_rm {doomed}")
    wait_for(lambda: not starts(node, doomed), 60, "its end")
    node.submit("await_file then read 9000", 7)
    node.await_processes(7, seconds=300)
    began = node.now()
    node.run("touch /run/go")

    lost_at = {}

    def lost(count):
        for job in node.evicted():
            lost_at.setdefault((job["Owner"], job["ProcId"]), node.now() - began)
        return len(lost_at) >= count

    wait_for(lambda: lost(1), 240, "a first eviction", 2)
    load, _, name = node.run(FULLEST).split()
    assert (float(load) > 1, name) == (True, "slot1@localhost")
    assert {line.split()[1] for line in node.run(HEAVY_JOBS).splitlines()} == {"alice@localhost"}
    wait_for(lambda: lost(2), 180, "a second eviction", 2)
    print(lost_at)
    first, second = lost_at.values()
    assert first >= 70 and second - first >= 50
    assert ({owner for owner, _ in lost_at}, starts(node, bystander)) == ({"alice"}, [1])


@pytest.mark.parametrize("full", ["main", "spare"])
def test_a_jobs_rank_and_the_order_of_the_list(node, full):
    """Two startds share one disk, so a setting stands in for each one's hook."""
    loads = {name: 12.5 if name == full else 0.3 for name in ("main", "spare")}
    node.add_load()
    figures = (
        f"ExecuteIOLoad5 = {loads['main']}\nSPARE.ExecuteIOLoad5 = {loads['spare']}\n"
        "IOHookFresh = true\nSTARTD_ATTRS = ExecuteIOLoad5 IOHookFresh\n"
    )
    node.configure(SECOND_STARTD + figures, restart=True, hook=False)
    wait_for(lambda: len(node.slots(constraint="ExecuteIOLoad5 > 0")) == 2, 90, "both startds")
    assert [line.split()[0] for line in node.run(FULLEST).splitlines()] == ["12.5", "0.3"]
    bystanders = [
        node.submit("sleep 9000", user="bob", extra=f"requirements = ExecuteIOLoad5 == {load}")
        for load in loads.values()
    ]
    node.await_running(2)
    wait_for(lambda: len(node.slots(constraint="NumDynamicSlots == 1")) == 2, 60, "equal nodes")
    ranked = cluster(node.submit("sleep 9000", extra=RANK))
    node.await_running(1, ranked)
    (job,) = node.queue("RemoteHost", constraint=ranked)
    assert ("@spare@" in job["RemoteHost"]) == (full == "main")
    assert [starts(node, number) for number in bystanders] == [[1], [1]]
