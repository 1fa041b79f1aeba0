"""Load that is not simply the jobs' own: file transfer, and a lack of memory."""

import time

import pytest

from tests.node.test_counting import operations, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow

# The emulated CPU transfers only a few megabytes a second, so the disk and cache are scaled down.
INPUT_MB, DISK_SPEED = 12, 0.02


def test_input_transfer_is_htcondors_own_load_and_the_parts_add_up(node, request):
    node.install()
    node.run(f"truncate -s {INPUT_MB}M /var/tmp/input; sysctl -q vm.dirty_bytes=8000000; sync")
    node.set_disk_speed(DISK_SPEED)
    watch(node)
    node.background("outside", "load read 9000 1")
    started = node.now()
    node.submit("reads 5 then sleep 9000", 16, extra="transfer_input_files = /var/tmp/input")

    def reasons():
        return [a["ExecuteIOReason"] for a in node.json_lines("hook") if a["TransferringSlots"]]

    request.addfinalizer(lambda: print(*reasons()[::3], sep="\n"))
    said = wait_for(lambda: [r for r in reasons() if "own file transfer" in r], 240, "transfer", 5)
    node.await_state("Overloaded", 180)
    # doctor goes by the state that the hook saves, once a minute.
    wait_for(lambda: "MAX_CONCURRENT_UPLOADS" in str(node.doctor()[1]), 90, "doctor's advice", 3)
    assert "for slot1_" in said[-1]
    wait_for(lambda: len(node.call("pgrep -u alice -x load").stdout.split()) == 16, 400, "jobs", 5)
    node.set_disk_speed(1)
    node.run("sync; sleep 12")
    ads = node.json_lines("hook")
    own = node.run("grep ^$(cat /sys/block/dm-0/dev) /sys/fs/cgroup/*/outside.service/io.stat")
    outside = int(dict(word.split("=") for word in own.split()[1:])["rbytes"])
    jobs, daemons, device = (
        operations(ads, f"Execute{name}Bandwidth15") for name in ("IO", "Daemon", "Device")
    )
    print(f"in {node.now() - started} s: {jobs=:.0f} {daemons=:.0f} {outside=} {device=:.0f} bytes")
    assert daemons == pytest.approx(16 * INPUT_MB << 20, rel=0.05)
    assert jobs + daemons + outside == pytest.approx(device, rel=0.05)
    assert not any("outside HTCondor" in ad["ExecuteIOReason"] for ad in ads[6:])


def test_a_job_that_rereads_under_its_memory_limit_is_short_of_memory(node):
    node.set_disk_speed(20)
    node.run("dd if=/dev/zero of=/scratch/large bs=4M count=256 oflag=direct status=none")
    node.set_disk_speed(1)
    node.install()
    node.submit("reread 9000", extra="request_memory = 200")
    node.submit("write 9000", user="bob", extra="request_memory = 200")  # it fills its limit too
    wait_for(lambda: "short of memory" in node.value("ExecuteIOReason"), 300, "the cause", 5)
    print(node.value("ExecuteIOReason"))
    short = "JobIOShortOfMemoryUsage > 0"
    slots = wait_for(lambda: node.slots("RemoteUser", constraint=short), 60, "the slot's figure", 3)
    assert [slot["RemoteUser"][:5] for slot in slots] == ["alice"]
    time.sleep(12)
    node.run("condor_rm alice")
    wait_for(
        lambda: node.queue("ProcId", constraint=short, tool="condor_history"), 90, "history", 3
    )
    assert "Raise request_memory above 200 MB" in node.run("condor-io-hook job 1.0")
