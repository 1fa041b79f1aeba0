"""Admission in a closed loop, on small nodes. benchmarks/queues.py has the whole range."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.queues import QUEUES, endless, run
from benchmarks.simulation import DISKS, TEST_NODE, Hardware, Phase, Pool, Work
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.sample import Governed, Limit
from tests.loads import slot
from tests.policy_node import Startd, job
from tests.stack_node import IO, StackNode
from tests.startd import evaluate

TAG = {"UsingLotsOfDiskIOPS": True}
HEAVY, LIGHT = Work(io_s=10**6), Work(cpu_s=10**6)


def admitting(disk, cores, **more):
    return Pool([Hardware(disk, cores)], Settings(admit=True, **more))


def flooded(disk=DISKS["one head"], seconds=300, cores=16, **attributes):
    pool = admitting(disk, cores)
    queue = pool.submit("alice", [HEAVY] * 200, **attributes)
    return pool.run(seconds), queue


@pytest.mark.parametrize("attributes", [TAG, {}], ids=["tagged", "untagged"])
@pytest.mark.parametrize("disk", [TEST_NODE, DISKS["one head"]])
def test_a_flood_is_held_back_and_light_jobs_pass(disk, attributes):
    pool, _ = flooded(disk, **attributes)
    light = pool.submit("bob", [LIGHT] * 8)
    pool.run(600)
    assert (pool.node.readers in (2, 3), len(light.waiting)) == (True, 0)
    assert "Overloaded" not in pool.node.hook.states


def test_while_it_only_watches_everything_starts_and_the_log_says_what_would_happen():
    settings = Settings(protect="watch", update_gap=None)
    pool, log, lines = Pool([Hardware(TEST_NODE, 16)], settings), ChangeLog(), []
    pool.submit("alice", [HEAVY] * 40, **TAG)
    for _ in range(40):
        pool.run(10)
        lines += log.news(pool.node.hook.report)
        assert "update:true" not in pool.node.hook.output
    assert (pool.node.readers, pool.node.hook.values["ExecuteIOJobCeiling"] <= 3) == (16, True)
    for words in "would hold back heavy jobs: 16 run", "would throttle the", "would evict slot1_":
        assert words in str(lines)
    assert not any(pool.node.holds("PREEMPT", running) for running in pool.running)


def test_light_jobs_fill_a_node_by_six_times_the_budget_in_each_cycle():
    pool = admitting(DISKS["one head"], 96)
    pool.submit("bob", [LIGHT] * 96)
    assert sorted({len(pool.run(10).running) for _ in range(45)} - {0}) == [*range(3, 96, 16), 96]


@pytest.mark.parametrize("disk", ["one head", "spinning"])
@pytest.mark.parametrize("pause_s", [0, 600])
def test_a_users_light_past_lets_only_one_wave_of_heavy_jobs_in(disk, pause_s):
    pool = admitting(DISKS[disk], 96)
    pool.submit("alice", [Work(cpu_s=200)] * 200)
    pool.finish(3600)
    pool.run(pause_s).submit("alice", [HEAVY] * 300)
    pool.always_asked = True
    assert 16 <= max(len(pool.run(10).running) for _ in range(60)) <= 24


@pytest.mark.parametrize(("light", "heavy"), [("j.smith", "j-smith"), ("bob", "Bob")])
def test_a_light_namesake_lets_no_heavy_job_in(light, heavy):
    pool = admitting(DISKS["one head"], 32)
    pool.submit(light, [LIGHT] * 4)
    pool.run(300).submit(heavy, [HEAVY] * 20)
    assert pool.run(300).node.readers == 3


@pytest.mark.parametrize(("work", "running"), [(HEAVY, 3), (LIGHT, 16)])
def test_a_heavy_users_statement_of_no_load_is_checked_on_a_few_jobs(work, running):
    pool = admitting(DISKS["one head"], 16)
    pool.submit("alice", [Work(io_s=30)] * 6)
    pool.finish(900)
    pool.submit("alice", [work] * 16, ExpectedIOPS=0)
    assert [len(pool.run(seconds).running) for seconds in (50, 250)] == [3, running]


def test_the_marked_light_jobs_of_a_user_pass_that_users_flood():
    pool, _ = flooded()
    light = pool.submit("alice", [LIGHT] * 8, ExpectedIOPS=0)
    assert (pool.run(300).node.readers, len(light.waiting)) == (3, 0)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("setup_s", [25, 45])
def test_jobs_that_are_slow_to_begin_do_not_pass_for_light(known, setup_s):
    pool = Pool([Hardware(DISKS["one head"], 16, known)], Settings(admit=True))
    pool.submit("alice", [HEAVY._replace(setup_s=setup_s)] * 16)
    assert max(len(pool.run(10).running) for _ in range(60)) == 3


def test_idle_jobs_between_a_users_heavy_ones_do_not_crawl():
    pool = admitting(DISKS["one head"], 16)
    pool.submit("alice", [Work(io_s=30)] * 8)
    pool.finish(900)
    pool.submit("alice", [Work(cpu_s=300)] * 4 + [Work(io_s=100)] * 8)
    assert sum(not slot.job.work.io_s for slot in pool.run(90).running) == 4


def test_a_user_whose_one_job_overloads_the_disk_can_start_the_next():
    node = Startd(Settings(admit=True))
    node.run(100, {1: 100}, 3.3)
    node.run(300, {1: 300}, 100)
    node.end(1)
    node.run(60, {}, 0)
    assert len(node.claim(job())) == 1


def test_with_the_governor_jobs_that_turn_heavy_late_leave_the_waits_short():
    def slowdown(throttle):
        pool = admitting(DISKS["spinning"], 48, throttle=throttle)
        pool.submit("alice", endless(random.Random(1), io_s=120, setup_s=180))
        return pool.run(1800).books.slowdown

    assert slowdown(throttle=True) < 3.5 < 10 < slowdown(throttle=False)


@pytest.mark.parametrize(("disk", "least", "most"), [("sata-ssd", 20, 36), ("nvme", 100, 160)])
def test_the_ceiling_finds_the_knee_of_flash(disk, least, most):
    assert least <= flooded(DISKS[disk], 600, cores=200)[0].node.readers <= most


@pytest.mark.parametrize("how", ["removed", "suspended"])
@pytest.mark.parametrize("next_user", ["alice", "carol"])
def test_a_quiet_disk_does_not_let_the_next_flood_in(how, next_user):
    pool, queue = flooded(seconds=900, cores=40)
    hook = pool.node.hook
    if how == "removed":
        pool.remove(queue)
    else:
        pool.rewrite(queue, Phase(10**6))
    if how == "suspended":
        hook.claims = {s: c._replace(suspended=True) for s, c in hook.claims.items()}
    pool.submit(next_user, [HEAVY] * 30)
    pool.run(4000 if how == "suspended" else 600)
    assert len(pool.running) <= (3 if next_user == "alice" or how == "removed" else 4)


def test_a_known_fast_disk_fills_at_once():
    pool = admitting(DISKS["nvme"], 96)
    pool.submit("alice", [HEAVY] * 96)
    while not pool.running:
        pool.run(1)
    assert len(pool.running) == 96


def test_with_stated_loads_light_jobs_pass_heavy_ones_in_the_first_cycle():
    pool = admitting(DISKS["one head"], 16)
    pool.submit("alice", [HEAVY] * 8, ExpectedIOPS=500)
    pool.submit("alice", [LIGHT] * 8, ExpectedIOPS=0)
    while not pool.running:
        pool.run(1)
    assert (len(pool.running), pool.node.readers) == (11, 3)


def test_a_statement_is_not_judged_by_a_latency_that_a_limited_volume_cannot_keep_up():
    pool = Pool([Hardware(TEST_NODE, 16, known=False)], Settings(admit=True))
    hook = pool.node.hook

    def most_iops(seconds, iops, latency_ms):
        for _ in range(seconds // 10):
            hook.clock += 10
            hook.count(None, 10 * iops, 4096, 10 * iops * latency_ms / 1000)
            hook.count_busy(min(10, 10 * iops * latency_ms / 1000))
            hook.observe()
        return hook.values["ExecuteIOSum"]["IOPS"]

    assert most_iops(60, 10, 1) == 125  # as any disk that we do not know
    assert hook.values["ExecuteDeviceBestLatency"] == pytest.approx(1)
    assert most_iops(120, 400, 10) == pytest.approx(400, rel=0.05)
    assert most_iops(120, 10, 1) == pytest.approx(400, rel=0.4)


STREAM = Work(cpu_s=50, spread_bytes=3200 << 20, request_size=1 << 20)  # 64 MiB a second


@pytest.mark.parametrize(("disk", "least", "most"), [("sata-ssd", 8, 13), ("nvme", 25, 50)])
def test_stated_streams_do_not_get_the_budget_that_flash_has_for_small_reads(disk, least, most):
    pool = admitting(DISKS[disk], 96)
    pool.submit("alice", [STREAM] * 96, ExpectedIOPS=64, ExpectedIOBandwidth=64 << 20)
    while not pool.running:
        pool.run(1)
    assert least <= len(pool.running) <= most


@pytest.mark.parametrize("bandwidth", [4e9, 1e18])
def test_a_stream_fits_into_the_room_of_one_heavy_job(bandwidth):
    pool = admitting(DISKS["nvme"], 8, max_heavy_jobs=1)
    pool.submit("alice", [HEAVY] * 8, ExpectedIOBandwidth=bandwidth)
    assert len(pool.run(30).running) == 1


def test_the_collector_does_not_keep_an_ad_in_which_new_claims_count_like_any_job():
    """Such an ad refuses jobs although there is room, and the startd renews it in five minutes."""
    pool = admitting(DISKS["one head"], 32)
    pool.submit("bob", [LIGHT] * 2)
    pool.run(400).submit("bob", [LIGHT] * 8)
    heavy = pool.run(50).submit("alice", [HEAVY] * 3, **TAG)
    assert (len(pool.run(20).running), len(heavy.waiting)) == (13, 0)


def test_a_user_who_understates_gets_one_small_wave_and_is_then_not_believed():
    pool = admitting(DISKS["one head"], 96)
    pool.submit("alice", [Work(io_s=30)] * 500, ExpectedIOPS=0)
    assert max(pool.run(10).node.readers for _ in range(55)) <= 16
    assert max(pool.run(10).node.readers for _ in range(120)) <= 4


def test_heavy_jobs_that_have_ended_are_still_expected_to_be_heavy():
    pool = admitting(DISKS["one head"], 16)
    pool.submit("alice", [Work(io_s=20)] * 14)
    pool.run(600).submit("alice", [HEAVY] * 11)
    assert max(pool.run(10).node.readers for _ in range(30)) == 3


def test_one_heavy_job_does_not_keep_its_users_light_ones_out():
    pool = admitting(TEST_NODE, 16)
    pool.submit("pilot", [HEAVY, *[LIGHT] * 15])
    assert len(pool.run(300).running) == 16


def test_a_slow_startd_leaves_the_ceiling_in_force():
    pool, _ = flooded()
    told, since = pool.node.hook.sample, pool.node.hook.now
    pool.node.hook.sample = lambda: told()._replace(claims={}, claims_until=since)
    values = pool.run(600).node.hook.values
    assert (pool.node.readers, values["ExecuteIOHeavyJobs"], values["ExecuteIOJobCeiling"]) == (
        3,
        3,
        3,
    )


def test_the_tries_of_new_users_are_not_evicted():
    pool = admitting(DISKS["one head"], 16, evict=True)
    for number in range(6):
        pool.submit(f"user{number}", [HEAVY] * 20)
    victims = {pool.run(10).node.hook.values["ExecuteIOVictim"] for _ in range(120)}
    assert (pool.node.readers, victims) == (5, {None})


def test_a_try_that_has_proved_light_and_turns_heavy_later_is_evicted_like_any_job():
    pool = admitting(DISKS["one head"], 16, evict=True)
    pool.submit("alice", [HEAVY] * 3)
    pool.run(300)
    for number in range(4):
        pool.submit(f"user{number}", [HEAVY._replace(setup_s=600)])
    assert pool.run(590).node.hook.values["ExecuteIOVictim"] is None
    assert pool.run(400).node.hook.values["ExecuteIOVictim"].startswith("slot1_")


def test_no_heavy_user_is_taken_for_new_twice():
    pool = admitting(DISKS["one head"], 16)
    users = [f"{'a.long.name.' * 3}{number}" for number in range(30)]
    for user in users:
        pool.submit(user, endless(random.Random(1), io_s=30))
    parent = pool.run(4500).node.policy.parent(pool.node.view())
    assert min(evaluate("IOHookLoad ?: -1", parent, job(user)) for user in users) > 0.5
    assert evaluate("IOHookLoad ?: -1", parent, job("bob")) == -1
    assert pool.node.hook.output.index("\n-") < 2700


@given(st.text("ab.é1'\\\"+", min_size=1, max_size=9).filter(lambda name: name[0] != "+"))
def test_the_policy_finds_the_load_of_a_user_of_any_name(name):
    node = Startd(Settings(admit=True))
    node.start(1, f"{name}@node")
    node.run(60, {1: 30}, 5)
    assert 0.2 < evaluate("IOHookLoad", node.parent(), job(name)) < 0.5


@pytest.mark.parametrize(
    ("name", "disk"),
    [("14 heavy users", "one head"), ("heavy for 6 s", "one head"), ("15% heavy", "spinning"),
     ("unpack and compute", "sata-ssd")],
)  # fmt: skip
def test_work_against_stock(name, disk):
    stock, ours = (run(name, disk, 1.5, 24, 1, admit) for admit in (False, True))
    assert ours.work_s >= QUEUES[name][2] * stock.work_s
    assert ours.slowdown <= QUEUES[name][3]


def test_a_job_that_awaits_its_turn_under_the_governor_does_not_prove_light():
    node = Startd(Settings(admit=True))
    node.run(30, dict.fromkeys(range(1, 17), 19), 50)
    limits = tuple(Limit("automatic", name, "io.max", "8:0", "", "") for name in node.jobs)
    node.extra["governed"] = Governed(0, limits, ("/e",), "")
    for turn in range(16):
        node.run(10, {n: 270 if n == turn + 1 else 0.2 for n in range(1, 17)}, 3)
    assert (node.values["ExecuteIOHeavyJobs"], node.values["ExecuteIOLightUsers"]) == (16, ())


def test_a_volume_with_a_limit_on_its_iops_is_no_slower_for_several_jobs():
    """Below its limit it answers at once, which promises a throughput that no job can have."""
    node = StackNode()
    node.run(120, sda=[IO(10, 2.5)])
    assert node.share(60, 2, IO(100, 20))["ExecuteIOJobCeiling"] == 3


def test_streams_that_get_less_together_than_one_alone_get_no_company():
    node = StackNode()
    node.share(120, 1, IO(90, 11, size=256 << 10))
    assert node.share(60, 2, IO(60, 33, size=256 << 10))["ExecuteIOJobCeiling"] == 2


@pytest.mark.parametrize("io_s", [6, 40])
def test_a_claim_between_two_jobs_keeps_its_place_under_the_ceiling(io_s):
    settings = Settings(admit=True, min_heavy_jobs=2, max_heavy_jobs=2)
    pool = Pool([Hardware(DISKS["spinning"], 16)], settings, 1)
    pool.submit("alice", endless(random.Random(1), io_s))
    assert max(len(pool.run(1).node.running) for _ in range(3600)) == 2


@pytest.mark.parametrize("seed", range(3))
def test_jobs_of_any_statements_in_any_order_stay_under_the_ceiling(seed):
    settings = Settings(admit=True, min_heavy_jobs=2, max_heavy_jobs=2)
    pool, rng = Pool([Hardware(DISKS["spinning"], 16)], settings, seed), random.Random(seed)
    for _ in range(60):
        is_heavy = rng.random() < 0.5
        stated = rng.choice([TAG, {"ExpectedIOPS": 1e6}]) if is_heavy else {"ExpectedIOPS": 0}
        work = Work(io_s=rng.uniform(5, 40)) if is_heavy else Work(cpu_s=rng.uniform(5, 90))
        pool.submit("alice", [work] * rng.randint(1, 6), **stated)
    assert max(pool.run(1).node.readers for _ in range(1800)) == 2


def test_the_claims_of_a_flood_that_was_removed_are_not_reused_for_the_next():
    node = Startd(Settings(admit=True))
    node.run(200, dict.fromkeys(range(1, 17), 19), 50)
    for number in range(2, 17):
        node.end(number)

    def refused_after(seconds):
        node.run(seconds, {1: 280}, 3.4)
        claimed = node.child(slot(1))
        claimed["DSlotId"] = 9
        return not evaluate("IOHookAdmits", claimed, job())

    assert [refused_after(seconds) for seconds in (10, 20, 40)] == [True, True, False]


def test_ended_jobs_that_the_startd_lists_once_more_are_no_evidence_of_light_ones():
    node = Startd(Settings(admit=True))
    node.run(200, dict.fromkeys(range(1, 17), 19), 50)
    late = {slot(number): node.claims[slot(number)] for number in (4, 14, 15)}
    for number in range(1, 17):
        node.end(number)
    for claims in {}, late, {}:
        node.claims = claims
        node.run(10, {}, 0)
    node.run(60, {}, 0)
    assert len(node.claim(job())) <= 3
