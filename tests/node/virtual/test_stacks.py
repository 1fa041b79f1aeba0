"""Exact counts on real storage stacks, and storage that cannot serve jobs. All in one boot."""

import pytest

from tests.averages import amount
from tests.node import disks
from tests.node.counting import (
    COUNT,
    await_ad,
    check_counts,
    count_a_job,
    is_within,
    next_ads,
    watch,
)
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(5)

PARENT = "/sys/fs/cgroup/system.slice/condor.service/htcondor"
WITH_A_LIMIT = "partition", "crypt-on-lvm", "raid5", "btrfs-mirror"


SITE = "IO_HOOK_MAX_IOPS = 20\nMOUNT_UNDER_SCRATCH =\nMOUNT_PRIVATE_DEV_SHM = false"


def prepare(node):
    node.unpack()
    node.configure(SITE, "40-stacks.conf", hook=False)


def tell(node, steps):
    node.write("/run/steps", f"{steps} then mark /run/marks/done")


def check_stack(node, stack):
    physical = ",".join(disks.mount_stack(node, stack))
    node.run("mkdir -m 777 /mnt/job; sync; mount --bind /mnt/e /scratch/execute")
    await_ad(node, lambda ad: ad["ExecuteIODevices"] == physical and ad["ExecuteIOPS1"] == 0, stack)
    tell(node, f"cd /mnt/job then {COUNT}")
    node.await_file("/run/marks/done")
    ads = next_ads(node, 2)
    check_counts(
        [a for a in ads if (a["ExecuteIODevices"], a["ExecuteIOPS1"] is None) == (physical, False)]
    )
    if stack in WITH_A_LIMIT:
        node.run("condor-io-hook govern --once --interval 0.1")
        tell(node, "count 300 0")
        assert is_within(node, PARENT, 20, enough=60)
        node.run("condor-io-hook govern --release")
        node.await_file("/run/marks/done")
        assert node.limits() == []
    node.run("umount -l /scratch/execute /mnt")


def test_each_stack_in_turn_under_one_job_and_one_hook(node):
    watch(node)
    node.run("mkfifo -m 644 /run/steps")
    node.submit("obey /run/steps")
    tell(node, "sleep 0")
    node.await_file("/run/marks/done")
    for stack in disks.STACKS:
        print(stack, node.now())
        check_stack(node, stack)
    await_ad(node, lambda ad: ad["ExecuteIODevices"] == "vdb", "the remount")


def test_device_figures_agree_with_iostat(node):
    """Both see the same reads, with an idle disk before and after them."""
    watch(node, "--execute /scratch")
    node.run("sync")
    skip = len(next_ads(node))
    text = node.run("""
        iostat -dxy vdb 9000 1 > /run/iostat &
        iostat=$!; sleep 1; load reads 750 & load reads 750; wait $!
        kill -ALRM $iostat; wait; grep -E '^(Device|vdb)' /run/iostat
    """)
    ads = next_ads(node, 2)
    iostat = dict(zip(*map(str.split, text.splitlines())))

    def ours(name):
        return amount(ads, f"ExecuteDevice{name}15") - amount(ads[:skip], f"ExecuteDevice{name}15")

    seconds = 1500 / float(iostat["r/s"])
    for name, figure in (
        ("IOPS", float(iostat["r/s"]) + float(iostat["w/s"])),
        ("Bandwidth", 1024 * (float(iostat["rkB/s"]) + float(iostat["wkB/s"]))),
        ("Queue", float(iostat["aqu-sz"])),
        ("Busy", float(iostat["%util"])),
    ):
        print(f"{name}: {ours(name) / seconds:.2f}, iostat {figure:.2f}")
        assert ours(name) / seconds == pytest.approx(figure, rel=0.02)
    assert ads[-1]["ExecuteDeviceLatency15"] == pytest.approx(float(iostat["r_await"]), rel=0.02)
    assert ads[-1]["ExecuteIOPS1"] == 0  # none of it came from a job


def test_tmpfs_and_a_hung_mount(node):
    node.run("mkdir /srv/memory; mount -t tmpfs none /srv/memory; modprobe fuse")
    watch(node, "--execute /srv/memory")
    (*_, ad) = next_ads(node)
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPS1"]) == ("none", None)
    assert "tmpfs" in ad["ExecuteIOProblem"]
    # A FUSE mount whose server never answers blocks every stat, as a dead NFS server does.
    options = "fd=9,rootmode=40000,user_id=0,group_id=0"
    mute = f"exec 9<>/dev/fuse; mount -i -t fuse -o {options} x /srv/memory; exec sleep 300"
    node.background("mute", f"bash -c '{mute}'")
    await_ad(node, lambda ad: "not answer" in ad["ExecuteIOProblem"], "a hang")
    assert "not answer" in next_ads(node, 3)[-1]["ExecuteIOProblem"]
    node.run("systemctl stop mute; umount -l /srv/memory")


# A copy in which the options say rw, as they do on Linux 6.12 to 6.14.
COPY = """
cd /; mkdir -p /run/{0}/proc/self
sed s/,emergency_ro// /proc/self/mountinfo > /run/{0}/proc/self/mountinfo
cp --parents proc/{{uptime,stat,diskstats}} proc/fs/ext4/{1}/options /run/{0}
cp --parents sys/fs/ext4/{1}/{{errors_count,last_error_time,journal_task}} /run/{0}
cp --parents proc/$(cat sys/fs/ext4/{1}/journal_task)/stat /run/{0}
"""


def said(node, words):
    return await_ad(node, lambda ad: words in ad["ExecuteIOReason"], words)


def test_ext4_after_an_error_and_without_inodes(node):
    def reason_from_copies(name):
        for copy in f"{name}1", f"{name}2":
            node.run(COPY.format(copy, disk))
            next_ads(node)
        assert "emergency_ro" not in node.run(f"cat /run/{name}1/proc/self/mountinfo")
        return node.run(f"condor-io-hook replay --execute /mnt /run/{name}1 /run/{name}2 --json")

    (disk,) = node.blank_disks(1)
    node.run(disks.EXT4.format(f"/dev/{disk}").replace("-qF", "-qF -N 512 -e remount-ro"))
    watch(node, "--execute /mnt")
    said(node, f"{disk} is")
    node.run(f"echo test > /sys/fs/ext4/{disk}/trigger_fs_error")
    assert said(node, "The filesystem")["ExecuteIOState"] == "Stalled"
    assert "has met an error" in reason_from_copies("stopped")

    node.run(f"umount /mnt; mount /dev/{disk} /mnt")
    assert node.run(f"cat /sys/fs/ext4/{disk}/errors_count").strip() != "0"
    assert said(node, f"{disk} is")["ExecuteIOState"] != "Stalled"
    assert "Stalled" not in reason_from_copies("again")

    node.call("cd /mnt; touch $(seq 600)")
    assert said(node, "no inode")["ExecuteIOState"] == "Stalled"
    assert node.call("mkdir /mnt/dir_1").returncode
    node.run("rm /mnt/[0-9]*")
    said(node, f"{disk} is")
    node.run("umount -l /mnt")


VOLUMES = {
    "loop-file": "LVM_BACKING_FILE = /scratch/volumes.img\nLVM_BACKING_FILE_SIZE_MB = 900",
    "thick": "LVM_VOLUME_GROUP_NAME = thick",
    "thin": "LVM_VOLUME_GROUP_NAME = thin\nLVM_THINPOOL_NAME = pool\n"
    "LVM_USE_THIN_PROVISIONING = true",
}
LIMITS = "STARTD_ENFORCE_DISK_LIMITS = true\nLVM_USE_THIN_PROVISIONING = false\nRESERVED_DISK = 0\n"


def use_volumes(node, kind):
    """Return the disk under them."""
    node.set_disk_speed(20)
    disk = "vdb"
    if kind != "loop-file":
        (disk,) = node.blank_disks(1)
        node.run(f"vgcreate -qq {kind} /dev/{disk}")
    if kind == "thin":
        node.run("lvcreate -qq -T thin/pool -L 400M")
    node.configure(LIMITS + VOLUMES[kind], restart=True, hook=False)
    return disk


@pytest.mark.parametrize("kind", VOLUMES)
def test_each_job_on_its_own_volume(node, kind):
    disk = use_volumes(node, kind)
    count_a_job(node, "request_disk = 100M")
    wait_for(lambda: "slot1" not in node.run("dmsetup ls"), 120, "no volume")
    assert next_ads(node)[-1]["ExecuteIODevices"] == disk


@pytest.mark.not_in_ci("tests/kernel/test_faults.py has the counters of such a pool")
def test_a_full_thin_pool(node):
    if node.call("lvs thin/pool").returncode:
        use_volumes(node, "thin")
    # Behind the pool's unwritten pages, the kernel can also stop journald's writes to a disk.
    node.run("journalctl --relinquish-var")
    node.submit("await_file then write 9000", extra="request_disk = 300M")
    watch(node)
    node.await_processes()
    # Another volume takes all but a little of the pool.
    node.run("lvcreate -qq -T thin/pool -V 400M -n filler")
    node.run("dd if=/dev/zero of=/dev/thin/filler bs=4M count=85 oflag=direct status=none")
    next_ads(node)
    node.run("touch /run/go")
    ad = said(node, "holds requests")
    assert (ad["ExecuteIOState"], "(thin-slot1_1" in ad["ExecuteIOReason"]) == ("Stalled", True)
    assert "out_of_data_space" in node.run("dmsetup status thin-pool-tpool")
    node.run("lvextend -qq -L 900M thin/pool")
    await_ad(node, lambda ad: ad["ExecuteIOState"] != "Stalled", "room")
