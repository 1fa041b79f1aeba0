"""Attributes of single jobs: few tags, and never another job's values."""

import re

import pytest
from pytest import approx

from condor_io_hook.condor.bindings import classad
from condor_io_hook.node.publish.ads import AdWriter
from tests.governed_node import GovernedNode, greedy
from tests.loads import WATCHING, Machine, slot
from tests.startd import CronAds, evaluate
from tests.trees import io_line

YOUTH_S = 1500  # in which a job gets updates of its own, for its history


class Node(Machine):
    def __init__(self):
        self.cron, self.writer = CronAds(), None
        super().__init__()

    def observe(self):
        values = super().observe()
        self.writer = self.writer or AdWriter(self.settings)
        self.cron.take(self.writer.format(self.report))
        return values

    def slot_ad(self, number):
        started = self.claims[slot(number)].started or self.now - 60
        return self.cron.merge_into(classad.ClassAd({"Name": slot(number), "JobStart": started}))


def test_only_jobs_that_stand_out_have_values():
    node = Node()
    node.run(60, {1: 150, 10: 1}, 3, outside=49)
    heavy = node.slot_ad(1)
    for name, value in {"JobIOPS1": 150, "JobIOPS15": 150, "JobIOShare1": 75}.items():
        assert evaluate(name, heavy) == approx(value, rel=0.01)
    assert "JobIOPS1" not in node.slot_ad(10)


@pytest.mark.parametrize("startd_answers", [True, False])
def test_the_next_job_never_has_the_old_values(startd_answers):
    node = Node()
    node.start(1)
    if not startd_answers:
        node.claims[slot(1)] = node.claims[slot(1)]._replace(started=None)
    node.run(60, {1: 150}, 3)
    inner = node.slot_ad(1)
    assert evaluate("JobIOPS1", inner) == 150
    node.start(1)
    inner["JobStart"] = node.now
    assert evaluate("JobIOPS1", inner) is None
    assert "JobIOPSUsage" not in node.slot_ad(1)
    node.run(30, {1: 0}, 3)
    assert evaluate("JobIOPS1", node.slot_ad(1)) is None


def test_changing_jobs_use_eight_tags_and_a_displaced_job_is_cleared():
    node = Node()
    node.run(60, {0: 100}, 1)
    inner = node.slot_ad(0)
    for wave in range(1, 6):
        for _ in range(6):
            node.run(10, {0: 100, **{10 * wave + n: 1000 * wave for n in range(10)}}, 0.1)
            node.cron.merge_into(inner)
    assert len(node.cron.by_tag) == 1 + 8 + 2  # one has all totals, and one asks for updates
    assert evaluate("JobIOPS1", inner) is None
    assert sum(evaluate("JobIOPS1", node.slot_ad(n)) is not None for n in range(50, 60)) == 8


def test_history_has_the_peak_and_the_average_of_the_whole_run():
    node = Node()
    node.run(100, {1: 200}, 3)
    node.run(900, {1: 0}, 3)
    ad = node.slot_ad(1)
    assert (ad["JobIOPSUsage"], ad["JobIOPSAverageUsage"]) == approx((200, 20))


def test_a_new_hook_retires_the_tags_of_the_one_before():
    node = Node()
    node.run(60, {1: 150}, 3)
    node.writer = AdWriter(node.settings, under_startd=True)
    node.monitor = type(node.monitor)()
    node.run(20, {1: 0}, 3)
    assert "JobIOPS1" not in node.slot_ad(1)


def test_in_copied_trees_falling_counters_are_a_new_job(tree):
    for reads in 0, 5000, 10_000, 10:
        tree.job(1, io_line(reads=reads), stalled_us=reads * 100, cpu_s=reads / 1000)
        tree.snap()
    _, old, new = (ad["Jobs"][0] for ad in tree.ads())
    assert (old["JobIOPS1"], old["JobIOPressure1"], old["CpusUsed1"]) == approx((500, 5, 0.5))
    assert (new["JobIOPS15"], new["StandsOut"]) == (approx(1), False)


def test_a_job_from_before_the_clock_was_set_back_is_still_measured():
    machine = Machine(WATCHING)
    machine.start(1)
    later = dict.fromkeys(("started", "claimed"), machine.now + 3600)
    machine.claims[slot(1)] = claim = machine.claims[slot(1)]._replace(**later)
    for seconds in 60, 7200:  # also once the clock has passed its start again
        values = machine.run(seconds, {1: 200}, 4)
        assert (values["ExecuteIOHeavyJobs"], machine.report.jobs[0].claim) == (1, claim)


def test_on_a_large_node_jobs_take_turns_but_news_goes_at_once():
    node, printed = Node(), []
    node.writer = AdWriter(node.settings, under_startd=True)
    load = {**dict.fromkeys(range(256), 0), **dict.fromkeys(range(7), 100)}
    node.run(YOUTH_S, load, 1)
    node.cron.take = lambda text: printed.append(re.findall(r"^- (job\d)", text, re.M))
    node.run(40, load, 1)
    assert [len(tags) for tags in printed] == [2, 2, 2, 2]
    assert len({tag for tags in printed for tag in tags}) == 7
    node.run(10, {**load, 99: 5000}, 1)
    assert "job7" in printed[-1]


def test_every_throttled_job_gets_its_time_and_the_slots_next_job_does_not():
    node, startd = GovernedNode(throttle=True), CronAds()
    writer = AdWriter(node.settings)
    for jobs in 12, 16:
        node.play(120, greedy(jobs))
        startd.take(writer.format(node.report))
    loads = node.monitor.directories["/e"].jobs.by_slot
    for name, claim in node.claims.items():
        own, later = (
            startd.merge_into(classad.ClassAd({"Name": name, "JobStart": claim.started + n}))
            for n in (0, 500)
        )
        assert own["JobIOThrottledUsage"] == pytest.approx(loads[name].throttled_s, rel=0.05)
        assert (own["JobIOThrottledUsage"] > 60, "JobIOThrottledUsage" in later) == (True, False)


def test_a_throttled_job_keeps_its_time_while_it_takes_an_ended_jobs_tag():
    """If it ended just then, its history would have none."""
    node, startd = GovernedNode(throttle=True), CronAds()
    writer, jobs = AdWriter(node.settings), greedy(12)
    node.play(120, jobs)
    startd.take(writer.format(node.report))
    ended = next(number for number in jobs if slot(number) in node.monitor.top_jobs.slots)
    node.end(ended)
    del jobs[ended]
    for _ in range(3):
        node.play(4, jobs)
        startd.take(writer.format(node.report))
        for name, claim in node.claims.items():
            ad = startd.merge_into(classad.ClassAd({"Name": name, "JobStart": claim.started}))
            assert ad["JobIOThrottledUsage"] > 60


def test_a_large_node_at_rest_prints_one_ad_a_sample_and_all_again_under_load():
    node, printed = Node(), []
    node.writer = AdWriter(node.settings, under_startd=True)
    load = {**dict.fromkeys(range(256), 0), **dict.fromkeys(range(8), 100)}
    node.run(YOUTH_S, load, 0.1)
    node.cron.take = lambda text: printed.append(re.findall(r"^- (\w*) ?update", text, re.M))
    node.run(160, load, 0.1)
    with_totals = [at for at, tags in enumerate(printed) if tags[1:] == ["totals"]]
    assert with_totals == list(range(with_totals[0] % 6, 16, 6))  # once a minute
    but_totals = ([tag for tag in tags if tag != "totals"] for tags in printed)
    assert sorted(but_totals) == [[""]] * 8 + [[f"job{tag}"] for tag in range(8)]
    node.run(100, load, 20)
    (culprit,) = (at for at, job in enumerate(node.report.jobs) if job.culprit_s)
    others = [set(tags) - {"totals", "", f"job{culprit}"} for tags in printed[-2:]]
    assert all({"", f"job{culprit}"} <= set(tags) for tags in printed[-2:])  # its time is news
    assert (max(map(len, others)), others[0] & others[1]) == (2, set())


def resting_node():
    node = Node()
    node.writer, node.printed = AdWriter(node.settings, under_startd=True), []
    take = node.cron.take
    node.cron.take = lambda text: (take(text), node.printed.append(text))
    node.run(200, {**dict.fromkeys(range(1, 257), 0), **dict.fromkeys(range(1, 9), 100)}, 0.1)
    return node


def test_at_rest_one_constraint_keeps_every_jobs_history_from_the_next():
    node = resting_node()
    constrained = {tag for tag, ad in node.cron.by_tag.items() if "SlotMergeConstraint" in ad}
    assert constrained == {
        "",
        "guard",
        "totals",
    }  # the node's own ad passes over slots that have it
    for number in range(1, 9):
        assert evaluate("JobIOPSUsage", node.slot_ad(number)) == approx(100)
        for next_job in {"JobStart": node.now}, {}:
            ad = node.cron.merge_into(classad.ClassAd({"Name": slot(number), **next_job}))
            assert (evaluate("JobIOPSUsage", ad), evaluate("JobIOPS1", ad)) == (None, None)
