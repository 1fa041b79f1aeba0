"""The governor's plans against a model of the disk, and its writer on plain files."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import DISKS, TEST_NODE
from condor_io_hook.governor import io_max
from condor_io_hook.governor.plan import Planner
from condor_io_hook.publish.limits import describe
from condor_io_hook.sample import Governed
from condor_io_hook.settings.knobs import Settings, parse_settings
from tests.governed_node import STEP_S, GovernedNode, greedy
from tests.loads import Machine, readers, slot


@pytest.mark.parametrize(
    ("disk", "jobs"), [(TEST_NODE, 16), (DISKS["spinning"], 40), (DISKS["sata-ssd"], 100)]
)
def test_the_queue_goes_and_the_throughput_stays(disk, jobs):
    node = GovernedNode(disk, throttle=True, evict=True)
    node.play(120, greedy(jobs))
    node.play(600, greedy(jobs))
    latency_ms, iops = node.lately(600)
    assert latency_ms <= disk.latency_ms(jobs) / 3
    assert iops >= 0.85 * disk.best_iops
    assert node.values["ExecuteIOThrottled"] is True
    assert node.values["ExecuteIOVictim"] is None
    # Admission must not take the quiet disk for an idle one.
    assert node.values["ExecuteIOHeavyJobs"] == jobs > node.values["ExecuteIOJobCeiling"]


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_the_limit_follows_the_disks_speed(factor):
    node = GovernedNode(throttle=True)
    node.play(200, greedy(16))
    node.model = TEST_NODE._replace(best_iops=300 * factor)
    node.play(180, greedy(16))
    latency_ms, iops = node.lately(60)
    assert iops >= 0.8 * 300 * factor
    assert latency_ms < node.model.latency_ms(16) / 3


@pytest.mark.parametrize(
    "left", [dict.fromkeys(range(1, 17), 0), {**dict.fromkeys(range(1, 17), 0), 1: 10**9, 2: 10**9}]
)
def test_the_limit_is_lifted_when_the_need_passes(left):
    node = GovernedNode(throttle=True)
    node.play(200, greedy(16))
    node.play(180, left)
    assert (node.limits, node.values["ExecuteIOThrottled"]) == ([], False)


def test_jobs_that_were_short_of_cpu_do_not_come_back_to_a_wider_limit():
    node = GovernedNode(throttle=True)
    node.play(80, greedy(16))
    node.play(24, dict.fromkeys(range(1, 17), 9))
    node.play(20, greedy(16))
    assert node.lately(20)[0] < 5


def test_jobs_that_turn_heavy_later_join_the_limit():
    node = GovernedNode(throttle=True)
    node.play(100, {**dict.fromkeys(range(1, 17), 0), **greedy(5)})
    node.play(60, greedy(16))
    assert len(node.limits) == 16
    assert node.lately(30)[0] < 5


def test_light_and_exempt_jobs_bear_no_limit():
    node = GovernedNode(throttle=True)
    node.start(1, exempt=True)
    node.play(300, {**greedy(9), 10: 1})
    assert {limit.target for limit in node.limits} == set(map(slot, range(2, 10)))
    assert "on each of slot1_2, " in describe(node.limits)[0]


def test_nothing_is_limited_unless_a_knob_says_so():
    node = GovernedNode()
    node.play(300, greedy(16))
    assert node.limits == []


@pytest.mark.parametrize(("seconds", "evicts"), [(320, False), (380, True)])
def test_eviction_waits_until_throttling_has_failed(seconds, evicts):
    node = Machine(Settings(throttle=True, evict=True))
    node.extra = {"governed": Governed(0, (), ("/e",), "")}
    assert bool(node.run(seconds, *readers(16, 300))["ExecuteIOVictim"]) == evicts


def test_background_jobs_get_only_the_spare_disk():
    node = GovernedNode(background="true")
    for number in 1, 2, 3:
        node.start(number, background=True)
    node.play(60, greedy(3))
    assert {limit.file for limit in node.limits} == {"cpu.idle"}
    assert "htcondor" in {limit.target for limit in node.limits}
    node.play(60, greedy(5))
    assert sum(map(node.cap, (1, 2, 3))) <= 10
    assert node.cap(4) > 10**6
    assert "htcondor" not in {limit.target for limit in node.limits}
    node.play(120, {**greedy(3), 4: 0, 5: 0})
    assert node.lately(20)[1] > 290


@pytest.mark.parametrize(
    ("reads", "writes", "expected"), [(0, 0, (100, 100)), (100, 0, (100, 50)), (80, 80, (50, 50))]
)
def test_a_fixed_limit_covers_reads_and_writes_together(reads, writes, expected):
    node = Machine(Settings(max_iops=100))
    node.advance(5, {1: 2 * reads}, 1)
    node.advance(5, {1: 2 * writes}, 1, writes=True)
    node.observe()
    (limit,) = Planner().plan(node.report, node.monitor, node.settings)
    assert limit[:5] == (
        "fixed",
        "htcondor",
        "io.max",
        "8:0",
        io_max.setting(None, None, *expected),
    )


def test_a_low_fixed_limit_is_right_on_average():
    node = GovernedNode(max_iops=137)
    seen = []
    for _ in range(10):
        node.play(STEP_S, {1: 0})
        seen.append(int(node.limits[0].value.rpartition("=")[2]))
    assert (set(seen), sum(seen)) == ({130, 140}, 1370)


@given(st.floats(0, 10**6), st.integers(1, 300), st.integers(0, 99))
def test_shares_add_up_and_nobody_stops(total, jobs, turn):
    settings = io_max.share_out(total, list(map(slot, range(jobs))), turn)
    iops = [int(setting.rpartition("=")[2]) for setting in settings.values()]
    assert min(iops) >= io_max.FLOOR
    assert abs(sum(iops) - max(total, io_max.FLOOR * jobs)) <= 5


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("50MB", 50e6),
        ("50 MiB/s", 50 << 20),
        ('"50m"', 50 << 20),
        ("1.5 gb / sec\r", 1.5e9),
        ("None", None),
    ],
)
def test_sizes_as_typed(text, value):
    assert parse_settings({"IO_HOOK_MAX_BANDWIDTH": text}) == Settings(max_bandwidth=value)


@pytest.mark.parametrize("knob", ["IO_HOOK_MAX_BANDWIDTH", "IO_HOOK_MAX_IOPS"])
@pytest.mark.parametrize("text", ["0", "-5MB", "fast", "50 Mbit", "1,5"])
def test_a_bad_limit_exits_2_and_names_the_knob(condor_config, knob, text):
    condor_config(f"{knob} = {text}")
    command = [sys.executable, "-m", "condor_io_hook", "govern", "--once", "--dry-run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{knob} = {text} " in done.stderr


def test_one_job_with_a_deep_queue_is_held_steadily_and_its_victims_are_not():
    node, seen = GovernedNode(throttle=True), []
    node.depths = {1: 64}
    for _ in range(150):
        node.play(STEP_S, {1: 10**9, 2: 1, 3: 1})
        seen.append({limit.target for limit in node.limits})
    assert all(targets == {slot(1)} for targets in seen[15:])
    assert node.lately(400)[0] < 10
