"""Admission in a closed loop, on small nodes. benchmarks/queues.py has the whole range."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.queues import QUEUES, endless, run
from benchmarks.simulation import DISKS, TEST_NODE, Hardware, Phase, Pool, Work
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.counts import key_of
from condor_io_hook.defences.expectations import attribute_name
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


@pytest.mark.parametrize(("attributes", "minutes"), [({}, 4), (TAG, 8)])
def test_light_jobs_fill_a_large_node_soon_even_if_tagged(attributes, minutes):
    pool = admitting(DISKS["spinning"], 256)
    pool.submit("bob", [LIGHT] * 256, **attributes)
    assert len(pool.run(60 * minutes).running) == 256


@pytest.mark.parametrize(("disk", "least", "most"), [("sata-ssd", 20, 36), ("nvme", 100, 160)])
def test_the_ceiling_finds_the_knee_of_flash(disk, least, most):
    assert least <= flooded(DISKS[disk], 600, cores=200)[0].node.readers <= most


@pytest.mark.parametrize("how", ["removed", "stopped", "suspended"])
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


@pytest.mark.parametrize(("attributes", "is_asked"), [(TAG, True), ({"ExpectedIOPS": 0}, False)])
def test_the_collector_does_not_keep_an_ad_in_which_reused_claims_count_twice(attributes, is_asked):
    """Such an ad refuses jobs although there is room, and the startd renews it in five minutes."""
    pool = admitting(DISKS["one head"], 2)
    work = Work(io_s=50) if is_asked else Work(cpu_s=100)
    pool.submit("alice", [work] * 200, **attributes)
    hook, asked = pool.run(400).node.hook, 0
    for _ in range(60):
        asked += pool.run(10) and hook.asks_for_update
        assert hook.values["ExecuteIOJobCeiling"] > hook.values["ExecuteIOHeavyJobs"]
    assert (asked >= 5) if is_asked else not asked


def test_a_user_who_understates_gets_one_small_wave_and_is_then_not_believed():
    pool = admitting(DISKS["one head"], 96)
    pool.submit("alice", [Work(io_s=30)] * 500, ExpectedIOPS=0)
    assert max(pool.run(10).node.readers for _ in range(40)) <= 8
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


def test_a_new_user_who_proves_light_gets_the_next_cycle():
    """The new heavy users have had nothing yet, so the negotiator prefers each of them.

    The turn is missed if a claim is between two jobs just then: the startd counts it twice, and
    so lets in fewer of the light jobs than the hook has room for.
    """

    def cores_after_two_cycles(seed):
        pool = Pool([Hardware(DISKS["one head"], 16)], Settings(admit=True), seed)
        for number in range(10):
            pool.submit(f"heavy{number}", [Work(io_s=35)] * 2)
        pool.run(30).submit("bob", [Work(cpu_s=9000)] * 8)
        while not pool.users["bob"].cores:
            pool.tick()
        return pool.run(130).users["bob"].cores

    assert list(map(cores_after_two_cycles, range(10))).count(8) >= 9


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
    parent["ExecuteIOSum"] = classad.ExprTree(
        repr(parent["ExecuteIOSum"]).replace("NewUserRoom", "NewUserRoom = 99; Was")
    )
    assert max(evaluate("IOHookRoom", parent, job(user)) for user in users) < 99
    assert evaluate("IOHookRoom", parent, job("bob")) == 99
    assert pool.node.hook.output.index("\n-") < 2700


@given(st.text("ab.é1@", min_size=1, max_size=9).filter(lambda name: name.count("@") < 2))
def test_the_policy_makes_the_same_key_of_a_user(name):
    ad = Startd(Settings(admit=True)).parent()
    assert evaluate("IOHookUserKey", ad, job(User=name)) == key_of(name)
    ad["ExecuteIOSum"] = classad.ClassAd({attribute_name(f"u{name}"): 0.25})
    assert evaluate("IOHookLearned", ad, job(User=name)) == 0.25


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
    assert (node.values["ExecuteIOHeavyJobs"], node.values["ExecuteIOMixedUsers"]) == (16, ())
    assert node.values["ExecuteIOLightUsers"] == ()


def test_a_volume_with_a_limit_on_its_iops_is_no_slower_for_several_jobs():
    """Below its limit it answers at once, which promises a throughput that no job can have."""
    node = StackNode()
    node.run(120, sda=[IO(10, 2.5)])
    assert node.share(60, 2, IO(100, 20))["ExecuteIOJobCeiling"] == 3


def test_streams_that_get_less_together_than_one_alone_get_no_company():
    node = StackNode()
    node.share(120, 1, IO(90, 11, size=256 << 10))
    assert node.share(60, 2, IO(60, 33, size=256 << 10))["ExecuteIOJobCeiling"] == 2


def test_the_claims_of_a_flood_that_was_removed_are_not_reused_for_the_next():
    node = Startd(Settings(admit=True))
    node.run(200, dict.fromkeys(range(1, 17), 19), 50)
    for number in range(2, 17):
        node.end(number)

    def refused_after(seconds):
        node.run(seconds, {1: 280}, 3.4)
        claimed = node.child(slot(1))
        claimed["DSlotId"] = 9
        return evaluate("IOHookFull", claimed, job())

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
