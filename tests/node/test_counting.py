"""A job with a known number of operations, on real storage stacks and cgroup layouts."""

import math
import time

import pytest

from tests.node.node import SECOND_STARTD
from tests.node.vm import wait_for

WRITES, READS = 2000, 3000
XFS = "mkfs.xfs -qfK {0}; mount {0} /mnt"
EXT4 = "mkfs.ext4 -qF -E nodiscard,lazy_itable_init=0 {0}; udevadm settle; mount {0} /mnt"
LUKS = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000 --key-file /etc/hostname"
MD = "mdadm -C /dev/md0 -q -R --assume-clean --bitmap=none"

# name: (commands that give /mnt, its physical disks)
STACKS = {
    "partition": ("echo , | sfdisk -q /dev/vdc; udevadm settle;" + EXT4.format("/dev/vdc1"), "vdc"),
    "thin": (
        "vgcreate -qq t /dev/vdc /dev/vdd; lvcreate -qq -T t/pool -L 1500M -V 1G -n v;"
        + XFS.format("/dev/t/v"),
        "vdc,vdd",
    ),
    "crypt-on-lvm": (
        f"vgcreate -qq c /dev/vdc; lvcreate -qq -n v -L 900M c; cryptsetup -q luksFormat {LUKS} "
        "/dev/c/v; cryptsetup open --key-file /etc/hostname /dev/c/v secret;"
        + XFS.format("/dev/mapper/secret"),
        "vdc",
    ),
    "raid1": (f"{MD} -l1 -n2 /dev/vdc /dev/vdd;" + XFS.format("/dev/md0"), "vdc,vdd"),
    "raid5": (f"{MD} -l5 -n3 /dev/vd[cde];" + EXT4.format("/dev/md0"), "vdc,vdd,vde"),
    "btrfs-mirror": ("mkfs.btrfs -qK -d raid1 /dev/vdc /dev/vdd; mount /dev/vdc /mnt", "vdc,vdd"),
    "loop": (
        "mkfs.xfs -qK /dev/vdc; mount /dev/vdc /srv; truncate -s 600M /srv/image;"
        "losetup /dev/loop5 /srv/image;" + XFS.format("/dev/loop5"),
        "vdc",
    ),
    "overlay": (
        "mkfs.xfs -qK /dev/vdc; mount /dev/vdc /srv; mkdir /srv/{up,work};"
        "mount -t overlay none -o lowerdir=/media,upperdir=/srv/up,workdir=/srv/work /mnt",
        "vdc",
    ),
    "multipath": (
        "modprobe -a dm-multipath dm-round-robin; modprobe scsi_debug dev_size_mb=400 add_host=2"
        " vpd_use_hostno=0 delay=0; udevadm settle; dmsetup create paths --table '0 819200"
        " multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'; udevadm settle;"
        + XFS.format("/dev/mapper/paths"),
        "sda,sdb",
    ),
    "nvme": (
        "modprobe nvme-loop; cd /sys/kernel/config/nvmet; mkdir -p subsystems/s/namespaces/1"
        " ports/1; echo 1 > subsystems/s/attr_allow_any_host; n=subsystems/s/namespaces/1;"
        "echo -n /dev/vdc > $n/device_path; echo 1 > $n/enable; echo loop > ports/1/addr_trtype;"
        "ln -s $PWD/subsystems/s ports/1/subsystems/s; echo transport=loop,nqn=s >"
        " /dev/nvme-fabrics; sleep 3; udevadm settle; echo , | sfdisk -q /dev/nvme0n1;"
        "udevadm settle;" + XFS.format("/dev/nvme0n1p1"),
        "nvme0n1",
    ),
}


def slow_but(quick, names):
    return [pytest.param(name, marks=() if name == quick else pytest.mark.slow) for name in names]


def operations(ads, series):
    """Undo the averaging: return how much the series saw in all."""
    total = weight = weighted = 0.0
    for ad in ads:
        elapsed = ad["IntervalSeconds"]
        keep = math.exp(-elapsed / 900)
        weight = weight * keep + 1 - keep
        total += (ad[series] * weight - weighted * keep) / (1 - keep) * elapsed
        weighted = ad[series] * weight
    return total


def watch(node):
    node.background("hook", "condor-io-hook run --json --interval 5")
    wait_for(lambda: node.json_lines("hook"), 90, "a first ad")


def count_a_job(node, extra="", directory=lambda ad: ad):
    """Run the job, check what the hook counted, and return its last ad."""
    skip = len(node.json_lines("hook"))
    node.submit(f"count {WRITES} {READS} then sleep 1", extra=extra)
    node.await_empty_queue()
    time.sleep(7)
    ads = [{**ad, **directory(ad)} for ad in node.json_lines("hook")]
    for series, expected in (
        ("ExecuteIOPSRead15", READS),
        ("ExecuteIOPSWrite15", WRITES),
        ("ExecuteIOBandwidth15", 4096 * (READS + WRITES)),
    ):
        counted = operations(ads, series) - operations(ads[:skip], series)
        print(f"{ads[-1]['Stack']} {series}: {counted:.0f} of {expected}")
        assert counted == pytest.approx(expected, rel=0.02)
    assert ads[-1]["ExecuteIOSource"] == "cgroup"
    assert ads[-1]["ExecuteIOProblem"] == ""
    return ads[-1]


def test_lvm_on_a_partition(node):
    node.unpack()
    watch(node)
    assert count_a_job(node)["ExecuteIODevices"] == "vdb"


@pytest.mark.slow
@pytest.mark.parametrize("stack", STACKS)
def test_a_stack_bound_over_execute(node, stack):
    commands, disks = STACKS[stack]
    node.unpack()
    node.run(
        f"{commands}; install -d -o condor -g condor /mnt/e; mount --bind /mnt/e /scratch/execute"
    )
    watch(node)
    assert count_a_job(node)["ExecuteIODevices"] == disks
    node.run("umount -l /scratch/execute")
    wait_for(lambda: node.json_lines("hook")[-1]["ExecuteIODevices"] == "vdb", 20, "the remount")


LAYOUTS = {
    "el9": ("[Service]\nDelegateSubgroup=", ""),
    "all-daemons": ("", "CGROUP_ALL_DAEMONS = true"),
    "own-base": ("", "BASE_CGROUP = condorjob.slice\nSLOT_TYPE_1_NAME_PREFIX = realtime"),
    "symlink": ("", "EXECUTE = /srv/link"),
}


@pytest.mark.parametrize("layout", slow_but("el9", LAYOUTS))
def test_cgroup_layouts(node, layout):
    unit, config = LAYOUTS[layout]
    node.run("mkdir /etc/systemd/system/condor.service.d; ln -s /scratch/execute /srv/link")
    node.write("/etc/systemd/system/condor.service.d/site.conf", unit)
    node.run("systemctl daemon-reload")
    node.install(config, restart=True)
    watch(node)
    count_a_job(node)
    assert node.value("ExecuteIOPS15") > 5  # and the startd's own hook saw it too


VOLUMES = {
    "thick": "LVM_VOLUME_GROUP_NAME = jobs",
    "thin": "LVM_VOLUME_GROUP_NAME = jobs\nLVM_THINPOOL_NAME = pool\n"
    "LVM_USE_THIN_PROVISIONING = true",
    "loop-file": "LVM_BACKING_FILE = /scratch/volumes.img\nLVM_BACKING_FILE_SIZE_MB = 900",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", VOLUMES)
def test_each_job_on_its_own_volume(node, kind):
    node.run("vgcreate -qq jobs /dev/vdc")
    if kind == "thin":
        node.run("lvcreate -qq -T jobs/pool -L 800M")
    config = (
        "STARTD_ENFORCE_DISK_LIMITS = true\nLVM_USE_THIN_PROVISIONING = false\nRESERVED_DISK = 0\n"
    )
    node.install(config + VOLUMES[kind], restart=True)
    node.submit("sleep 1000", extra="request_disk = 100M")  # a group shows with its first job
    node.await_running(1)
    wait_for(lambda: "slot1" in node.run("dmsetup ls"), 60, "a volume")
    watch(node)
    node.run("condor_rm alice")
    wait_for(lambda: "slot1" not in node.run("dmsetup ls"), 60, "no volume")
    ad = count_a_job(node, extra="request_disk = 100M")
    assert ad["ExecuteIODevices"] == ("vdb" if kind == "loop-file" else "vdc")


@pytest.mark.slow
def test_a_slot_sees_its_own_directory(node):
    node.run(XFS.format("/dev/vdc") + "; install -d -o condor -g condor /mnt/e")
    node.install(
        "SLOT_TYPE_1 = 50%\nSLOT_TYPE_2 = 50%\nSLOT_TYPE_2_PARTITIONABLE = true\n"
        "NUM_SLOTS_TYPE_2 = 1\nSLOT2_EXECUTE = /mnt/e",
        restart=True,
    )
    watch(node)
    count_a_job(node, "requirements = SlotID == 2", lambda ad: ad["OtherDirectories"][0])
    node.submit("sleep 100", extra="requirements = SlotID == 2")
    wait_for(lambda: len(node.slots()) == 3, 90, "a dynamic slot", 3)
    for slot in node.slots("SlotID", "ExecuteIODevices", "ExecuteIOPS15"):
        own = slot["SlotID"] == 2
        assert slot["ExecuteIODevices"] == ("vdc" if own else "vdb")
        assert (slot["ExecuteIOPS15"] > 0) == own


@pytest.mark.slow
def test_only_this_startds_jobs_count(node):
    node.run("install -d -o condor -g condor /scratch/spare")
    node.install(SECOND_STARTD, restart=True)
    watch(node)
    node.submit("read 1000 40", user="bob", extra='requirements = regexp("spare", Name)')
    theirs = 'PartitionableSlot && regexp("spare", Name) && ExecuteIOPS1 > 10'
    wait_for(lambda: node.slots(constraint=theirs), 150, "the second startd's load", 3)
    assert node.json_lines("hook")[-1]["ExecuteIOPS15"] < 0.5
    first = node.slots("ExecuteIOPS15", constraint='!regexp("spare", Name)')
    assert first[0]["ExecuteIOPS15"] < 0.5


@pytest.mark.slow
def test_tmpfs_and_a_hung_mount(node):
    node.unpack()
    node.run("mount -t tmpfs none /mnt")
    node.background("hook", "condor-io-hook run --json --interval 2 --execute /mnt")
    ad = wait_for(lambda: node.json_lines("hook"), 90, "a first ad")[-1]
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPS1"]) == ("none", None)
    assert "tmpfs" in ad["ExecuteIOProblem"]
    # A FUSE mount whose server never answers blocks every stat, as a dead NFS server does.
    mute = "exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 x /mnt"
    node.run("modprobe fuse")
    node.background("mute", f"bash -c '{mute}; exec sleep 300'")
    wait_for(lambda: "not answer" in node.json_lines("hook")[-1]["ExecuteIOProblem"], 30, "a hang")
    seen = len(node.json_lines("hook"))
    wait_for(lambda: len(node.json_lines("hook")) >= seen + 3, 20, "more ads")
