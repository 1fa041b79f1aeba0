"""What is known of a disk: across reboots, from a measurement, and when it declines."""

import json
import random

import pytest
from pytest import approx

from benchmarks.verdict_sweep import Volume, ads_of_a_volume, overloaded_part, says_declined, sweep
from condor_io_hook.node.sample import Layer, Measured
from tests.stack_node import IO, Does, StackNode
from tests.verdict.test_any_disk import at, jobs, volume

# The latency alone, and the requests that it serves at once.
DISKS = {"array": (8, 12), "cloud volume": (1, 3), "ssd": (0.1, 8)}


def known_disk(ms, measured=False, **layer):
    node = StackNode(Layer("sda", identity="serial 1", **layer))
    if measured:
        node.extra["measured"] = {"serial 1": Measured(1, ms)}
    node.share(120, 1, at(1, ms))
    return node


class TestAcrossAReboot:
    @pytest.mark.parametrize("disk", DISKS)
    def test_a_flood_is_an_overload_from_the_start(self, disk):
        ms, at_once = DISKS[disk]
        node = known_disk(ms)
        node.reboot()
        assert node.values["ExecuteDeviceBestLatency"] == approx(ms, rel=0.01)
        values = node.share(20, 8, at(5 * at_once, 5 * ms))
        assert (node.states, values["ExecuteIOSlowdown1"]) == (["Overloaded"], approx(5, rel=0.01))

    @pytest.mark.parametrize("reboot", [True, False])
    def test_another_disk_under_the_name_starts_afresh_and_does_not_keep_up(self, reboot):
        node = known_disk(0.1)
        node.storage = node.storage._replace(layers=(Layer("sda", identity="serial 2"),))
        if reboot:
            node.reboot()
        values = node.share(120, 8, at(12, 8))
        assert (values["ExecuteIOState"], values["ExecuteDeviceBestLatency"]) == ("Busy", None)
        assert "is not known" in values["ExecuteIOReason"]
        assert "keeps up" not in values["ExecuteIOReason"]

    def test_a_file_that_is_read_late_still_counts(self):
        remembered = known_disk(1).monitor.known_devices()
        node = StackNode(Layer("sda", identity="serial 1"))
        node.share(60, 8, at(15, 5))
        node.extra["remembered"] = remembered
        assert node.share(60, 8, at(15, 5))["ExecuteIOState"] == "Overloaded"

    @pytest.mark.parametrize(("serial", "state"), [("S1", "Overloaded"), ("S2", "Busy")])
    def test_replay_knows_the_disk_under_another_name(self, tree, serial, state):
        def load(name, queue, ms):
            for step in range(6):
                waited = 10_000 * queue * step
                tree.disk(name, int(waited / ms), wait=waited, queue=waited, busy=10_000 * step)
                tree.snap()

        tree.device("sdb", "8:16", files={"device/serial": "S1", "size": "9999"})
        tree.mount("/scratch", "8:16", "xfs", "/dev/sdb")
        load("sdb", 1, 1)
        tree.clock = 50
        tree.write("proc/sys/kernel/random/boot_id", "second-boot\n")
        tree.write(f"{tree.paths['sdb']}/device/serial", "S3\n")
        tree.device("sdc", "8:32", files={"device/serial": serial, "size": "9999"})
        tree.mount("/scratch", "8:32", "xfs", "/dev/sdc")
        load("sdc", 15, 5)
        assert json.loads(tree.replay("--json").splitlines()[-1])["ExecuteIOState"] == state

    def test_the_sweep(self):
        """benchmarks/verdict_sweep.py has the whole of it."""
        counts = sweep(devices=12, seed=3, shapes=["mix", "constant"], past="light")
        assert overloaded_part(counts, "over 4") >= 0.98
        assert overloaded_part(counts, "under 2") <= 0.005


class TestAMeasurement:
    @pytest.fixture
    def node(self):
        node = StackNode(Layer("sda", identity="serial 1"))
        node.extra["measured"] = {"serial 1": Measured(1, 8.0, 750.0, 20.0, 300e6)}
        return node

    @pytest.mark.parametrize(("kind", "size"), [("reads", 4096), ("writes", 1 << 18)])
    @pytest.mark.parametrize(("queue", "state"), [(10, "Busy"), (30, "Overloaded")])
    def test_it_speaks_for_other_requests_too(self, node, kind, size, queue, state):
        assert node.share(30, 8, at(queue, 8 * queue / 6, kind, size))["ExecuteIOState"] == state

    def test_but_not_for_writes_that_a_cache_takes(self, node):
        assert node.share(120, 8, at(30, 0.2, "writes"))["ExecuteIOState"] == "Busy"

    def test_reads_from_a_cache_do_not_undo_it(self, node):
        node.share(3600, 1, at(1, 0.05))
        values = node.share(120, 4, at(4, 8))
        assert (node.states, values["ExecuteDeviceBestLatency"]) == (["Busy"], 8)


class TestADiskThatStaysSlow:
    def days(self, node, load):
        for _ in range(3 * 24):
            node.advance(3600, jobs(2, load), {"sda": [load]})
            node.observe()
        return node.values

    def test_it_is_named_until_the_admin_accepts_it(self):
        node = known_disk(10, measured=True)
        values = self.days(node, at(1, 60))
        assert (values["ExecuteIOState"], values["ExecuteDeviceDecline"]) == ("Overloaded", 6)
        assert values["ExecuteDeviceBestLatency"] == approx(10)
        assert values["ExecuteIOSlowdown1"] == approx(6, rel=0.01)
        assert values["ExecuteIOOverloadedPercent"] > 99
        node.reboot()
        assert "6 times as long as it once did" in node.run(20)["ExecuteIOReason"]

        node.extra["measured"] = {"serial 1": Measured(time=5)}
        for _ in range(2):
            values = node.share(120, 1, at(1, 60))
            assert (values["ExecuteIOState"], values["ExecuteDeviceDecline"]) == ("Busy", None)
            assert values["ExecuteDeviceBestLatency"] == approx(60, rel=0.01)
            node.reboot()

    def test_a_smaller_fall_is_no_overload_and_is_named_too(self):
        values = self.days(known_disk(1, measured=True), at(1, 3))
        assert (values["ExecuteIOState"], values["ExecuteDeviceDecline"]) == ("Busy", 3)
        assert "3 times as long as it once did" in values["ExecuteIOReason"]
        assert "keeps up" not in values["ExecuteIOReason"]

    def test_so_is_one_that_creeps(self):
        node = known_disk(10)
        for step in range(20):
            node.share(600, 1, at(1, 10 * 1.12**step))
        assert "itself has become slow" in node.values["ExecuteIOReason"]

    def test_a_spinning_disk_is_not_held_to_what_its_cache_did(self):
        node = known_disk(0.1, rotational=True)
        values = node.share(3600, 1, at(1, 9))
        assert (node.states, values["ExecuteDeviceDecline"]) == (["Busy"], None)
        assert values["ExecuteDeviceBestLatency"] == approx(9, rel=0.02)

    @pytest.mark.parametrize("kind", ["reads", "writes"])
    @pytest.mark.parametrize(("writers", "iops"), [(3, 100), (3, 600), (1, 100), (16, 100)])
    def test_a_volume_whose_credits_end_never_keeps_up(self, kind, writers, iops):
        node = StackNode()
        node.share(300, writers, at(writers, 1, kind))
        node.share(20, writers, IO(iops, 1000 * writers / iops, kind))
        for _ in range(12):
            values = node.share(300, writers, IO(iops, 1000 * writers / iops, kind))
            assert values["ExecuteIOState"] in ("Busy", "Overloaded")
            assert "keeps up" not in values["ExecuteIOReason"]


class TestASoundDisk:
    @pytest.mark.parametrize("past", ["measured", "none"])
    @pytest.mark.parametrize("volume", [Volume(0.3, 300, 40e6), Volume(1.4, 100, 1e8)], ids=str)
    def test_a_limit_on_its_iops_is_no_decline(self, past, volume):
        ads = list(ads_of_a_volume(volume, past, random.Random(1), flood_s=1800))
        assert not any(map(says_declined, ads))
        assert {ad["ExecuteIOState"] for ad in ads[-29:]} == {"Overloaded"}
        assert "jobs cause 100%" in ads[-1]["ExecuteIOReason"]
        assert ads[-1]["ExecuteIOSlowdown1"] == approx(ads[-25]["ExecuteIOSlowdown1"], rel=0.2)

    @pytest.mark.parametrize("measured", [True, False])
    @pytest.mark.parametrize("cached_ms", [0.01, 0.1])
    def test_nor_is_the_end_of_reads_from_a_cache(self, measured, cached_ms):
        node = known_disk(0.4, measured, rotational=False)
        node.share(600, 1, at(1, cached_ms))
        assert not any(says_declined(node.share(60, 1, at(1, 0.4))) for _ in range(30))
        assert node.states == ["Busy"]

    def test_nor_are_reads_that_wait_for_large_writes(self):
        node = known_disk(4, measured=True)
        values = node.share(1800, 2, IO(5, 20), IO(36, 25, "writes", 1 << 20))
        assert not says_declined(values)


@pytest.mark.parametrize("earlier", [(), (2, 4), (3, 6, 12), (12, 6, 3), (2, 3, 4, 5)], ids=str)
@pytest.mark.parametrize("at_once", [1, 2, 4])
def test_a_disk_that_is_not_known_never_keeps_up(earlier, at_once):
    node = StackNode()
    for queue in *earlier, 6:
        values = node.share(60, 6, at(queue, 19 / 6 * max(at_once, queue)))
        assert values["ExecuteDeviceBestLatency"] or "keeps up" not in values["ExecuteIOReason"]


class TestNeverHealthyWhenSick:
    @pytest.mark.parametrize("ms", [22, 62])
    def test_five_ssds_that_were_never_seen(self, ms):
        members = [f"sd{letter}" for letter in "abcde"]
        each, top = IO(2100, ms, size=512 << 10), IO(10_500, 0, size=512 << 10)
        node = volume(1, tuple(members), "md0")
        values = node.run(60, jobs(8, top), md0=[top], **{name: [each] for name in members})
        assert values["ExecuteIOState"] == "Overloaded"

    @pytest.mark.parametrize("as_on_el8", [False, True])
    @pytest.mark.parametrize(("per_s", "busy"), [(1, None), (1, 1), (50, 1)])
    def test_a_trickle_hides_no_hang(self, per_s, busy, as_on_el8):
        """There a request adds to the queue's time while it waits."""
        node, trickle = volume(name="bcache0"), [IO(per_s, 0.2)]
        for _ in range(6):
            node.counters["bcache0"]["queue_ms"] += 400_000 if as_on_el8 else 0
            values = node.run(10, bcache0=Does(trickle, busy, in_flight=40), sda=trickle)
        assert (values["ExecuteIOState"], values["ExecuteIOReason"][:7]) == ("Stalled", "bcache0")

    @pytest.mark.parametrize(
        "does", [Does([IO(20, 2)], 0.01, 30), Does([IO(9000, 0.1)], 1, 40), Does([IO(1, 1)], 0, 1)]
    )
    def test_bursts_that_we_meet_and_a_counter_that_leaks_are_no_hang(self, does):
        node = StackNode()
        node.run(120, sda=does)
        assert "Stalled" not in node.states

    def test_a_flood_is_not_healthy_after_a_stall(self):
        node = known_disk(5)
        node.run(60, sda=Does([], in_flight=12))
        node.share(60, 8, at(12, 60))
        assert node.states == ["Busy", "Stalled", "Overloaded"]

    @pytest.mark.parametrize(("queue", "hidden"), [(2, False), (4, True)])
    def test_a_short_queue_of_tags_is_named(self, queue, hidden):
        reason = known_disk(3, tags=4).share(60, 8, at(queue, 3))["ExecuteIOReason"]
        assert ("its 4 tags" in reason, "keeps up" in reason) == (hidden, not hidden)
