"""Every job's totals, and the load that an access point works out from them."""

import re

import pytest
from pytest import approx

from condor_io_hook.access_point.learner import ads
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.node.publish.ads import AdWriter
from condor_io_hook.node.publish.attributes import TOTALS
from condor_io_hook.node.publish.usage_table import MOST_BYTES
from tests.governed_node import GovernedNode, greedy
from tests.loads import Machine, slot


def learned_iops(machine, name):
    figures = {row.name.lower(): row.get(machine.report.usage[name]) for row in TOTALS}
    return ads.run_of((1, 0), figures).iops


def test_totals_are_exact_and_begin_anew_with_the_slots_next_job():
    machine = Machine()
    machine.run(10, {1: 5, 2: 0}, 3)
    machine.run(90, {1: 200, 2: 0}, 3)
    heavy, idle = (tuple(row.get(machine.report.usage[slot(n)]) for row in TOTALS) for n in (1, 2))
    assert (heavy, idle) == (approx((100, 54.15, 18_050, 18_050 * 4096)), (100, 0, 0, 0))
    machine.start(1)
    machine.run(10, {1: 1, 2: 0}, 3)
    assert machine.report.usage[slot(1)].all_requests == 10


def test_a_job_that_began_late_in_an_interval_is_measured_from_its_start():
    machine = Machine()
    machine.advance(7, {}, 3)
    machine.advance(3, {1: 100}, 3)
    machine.observe()
    assert machine.report.usage[slot(1)].measured_s == approx(3, abs=0.5)


@pytest.mark.parametrize("latency_ms", [0.1, 8, 40, 150])
@pytest.mark.parametrize("computing_ms", [20, 1000])
def test_the_load_is_the_same_on_a_fast_disk_and_on_a_full_one(latency_ms, computing_ms):
    machine, iops = Machine(), 1000 / (computing_ms + latency_ms)
    machine.run(100, dict.fromkeys(range(20), iops), latency_ms)
    assert learned_iops(machine, slot(1)) == approx(1000 / computing_ms, rel=0.05)


@pytest.mark.parametrize("latency_ms", [10, 30, 400])
def test_a_job_that_does_little_else_is_taken_to_want_all_of_any_disk(latency_ms):
    machine = Machine()
    machine.run(100, dict.fromkeys(range(3), 1000 / (1 + latency_ms)), latency_ms)
    assert learned_iops(machine, slot(1)) == ads.ALL_OF_ANY_DISK


def test_a_throttled_job_does_not_look_light():
    node = GovernedNode(throttle=True)
    node.play(600, greedy(16))
    assert node.report.throttled_jobs
    assert min(learned_iops(node, name) for name in node.claims) > 300


def updates(machine, writer, seconds, jobs):
    """Yield for each sample the slots that it updates alone."""
    for _ in range(seconds // 10):
        machine.run(10, jobs, 3)
        ads = re.findall(
            r"^Slot.*(?=(?:\n\w.*)*\n- \w+ update:true)", writer.format(machine.report), re.M
        )
        yield re.findall(r"slot1_(\d+)", " ".join(ads))


def test_with_a_defence_each_light_job_gets_figures_soon_and_few_at_a_time():
    machine, jobs = Machine(Settings(admit=True)), dict.fromkeys(range(150), 0)
    writer = AdWriter(machine.settings)
    each = list(updates(machine, writer, 1200, jobs))
    assert (len(set().union(*each[:5])), max(map(len, each))) == (150, 32)
    assert sum(map(len, each)) <= 8 * 150
    assert not any(list(updates(machine, writer, 900, jobs))[30:])  # the startd's own suffice


@pytest.mark.parametrize("quiet_s", [0, 30, 250])
def test_by_default_a_job_that_loads_the_disk_for_a_minute_gets_an_update(quiet_s):
    machine = Machine()
    writer = AdWriter(machine.settings)
    assert not any(updates(machine, writer, quiet_s, {1: 0, 2: 0}))
    assert set().union(*updates(machine, writer, 60, {1: 50, 2: 0})) == {"1"}


def test_by_default_they_come_at_most_once_in_the_gap_and_end_where_the_startds_own_suffice():
    machine = Machine()
    each = list(updates(machine, AdWriter(machine.settings), 3600, dict.fromkeys(range(20), 10)))
    times = [10 * number for number, slots in enumerate(each) if slots]
    assert (min(b - a for a, b in zip(times, times[1:])), times[-1] < 1500) == (60, True)


def test_never_asks_for_none():
    machine = Machine(parse_settings({"IO_HOOK_UPDATE_GAP": "never"}))
    assert not any(updates(machine, AdWriter(machine.settings), 300, {1: 50}))


def test_quiet_jobs_get_no_update_of_their_own_and_the_table_fits_in_a_line():
    machine = Machine()
    machine.run(20, dict.fromkeys(range(2500), 0.01), 3)
    writer = AdWriter(machine.settings)
    writer.format(machine.report)
    text = writer.format(machine.report)
    assert "update:true" not in text
    assert 0.9 * MOST_BYTES < max(map(len, text.splitlines())) < 64 << 10
