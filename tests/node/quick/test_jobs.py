"""Each job's own figures: in its slot's ad, in its history, and in the tools."""

import pytest

from tests.node.vm import wait_for

ONE_STATIC_SLOT = "SLOT_TYPE_1_PARTITIONABLE = false\nSLOT_TYPE_1 = cpus=1\nNUM_SLOTS_TYPE_1 = 1"


@pytest.mark.takes(2)
@pytest.mark.parametrize("config", ["", ONE_STATIC_SLOT], ids=["dynamic", "static"])
def test_a_job_has_its_own_values_and_the_next_never_does(node, config):
    # PREEMPT sees the startd's inner ad, which keeps values longer than the collector's.
    config += "\nPREEMPT = TARGET.Next =?= true && JobIOPS1 =!= undefined\nWANT_SUSPEND = false"
    # The made-up counters move in steps, which are several percent of the hurried hook's interval.
    config += "\nIO_HOOK_INTERVAL = 10"
    node.install(config + "\nPOLLING_INTERVAL = 1\nUPDATE_INTERVAL = 3", restart="SLOT" in config)
    alone = "request_cpus = TARGET.TotalSlotCpus"
    heavy = node.submit("read 60 100", extra=alone)
    node.await_running(1)
    following = node.submit("sleep 25", extra=f"{alone}\n+Next = true")
    seen = {heavy: [], following: []}

    def look():
        for slot in node.slots("JobId", "JobIOPS1", "JobIOShare1", constraint="JobStart > 0"):
            seen[int(float(slot["JobId"]))].append(slot)
        return not node.queue("ClusterId")

    wait_for(look, 240, "both jobs")
    names = "JobIOPSUsage", "JobIOPSAverageUsage", "JobIOBandwidthAverageUsage", "NumJobStarts"
    second, first = wait_for(lambda: node.queue(*names, tool="condor_history")[:2], 30, "history")
    print(seen[heavy][-1], first, second)
    assert {slot["Name"] for slot in seen[following]} == {seen[heavy][-1]["Name"]}
    assert {slot["JobIOPS1"] for slot in seen[following]} == {None}
    assert list(second.values()) == [None, None, None, 1]
    assert first["JobIOPSAverageUsage"] == pytest.approx(100, rel=0.05)
    assert first["JobIOPSAverageUsage"] <= first["JobIOPSUsage"] <= 105
    assert first["JobIOBandwidthAverageUsage"] == pytest.approx(
        4096 * first["JobIOPSAverageUsage"], rel=0.01
    )


@pytest.mark.takes(2)
def test_the_heavy_jobs_slot_and_the_tools_that_show_it(node):
    node.install()
    node.submit("read 1000")
    node.submit("sleep 1000", user="bob")
    node.await_running(2)
    node.await_sampling(40)
    slots = node.slots(
        "RemoteUser", "JobIOPS1", "JobIOShare1", "JobIOPressure1", constraint="DynamicSlot"
    )
    by_user = {slot["RemoteUser"].partition("@")[0]: slot for slot in slots}
    assert by_user["alice"]["JobIOPS1"] == pytest.approx(300, rel=0.05)
    assert by_user["alice"]["JobIOShare1"] > 95
    assert by_user["alice"]["JobIOPressure1"] > 30
    assert by_user["bob"]["JobIOPS1"] is None
    # The average of one minute is still rising.
    wait_for(lambda: node.value("ExecuteIOState") == "Busy", 30, "Busy in the ad", 3)
    assert "job 1.0 of alice" in node.value("ExecuteIOReason")

    for command, expected in (
        ("condor-io-hook top", ["Busy", "alice", "bob", "vdb"]),
        ("condor-io-hook pool", ["1 Busy", "alice@"]),
        ('condor_status -print-format "$(condor-io-hook pool --layout)"', ["Busy", "alice@"]),
    ):
        shown = node.run(command)
        print(shown)
        assert all(word in shown for word in expected)
    assert node.doctor() == (0, [])

    node.run("condor_rm alice")
    for number in range(12):
        node.background(f"outside{number}", "load read 9000")
    node.await_state("Overloaded", 90)
    wait_for(lambda: "outside HTCondor" in node.value("ExecuteIOReason"), 60, "the reason", 3)
    assert "slot1" not in node.value("ExecuteIOReason")
