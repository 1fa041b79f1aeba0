"""The hook under a real startd."""

import time

import pytest

from condor_io_hook.node.publish.attributes import NODE
from tests.node.node import SLOW_DISK
from tests.node.vm import wait_for

OTHER_CRON_JOB = """
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) SITE
STARTD_CRON_SITE_EXECUTABLE = /bin/echo
STARTD_CRON_SITE_ARGS = SiteValue=7
STARTD_CRON_SITE_PERIOD = 10
"""


def test_install_publishes_without_a_restart_and_uninstall_takes_it_back(node):
    startd = node.startd_pid()
    node.install(OTHER_CRON_JOB)
    names = [name for row in NODE if not row.rare for name in row.names(False)]
    (slot,) = node.slots(*names, "SiteValue")
    assert slot["SiteValue"] == 7
    assert (slot["ExecuteIOPS1"], node.value("ExecuteIORefusal")) == (0, None)
    assert slot["ExecuteDaemonIOPS1"] < 5
    assert slot["ExecuteIOPressure15"] == 0
    assert slot["ExecuteIOSource"] == "cgroup"
    assert slot["ExecuteIODevices"] == "vdb"
    assert slot["ExecuteIOProblem"] == ""
    assert len(node.run("condor_status -l | grep -E '^Execute[A-Z]'")) < 2048

    node.configure(OTHER_CRON_JOB + "IO_HOOK_INTERVAL = soon\nIO_HOOK_PUBLISH_ALL = Yes")
    wait_for(lambda: "IO_HOOK_INTERVAL = soon" in node.value("ExecuteIOProblem"), 60, "the knob")
    assert node.value("HostIOPressure5") is not None

    node.run("condor-io-hook uninstall && condor_reconfig")
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert node.value("SiteValue") == 7
    assert node.startd_pid() == startd


@pytest.mark.slow
def test_start_expression_holds_a_job_back_and_averages_outlive_a_kill(node):
    node.install("START = TARGET.Polite =!= true || ExecuteIOPS1 < 40")
    node.set_disk_speed(SLOW_DISK)
    node.submit("read 1000")
    wait_for(lambda: node.value("ExecuteIOPS1") > 52, 240, "load", 3)
    polite = f"ClusterId == {node.submit('sleep 1000', user='bob', extra='+Polite = true')}"
    time.sleep(40)
    assert node.running(polite) == 0
    node.run("condor_rm alice")
    node.await_running(1, polite)

    (before,) = node.slots("ExecuteIOPS15", "ExecuteIOUpdateTime", constraint="PartitionableSlot")
    pid = node.hook_pid()
    node.run(f"kill -9 {pid}")
    killed = node.now()
    wait_for(lambda: node.hook_pid() not in (None, pid), 30, "a new hook")
    wait_for(lambda: node.value("ExecuteIOUpdateTime") > killed, 45, "a new ad")
    (after,) = node.slots("ExecuteIOPS15", "ExecuteIOUpdateTime", constraint="PartitionableSlot")
    print(f"killed at {killed}: {before}, then {after}")
    assert after["ExecuteIOUpdateTime"] - killed <= 30
    # The disk is idle now, so a hook that had started afresh would say 0.
    assert 0.7 * before["ExecuteIOPS15"] < after["ExecuteIOPS15"] < before["ExecuteIOPS15"]


@pytest.mark.slow
def test_device_figures_agree_with_iostat(node):
    node.unpack()
    node.background("outside", "load read 200")
    node.background("hook", "condor-io-hook run --json --interval 2")
    wait_for(lambda: node.json_lines("hook"), 60, "a first ad")
    disk = node.run("iostat -dxy vdb 40 1 | grep -E '^(Device|vdb)'").splitlines()
    iostat = dict(zip(*map(str.split, disk)))
    ours = node.json_lines("hook")[-1]
    for attribute, figure in (
        ("ExecuteDeviceIOPS15", float(iostat["r/s"]) + float(iostat["w/s"])),
        ("ExecuteDeviceBandwidth15", 1024 * (float(iostat["rkB/s"]) + float(iostat["wkB/s"]))),
        ("ExecuteDeviceLatency15", float(iostat["r_await"])),
        ("ExecuteDeviceQueue15", float(iostat["aqu-sz"])),
        # The kernel rounds busy time up to clock ticks, which can make it more than the queue.
        ("ExecuteDeviceBusy15", min(float(iostat["%util"]), 100 * float(iostat["aqu-sz"]))),
    ):
        print(f"{attribute}: {ours[attribute]:.2f}, iostat {figure:.2f}")
        assert ours[attribute] == pytest.approx(figure, rel=0.02)
    assert ours["ExecuteIOPS1"] == 0  # none of it came from a job
