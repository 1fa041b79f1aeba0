"""Layouts and changes under which a figure could be a confident zero, or the past of another."""

import pytest
from pytest import approx

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.site import Site
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Cgroup
from tests.kernel.test_storage import mapped
from tests.loads import Machine, readers, slot
from tests.trees import EXECUTE, PARENT, io_line, job_name

SESSION = f"{PARENT}/{job_name(1).removesuffix('.slice')}"


def iops_of(ads):
    return [ad["ExecuteIOPS1"] for ad in ads]


def disk_does(tree, reads, ms=1.0, names=("sdf", "sdf2")):
    for name in names:
        time = int(reads * ms)
        tree.disk(name, reads, wait=time, busy=time, queue=time)


class TestSessions:
    def run(self, tree, steps):
        """Each step has the reads of the job, or None after it, and those of its sessions."""
        for job, session in steps:
            if job is not None:
                tree.job(1, io_line(reads=job))
            elif (tree.root / "sys/fs/cgroup" / PARENT / job_name(1)).exists():
                tree.end_job(1)
            tree.cgroup(SESSION, io_line(reads=session))
            tree.parent(io_line(reads=session + 100))
            disk_does(tree, session + 100)
            tree.snap()
        return tree.ads()

    def test_its_io_is_its_jobs(self, tree):
        ad = self.run(tree, [(100, 2320 * step) for step in range(4)])[-1]
        assert (ad["ExecuteIOPS1"], ad["Jobs"][0]["JobIOPS1"]) == approx((232, 232))
        assert "outside" not in ad["ExecuteIOReason"]

    def test_the_jobs_end_and_the_next_job_add_nothing(self, tree):
        ads = self.run(tree, [(job, 90_000) for job in (100, 100, None, None, 0, 0)])
        assert (iops_of(ads), [len(ad["Jobs"]) for ad in ads]) == ([0] * 5, [1, 0, 0, 1, 1])

    def test_one_that_was_left_before_the_hook_came_is_no_job(self, tree):
        tree.cgroup(f"{SESSION}/sshd.slice")
        assert self.run(tree, [(None, 500)] * 2)[-1]["Jobs"] == []


@pytest.mark.parametrize(
    "name", ["_scratch_old_slot1_1@node.example.org.slice", "_scratch_old_vm7@node", "job-4711"]
)
@pytest.mark.parametrize("parent_counts", [True, False])
def test_io_under_the_parent_is_the_jobs_whatever_its_cgroup_is_called(tree, name, parent_counts):
    for reads in 3000, 6000:
        tree.cgroup(f"{PARENT}/{name}", io_line(reads=reads))
        tree.parent(io_line(reads=reads * parent_counts))
        disk_does(tree, reads)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOPS1"], len(ad["Jobs"])) == (approx(300), "@" in name)


def test_a_cgroup_that_changes_its_role_brings_no_past():
    class Relabelled(Machine):
        as_job = False

        def sample(self):
            sample, old = super().sample(), Cgroup(77, {"8:0": (10**6, 0, 0, 0)})
            parent = sample.parents["htcondor"]
            role = {"jobs": {slot(9): old}} if self.as_job else {"others": {"x": old}}
            return sample._replace(parents={"htcondor": parent._replace(**role)})

    machine = Relabelled()
    machine.run(20, {}, 0)
    machine.as_job = True
    assert machine.run(20, {}, 0)["ExecuteIOPS1"] == 0


class TestGaps:
    @pytest.mark.parametrize("gap_s", [600, 6 * 3600])
    @pytest.mark.parametrize("restarts", [False, True])
    def test_the_averages_begin_afresh_and_the_totals_go_on(self, tmp_path, gap_s, restarts):
        machine, state = Machine(), StateFile(str(tmp_path), "")
        machine.run(60, {1: 10}, 1)
        machine.run(120, *readers(12, 300))
        before = machine.report.usage[slot(1)].all_requests
        if restarts:
            state.write(machine.monitor)
            machine.monitor = state.load()
        machine.advance(gap_s * 2 / 3, *readers(12, 300))
        machine.advance(gap_s / 3, {}, 0)
        assert (machine.observe()["ExecuteIOPS1"], machine.report.has_rates) == (None, False)
        values = machine.run(10, {}, 0)
        names = "ExecuteIOPS1", "ExecuteIOPS15", "ExecuteDeviceIOPS15", "ExecuteIOLoad15"
        assert ([values[name] for name in names], values["ExecuteIOState"]) == ([0] * 4, "Healthy")
        assert values["ExecuteDeviceBestLatency"] == approx(1)
        assert machine.report.jobs[0].values["JobIOPS15"] == 0
        assert machine.report.usage[slot(1)].all_requests == approx(before + gap_s * 50 / 3)

    @pytest.mark.parametrize(("interval", "gap_s"), [(10, 110), (600, 3000)])
    def test_a_restart_or_a_slow_pace_is_none(self, interval, gap_s):
        machine = Machine(Settings(interval=interval))
        machine.run(20, {1: 100}, 1)
        machine.advance(gap_s, {1: 100}, 1)
        assert machine.observe()["ExecuteIOPS15"] == approx(100)


@pytest.mark.parametrize("order", [1, -1], ids=["switched on", "switched off"])
def test_the_devices_figure_and_the_jobs_never_mix(tree, order):
    for step, counts_jobs in enumerate(([False] * 6 + [True] * 6)[::order]):
        tree.write("sys/fs/cgroup/cgroup.controllers", "cpu io" if counts_jobs else "cpu")
        tree.remove("sys/fs/cgroup/system.slice") if step else None
        tree.only_job(io_line(reads=100 * step) if counts_jobs else None)
        disk_does(tree, 50_100 * step, 0.1)
        tree.snap()
    ad = tree.ads()[-1]
    assert (ad["ExecuteIOPS1"], ad["ExecuteIOPS15"]) == approx((10 if order > 0 else 5010,) * 2)


@pytest.mark.parametrize("counts_from", [0, 10**6], ids=["lower counters", "higher counters"])
def test_another_disk_under_the_old_name_has_none_of_its_past(tree, counts_from):
    for wwid, ms, first in ("naa.5000c500aaaa", 400, 5000), ("naa.5000c500bbbb", 1, counts_from):
        tree.write(f"{tree.paths['sdf']}/device/wwid", wwid)
        for step in range(7):
            disk_does(tree, first + 500 * step, ms)
            tree.snap()
    ad = tree.ads()[-1]
    assert (ad["ExecuteDeviceLatency1"], ad["ExecuteDeviceLatency15"]) == approx((1, 1))
    assert (ad["ExecuteIOLoad15"], ad["ExecuteIOState"]) == (approx(0.05), "Healthy")


class TestAParentThatStandsStill:
    def run(self, tree, job_reads, disk_reads, turnover):
        for step in range(6):
            if turnover and step:
                tree.end_job(step - 1)
            tree.job(step * turnover, io_line(reads=job_reads * (1 if turnover else step)))
            tree.parent(io_line(reads=5))
            disk_does(tree, disk_reads * step, 40)
            tree.snap()
        return tree.ads()[-1]

    def test_short_jobs_are_unknown_and_nobody_else_is_blamed(self, tree):
        ad = self.run(tree, 900, 3000, turnover=True)
        assert (ad["ExecuteIOPS1"], ad["ExecuteDeviceIOPS1"]) == (None, approx(300))
        assert "ended jobs" in ad["ExecuteIOProblem"]
        assert "cannot be told" in ad["ExecuteIOReason"]

    @pytest.mark.parametrize(("disk_reads", "turnover"), [(9000, False), (3100, True)])
    def test_what_running_jobs_explain_is_known(self, tree, disk_reads, turnover):
        ad = self.run(tree, 3000, disk_reads, turnover)
        assert (ad["ExecuteIOPS1"], "ended" in ad["ExecuteIOProblem"]) == (approx(300), False)

    def test_catching_up_is_no_spike(self, tree):
        for step, parent in enumerate((0, 0, 0, 10**6, 10**6 + 1000)):
            tree.job(1, io_line(reads=1000 * step))
            tree.parent(io_line(reads=parent))
            disk_does(tree, 1000 * step)
            tree.snap()
        assert iops_of(tree.ads()) == approx([100] * 4)


def test_where_cgroups_are_read_only_the_device_stands_in(tree):
    tree.mounts[0] = tree.mounts[0].replace("cgroup rw -", "cgroup ro -")
    tree.write("proc/self/cgroup", "0::/\n")
    tree.snap()
    disk_does(tree, 1600)
    ad = tree.last()
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPS1"]) == ("device", approx(160))
    assert "read-only" in ad["ExecuteIOProblem"]


def test_a_v1_controller_inside_v2_changes_only_the_parents_place(tree):
    tree.mount("/sys/fs/cgroup/net_cls", "0:40", "cgroup", "net_cls", "rw,net_cls", parent=20)
    tree.write("proc/self/cgroup", "1:net_cls:/\n0::/system.slice/condor.service/leaf\n")
    for reads in 0, 1000:
        for path in "htcondor", f"htcondor/{job_name(1)}":
            tree.cgroup(path, io_line(reads=reads))
        disk_does(tree, reads)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["Jobs"][0]["JobIOPS1"], ad["ExecuteIOProblem"]) == (approx(100), "")


@pytest.mark.parametrize(
    ("kind", "source", "options", "disks"),
    [
        ("bcachefs", "/dev/sdf2:/dev/sdb", "rw", "sdb,sdf"),
        ("xfs", "/dev/sdf2", "rw,rtdev=/dev/sdb", "sdb,sdf"),
        ("xfs", "/dev/sdf2", "rw,logdev=/dev/sdb", "sdb,sdf"),
        ("bcachefs", "/dev/sdf2:/dev/elsewhere", "rw", None),
    ],
)
def test_a_filesystem_on_several_devices_has_all_or_none(tree, kind, source, options, disks):
    tree.device("sdb", "8:16")
    tree.mount("/scratch", "8:82", kind, source, options)
    for step in range(5):
        ms = 400_000 * step
        tree.disk("sdb", 1000 * step, wait=ms, busy=10_000 * step, queue=ms, in_flight=40)
        tree.snap()
    ad = tree.ads()[-1]
    state = "Overloaded" if disks else "Unknown"
    assert (ad["ExecuteIODevices"], ad["ExecuteIOState"]) == (disks, state)


@pytest.mark.parametrize(("stacked", "flag"), [(False, "0"), (True, "0"), (False, None)])
def test_a_disk_that_keeps_no_counts_is_not_idle(tree, stacked, flag):
    if stacked:
        mapped(tree, 0, "data-scratch", "sdf2")
        tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/data-scratch")
    if flag:
        tree.write(f"{tree.paths['sdf']}/queue/iostats", flag)
    for step in range(4):
        tree.only_job(io_line("253:0" if stacked else "8:80", reads=40_000 * step))
        tree.snap()
    ad = tree.ads()[-1]
    unknown = [ad[n] for n in ("ExecuteDeviceBusy1", "ExecuteDeviceIOPS1", "ExecuteIOLoad1")]
    assert (unknown, ad["ExecuteIOState"], ad["ExecuteIOPS1"]) == (
        [None] * 3,
        "Unknown",
        approx(4000),
    )
    assert "queue/iostats" in ad["ExecuteIOProblem"]
    tree.disk("sdf", 1000, wait=500, busy=500, queue=500)
    assert tree.last()["ExecuteDeviceIOPS1"] == approx(100)


def test_counts_that_are_switched_off_are_noticed_at_once(tree):
    """The sampler otherwise looks at a disk's settings only every two minutes."""
    flag, monitor = f"{tree.paths['sdf']}/queue/iostats", Monitor()
    sampler, states = Sampler(Site(EXECUTE)), []
    for step in range(5):
        tree.write(flag, str(int(step < 2)))
        tree.only_job(io_line(reads=1000 * step))
        disk_does(tree, 1000 * min(step, 1))
        tree.flush()
        states.append(monitor.step(sampler.tree(str(tree.root)), Settings()).directories[0].state)
        tree.clock += 10
    assert states[1:] == ["Healthy", "Healthy", "Unknown", "Unknown"]


@pytest.mark.parametrize(("size", "disk"), [(None, "loop3"), (512, "loop3"), (4096, "sda")])
def test_a_loop_file_on_the_root_disk_must_really_be_there(tree, size, disk):
    tree.device("loop3", "7:3", files={"loop/backing_file": "/images/scratch.img", "size": "8"})
    tree.mount("/scratch", "7:3", "xfs", "/dev/loop3")
    if size:
        tree.write("images/scratch.img", bytes(size))
    tree.snap()
    ad = tree.last()
    assert (ad["ExecuteIODevices"], "loop3" in ad["ExecuteIOProblem"]) == (disk, disk == "loop3")
