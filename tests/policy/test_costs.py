"""The counters of cost and gain, and the sentence about who is held back."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from condor_io_hook.admin.metrics.families import format_metrics
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.costs import Cost
from tests.loads import Machine, readers
from tests.policy.audit import comparisons
from tests.policy_node import Startd


def total(machine):
    return machine.monitor.directories["/e"].defences.costs.total


def test_each_counter_is_within_a_tenth_of_the_truth():
    for name, count, truth in comparisons(1800, ["spinning"]):
        assert (name, count) == (name, pytest.approx(truth, rel=0.1))
        assert truth > 0


def test_a_light_node_costs_nothing():
    node = Startd(Settings(admit=True, evict=True))
    node.run(150, {1: 1}, 2)
    first_job = total(node)  # which ran alone, on a disk that was not known
    node.run(600, {1: 1}, 2)
    assert total(node) == first_job == Cost(idle_cores=15 * 70)


def test_what_only_watches_is_an_estimate_and_counts_a_victim_once():
    node = Startd()
    node.run(3600, *readers(12, 300))
    cost = total(node)
    assert (cost.idle_cores, cost.throttled_jobs, cost.evicted_cores) == (0, 0, 0)
    assert cost.would_throttle_jobs == pytest.approx(12 * 3600, rel=0.05)
    assert 0 < cost.would_evict_cores < 3600

    text = format_metrics(node.report, True, {"/e": cost._asdict()}).decode()
    values = {
        (s.name, s.labels.get("mode")): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }
    assert values["condor_io_overloaded_seconds_total", None] == cost.overloaded > 3500
    assert values["condor_io_idle_core_seconds_total", "watched"] == cost.would_idle_cores > 0
    assert values["condor_io_idle_core_seconds_total", "enforced"] == 0


@pytest.mark.parametrize("admit", [False, True])
def test_the_refusal_names_whose_jobs_wait_and_only_while_they_do(admit):
    machine = Machine(Settings(admit=admit, protect="watch"))
    assert machine.run(30, {}, 0)["ExecuteIORefusal"] == ""
    sentence = machine.run(300, *readers(12, 300))["ExecuteIORefusal"]
    start = "I/O-heavy jobs wait: the scratch disk is full, with 12 of them"
    assert sentence.startswith(start) if admit else sentence == ""


def test_the_end_of_the_refusal_fits_into_the_ad_whatever_the_names():
    machine = Machine(Settings(admit=True, evict=True))
    for number in range(1, 13):
        machine.start(number, f"{number}{'x' * 70}@node")
    sentence = machine.run(300, *readers(12, 300))["ExecuteIORefusal"]
    assert "after one was evicted" in sentence and "with 12 of them" in sentence
    assert len(sentence.encode()) <= 400


def test_during_a_pause_every_defence_only_watches():
    node = Startd(Settings(admit=True, evict=True, drain=True))
    node.extra["paused_until"] = node.now + 900
    values = node.run(400, *readers(12, 300))
    assert (values["ExecuteIOEnforcing"], values["ExecuteIORefusal"]) == ((), "")
    assert total(node).evicted_cores == 0
    assert f"ExecuteIOPausedUntil = {node.extra['paused_until']}" in node.output

    del node.extra["paused_until"]
    node.run(10, *readers(12, 300))
    assert "ExecuteIOPausedUntil = undefined" in node.output
    assert 'ExecuteIOEnforcing = {"admit","evict","drain"}' in node.output
    node.run(10, *readers(12, 300))
    assert "ExecuteIOPausedUntil" not in node.output


def test_a_pause_keeps_the_bans_and_the_hourly_limit_of_real_evictions_alone():
    node = Startd(Settings(evict=True, evict_per_hour=1))
    assert node.run(300, *readers(12, 300))["ExecuteIOEvictedUsers"] == ("alice@node",)
    node.extra["paused_until"] = node.now + 900
    node.run(60, *readers(12, 300))
    del node.extra["paused_until"]
    values = node.run(600, *readers(12, 300))
    assert (values["ExecuteIOEvictedUsers"], values["ExecuteIOVictim"]) == (("alice@node",), None)

    node = Startd(Settings(evict=True, evict_per_hour=1))
    node.extra["paused_until"] = node.now + 900
    assert node.run(300, *readers(12, 300))["ExecuteIOVictim"]
    del node.extra["paused_until"]
    assert node.run(10, *readers(12, 300))["ExecuteIOEvictedUsers"] == ()
    assert node.run(60, *readers(12, 300))["ExecuteIOVictim"]
