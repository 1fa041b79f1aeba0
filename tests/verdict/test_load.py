"""ExecuteIOLoad, and the jobs that have been heavy for a while."""

import pytest
from pytest import approx

from condor_io_hook.node.sample import Layer, Measured
from tests.loads import Machine, readers
from tests.stack_node import IO, Does, StackNode

MIB = 1 << 20
# The time of one small read, how many it serves at once, and its bytes a second.
DISKS = {"spinning": (8, 1, 150e6), "array": (8, 6, 600e6), "nvme": (0.1, 48, 3e9)}


def measured(name):
    ms, at_once, bandwidth = DISKS[name]
    node = StackNode(Layer("sda", identity="disk", rotational=ms > 1))
    gain = 1.8 if name == "spinning" else 1  # by sorting a long queue
    large_ms = ms + 1000 * MIB / bandwidth * (6 if name == "array" else 1)
    found = Measured(1, ms, gain * at_once * 1000 / ms, large_ms, bandwidth)
    node.extra["measured"] = {"disk": found}
    return node, found


@pytest.mark.parametrize("name", DISKS)
@pytest.mark.parametrize("times", [0.25, 1, 2, 5])
def test_it_is_the_same_on_any_disk_and_whoever_causes_it(name, times):
    (node, _), (ms, at_once, _) = measured(name), DISKS[name]
    load = IO(min(1, times) * at_once * 1000 / ms, ms * max(1, times))
    values = node.run(60, sda=[load])
    assert [values[f"ExecuteIOLoad{n}"] for n in (1, 5, 15)] == approx([times] * 3, rel=0.05)


def test_a_few_large_requests_fill_a_disk_that_serves_many_small_ones():
    node, found = measured("nvme")
    per_s = found.bandwidth / MIB
    values = node.run(60, sda=[IO(per_s, 2000 / per_s, size=MIB)])
    assert 1.4 < values["ExecuteIOLoad1"] <= 2


def test_in_a_stack_it_is_the_fullest_layers():
    node = StackNode(Layer("md0", ("sda", "sdb")), Layer("sda"), Layer("sdb"))
    node.run(60, md0=[IO(40, 5)], sda=[IO(20, 5)], sdb=[IO(20, 5)])
    values = node.run(600, md0=[IO(220, 28)], sda=[IO(20, 5)], sdb=[IO(200, 30)])
    assert values["ExecuteIOLoad1"] == approx(6, rel=0.02)


def test_it_is_never_low_on_a_disk_that_hangs():
    node, _ = measured("nvme")
    node.run(900)
    assert node.run(10, sda=Does([], in_flight=1))["ExecuteIOLoad1"] == 0  # it has only just come
    assert node.run(10, sda=Does([], in_flight=1))["ExecuteIOLoad1"] > 1
    values = node.run(20, sda=Does([], in_flight=1))
    assert [values[f"ExecuteIOLoad{n}"] for n in (1, 5, 15)] == [10] * 3


def test_a_queue_on_a_disk_that_was_never_seen_is_unknown_with_the_reason():
    values = StackNode().run(60, sda=[IO(8000, 1)])
    assert (values["ExecuteIOLoad1"], "measure" in values["ExecuteIOProblem"]) == (None, True)


def spells(machine, name):
    return {job.slot.partition("@")[0]: job.values[name] for job in machine.report.jobs}


def test_a_job_is_heavy_only_for_as_long_as_it_has_been():
    machine, found = Machine(), []
    for seconds, iops in (20, 150), (100, 150), (30, 0), (20, 150), (70, 0), (600, 12):
        machine.run(seconds, {1: iops}, 5)
        found.append(spells(machine, "JobIOHeavySeconds")["slot1_1"])
    assert found == [10, 110, 110, 130, 0, 0]


def test_one_job_at_a_time_is_the_culprit_and_the_next_begins_at_zero():
    machine = Machine()
    machine.run(60, {1: 20}, 3)
    jobs, latency_ms = readers(7, 300)
    for step in range(30):  # which of them is the heaviest changes all the time
        machine.run(10, {**jobs, 1 + step % 7: 50, 9: 1}, latency_ms)
    ((slot, seconds),) = ((s, n) for s, n in spells(machine, "JobIOCulpritSeconds").items() if n)
    assert 250 <= seconds < 300
    machine.end(number := int(slot[-1]))
    del jobs[number]
    machine.run(20, jobs, latency_ms)
    assert sorted(spells(machine, "JobIOCulpritSeconds").values())[-2:] == [0, 20]
    machine.run(90, {1 + number % 7: 100}, 3)
    assert set(spells(machine, "JobIOCulpritSeconds").values()) == {0}


def test_no_job_is_the_culprit_of_an_overload_from_outside():
    machine = Machine()
    machine.run(60, {1: 20}, 3)
    assert machine.run(600, {1: 20}, 50, outside=280)["ExecuteIOState"] == "Overloaded"
    assert spells(machine, "JobIOCulpritSeconds") == {"slot1_1": 0}
