"""The governor's plans against a model of the disk, and its writer on plain files."""

import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import DISKS, TEST_NODE, DiskModel
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.defences.limits import describe
from condor_io_hook.governor import io_max
from condor_io_hook.governor.plan import Planner
from condor_io_hook.node.sample import Governed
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


class Streams(NamedTuple):
    """One stream is read at the platter's speed. Between several, each request pays a seek."""

    alone_ms: float = 4.0

    def latency_ms(self, requests):
        others = max(0.0, requests - 1)
        return max(1.0, requests) * (self.alone_ms + 9 * min(1.0, others))


def test_streams_on_a_spinning_disk_run_in_turns():
    node = GovernedNode(Streams(), throttle=True)
    node.size = 256 << 10
    node.play(200, greedy(16))
    before = {name: counts[0] for name, (_, counts) in node.jobs.items()}
    node.play(640, greedy(16))
    latency_ms, iops = node.lately(640)
    assert latency_ms < Streams().latency_ms(16) / 4
    assert iops > 16_000 / Streams().latency_ms(16)
    done = [counts[0] - before[name] for name, (_, counts) in node.jobs.items()]
    assert min(done) > max(done) / 2


def test_streams_on_a_disk_that_serves_many_at_once_are_not_held_to_one():
    disk = DiskModel(1, 8000)
    node = GovernedNode(disk, throttle=True)
    node.size = 256 << 10
    node.play(40, greedy(1))
    node.play(400, greedy(64))
    latency_ms, iops = node.lately(200)
    assert (latency_ms < disk.latency_ms(64) / 2.5, iops > 0.8 * disk.best_iops) == (True, True)


@pytest.mark.parametrize("jobs", [10, 25])
def test_the_throttle_finds_a_kernel_that_rounds_to_fifties(jobs):
    node = GovernedNode(DiskModel(1, 1000, 8), throttle=True)
    node.slices_per_s = 50
    node.play(40, greedy(1))
    node.play(600, greedy(jobs))
    latency_ms, iops = node.lately(300)
    assert (latency_ms < jobs / 3, iops > 800) == (True, True)


@pytest.mark.parametrize("limit", [40, 137, 470])
@pytest.mark.parametrize("kernel", ["tens", "fifties", "leaks when rewritten", "gives too much"])
def test_a_fixed_limit_gives_what_was_asked(kernel, limit):
    node, planner, asked, rates = Machine(Settings(max_iops=limit)), Planner(), [10**4] * 2, []
    for _ in range(150):
        rate = io_max.granted(asked[-1], 50 if kernel == "fifties" else 10)
        if kernel == "gives too much" or (kernel.startswith("leaks") and asked[-1] != asked[-2]):
            rate *= 1.5
        node.advance(STEP_S, {1: rate}, 0.1)
        node.observe()
        (setting,) = planner.plan(node.report, node.monitor, node.settings)
        asked.append(int(setting.value.split("riops=")[1].split()[0]))
        rates.append(rate)
    assert sum(rates[50:]) / 100 == pytest.approx(limit, rel=0.13 if limit < 50 else 0.05)
