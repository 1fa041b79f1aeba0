"""Writes that wait for room in a thin pool are in the job's io.stat, and not in diskstats."""

import pytest

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.site import Site
from condor_io_hook.hook import Monitor
from condor_io_hook.node.read.sampler import Sampler
from tests.kernel.test_faults import thin_pool
from tests.trees import EXECUTE, io_line


@pytest.fixture(params=["jobs", ""], ids=["job volume", "execute"])
def run(tree, request):
    """Takes the writes sent and the writes done so far, for each sample of a live node."""
    thin_pool(tree, 1)
    if not request.param:
        tree.mount("/scratch", "253:10", "xfs", "/dev/dm-10")
    sampler, monitor = Sampler(Site(EXECUTE, volume_group=request.param)), Monitor()

    def step(sent, done):
        tree.only_job(io_line("253:10", writes=sent))
        tree.disk("dm-10", writes=done)
        tree.clock += 10
        tree.flush()
        sample = sampler.tree(str(tree.root))
        for parent in sample.parents.values():
            parent.jobs.update({slot: job._replace(inode=7) for slot, job in parent.jobs.items()})
        return monitor.step(sample, Settings()).directories[0]

    return lambda *steps: [step(*each) for each in steps][1:]


def test_it_is_a_stall_until_they_are_written(run):
    reports = run((100, 100), *[(201, 200)] * 5, *[(201, 201)] * 2)
    assert [r.state for r in reports] == ["Healthy"] * 3 + ["Stalled"] * 2 + ["Healthy"] * 2
    assert reports[4].values["ExecuteIOReason"].startswith("dm-10 (jobs-slot1_10+77_1) holds")


def test_the_journals_few_writes_do_not_hide_it(run):
    reports = run((0, 0), *[(50_000, 15_000 + 5 * (step // 2)) for step in range(6)])
    assert [r.state for r in reports] == ["Healthy"] * 3 + ["Stalled"] * 3


def test_those_that_the_pool_has_failed_are_forgotten_once_it_writes_again(run):
    reports = run((100, 100), *[(300, 200)] * 9, *[(400, 300)] * 6)
    assert [r.state for r in reports[8:]] == ["Stalled"] + ["Healthy"] * 6


def test_writes_that_are_on_their_way_at_each_sample_are_no_stall(run):
    steps = [(100 * n + 8, 100 * n) for n in range(1, 7)]
    assert {r.state for r in run((0, 0), *steps, *[(608, 608)] * 5)} == {"Healthy"}
