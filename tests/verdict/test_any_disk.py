"""Cases rebuilt from public reports, and others of their kinds."""

import pytest
from pytest import approx

from benchmarks.verdict_sweep import overloaded_part, sweep
from condor_io_hook.node.sample import Layer, Measured
from tests.stack_node import IO, Does, StackNode

formats = pytest.mark.parametrize("apart", [True, False], ids=["timed apart", "timed as one"])


def at(queue, ms, kind="reads", size=4096):
    """So many requests in flight, each for so long."""
    return IO(1000 * queue / ms, ms, kind, size)


def volume(copies=1, disks=("sda",), name="dm-0"):
    return StackNode(Layer(name, disks, copies), *map(Layer, disks))


def jobs(count, io):
    return {number: [io._replace(per_s=io.per_s / count)] for number in range(1, count + 1)}


class TestTheCurve:
    @formats
    @pytest.mark.parametrize("points", [((9, 47e3), (25, 58e3)), ((25, 58e3),)])
    def test_more_requests_that_bring_no_more_work_are_an_overload(self, apart, points):
        node = StackNode(timed_apart=apart)
        for queue, iops in (*points, (51, 60e3)):
            node.share(60, 8, IO(iops, 1000 * queue / iops))
            assert queue > 9 or node.states == ["Busy"]
        assert node.states[-1] == "Overloaded"
        assert node.values["ExecuteIOJobCeiling"] <= 8

    @pytest.mark.parametrize(("kind", "size", "ms"), [("writes", 512, 3000), ("reads", 4, 400)])
    def test_a_longer_queue_that_buys_work_excuses_no_wait_of_seconds(self, kind, size, ms):
        node = StackNode()
        for queue, longer in (12, 1), (20, 1.2), (30, 1.5):
            node.share(40, 8, at(queue, ms * longer, kind, size << 10))
        assert node.states == ["Overloaded"]

    @formats
    @pytest.mark.parametrize("read_part", [0.02, 0.3, 0.9])
    def test_a_change_of_mix_is_no_slowdown(self, apart, read_part):
        node = StackNode(timed_apart=apart)
        node.share(120, 5, at(5, 0.1, "writes"))
        node.share(120, 5, at(5, 6))
        iops = 5000 / (6 * read_part + 0.1 * (1 - read_part))
        node.share(120, 5, IO(iops * read_part, 6), IO(iops * (1 - read_part), 0.1, "writes"))
        assert node.states == ["Busy"]

    def test_nor_are_larger_requests(self):
        node = StackNode()
        for queue, ms, size in (1, 0.1, 4), (16, 0.11, 4), (8, 0.4, 128), (6, 2, 1024):
            node.share(120, 4, at(queue, ms, size=size << 10))
        assert node.states == ["Busy"]

    def test_a_disk_that_was_full_with_small_reads_is_so_with_large_writes(self):
        node = StackNode()
        for queue in 1, 3, 1:
            node.share(120, 4, at(queue, 0.5 * queue))
        assert node.share(60, 4, at(12, 24, "writes", 1 << 20))["ExecuteIOState"] == "Overloaded"

    @pytest.mark.parametrize("ms", [0.05, 0.5, 8])
    def test_the_slowdown_is_one_scale_for_every_disk(self, ms):
        node = StackNode()
        assert node.share(60, 4, at(3, 3 * ms))["ExecuteIOSlowdown1"] is None
        assert node.share(300, 1, at(1, ms))["ExecuteIOSlowdown1"] == approx(1, rel=0.02)
        assert node.share(400, 4, at(20, 7 * ms))["ExecuteIOSlowdown1"] == approx(7, rel=0.02)
        assert node.run(400)["ExecuteIOSlowdown1"] == approx(1, rel=0.02)

    def test_one_interval_that_shows_too_little_leaves_the_slowdown_defined(self):
        node = StackNode()
        for seconds, queue in (60, 2), (120, 4), (10, 2):
            node.share(seconds, 4, at(queue, 10 * queue))
        assert node.values["ExecuteIOSlowdown1"] == approx(3, rel=0.1)

    def test_a_week_of_overload_never_becomes_normal(self):
        node = StackNode()
        node.share(60, 1, at(1, 0.1))
        for hour in range(7 * 24):
            load = at(64 + hour % 3 * 32, 0.1 * (8 + hour % 3 * 4))
            node.advance(3600, jobs(4, load), {"sda": [load]})
            node.observe()
        assert (node.states, node.values["ExecuteIOSlowdown1"]) == (
            ["Busy", "Overloaded"],
            approx(16),
        )

    @pytest.mark.parametrize("queues", [(1,), (8, 16)], ids=["light", "never light"])
    @pytest.mark.parametrize("factor", [4, 1 / 4])
    def test_it_follows_a_disk_that_changes(self, factor, queues):
        node = StackNode()
        node.share(300, 1, at(1, 1))
        for queue in queues * (20 // len(queues)):
            node.share(90, 4, at(queue, factor))
        assert node.values["ExecuteIOSlowdown1"] == approx(1, abs=0.3)
        assert node.share(120, 4, at(12, factor))["ExecuteIOState"] == "Busy"
        assert node.share(120, 4, at(100, 5 * factor))["ExecuteIOState"] == "Overloaded"

    def test_the_sweep(self):
        """benchmarks/verdict_sweep.py has the whole of it."""
        counts = sweep(devices=12, seed=3, shapes=["jump", "waves"])
        assert overloaded_part(counts, "over 4", "seen") >= 0.95
        assert overloaded_part(counts, "under 2", "varied") <= 0.01


class TestBadCounters:
    @pytest.fixture
    def node(self):
        node = StackNode()
        node.share(120, 1, at(1, 5))
        return node

    @pytest.mark.parametrize(
        ("field", "change"),
        [("reads", 10**9), ("reads", -1000), ("wait_ms", -9000), ("wait_ms", 10**7),
         ("queue_ms", 10**8), ("busy_ms", 10**6), ("read_bytes", 10**15), ("wait_ms", 2**32)],
    )  # fmt: skip
    def test_they_never_enter_the_curve(self, node, field, change):
        node.counters["sda"][field] += change
        node.share(10, 1, at(1, 5))
        assert node.share(400, 8, at(8, 40))["ExecuteIOSlowdown1"] == approx(8, rel=0.02)

    def test_a_replaced_disk_starts_afresh(self, node):
        node.counters["sda"] = dict.fromkeys(node.counters["sda"], 0.0)
        values = node.share(120, 8, at(8, 16))
        assert (values["ExecuteIOState"], values["ExecuteIOSlowdown1"]) == ("Busy", None)


class TestTheStack:
    @pytest.mark.parametrize("below", [0.2, 150])
    def test_work_below_hides_no_hang(self, below):
        node = volume()
        node.run(60, jobs(2, IO(10)), dm_0=[IO(10, 5)], sda=[IO(10, 5)])
        values = node.run(60, dm_0=Does([], in_flight=40), sda=[IO(below, 5, "writes")])
        assert (values["ExecuteIOState"], values["ExecuteIOReason"][:5]) == ("Stalled", "dm-0 ")

    def test_the_lowest_layer_that_hangs_is_named(self):
        node = StackNode(Layer("dm-1", ("md0",)), Layer("md0", ("sda",)), Layer("sda"))
        held = Does([], in_flight=4)
        assert node.run(60, dm_1=held, md0=held)["ExecuteIOReason"].startswith("md0 holds")

    def test_a_suspended_volume_counts_no_request(self, tree):
        tree.device("dm-0", "253:0", on=["sdf2"], files={"dm/name": "v-s", "dm/suspended": "1"})
        tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/v-s")
        for step in range(5):
            tree.disk("sdf", reads=900 * step, wait=900 * step, queue=900 * step)
            tree.snap()
        assert tree.last()["ExecuteIOReason"].startswith("dm-0 (v-s) is suspended")

    @pytest.mark.parametrize("seen_light", [True, False])
    def test_the_queue_can_be_in_a_volume_above_idle_disks(self, seen_light):
        node = volume(8, ("sda", "sdb"))
        light, full, below = (
            IO(500, 0.5, "writes"),
            IO(6560, 156, "writes"),
            [IO(8000, 0.031, "writes")],
        )
        node.run(60 * seen_light, jobs(4, light), dm_0=[light], sda=[IO(600, 0.03, "writes")])
        values = node.run(180, jobs(4, full), dm_0=[full], sda=below, sdb=below)
        assert (values["ExecuteIOState"], values["ExecuteIOReason"][:13]) == (
            "Overloaded",
            "dm-0 has 1023",
        )
        assert "jobs cause 100%" in values["ExecuteIOReason"]

    def test_a_volume_that_only_shows_its_disks_queue_is_not_named(self):
        load = at(16, 100)
        reason = volume().run(60, jobs(4, load), dm_0=[load], sda=[load])["ExecuteIOReason"]
        assert reason.startswith("sda has 16")

    def test_one_counter_of_a_volume_proves_nothing(self):
        node, load = volume(), at(11, 1151, "writes")
        node.run(60, jobs(4, load), dm_0=[load._replace(ms=1)], sda=[IO(2, 1, "writes")])
        node.run(120, jobs(4, load), dm_0=Does([load], busy=0.002), sda=[IO(2, 1, "writes")])
        assert (node.states, node.values["ExecuteIOSlowdown1"]) == (["Healthy"], approx(1))


class TestBlame:
    def test_parity_is_the_jobs_load(self):
        members = "sda", "sdb", "sdc", "sdd"
        each = [IO(1021, 30), IO(1021, 30, "writes")]
        top = IO(2847, 0, "writes")
        values = volume(6, members, "md0").run(
            60, jobs(8, top), md0=[top], **dict.fromkeys(members, each)
        )
        assert "jobs cause 100% of the load" in values["ExecuteIOReason"]

    @pytest.mark.parametrize(
        ("journal", "blamed"), [(200, "jobs cause 100%"), (900, "90% of the load comes")]
    )
    def test_so_is_the_journal_but_no_other_writer(self, journal, blamed):
        disk = [IO(100 + journal, 60, "writes")]
        assert (
            blamed
            in StackNode().run(60, jobs(8, IO(100, 0, "writes")), sda=disk)["ExecuteIOReason"]
        )

    def test_another_volume_on_the_disk_is_outside_load(self):
        ours = IO(20, 100)
        values = volume().run(60, jobs(2, ours), dm_0=[ours], sda=[IO(200, 100)])
        assert "sda has 20" in values["ExecuteIOReason"]
        assert "90% of the load comes from outside" in values["ExecuteIOReason"]

    def test_and_so_is_one_beside_ours_on_an_array(self):
        node = StackNode(
            Layer("dm-0", ("md0",)), Layer("md0", ("sda", "sdb"), 2), Layer("sda"), Layer("sdb")
        )
        ours, every = IO(20, 100, "writes"), [IO(200, 100, "writes")]
        values = node.run(60, jobs(2, ours), dm_0=[ours], md0=every, sda=every, sdb=every)
        assert "90% of the load comes from outside" in values["ExecuteIOReason"]

    def test_a_scrub_blames_no_job_and_is_no_stall(self):
        scrub = [at(1, 3, size=1 << 19)]
        values = volume(2, ("sda", "sdb"), "md0").run(
            120, jobs(2, IO(1)), md0=[IO(1)], sda=scrub, sdb=scrub
        )
        assert values["ExecuteIOState"] == "Busy"
        assert "outside HTCondor" in values["ExecuteIOReason"]

    @pytest.mark.parametrize(
        ("victims", "state"), [(0, "Busy"), (1, "Overloaded"), (8, "Overloaded")]
    )
    def test_one_deep_queue_is_an_overload_only_if_others_wait(self, victims, state):
        node, sent = StackNode(), {0: [IO(98)], **(jobs(victims, IO(victims)) if victims else {})}
        values = node.run(300, sent, sda=[IO(98 + victims, 650)])
        assert (values["ExecuteIOState"], values["ExecuteIOHeavyUsers"]) == (state, ("user0@node",))
        assert (values["ExecuteIOHeavyJobs"], "of user0@" in values["ExecuteIOReason"]) == (1, True)

    @pytest.mark.parametrize(
        ("was_ms", "ms", "queue", "measured"),
        [(10, 434, 2, False), (0.2, 12, 1, True), (10, 2200, 10, False)],
    )
    def test_a_disk_that_has_become_slow_blames_no_job(self, was_ms, ms, queue, measured):
        """Unless the 0.2 ms were measured, they may have been a cache's."""
        node = StackNode(Layer("sda", identity="1"))
        node.extra["measured"] = {"1": Measured(1, was_ms)} if measured else {}
        node.share(300, 1, at(1, was_ms))
        values = node.share(1800, queue, at(queue, ms))
        assert (node.states, values["ExecuteIOVictim"]) == (["Busy", "Overloaded"], None)
        assert values["ExecuteIOReason"].startswith("sda itself has become slow")
        assert "job" not in values["ExecuteIOReason"]
        assert node.share(120, 1, at(1, was_ms))["ExecuteIOState"] == "Busy"

    def test_streams_that_make_a_disk_seek_are_the_jobs_doing(self):
        node = StackNode()
        node.share(120, 1, at(1, 1, size=1 << 17))
        assert (
            "jobs cause 100%" in node.share(120, 16, at(16, 160, size=1 << 17))["ExecuteIOReason"]
        )


class TestAllThatOccupiesADisk:
    def test_busy_time_is_no_more_than_the_queue(self):
        load = IO(7497, 0.03, "writes")
        values = StackNode().run(60, jobs(2, load), sda=Does([load], busy=1))
        assert (values["ExecuteIOState"], values["ExecuteDeviceBusy1"]) == (
            "Healthy",
            approx(22.5, abs=0.1),
        )

    @formats
    def test_discards(self, apart):
        values = StackNode(timed_apart=apart).run(60, sda=[IO(10, 100, "discards")])
        assert values["ExecuteIOState"] == "Busy"
        assert "discards of 100 ms" in values["ExecuteIOReason"]

    def test_a_flush_counts_once(self):
        values = StackNode().run(60, sda=[IO(90, 10.1, "writes"), IO(90, 10, "flushes")])
        assert values["ExecuteDeviceQueue1"] == approx(0.909)
        assert "flushes of 10 ms" in values["ExecuteIOReason"]

    def test_the_columns_of_discards_and_flushes_are_read(self, tree):
        for step in range(4):
            ms = 10_000 * step
            tree.rows["sdf"] = f"8 80 sdf {'0 ' * 9}{ms} {ms} {100 * step} 0 8 {ms} 0 0"
            tree.snap()
        assert "discards of 100 ms" in tree.ads()[-1]["ExecuteIOReason"]

    @pytest.mark.parametrize(("burst_s", "every_s"), [(1, 10), (4, 10), (10, 40)])
    def test_bursts_on_a_disk_that_is_idle_between_them(self, burst_s, every_s):
        node = StackNode()
        node.share(60, 1, IO(10, 5))
        load = IO(20 * burst_s, 640)
        for _ in range(12):
            node.run(10, jobs(4, load), sda=Does([load], busy=burst_s / 10, in_flight=0))
            node.run(every_s - 10)
        assert "Overloaded" not in node.states


@pytest.mark.parametrize("first", [1.7, 2.6, 2.9])
@pytest.mark.parametrize(
    "queue, busy", [(2.4, 0.47), (2.9, 0.53), (3.3, 0.73), (3.1, 0.6), (4.0, 0.84)]
)
def test_bursts_that_a_limited_volume_lets_through_are_no_gain_in_throughput(first, queue, busy):
    """The governor releases requests in bursts, and a volume of 100 IOPS has saved up for them."""
    node = StackNode()
    jobs = {number: [IO(100 / 6)] for number in range(1, 7)}
    for seconds, depth, part in (10, first, 0.91), (10, 4.3, 0.97), (20, queue, busy), (60, 6, 1):
        values = node.run(seconds, jobs, sda=Does([IO(100, 10 * depth)], part))
    assert values["ExecuteIOState"] == "Overloaded"


@pytest.mark.parametrize("first", [(1.8, 0.14), (2.6, 0.31), (3.1, 0.45)])
@pytest.mark.parametrize("ms, busy", [(16, 0.37), (23, 0.45), (28, 0.52), (33, 0.6)])
def test_bursts_after_a_short_start_prove_neither_a_best_nor_a_knee(first, ms, busy):
    """The jobs start late in a sample, so the bursts keep the volume busier than they did."""
    node, (depth, part) = StackNode(), first
    node.run(10, jobs(6, IO(100 * part)), sda=Does([IO(100 * part, 10 * depth)], part))
    node.run(30, jobs(6, IO(100)), sda=Does([IO(100, ms)], busy))
    values = node.run(60, jobs(6, IO(100)), sda=Does([IO(100, 60)], 1))
    assert (values["ExecuteIOState"], values["ExecuteDeviceBestLatency"]) == ("Overloaded", None)
