"""When the hook asks for an update of the collector, and what it leaves in the startd."""

import random

import pytest

from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.defences.attributes import DEFENCES
from condor_io_hook.node.attribute import names_of
from condor_io_hook.node.publish.ads import LARGE_NODE, AdWriter
from condor_io_hook.node.publish.optional_names import OPTIONAL
from condor_io_hook.node.publish.shared_attributes import SHARED
from tests.loads import WATCHING, Machine, readers
from tests.startd import CronAds, untagged_ads


class Node(Machine):
    """It notes when it has asked, and what the collector got."""

    writer = None

    def observe(self):
        values = super().observe()
        if self.report.has_rates:
            if self.writer is None:
                self.writer, self.asked = AdWriter(self.settings, under_startd=True), []
            self.output = self.writer.format(self.report)
            if any(update for _, update in untagged_ads(self.output)):
                self.asked.append(self.clock - 100)
                self.collector = values
        return values


@pytest.mark.parametrize("iops", [0, 3, 40, 2000])
def test_a_calm_hour_causes_none_after_the_first_ad(iops):
    node, chance = Node(), random.Random(iops)
    for _ in range(360):
        node.run(10, {1: iops * chance.uniform(0.7, 1.3), 2: chance.choice([0, 0, 0, 20])}, 0.1)
    assert node.asked == [10]


@pytest.mark.parametrize("latency_ms", [0.05, 3], ids=["an idle NVMe", "a busy disk"])
@pytest.mark.parametrize("ends_after_s", [60, 70, 600])
def test_the_end_of_a_load_arrives_within_about_a_minute(latency_ms, ends_after_s):
    node = Node()
    assert node.run(ends_after_s, {1: 300}, latency_ms) and node.collector["ExecuteIOPS1"] > 200
    node.run(60, {1: 0}, 0)
    assert node.collector["ExecuteIOPS1"] < 200


@pytest.mark.parametrize(("gap", "gap_s"), [("", 60), ("2m", 120), ("10", 10)])
def test_a_restless_node_keeps_the_gap_and_its_state_is_no_older(gap, gap_s):
    node, chance = Node(parse_settings({"IO_HOOK_UPDATE_GAP": gap})), random.Random(1)
    for _ in range(40):
        load = chance.choice([({}, 0), readers(1, 300), readers(12, 300)])
        for _ in range(chance.randrange(1, 20)):
            is_late = node.run(10, *load)["ExecuteIOState"] != node.collector["ExecuteIOState"]
            assert not is_late or node.clock - 100 - node.asked[-1] < gap_s
    assert min(b - a for a, b in zip(node.asked, node.asked[1:])) == gap_s


@pytest.mark.parametrize("defence", ["false", "true"])
def test_never_asks_for_none_unless_a_defence_needs_them(defence):
    node = Node(parse_settings({"IO_HOOK_UPDATE_GAP": "Never", "IO_HOOK_DRAIN": defence}))
    node.run(60, *readers(1, 300))
    node.run(120, *readers(12, 300))
    assert bool(node.asked) == (defence == "true")


def test_a_new_hook_unsets_what_it_leaves_out_and_the_collector_gets_none_of_that():
    assert set(OPTIONAL) == set(names_of(DEFENCES + SHARED, everything=True))
    earlier, node, seen_by_policy = Node(WATCHING._replace(publish_all=True)), Node(), {}
    for each in earlier, node:
        each.run(10, {1: 100}, 3)
        for text, _ in untagged_ads(each.output):
            seen_by_policy.update(line.split(" = ", 1) for line in text.splitlines())
    last = dict(line.split(" = ", 1) for line in text.splitlines())
    assert {seen_by_policy[name] for name in seen_by_policy.keys() - last.keys()} == {"undefined"}
    assert ("ExecuteIORoom" in seen_by_policy, "ExecuteIORoom" in last) == (True, False)


def test_a_large_nodes_ad_is_copied_into_a_slot_once_unless_it_asks_for_an_update():
    node, ads, jobs = Node(Settings()), CronAds(), dict.fromkeys(range(LARGE_NODE + 1), 2)
    slot = classad.ClassAd({"Name": "slot1_1@node", "JobStart": 1})
    for step in range(3):
        node.run(10, jobs, 3)
        ads.take(node.output)
        assert ads.merge_into(slot)["ExecuteIOUpdateTime"] == node.now
        slot["ExecuteIOPS1"] = -1
        assert (ads.merge_into(slot)["ExecuteIOPS1"] == -1) == (step > 0)
    assert ads.merge_into(classad.ClassAd({"Name": "slot1_2@node"}))["ExecuteIOPS1"] > 200
