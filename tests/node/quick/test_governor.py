"""What the governor does beside real daemons. The made-up disk obeys its limits."""

import pytest

from tests.node.node import RUNTIME_CONFIG, SLOW_DISK
from tests.node.vm import wait_for

PARENT = "/sys/fs/cgroup/htcondor"
BACKFILL = """
SLOT_TYPE_2 = 100%
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_2_BACKFILL = true
NUM_SLOTS_TYPE_2 = 1
IO_HOOK_BACKGROUND = BackfillSlot =?= true
"""


@pytest.mark.takes(3)
def test_rset_switches_the_throttle_off_and_on_and_a_new_execute_is_followed(node):
    node.install(RUNTIME_CONFIG + "IO_HOOK_THROTTLE = true", restart=True)
    node.start_governor()
    node.submit("read 9000", 6)
    wait_for(node.limits, 300, "limits on the flood", 2)
    node.await_value("ExecuteIOThrottled")

    node.rset("IO_HOOK_THROTTLE = false")
    wait_for(lambda: not node.limits(), 60, "no limit", 2)
    node.await_state("Overloaded", 120)
    node.await_sampling(20)
    assert node.limits() == []
    node.rset("IO_HOOK_THROTTLE = true")
    wait_for(node.limits, 120, "limits again", 2)

    node.clear()
    (before,) = node.run("ls /run/condor-io-hook/*.status").split()
    node.configure("EXECUTE = /scratch/execute/\nIO_HOOK_MAX_IOPS = 30", restart=True)
    node.submit("read 9000")
    node.await_value("ExecuteIOThrottled")
    (after,) = node.run("ls /run/condor-io-hook/*.status").split()
    assert after != before


def test_a_fixed_limit_is_shown_and_outlasts_a_bad_knob(node):
    node.install("IO_HOOK_MAX_IOPS = 137")
    assert any("governor is not running" in line for line in node.doctor()[1])
    node.submit("read 9000", 3)
    node.await_processes(3)
    assert "would hold fixed limit of" in node.run("condor-io-hook govern --once --dry-run")
    assert node.limits() == []

    node.start_governor()
    node.await_value("ExecuteIOThrottled")
    assert "IO_HOOK_MAX_IOPS is 137" in " ".join(node.run("condor-io-hook top").split())
    assert any("fixed limit" in line for line in node.doctor()[1])

    node.configure("IO_HOOK_MAX_IOPS = -1")
    node.await_value('regexp("last good settings", ExecuteIOProblem)')
    assert any("Fix: correct that knob" in line for line in node.doctor()[1])
    assert node.limits()[0].split()[3] in ("riops=130", "riops=140")
    node.configure('IO_HOOK_MAX_BANDWIDTH = "10 MB/s"\r')
    wait_for(lambda: "riops=max" in str(node.limits()), 60, "the new limit")


@pytest.mark.parametrize("site", [BACKFILL])
def test_only_the_backfill_slots_jobs_are_in_the_background(node):
    def idle():
        return node.call(f"cd {PARENT}; grep -l 1 cpu.idle */cpu.idle").stdout.decode().split()

    node.install()
    node.start_governor()
    node.submit("sleep 9000", user="bob", extra="requirements = SlotID == 2")
    backfill = "_scratch_execute_slot2_1@localhost.slice/cpu.idle"
    wait_for(lambda: idle() == ["cpu.idle", backfill], 90, "the job and its parent")
    node.submit("sleep 9000", extra="requirements = SlotID == 1")
    wait_for(lambda: idle() == [backfill], 90, "the parent's own weight")


@pytest.mark.takes(4)
def test_all_three_defences_against_a_flood_that_starts_quietly(node):
    node.install(
        "IO_HOOK_ADMIT = true\nIO_HOOK_EVICT = true\nIO_HOOK_THROTTLE = true\n"
        "IO_HOOK_EVICT_AFTER = 20"
    )
    node.start_governor()
    node.set_disk_speed(SLOW_DISK)
    node.submit("await_file then read 9000", 40)
    node.await_running(16, seconds=240)
    node.run("touch /run/go")
    node.await_value("ExecuteIOThrottled")
    node.await_sampling(170)  # past the time at which eviction would begin
    assert node.value("ExecuteIOState") == "Busy"  # this disk works evenly at its limit
    assert (node.evicted(), node.running()) == ([], 16)
