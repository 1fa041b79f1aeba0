"""Storage that cannot serve jobs while its disks look well."""

import errno
import os

import pytest

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.site import Site
from condor_io_hook.hook import Monitor
from condor_io_hook.node.read import probe
from condor_io_hook.node.read.sampler import NO_INODES, Sampler
from tests.kernel.test_storage import mapped
from tests.trees import BOOTED, EXECUTE


def states(tree):
    return [ad["ExecuteIOState"] for ad in tree.ads()]


def thin_pool(tree, volumes):
    tree.device("sdg", "8:96", files={"device/wwid": "naa.5000c500a1b2c3d4"})
    mapped(tree, 1, "jobs-pool_tdata", "sdg")
    mapped(tree, 2, "jobs-pool-tpool", "dm-1")
    for minor in range(10, 10 + volumes):
        mapped(tree, minor, f"jobs-slot1_{minor}+77_1", "dm-2")
        tree.write(f"{tree.paths[f'dm-{minor}']}/dm/uuid", f"LVM-{minor}\n")
    tree.only_job("")


class TestJobVolumes:
    def test_a_full_thin_pool_is_a_stall_until_it_has_room(self, tree):
        thin_pool(tree, 3)
        for step in range(8):
            tree.disk("dm-11", writes=500 + 8 * (step > 4), in_flight=8 * (step <= 4))
            tree.snap()
        ads = tree.ads()
        assert states(tree) == ["Healthy"] * 2 + ["Stalled"] * 2 + ["Healthy"] * 3
        assert ads[3]["ExecuteIOReason"].startswith("dm-11 (jobs-slot1_11+77_1) holds requests")
        assert ads[3]["ExecuteIODevices"] == "sdg"

    def test_a_suspended_one_is_a_stall(self, tree):
        thin_pool(tree, 2)
        tree.write(f"{tree.paths['dm-10']}/dm/suspended", "1\n")
        for _ in range(4):
            tree.snap()
        assert "slot1_10+77_1) is suspended" in tree.last()["ExecuteIOReason"]

    def test_those_that_work_are_not_judged_and_none_is_remembered(self, tree):
        thin_pool(tree, 256)
        sampler, monitor = Sampler(Site(EXECUTE, volume_group="jobs")), Monitor()
        for step in range(6):
            for minor in range(10, 266):  # as under a limit of the governor's
                ms = 80_000 * step
                tree.disk(f"dm-{minor}", 400 * step, wait=ms, busy=ms // 8, queue=ms, in_flight=8)
            tree.clock += 10
            tree.flush()
            (report,) = monitor.step(sampler.tree(str(tree.root)), Settings()).directories
        assert (report.state, list(report.interval.layers)) == ("Healthy", ["dm-2", "dm-1", "sdg"])
        assert len(report.storage.layers) == 259
        assert len(monitor.directories[EXECUTE].verdict.disks) == 3
        assert [layer.name for layer in report.storage.layers if layer.identity] == ["sdg"]

    @pytest.mark.parametrize(("option", "said"), [("ro", "read-only"), ("shutdown", "shut down")])
    def test_the_execute_filesystem_still_counts(self, tree, option, said):
        thin_pool(tree, 1)
        tree.mount("/scratch", "8:82", "ext4", "/dev/sdf2", option)
        tree.snap()
        ad = tree.last()
        assert (ad["ExecuteIOState"], ad["ExecuteIODevices"]) == ("Stalled", "sdg")
        assert said in ad["ExecuteIOReason"]


def ext4(tree, options="rw,errors=remount-ro"):
    tree.mount("/scratch", "8:82", "ext4", "/dev/sdf2", options)
    tree.only_job("")


def errors(tree, count, at_s=None):
    tree.write("sys/fs/ext4/sdf2/errors_count", f"{count}\n")
    if at_s is not None:
        tree.write("sys/fs/ext4/sdf2/last_error_time", f"{BOOTED + at_s}\n")


def mounted_at(tree, seconds, pid):
    tree.write("sys/fs/ext4/sdf2/journal_task", f"{pid}\n")
    tree.write(f"proc/{pid}/stat", f"{pid} (jbd2/sdf2-8) S {'0 ' * 18}{seconds * 100} 0 0\n")


class TestExt4:
    @pytest.mark.parametrize(
        ("options", "in_proc", "state"),
        [
            ("rw,errors=remount-ro", None, "Stalled"),
            ("rw", "errors=remount-ro", "Stalled"),
            ("rw", "errors=continue", "Healthy"),
            ("rw,errors=continue", None, "Healthy"),
        ],
    )
    def test_a_count_that_rises(self, tree, options, in_proc, state):
        ext4(tree, options)
        if in_proc:
            tree.write("proc/fs/ext4/sdf2/options", f"rw\n{in_proc}\ndata=ordered\n")
        for count in 3, 3, 4, 4, 4:
            errors(tree, count)
            tree.snap()
        assert states(tree) == ["Healthy", state, state, state]

    @pytest.mark.parametrize(
        ("erred_s", "mounted_s", "state"),
        [
            (900, None, "Stalled"),
            (900, 20, "Stalled"),
            (900, 950, "Healthy"),
            (-86400, None, "Healthy"),
            (86400, None, "Healthy"),  # written while the clock was wrong
        ],
    )
    def test_a_new_hook_goes_by_the_time_of_the_error(self, tree, erred_s, mounted_s, state):
        ext4(tree)
        errors(tree, 1, erred_s)
        if mounted_s:
            mounted_at(tree, mounted_s, 300)
        tree.snap()
        assert tree.last()["ExecuteIOState"] == state

    def test_mounting_it_again_ends_the_stall(self, tree):
        ext4(tree)
        mounted_at(tree, 20, 300)
        tree.snap()
        errors(tree, 1, 1005)
        assert "has met an error" in tree.last()["ExecuteIOProblem"]
        mounted_at(tree, 1015, 400)
        tree.snap()
        assert states(tree) == ["Stalled", "Healthy"]

    @pytest.mark.parametrize(("error", "broken"), [(errno.EIO, True), (errno.ENODATA, False)])
    def test_a_live_one_is_asked_whether_it_has_shut_down(
        self, tmp_path, monkeypatch, error, broken
    ):
        def getxattr(*_):
            raise OSError(error, os.strerror(error))

        monkeypatch.setattr(os, "getxattr", getxattr)
        looker = probe.DirectoryProbe(str(tmp_path))
        looker.has_had_errors = True
        (answer,) = looker.look([looker])
        assert ("shut down" in answer.fault, answer.problem) == (broken, "")


@pytest.mark.parametrize(
    ("inodes", "free_inodes", "free_blocks", "fault"),
    [
        (65536, 0, 300, NO_INODES),
        (65536, 3, 300, NO_INODES),  # each starter takes these, fails, and gives them back
        (65536, 500, 300, ""),
        (0, 0, 300, ""),  # btrfs
        (65536, -1, 300, ""),  # CephFS
        (65536, 0, 0, ""),  # a full xfs
    ],
)
def test_without_inodes_no_job_can_start(
    tmp_path, monkeypatch, inodes, free_inodes, free_blocks, fault
):
    space = (4096, 4096, 1000, free_blocks, free_blocks, inodes, free_inodes, free_inodes, 0, 255)
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(space))
    sample = Sampler(Site(str(tmp_path), volume_group="")).live()
    (report,) = Monitor().step(sample, Settings()).directories
    assert (report.storage.fault, report.state == "Stalled") == (fault, bool(fault))
    assert ("no inode" in report.values["ExecuteIOProblem"]) == bool(fault)
