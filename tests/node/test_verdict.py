"""The verdict, the culprit and job history on a real node."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.node.vm import wait_for
from tests.phases import check_phases


@pytest.mark.slow
@pytest.mark.parametrize("speed", [1, 0.1, 3])
def test_every_phase_with_no_setting_changed(node, speed):
    """With KEEP_RECORDINGS=DIR, the run is stored there for tests/verdict/test_verdict.py."""
    node.set_disk_speed(speed)
    node.install()
    node.background("record", "condor-io-hook record /run/run.rec")
    phases = []

    def phase(kind, seconds):
        phases.append((node.now(), kind))
        time.sleep(seconds)

    def start(load, count, total, kind, seconds):
        phase("starting", 0)
        node.submit(load, count)
        node.await_running(total)
        running = node.now()
        node.await_processes(total, 120, every=1)
        print(f"{kind}: the last process started {node.now() - running} s after its job")
        phase(kind, seconds)

    def end_load():
        # After a hang, a starter can be slow to end its job.
        node.run("condor_rm alice; pkill -9 -u alice -x load || true")
        phase("idle", 0)
        node.set_disk_speed(speed)
        node.await_state("Healthy", 200)
        time.sleep(15)

    def writers():
        start("write 1000", 8, 8, "writers", 80)

    def readers_and_a_hang():
        start("read 1000", 1, 1, "one job", 60)
        start("read 1000", 11, 12, "readers", 80)
        node.set_disk_speed(0)
        phase("hung", 70)

    # The fastest disk takes 550 ms for a write of 3 MB, which on a disk that is not known is only
    # Busy (docs/disks.rst). So there the readers show the disk first.
    floods = (readers_and_a_hang, writers) if speed > 1 else (writers, readers_and_a_hang)
    try:
        phase("idle", 25)
        for flood in floods:
            flood()
            end_load()
        start("write 1000", 1, 1, "one job", 60)
        end_load()
        phase("end", 0)
    finally:
        if directory := os.environ.get("KEEP_RECORDINGS"):
            recording = node.call("systemctl stop record; cat /run/run.rec").stdout
            Path(directory, f"speed-{speed}.rec").write_bytes(recording)
            Path(directory, f"speed-{speed}.json").write_text(json.dumps(phases) + "\n")
        print(*node.syslog(), sep="\n")
    print(check_phases(phases, node.states()))


ONE_STATIC_SLOT = "SLOT_TYPE_1_PARTITIONABLE = false\nSLOT_TYPE_1 = cpus=1\nNUM_SLOTS_TYPE_1 = 1"


@pytest.mark.slow
@pytest.mark.parametrize("config", ["", ONE_STATIC_SLOT], ids=["dynamic", "static"])
def test_a_job_has_its_own_values_and_the_next_never_does(node, config):
    # PREEMPT sees the startd's inner ad, which keeps values longer than the collector's.
    config += "\nPREEMPT = TARGET.Next =?= true && JobIOPS1 =!= undefined\nWANT_SUSPEND = false"
    node.install(config + "\nPOLLING_INTERVAL = 1\nUPDATE_INTERVAL = 3", restart="SLOT" in config)
    alone = "request_cpus = TARGET.TotalSlotCpus"
    heavy = node.submit("read 60 100", extra=alone)
    node.await_running(1)
    following = node.submit("sleep 25", extra=f"{alone}\n+Next = true")
    # Sleeping between reads overshoots, by more on a slow host, so the disk's count is the truth.
    node.await_processes(seconds=60, every=1)
    count = "date +%s.%N; awk '{print $1}' /sys/block/vdb/stat"
    start, before, end, after = map(float, node.run(f"{count}; sleep 40; {count}").split())
    by_the_disk = (after - before) / (end - start)
    seen = {heavy: [], following: []}

    def look():
        for slot in node.slots("JobId", "JobIOPS1", "JobIOShare1", constraint="JobStart > 0"):
            seen[int(float(slot["JobId"]))].append(slot)
        return not node.queue("ClusterId")

    wait_for(look, 240, "both jobs")
    names = "JobIOPSUsage", "JobIOPSAverageUsage", "JobIOBandwidthAverageUsage", "NumJobStarts"
    second, first = wait_for(lambda: node.queue(*names, tool="condor_history")[:2], 30, "history")
    print(seen[heavy][-1], first, second, by_the_disk)
    assert {slot["Name"] for slot in seen[following]} == {seen[heavy][-1]["Name"]}
    assert {slot["JobIOPS1"] for slot in seen[following]} == {None}
    assert list(second.values()) == [None, None, None, 1]
    assert first["JobIOPSAverageUsage"] == pytest.approx(by_the_disk, rel=0.05)
    assert first["JobIOPSAverageUsage"] <= first["JobIOPSUsage"] <= 101
    assert first["JobIOBandwidthAverageUsage"] == pytest.approx(
        4096 * first["JobIOPSAverageUsage"], rel=0.01
    )


@pytest.mark.slow
def test_the_heavy_jobs_slot_and_the_tools_that_show_it(node):
    node.install()
    node.submit("read 1000")
    node.submit("sleep 1000", user="bob")
    node.await_running(2)
    time.sleep(30)
    iostat = float(node.run("iostat -dy vdb 10 1 | grep ^vdb").split()[1])
    slots = node.slots(
        "RemoteUser", "JobIOPS1", "JobIOShare1", "JobIOPressure1", constraint="DynamicSlot"
    )
    by_user = {slot["RemoteUser"].partition("@")[0]: slot for slot in slots}
    print(by_user, iostat)
    assert by_user["alice"]["JobIOPS1"] == pytest.approx(iostat, rel=0.05)
    assert by_user["alice"]["JobIOShare1"] > 95
    assert by_user["alice"]["JobIOPressure1"] > 30
    assert by_user["bob"]["JobIOPS1"] is None
    # The average of one minute is still rising.
    wait_for(lambda: node.value("ExecuteIOState") == "Busy", 30, "Busy in the ad", 3)
    assert "job 1.0 of alice" in node.value("ExecuteIOReason")

    for command, expected in (
        ("condor-io-hook top", ["Busy", "alice", "bob", "data-scratch"]),
        ("condor-io-hook pool", ["1 Busy", "alice@"]),
        ('condor_status -print-format "$(condor-io-hook pool --layout)"', ["Busy", "alice@"]),
    ):
        shown = node.run(command)
        print(shown)
        assert all(word in shown for word in expected)
    assert node.doctor() == (0, [])

    node.run("condor_rm alice")
    node.background("outside", "fio --name=scrub --filename=/scratch/data --rw=randread --direct=1"
                    " --ioengine=libaio --iodepth=12 --time_based --runtime=200")  # fmt: skip
    node.await_state("Overloaded", 90)
    wait_for(lambda: "outside HTCondor" in node.value("ExecuteIOReason"), 60, "the reason", 3)
    assert "slot1" not in node.value("ExecuteIOReason")
    assert "fio" in node.run("condor-io-hook top")

    node.run("systemctl stop outside; xfs_io -x -c shutdown /scratch")
    node.await_state("Stalled", 30)
    assert any("Stalled" in line and "has shut down" in line for _, line in node.syslog())
