"""Storage that cannot serve jobs, and load beside it, while its own counters look well."""

import pytest

from tests.node.test_counting import EXT4, VOLUMES, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow

USE = "; install -d -o condor -g condor /mnt/e"
HOOK = "condor-io-hook run --json --interval 2 --execute /mnt/e"


def said(node, words, seconds, hook="hook"):
    def latest():
        return [ad for ad in node.json_lines(hook)[-1:] if words in ad["ExecuteIOReason"]]

    (ad,) = wait_for(latest, seconds, words, 2)
    print(ad["ExecuteIOState"], ad["ExecuteIOReason"])
    return ad


def test_a_full_thin_pool(node):
    # Behind the pool's unwritten pages, the kernel can also stop journald's writes to a disk.
    node.run("journalctl --relinquish-var")
    node.run("vgcreate -qq jobs /dev/vdc; lvcreate -qq -T jobs/pool -L 400M")
    limits = "STARTD_ENFORCE_DISK_LIMITS = true\nRESERVED_DISK = 0\n"
    node.install(limits + VOLUMES["thin"], restart=True)
    node.submit("await_file then write 9000", extra="request_disk = 300M")
    node.await_processes()
    # Another volume takes all but a little of the pool.
    node.run("lvcreate -qq -T jobs/pool -V 400M -n filler")
    node.run("dd if=/dev/zero of=/dev/jobs/filler bs=4M count=85 oflag=direct status=none")
    watch(node)
    node.run("touch /run/go")
    ad = said(node, "holds requests", 90)
    assert ad["ExecuteIOState"] == "Stalled"
    assert "(jobs-slot1_1" in ad["ExecuteIOReason"]
    assert "out_of_data_space" in node.run("dmsetup status jobs-pool-tpool")
    node.await_state("Stalled", 20)
    node.run("lvextend -qq -L 900M jobs/pool")
    wait_for(lambda: node.json_lines("hook")[-1]["ExecuteIOState"] != "Stalled", 60, "room")


# A copy in which the options say rw, as they do on Linux 6.12 to 6.14.
COPY = """
cd /; mkdir -p /run/{0}/proc/self
sed s/,emergency_ro// /proc/self/mountinfo > /run/{0}/proc/self/mountinfo
cp --parents proc/{{uptime,stat,diskstats}} proc/fs/ext4/vdc/options /run/{0}
cp --parents sys/fs/ext4/vdc/{{errors_count,last_error_time,journal_task}} /run/{0}
cp --parents proc/$(cat sys/fs/ext4/vdc/journal_task)/stat /run/{0}
"""


def reason_from_copies(node, name):
    node.run(f"{COPY.format(f'{name}1')}\nsleep 2\n{COPY.format(f'{name}2')}")
    assert "emergency_ro" not in node.run(f"cat /run/{name}1/proc/self/mountinfo")
    return node.run(f"condor-io-hook replay --execute /mnt/e /run/{name}1 /run/{name}2 --json")


def test_ext4_after_an_error_and_without_inodes(node):
    node.unpack()
    node.run(EXT4.format("/dev/vdc").replace("-qF", "-qF -N 512 -e remount-ro") + USE)
    node.background("hook", HOOK)
    said(node, "vdc is", 90)
    node.run("echo test > /sys/fs/ext4/vdc/trigger_fs_error")
    assert said(node, "The filesystem", 20)["ExecuteIOState"] == "Stalled"
    assert "has met an error" in reason_from_copies(node, "stopped")

    node.run("umount /mnt; mount /dev/vdc /mnt")
    assert node.run("cat /sys/fs/ext4/vdc/errors_count").strip() != "0"
    assert said(node, "vdc is", 20)["ExecuteIOState"] != "Stalled"
    assert "Stalled" not in reason_from_copies(node, "again")

    node.call("cd /mnt/e; touch $(seq 600)")
    assert said(node, "no inode", 20)["ExecuteIOState"] == "Stalled"
    assert node.call("mkdir /mnt/e/dir_1").returncode
    node.run("rm /mnt/e/*")
    said(node, "vdc is", 20)


def test_a_job_that_swaps_to_a_neighbouring_volume(node):
    node.run("lvcreate -qq -n swap -L 1G data; mkswap -q /dev/data/swap; swapon /dev/data/swap")
    node.install("DISABLE_SWAP_FOR_JOB = false", restart=True)
    watch(node)
    node.submit("churn 9000 300", extra="request_memory = 128")
    said(node, "short of memory", 240)
    ad = said(node, "most of all slot1_1", 120)
    assert "outside HTCondor" not in ad["ExecuteIOReason"]
    assert ad["ExecuteIOPS1"] < ad["ExecuteDeviceIOPS1"] / 10
