"""The modelled pool against sums that can be done by hand. A site's START stands in for ours."""

import collections
import math
from pathlib import Path

import pytest

from benchmarks import workflows
from benchmarks.model.disks import LARGE, SMALL, Reader, solve
from benchmarks.model.hook import STATED
from benchmarks.model.node import Books
from benchmarks.queues import mixed_queue
from benchmarks.simulation import DISKS, Dag, Hardware, Pool, Work, read_tasks
from condor_io_hook.condor.knobs import Settings

DIAMOND = Path(__file__).parent.parent / "data/diamond-workflow.json"
LONG = Work(cpu_s=10**6)
SIZES = """
STARTD_JOB_ATTRS = Size
Counted = MY.Size ?: 0
STARTD_ATTRS = Counted
STARTD_PARTITIONABLE_SLOT_ATTRS = Counted
"""


def pool_of(cores=8, disk="spinning", site=None, nodes=1):
    settings = None if site is None else Settings(update_gap=None)
    return Pool([Hardware(DISKS[disk], cores)] * nodes, settings, site=site)


def jobs_by_user(pool):
    return collections.Counter(slot.job.queue.user.name for slot in pool.running)


@pytest.mark.parametrize(("disk", "mib_s"), [("spinning", 91), ("sata-ssd", 500), ("nvme", 3000)])
def test_many_streams_get_what_the_disk_gives(disk, mib_s):
    reader = Reader(LARGE, DISKS[disk].large_ms / 1000, 0)
    load = solve(DISKS[disk], [reader] * 48)
    assert 48 * reader.rate(load.slowdown) == pytest.approx(mib_s, rel=0.01)
    assert (load.queue, load.busy) == pytest.approx((48, 1))


@pytest.mark.parametrize("jobs", [1, 4, 10, 40])
def test_jobs_that_read_a_tenth_of_the_time_wait_as_exact_analysis_says(jobs):
    disk, queue = DISKS["one head"], 0
    for count in range(1, jobs + 1):
        slowdown = 1 + queue
        queue = count * slowdown / (9 + slowdown)
    alone_s = disk.latency_ms(1) / 1000
    load = solve(disk, [Reader(SMALL, alone_s, 9 * alone_s)] * jobs)
    assert (load.slowdown, load.busy) == pytest.approx((slowdown, queue / slowdown), rel=0.15)


def test_a_slot_goes_to_one_user_in_a_cycle_and_the_least_served_comes_first():
    pool = pool_of(12)
    pool.submit("alice", [LONG] * 2)
    pool.run(40)
    for user in "alice", "bob", "carol":
        pool.submit(user, [LONG] * 2)
    assert sorted(jobs_by_user(pool.run(5)).values()) == [2, 2]
    assert len(pool.run(50).running) == 4
    assert jobs_by_user(pool.run(10)) == {"alice": 2, "bob": 2, "carol": 2}
    assert jobs_by_user(pool.run(61))["alice"] == 4


def test_two_nodes_go_to_two_users():
    pool = pool_of(4, nodes=2)
    for user in "alice", "bob":
        pool.submit(user, [LONG] * 20)
    assert jobs_by_user(pool.run(15)) == {"alice": 4, "bob": 4}


def test_the_leftovers_go_to_any_job_of_that_user_that_matches_and_fits():
    pool = pool_of(8, site="START = TARGET.Size < 5")
    pool.submit("alice", [LONG] * 9, Size=9)
    pool.submit("alice", [LONG] * 9, cores=3, Size=1)
    pool.submit("alice", [LONG] * 9, Size=1)
    assert [slot.cores for slot in pool.run(15).running] == [3, 3, 1, 1]


def test_the_newest_child_has_no_job_in_the_rollup():
    """A real startd also lets one job too many in."""
    pool = pool_of(site=f"{SIZES}START = MY.DynamicSlot =?= true || sum(ChildCounted) < 3")
    pool.submit("alice", [LONG] * 8, Size=1)
    assert len(pool.run(200).running) == 4


def test_the_rollup_follows_the_number_of_slots():
    site = f"{SIZES}Counted = TotalSlots\nSTART = (min(ChildCounted) >= 6) =!= true"
    pool = pool_of(site=site)
    pool.submit("alice", [LONG] * 8)
    assert len(pool.run(15).running) == 5


def test_a_refusal_at_activation_sees_the_last_jobs_attributes_and_ends_the_claim():
    site = f"{SIZES}START = MY.JobStart =?= undefined && (MY.Size ?: TARGET.Size) == TARGET.Size"
    pool = pool_of(1, site=site)
    pool.submit("alice", [Work(cpu_s=10)] * 2, Size=1)
    other = pool.submit("alice", [LONG], Size=2)
    assert (pool.run(40).node.slots, pool.waiting, len(other.waiting)) == ({}, 1, 1)
    assert [slot.job.queue for slot in pool.run(40).running] == [other]


def test_the_negotiator_sees_the_collectors_old_copy():
    pool = pool_of(site="START = MyCurrentTime > 1700000200")
    pool.submit("alice", [LONG])
    assert (len(pool.run(295).running), len(pool.run(70).running)) == (0, 1)


def test_a_claim_is_reused_for_twenty_minutes():
    pool = pool_of(1)
    pool.submit("alice", [Work(cpu_s=99)] * 100)
    pool.run(30).submit("bob", [LONG])
    assert (list(jobs_by_user(pool.run(1140))), pool.waiting) == (["alice"], 89)
    assert list(jobs_by_user(pool.run(120))) == ["bob"]


def test_jobs_shorter_than_a_sample_show_only_in_the_parent():
    pool = pool_of(site="")
    pool.submit("alice", [Work(cpu_s=0.1, spread_bytes=20 * LARGE, request_size=LARGE)] * 2)
    pool.finish(600)
    parent = pool.node.hook.sample().parents["htcondor"]
    assert (parent.jobs, parent.io["8:0"][2]) == ({}, pytest.approx(40 * LARGE))


@pytest.mark.parametrize("known", [False, True])
def test_the_hook_learns_of_the_disk_and_of_the_job(known):
    pool = Pool([Hardware(DISKS["sata-ssd"], 8, known)], Settings())
    pool.submit("alice", [LONG], cores=2, ExpectedIOPS=40, ExpectedIOBandwidth=0)
    hook = pool.run(20).node.hook
    [claim] = hook.report.sample.claims.values()
    assert (claim.cpus, *(getattr(claim, field) for field in STATED)) == (2, 40, 0)[
        : 1 + len(STATED)
    ]
    best_ms = pytest.approx(0.125, rel=0.02)
    assert not known or hook.values["ExecuteDeviceBestLatency"] == best_ms
    assert bool(hook.report.sample.measured) == known


@pytest.mark.parametrize("known", [False, True])
def test_a_new_node_that_goes_straight_into_a_flood_of_streams_holds_it_back(known):
    pool = Pool([Hardware(DISKS["sata-ssd"], 96, known)], Settings(admit=True))
    pool.submit("alice", [Work(cpu_s=1, spread_bytes=10**6 * LARGE, request_size=LARGE)] * 200)
    most = max(len(pool.run(60).running) for _ in range(15))
    assert (
        1 <= most <= (2.7 * 11.25 if known else 16)
    )  # the budget of a disk that serves 11 at once


@pytest.mark.parametrize("known", [False, True])
def test_without_admission_that_flood_is_an_overload(known):
    pool = Pool([Hardware(DISKS["sata-ssd"], 96, known)], Settings())
    pool.submit("alice", [Work(cpu_s=1, spread_bytes=10**6 * LARGE, request_size=LARGE)] * 200)
    assert pool.run(120).node.hook.values["ExecuteIOState"] == "Overloaded"


def test_a_task_computes_for_its_recorded_time_less_its_reading():
    tasks = read_tasks(DIAMOND)
    assert [task.work.cpu_s for task in tasks.values()] == pytest.approx([30, 100, 50, 0.2])
    assert [task.cores for task in tasks.values()] == [1, 1, 4, 1]


@pytest.mark.parametrize(("disk", "work_s"), [("spinning", 257.2), ("nvme", 186.8)])
def test_a_dag_takes_its_longest_path_and_a_few_cycles(disk, work_s):
    pool = pool_of(disk=disk)
    Dag(pool, "alice", read_tasks(DIAMOND))
    assert work_s - 50 < pool.finish(1000) < work_s - 50 + 45
    assert pool.books.work_s == pytest.approx(work_s)


def test_a_dag_that_cannot_run_has_no_time_to_finish():
    pool = pool_of(cores=2)
    Dag(pool, "alice", read_tasks(DIAMOND))
    assert pool.finish(1000) is None


def test_nine_busy_seconds_in_ten():
    assert Books(busy_seconds={50: 9, 1: 60, 3: 31}).usual_slowdown == 3
    assert Books(busy_seconds={50: 11, 1: 60, 3: 29}).usual_slowdown == 50


def test_the_mixed_queue_takes_about_as_long_as_on_the_real_node():
    assert mixed_queue(seed=1, admit=False)[0] == pytest.approx(946, rel=0.05)


def test_the_conclusion_names_the_worst_cases():
    found = {"genome-mixed": (0.5, 5), "other": (2, 1)}
    assert [value for _, value, _, _ in workflows.targets(found)] == pytest.approx([1, 2, 5, 0.5])
    assert next(workflows.targets({"stuck": (math.inf, 1)}))[1] == math.inf
