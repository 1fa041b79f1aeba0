"""Where HTCondor puts its jobs' cgroups, and what a real startd publishes of them."""

import pytest

from condor_io_hook import __version__
from condor_io_hook.node.publish.attributes import NODE
from tests.averages import amount
from tests.node import disks
from tests.node.counting import await_ad, count_a_job, next_ads, watch
from tests.node.node import SECOND_STARTD
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(6)


def prepare(node):
    node.install()


class Between:
    def __init__(self, least, most):
        self.ends = least, most

    def __eq__(self, value):
        return isinstance(value, (int, float)) and self.ends[0] <= value <= self.ends[1]

    def __repr__(self):
        return f"Between{self.ends}"


def test_every_attribute_of_the_default_ad_under_one_reader(node):
    """No speed is given, so each figure is held against the others, and against its range."""
    node.submit("read 9000")
    node.await_value('ExecuteIOState == "Busy" && ExecuteDeviceBestLatency > 0', 240)
    names = [name for row in NODE if not row.rare for name in row.names(False)]
    (ad,) = node.slots(*names, constraint="PartitionableSlot")
    iops, queue, latency = (ad[f"Execute{n}1"] for n in ("IOPS", "DeviceQueue", "DeviceLatency"))
    expected = {
        "Name": "slot1@localhost",
        "ExecuteIOPSRead1": pytest.approx(iops, abs=0.5),
        "ExecuteIOPSWrite1": Between(0, 0.5),
        "ExecuteIOBandwidthRead1": pytest.approx(4096 * iops, rel=0.02),
        "ExecuteIOBandwidthWrite1": Between(0, 4096),
        "ExecuteIOSource": "cgroup",
        "ExecuteDaemonIOPS1": Between(0, iops / 20),
        "ExecuteDaemonBandwidth1": Between(0, 4096 * iops / 20),
        "ExecuteIODevices": "vdb",
        "ExecuteDeviceModel": None,  # virtio has none
        "ExecuteDeviceBestLatency": pytest.approx(latency, rel=0.5),
        "ExecuteDeviceStack": "dm on 1 disk",
        "ExecuteDeviceIOPS1": pytest.approx(iops, rel=0.05),
        "ExecuteDeviceBandwidth1": pytest.approx(4096 * iops, rel=0.05),
        "ExecuteDeviceLatency1": pytest.approx(1000 * queue / iops, rel=0.1),
        "ExecuteDeviceQueue1": Between(0.1, 1.05),
        "ExecuteDeviceBusy1": pytest.approx(100 * queue, rel=0.2),
        "ExecuteIOSlowdown1": Between(0.5, 2),
        "ExecuteIOPressureFull1": Between(1, ad["ExecuteIOPressure1"]),
        "ExecuteMemoryPressureFull1": 0,
        "ExecuteJobCpus1": Between(0.001, 1),
        "ExecuteOtherCpus1": Between(0.001, 2),
        "ExecuteIOUpdateTime": Between(node.now() - 60, node.now()),
        "ExecuteIOHookVersion": __version__,
        "ExecuteIOProblem": "",
        "ExecuteIOStaleAfter": 60,
        "ExecuteIOState": "Busy",
    }
    for window in 1, 5, 15:  # a longer window has more of the idle time before the job
        expected[f"ExecuteIOLoad{window}"] = Between(0.05, 1.05 * queue)
        expected[f"ExecuteIOPS{window}"] = Between(1, 1.05 * iops)
        bandwidth = pytest.approx(4096 * ad[f"ExecuteIOPS{window}"], rel=0.02)
        expected[f"ExecuteIOBandwidth{window}"] = bandwidth
        expected[f"ExecuteIOPressure{window}"] = Between(1, 100)
        expected[f"ExecuteCpuPressure{window}"] = Between(0.001, 100)
        expected[f"ExecuteMemoryPressure{window}"] = 0
    assert "job 1.0 of alice" in ad.pop("ExecuteIOReason")
    assert ad == expected
    assert len(node.run("condor_status -l slot1@localhost | grep -E '^Execute[A-Z]'")) < 2048
    assert "data-scratch" in node.run("condor-io-hook top --interval 0.5")


def test_a_sessions_io_is_its_jobs_and_the_jobs_end_adds_nothing(node):
    node.set_disk_speed(20)
    watch(node)
    next_ads(node)
    node.start_session("reads 3000")
    ad = await_ad(node, lambda ad: ad["Jobs"] and ad["Jobs"][0]["JobIOPS1"], "the session", 240)
    assert ad["Jobs"][0]["User"] == "alice@localhost"
    wait_for(lambda: node.call("systemctl is-active session").returncode, 120, "its end")
    node.clear()
    node.submit("reads 500", user="bob")  # in the same slot
    node.await_empty_queue()
    assert amount(next_ads(node, 2), "ExecuteIOPSRead15") == pytest.approx(3500, rel=0.02)


def test_a_jobs_totals_go_on_after_a_checkpoint(node):
    """The starter makes the job's cgroup anew, and the job then does its steps a second time."""
    node.set_disk_speed(20)
    node.submit(
        "reads 1000 then await_file then checkpoint then mark /run/marks/again then sleep 9000",
        extra="checkpoint_exit_code = 85\ntransfer_checkpoint_files = checkpoint",
    )
    wait_for(lambda: node.slots(constraint="JobIORequestsUsage >= 1000"), 120, "its first run", 2)
    node.run("touch /run/go")
    node.await_file("/run/marks/again")
    (slot,) = wait_for(
        lambda: node.slots("JobIORequestsUsage", constraint="JobIORequestsUsage >= 2000"),
        120,
        "both runs",
        2,
    )
    assert slot["JobIORequestsUsage"] == pytest.approx(2000, rel=0.02)


LAYOUTS = {
    "all-daemons": "CGROUP_ALL_DAEMONS = true",
    "own-base-and-a-link": "BASE_CGROUP = condorjob.slice\nSLOT_TYPE_1_NAME_PREFIX = realtime\n"
    "EXECUTE = /srv/link",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cgroup_layouts(node, layout):
    node.run("ln -sfn /scratch/execute /srv/link")
    node.set_disk_speed(20)
    node.forget()
    node.configure(LAYOUTS[layout], restart=True)
    assert count_a_job(node)["ExecuteIODevices"] == "vdb"
    node.await_value("ExecuteIOPS15 > 5")  # the startd's own hook saw it too
    if layout == "all-daemons":  # the jobs' parent then holds the startd and the hook
        node.submit("sleep 9000")
        node.await_processes()
        node.configure(f"{LAYOUTS[layout]}\nIO_HOOK_MAX_IOPS = 500", hook=False)
        node.run("condor-io-hook govern --once", timeout=240)
        (limited,) = node.run("grep -rls --include=io.max riops=500 /sys/fs/cgroup").split()
        inside = (
            f"find {limited.rpartition('/')[0]} -name cgroup.procs | xargs cat | xargs ps -o comm="
        )
        assert node.run(inside).split() == ["load"]
        node.run("condor-io-hook govern --release")


MANY_SLOTS = f"""
SLOT_TYPE_1 = 50%
SLOT_TYPE_1.BASE_CGROUP = typed
SLOT_TYPE_2 = 50%
SLOT_TYPE_2_PARTITIONABLE = true
NUM_SLOTS_TYPE_2 = 1
SLOT2_EXECUTE = /mnt/e
{SECOND_STARTD}
SPARE.NUM_SLOTS_TYPE_2 = 0
SPARE.SLOT2_EXECUTE =
SPARE.START = TARGET.Spare =?= true
SPARE.IO_HOOK_BACKGROUND = true
"""


@pytest.fixture
def many_slots(node):
    """Slot 1 has a cgroup of its own, and slot 2 a disk. Beside them runs a second startd."""
    if node.call("test -d /scratch/spare").returncode:
        (node.second_disk,) = node.blank_disks(1)
        node.run(disks.XFS.format(f"/dev/{node.second_disk}"))
        node.run("install -d -o condor -g condor /mnt/e /scratch/spare")
        node.configure(MANY_SLOTS, restart=True, hook=False)
        # A hook that is slow to read the new knobs begins with the old ones, and says so.
        ready = """ExecuteIOProblem == "" && ExecuteIOPS1 >= 0 && ExecuteIOUpdateTime > {}"""
        slots = f"condor_status -af Name -constraint '{ready.format(node.now())}'"
        wait_for(lambda: len(node.run(slots).split()) == 3, 240, "both startds' hooks", 3)


@pytest.mark.usefixtures("many_slots")
def test_a_slot_sees_its_own_directory(node):
    in_slot_2 = "requirements = SlotID == 2"
    node.submit("", extra=f"{in_slot_2}\nexecutable = /bin/sleep\narguments = 9000")
    count_a_job(node, in_slot_2, lambda ad: ad["OtherDirectories"][0])
    wait_for(lambda: len(node.slots(constraint="ExecuteIOPS15 > 5")) >= 2, 90, "slot 2's figures")
    slots = node.slots("SlotID", "ExecuteIODevices", "ExecuteIOProblem")
    seen = {(slot["SlotID"], slot["ExecuteIODevices"]) for slot in slots}
    assert seen == {(1, "vdb"), (2, node.second_disk)}, slots


@pytest.mark.usefixtures("many_slots")
def test_a_slot_types_own_cgroup_counts_and_neither_a_pilots_startd_nor_another_misleads(node):
    node.run("systemctl start condor-io-governor@SPARE")
    node.submit(
        "read 9000 40", user="bob", extra='+Spare = true\nrequirements = regexp("spare", Name)'
    )
    pilot = "#!/bin/sh\ncp /bin/sleep condor_startd; ./condor_startd 9000 &\n"
    node.write("/usr/local/bin/pilot", pilot + "load await_file then reads 500; wait\n", "755")
    node.submit("", extra="executable = /usr/local/bin/pilot\nrequirements = SlotID == 1")
    watch(node)
    node.await_processes()
    node.await_processes(user="bob")
    next_ads(node, 2)
    node.run("touch /run/go")
    wait_for(lambda: node.call("pgrep -u alice -x load").returncode, 120, "the pilot's reads")
    assert amount(next_ads(node, 2), "ExecuteIOPSRead15") == pytest.approx(500, rel=0.02)
    assert "/typed/" in node.run("cat /proc/$(pgrep -u alice -x condor_startd)/cgroup")
    wait_for(lambda: node.doctor() == (0, []), 150, "a doctor who finds nothing")

    theirs = "condor_status -constraint 'regexp(\"spare\", Name) && JobIOPS1 > 5' -af RemoteUser"
    wait_for(lambda: "bob" in node.run(theirs), 120, "the second startd's own figures", 3)
    idle = "grep -l 1 $(find /sys/fs/cgroup/system.slice -path '*.slice/cpu.idle')"
    assert b"spare" in (found := wait_for(lambda: node.call(idle).stdout, 90, "its governor"))
    assert len(found.split()) == 1
    node.run("systemctl stop condor-io-governor@SPARE")
    assert node.call(idle).stdout == b""
