"""Finding the disks behind EXECUTE, and counting each operation once."""

import pytest
from pytest import approx

from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.mounts import parse_mountinfo
from condor_io_hook.node.read.storage import StorageFinder
from tests.trees import EXECUTE, io_line


def mapped(tree, minor, name, *on):
    files = {"dm/name": name}
    tree.device(f"dm-{minor}", f"253:{minor}", on=on, under="virtual/block", files=files)


def after_writes(tree, *numbers):
    """Show 1000 writes on each of these devices, and return the ad."""
    tree.only_job("")
    tree.snap()
    tree.only_job("".join(io_line(number, writes=1000) for number in numbers))
    return tree.last()


def test_a_partition_is_counted_on_its_disk(tree):
    ad = after_writes(tree, "8:80", "8:0")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) == ("sdf", approx(100))


def test_crypt_on_lvm_on_raid_counts_one_layer(tree):
    tree.device("sdg", "8:96", files={"queue/rotational": "1"})
    tree.device("md7", "9:7", on=["sdf2", "sdg"], files={"md/level": "raid1"})
    mapped(tree, 6, "vg-lv", "md7")
    mapped(tree, 9, "secret", "dm-6")
    tree.mount("/scratch", "253:9", "ext4", "/dev/mapper/secret")
    ad = after_writes(tree, "253:9", "253:6", "9:7", "8:80", "8:96")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOBandwidth1"]) == ("sdf,sdg", approx(409600))


def test_md_has_no_times_so_they_come_from_the_worst_member(tree):
    tree.device("sdg", "8:96")
    tree.device("md7", "9:7", on=["sdf2", "sdg"])
    tree.mount("/scratch", "9:7", "xfs", "/dev/md7")
    tree.only_job("")
    tree.snap()
    tree.rows["md7"] = "9 7 md7 300 0 2400 0 100 0 800 0 0 0 0"
    tree.disk("sdf", reads=100, wait=9900, busy=9900, queue=9900)
    tree.disk("sdg", reads=300, wait=600, busy=2000, queue=600)
    ad = tree.last()
    assert ad["ExecuteIOPS1"] == 0  # as in a scrub: busy disks, and no job to blame
    assert ad["ExecuteDeviceIOPS1"] == approx(40)
    assert (ad["ExecuteDeviceLatency1"], ad["ExecuteDeviceBusy1"]) == approx((99, 99))


def test_nvme_stops_at_the_namespace_and_reads_its_paths(tree):
    tree.write("sys/devices/pci0/nvme/nvme4/dev", "241:4\n")
    tree.device("nvme4n1", "259:8", under="pci0/nvme/nvme4")
    tree.device("nvme4n1p3", "259:9", partition_of="nvme4n1")
    tree.mount("/scratch", "259:9", "xfs", "/dev/nvme4n1p3")
    for reads in 0, 400:
        for name in "nvme4c2n1", "nvme4c3n1", "nvme4c2n10":
            tree.disk(name, reads=reads)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIODevices"], ad["ExecuteDeviceIOPS1"]) == ("nvme4n1", approx(80))


@pytest.mark.parametrize("source", ["/dev/dm-1", "/dev/mapper/a--b-c", "/dev/a-b/c"])
def test_btrfs_is_found_by_its_source(tree, source):
    mapped(tree, 1, "a--b-c", "sdf2")
    tree.mount("/scratch", "0:58", "btrfs", source)
    ad = after_writes(tree, "253:1", "8:80")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) == ("sdf", approx(100))


@pytest.mark.parametrize(("profile", "iops"), [("single", 200), ("raid1", 100)])
def test_btrfs_on_several_devices(tree, profile, iops):
    tree.device("sdg", "8:96")
    for name in "sdf2", "sdg":
        tree.link(f"sys/fs/btrfs/uuid/devices/{name}", tree.paths[name])
    tree.write(f"sys/fs/btrfs/uuid/allocation/data/{profile}/total_bytes", "1\n")
    tree.mount("/scratch", "0:58", "btrfs", "/dev/sdf2")
    ad = after_writes(tree, "8:80", "8:96")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) == ("sdf,sdg", approx(iops))


def test_an_overlay_on_a_loop_file_in_a_directory_with_a_space(tree):
    tree.mount("/my\\040disk", "8:82", "xfs", "/dev/sdf2")
    tree.device("loop3", "7:3", files={"loop/backing_file": "/my disk/image (deleted)"})
    tree.mount("/upper", "7:3", "ext4", "/dev/loop3")
    tree.mount(EXECUTE, "0:60", "overlay", "overlay", "rw,lowerdir=/a,upperdir=/upper/u")
    ad = after_writes(tree, "7:3", "8:80")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) == ("sdf", approx(100))


def test_only_the_visible_mount_counts(tree):
    tree.mounts[2:] = []
    tree.mount(EXECUTE, "0:70", "tmpfs", "hidden", parent=21)
    tree.mount("/scratch", "8:82", "xfs", "/dev/sdf2", parent=21)
    tree.mount("/scratch/exec", "0:71", "tmpfs", "beside", parent=23)
    assert after_writes(tree, "8:80")["ExecuteIODevices"] == "sdf"


@pytest.mark.parametrize("kind", ["zfs", "nfs4", "tmpfs"])
def test_without_a_disk_the_load_is_unknown_and_the_rest_is_known(tree, kind):
    tree.mount("/scratch", "0:58", kind, "tank/scratch")
    ad = after_writes(tree)
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPS1"], ad["ExecuteIODevices"]) == (
        "none",
        None,
        None,
    )
    assert ad["ExecuteIOPressure1"] == 0
    assert kind in ad["ExecuteIOProblem"]


def test_zfs_with_known_members_gives_the_disks_figures(tree):
    tree.mount("/scratch", "0:58", "zfs", "tank/scratch")
    mounts = parse_mountinfo("\n".join(tree.mounts))
    finder = StorageFinder(mounts, Blocks(str(tree.root), {}), {"tank": ["sdf2"]}.get)
    storage = finder.of_directory(EXECUTE, EXECUTE)
    assert (storage.disks, storage.per_job) == (("sdf",), False)
    assert "zfs does not charge writes to jobs" in storage.problem


def test_a_remount_starts_afresh_without_a_spike(tree):
    tree.device("sdg", "8:96")
    for step in range(4):
        if step == 2:
            tree.mount("/scratch", "8:96", "xfs", "/dev/sdg")
        tree.only_job(io_line(reads=1000 * step) + io_line("8:96", reads=10**6 + 50 * step))
        tree.snap()
    seen = [(ad["ExecuteIODevices"], ad["ExecuteIOPS15"]) for ad in tree.ads()]
    assert seen == [("sdf", approx(100)), ("sdg", None), ("sdg", approx(5))]


def test_job_volumes_count_even_after_they_are_gone(tree):
    tree.device("sdg", "8:96")
    mapped(tree, 4, "condor-slot1_1+77_1", "sdg")
    for reads in 0, 1000:
        tree.only_job(io_line("253:4", reads) + io_line("8:96", reads))
        tree.snap()
    tree.remove(tree.paths["dm-4"])
    tree.remove("sys/dev/block/253:4")
    del tree.rows["dm-4"]
    tree.only_job(io_line("8:96", 2000))
    tree.snap()
    seen = [(ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) for ad in tree.ads()]
    assert seen == [("sdg", approx(100))] * 2
