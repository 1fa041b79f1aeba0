"""Finding the job cgroups, and counting jobs that come and go."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from condor_io_hook.common import codec
from condor_io_hook.node.publish.attributes import HISTORY
from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.ledger import Ledger
from condor_io_hook.node.read import cgroups
from condor_io_hook.node.read import parent as parent_reader
from condor_io_hook.node.sample import Cgroup, Parent, Storage
from tests.loads import Machine, slot
from tests.trees import PARENT, io_line, job_name

OLD = "condor_scratch_execute_slot1_1@node"
NEW = "_scratch_execute_slot1_1@node"


@pytest.mark.parametrize("own_cgroup_known", [True, False])
@pytest.mark.parametrize(
    ("parent", "job"),
    [
        ("htcondor", OLD),
        ("system.slice/htcondor", OLD),
        (PARENT, OLD),
        (PARENT, NEW + ".slice"),
        (PARENT, "_scratch_execute__realtime1_1@node.slice"),
        ("system.slice/condordesy.service/condorjob.slice", NEW),
    ],
)
def test_layouts(tree, parent, job, own_cgroup_known):
    if not own_cgroup_known:
        tree.remove("proc/self/cgroup")
    for reads in 5000, 6000:
        for path in parent, f"{parent}/{job}", f"{parent}/{job}/child":
            tree.cgroup(path, io_line(reads=reads), cpu_s=reads / 50, stalled_us=reads * 5000)
        tree.host_cpu(reads / 20)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOSource"], ad["ExecuteIOProblem"]) == ("cgroup", "")
    assert (ad["ExecuteIOPS1"], ad["ExecuteIOPS15"]) == approx((100, 100))
    assert (ad["ExecuteIOPressure1"], ad["ExecuteIOPressureFull1"]) == approx((50, 25))
    assert (ad["ExecuteJobCpus1"], ad["ExecuteOtherCpus1"]) == approx((2, 3))


def test_with_cgroup_all_daemons_each_job_is_inside_its_starter(tree):
    startd = "system.slice/condor.service/STARTD_for__etc_condor_condor_config"
    own = f"{startd}.slice/STARTD_for__etc_condor_condor_config.scope"
    tree.write("proc/self/cgroup", f"0::/{own}\n")
    for step in 1, 2:
        job = f"{startd}.slice/STARTER_slot1_1@node.slice/htcondor/{NEW}.slice"
        for path, reads in (job, 1000), (own, 500), (f"{startd}.slice", 1500):
            tree.cgroup(path, io_line(reads=reads * step))
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOPS1"], ad["Jobs"][0]["JobIOPS1"]) == approx((100, 100))


def test_with_no_jobs_the_load_is_zero(tree):
    tree.snap()
    tree.disk("sdf", reads=500)
    ad = tree.last()
    assert (ad["ExecuteIOPS1"], ad["ExecuteJobCpus1"], ad["ExecuteIOSource"]) == (0, 0, "cgroup")


def test_a_first_job_shorter_than_an_interval_counts(tree):
    tree.snap()
    tree.parent(io_line(reads=1000))
    assert tree.last()["ExecuteIOPS1"] == approx(100)


def test_a_job_that_ends_and_one_that_takes_its_name(tree):
    for parent, job in (9000, 9000), (10_000, 300), (11_000, None):
        tree.parent(io_line(reads=parent))
        tree.job(1, io_line(reads=job)) if job else tree.end_job(1)
        tree.snap()
    assert [ad["ExecuteIOPS1"] for ad in tree.ads()] == approx([100, 100])


def test_a_lagging_parent_neither_hides_nor_doubles(tree):
    for job, parent in (500, 0), (1500, 0), (2500, 100), (3500, 3500), (4500, 4500):
        tree.job(1, io_line(reads=job))
        tree.parent(io_line(reads=parent))
        tree.snap()
    assert [ad["ExecuteIOPS1"] for ad in tree.ads()] == approx([100] * 4)


@pytest.mark.parametrize("other", ["STARTD", "_scratch_execute_2_slot1_1@second@node.slice"])
def test_neighbours_in_our_parent_do_not_count(tree, other):
    for step in 1, 2:
        tree.job(1, io_line(reads=1000 * step))
        tree.cgroup(f"{PARENT}/{other}", io_line(reads=7000 * step), cpu_s=10 * step)
        tree.parent(io_line(reads=8000 * step), cpu_s=30 * step)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOPS1"], ad["ExecuteJobCpus1"]) == approx((100, 2))


def test_another_startds_parent_does_not_count(tree):
    theirs = "system.slice/second.service/htcondor"
    for step in 1, 2:
        for path in theirs, f"{theirs}/_second_slot1_1@node":
            tree.cgroup(path, io_line(reads=7000 * step), stalled_us=10**6 * step)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOPS1"], ad["ExecuteIOPressure1"]) == (0, 0)


@pytest.mark.parametrize("controllers", ["cpu memory", "cpu io memory"])
def test_without_the_io_controller_the_device_stands_in(tree, controllers):
    tree.write("sys/fs/cgroup/cgroup.controllers", controllers)
    tree.only_job(None)
    tree.snap()
    tree.disk("sdf2", reads=1000)
    ad = tree.last()
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPS1"]) == ("device", approx(100))
    assert "io controller" in ad["ExecuteIOProblem"]


def test_nothing_inside_a_job_is_listed(tree, monkeypatch):
    tree.only_job(io_line(reads=5))
    tree.cgroup(f'{PARENT}/{job_name(1)}/{job_name(2)}/a"\n- b', io_line(reads=99))
    tree.snap()
    listed, real = [], cgroups.subdirectories
    for module in cgroups, parent_reader:
        monkeypatch.setattr(module, "subdirectories", lambda p: listed.append(p) or real(p))
    assert tree.last()["ExecuteIOPS1"] == 0
    assert listed
    assert not [path for path in listed if job_name(1) in path]


@given(
    st.lists(
        st.tuples(
            st.dictionaries(st.integers(0, 3), st.integers(0, 999)), st.sets(st.integers(0, 3))
        )
    )
)
def test_every_operation_counts_once_however_jobs_come_and_go(steps):
    storage = Storage("/e", counted=("8:0",), permanent=("8:0",))
    counters, jobs, whole, counted = Ledger(), {}, 0, 0
    for clock, (work, ended) in enumerate([({}, ()), *steps]):
        for number, reads in work.items():
            inode, total = jobs.get(number, (clock * 10 + number, 0))
            jobs[number] = inode, total + reads
            whole += reads
        jobs = {slot: job for slot, job in jobs.items() if slot not in ended}
        children = {str(s): Cgroup(inode, {"8:0": (n, 0, 0, 0)}) for s, (inode, n) in jobs.items()}
        parent = Parent(1, {"8:0": (whole, 0, 0, 0)}, 0, {}, children, {})
        counted += (counters.advance(parent, storage, 1).total or [0])[0]
        assert counted == whole


@given(st.lists(st.tuples(st.floats(0, 1e9), st.floats(0.1, 2000)), min_size=1))
def test_averages_stay_within_what_they_saw_and_ignore_how_time_is_cut(steps):
    whole, halved = Averages(), Averages()
    for value, seconds in steps:
        means = whole.add({"x": value}, seconds)["x"]
        halved.add({"x": value}, seconds / 2)
        assert halved.add({"x": value}, seconds / 2)["x"] == approx(means, abs=1e-3)
    values = [value for value, _ in steps]
    assert all(min(values) - 1e-3 <= mean <= max(values) + 1e-3 for mean in means)


def test_a_minute_keeps_one_eth_of_the_past():
    averages = Averages()
    averages.add({"x": 100}, 10**6)
    expected = [100 * math.exp(-1 / window) for window in (1, 5, 15)]
    assert averages.add({"x": 0}, 60)["x"] == approx(expected)


@pytest.mark.parametrize("told_by", ["the startd", "its starter", "nobody: it is another job"])
def test_a_jobs_totals_and_peak_go_on_after_a_checkpoint(told_by):
    machine = Machine()
    machine.run(400, {1: 300}, 3)
    claim = machine.claims[slot(1)]
    machine.start(1)
    if told_by == "the startd":
        machine.claims[slot(1)] = claim
    elif told_by == "its starter":
        machine.claims, machine.extra = {}, {"restarted": (slot(1),)}
    machine.run(10, {1: 3}, 3)
    goes_on = told_by.startswith(("the", "its"))
    assert machine.report.usage[slot(1)].all_requests == approx(120_030 if goes_on else 30)
    assert [HISTORY[0].get(job) for job in machine.report.jobs] == [approx(300)] * goes_on


def test_they_go_on_after_a_restart_of_the_hook():
    machine = Machine()
    machine.run(400, {1: 300}, 3)
    kind = type(machine.monitor)
    machine.monitor = codec.build(kind, codec.parsed(codec.encode(machine.monitor, kind)))
    machine.advance(25, {1: 300}, 3)
    machine.run(10, {1: 3}, 3)
    assert machine.report.usage[slot(1)].all_requests == approx(127_530)
