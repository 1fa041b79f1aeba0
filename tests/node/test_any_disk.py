"""The verdict on other disks and stacks than the node's own, with no setting changed."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.node.test_counting import MD
from tests.node.vm import wait_for
from tests.phases import check_steps

pytestmark = pytest.mark.slow

# A hardware queue of four tags for each CPU. The emulator could not keep a faster device full.
# Without a scheduler, the requests that wait for a tag would be in none of the kernel's counters.
FAST = """
modprobe null_blk nr_devices=0; cd /sys/kernel/config/nullb; mkdir fast; cd fast
for setting in size=400 memory_backed=1 irqmode=2 completion_nsec=3000000 submit_queues=2 \
    hw_queue_depth=4 power=1; do echo ${setting#*=} > ${setting%=*}; done; udevadm settle
echo mq-deadline > /sys/block/fast/queue/scheduler; echo 128 > /sys/block/fast/queue/nr_requests
"""
USE = """
mkfs.xfs -qfK {0}; mount {0} /mnt; cp /scratch/data /mnt; sync
install -d -o condor -g condor /mnt/execute; mount --bind /mnt /scratch
"""
# udev does not look at null_blk by itself, so the hook could not know it by its filesystem's UUID.
IDENTIFY = """
echo 'KERNEL=="fast", IMPORT{builtin}="blkid"' > /etc/udev/rules.d/90-fast.rules
udevadm control --reload; udevadm trigger /dev/fast; udevadm settle
"""
DEPTHS = {"hdd": (1, 2, 3, 5, 8, 16), "array": (1, 4, 8, 14, 24, 48), "fast": (1, 4, 8, 14, 24, 48)}
FIO = (
    "fio --name=r --filename=/scratch/data --rw=randread --direct=1 --ioengine=libaio --time_based"
)


def keep(node, name, facts):
    """With KEEP_RECORDINGS=DIR, the run is stored there for tests/verdict."""
    if directory := os.environ.get("KEEP_RECORDINGS"):
        recording = node.call("systemctl stop record; cat /run/run.rec").stdout
        Path(directory, f"{name}.rec").write_bytes(recording)
        Path(directory, f"{name}.json").write_text(json.dumps(facts) + "\n")


@pytest.mark.parametrize("disk", DEPTHS)
def test_a_load_that_rises_in_steps(boot, disk):
    node = boot(disk=None if disk == "fast" else disk)
    if disk == "fast":
        node.run(FAST + USE.format("/dev/fast"))
    node.install()
    node.background("record", "condor-io-hook record /run/run.rec")
    steps = []
    for depth in 0, *DEPTHS[disk]:  # the first one is paced
        started, load = node.now(), f"--iodepth={depth}" if depth else "--rate_iops=20"
        result = json.loads(node.run(f"{FIO} {load} --runtime=45 --output-format=json"))
        steps.append((started, depth, round(result["jobs"][0]["read"]["lat_ns"]["mean"] / 1e6, 2)))
    keep(node, f"steps-{disk}", steps)
    print(steps, *node.syslog(), sep="\n")
    print(check_steps(steps, node.states()))


def test_a_suspended_volume_beside_an_active_one_is_stalled(node):
    node.run("lvcreate -qq -n other -L 200M data")
    node.install()
    node.background("other", f"{FIO} --runtime=900".replace("/scratch/data", "/dev/data/other"))
    node.submit("read 900 20")
    node.await_running(1)
    node.run("dmsetup suspend --nolockfs data-scratch")
    node.await_state("Stalled", 70)
    print(reason := node.syslog()[-2:])
    assert "(data-scratch) is suspended" in str(reason)
    node.run("dmsetup resume data-scratch")
    wait_for(lambda: node.states()[-1][1] != "Stalled", 60, "the end of the stall", 5)


def test_small_writes_to_raid_5_are_the_jobs(node):
    node.run(f"{MD} -l5 -n3 /dev/vd[cde]" + USE.format("/dev/md0"))
    for number in 1, 2, 3:
        limits = dict.fromkeys(("bps", "iops_rd", "iops_wr", "bps_rd", "bps_wr"), 0)
        node.monitor("block_set_io_throttle", device=f"spare{number}", iops=60, **limits)
    node.install()
    node.submit("scatter 900", 12)
    node.await_running(12)
    node.await_state("Overloaded", 150)
    time.sleep(50)
    print(reason := node.value("ExecuteIOReason"), node.value("ExecuteDeviceIOPS1"))
    assert node.value("ExecuteDeviceIOPS1") > 2.5 * node.value("ExecuteIOPS1")
    assert int(reason.partition("jobs cause ")[2].partition("%")[0]) >= 90


def test_a_job_with_a_deep_queue_is_named_and_its_victims_are_not(node):
    node.run("chmod 666 /scratch/data")
    node.install("IO_HOOK_PROTECT = watch")
    node.submit("read 900 1", 3, user="bob")
    node.await_running(3)
    fio, _, arguments = FIO.partition(" ")
    node.submit(f"{arguments} --iodepth=64 --runtime=900", extra=f"executable = /usr/bin/{fio}")
    node.await_state("Overloaded", 150)
    time.sleep(40)
    print(reason := node.value("ExecuteIOReason"))
    assert (node.states()[-1][1], "of alice@" in reason) == ("Overloaded", True)
    assert node.value("ExecuteIOHeavyJobs") == node.value("size(ExecuteIOHeavyUsers)") == 1
    assert node.value('member("bob@localhost", ExecuteIOLightUsers)') is True


@pytest.mark.parametrize(("disk", "depth"), [("array", 28), ("fast", 40)])
def test_a_node_that_reboots_into_a_flood_knows_its_disk(boot, disk, depth):
    """Neither flood is slow enough for a guess: the first boot's knowledge has to find it."""
    node = boot(disk=None if disk == "fast" else disk)
    # null_blk lives in memory. A real disk would keep its filesystem, and with it this UUID.
    same = "-m uuid=6f1c2a52-7c1e-4b7e-9d55-0a1b2c3d4e5f"
    fast = FAST + USE.format("/dev/fast").replace("-qfK", f"-qfK {same}") + IDENTIFY
    if disk == "fast":
        node.run(fast)
    node.install()
    node.run(f"{FIO} --iodepth=1 --runtime=50")
    best_ms = node.value("ExecuteDeviceBestLatency")
    node.run("systemctl stop condor")
    node.reboot()
    node.run("mount /dev/data/scratch /scratch\n" + fast * (disk == "fast"))
    node.background("flood", f"{FIO} --iodepth={depth} --runtime=900")
    time.sleep(5)
    started = node.now()
    node.run("systemctl start condor")

    def overloads():
        return [when - started for when, state in node.states() if state == "Overloaded"]

    after_s = wait_for(overloads, 150, "Overloaded", 5)[0]
    print(f"Overloaded after {after_s:.0f} s; best {best_ms} ms")
    assert 0 < after_s <= 120
    known = wait_for(lambda: node.value("ExecuteDeviceBestLatency"), 60, "the collector", 3)
    assert known == pytest.approx(best_ms, rel=0.2)
