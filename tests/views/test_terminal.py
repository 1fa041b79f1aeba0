"""top, pool and doctor where no daemon is needed."""

import io
import json
import subprocess
import sys

import pytest
from rich.console import Console

from condor_io_hook.admin.outsiders import Outsider
from condor_io_hook.admin.pool.slots import ATTRIBUTES
from condor_io_hook.admin.pool.summary import summarize
from condor_io_hook.admin.top.hook import HookWatch
from condor_io_hook.admin.top.screen import view
from condor_io_hook.common.text import short
from condor_io_hook.condor.knobs import Settings
from tests.loads import Machine, readers

NASTY = "[red]\x1b[2J\n:cat:"


def program(*arguments):
    command = [sys.executable, "-m", "condor_io_hook", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30)


@pytest.mark.parametrize("ascii_only", [False, True])
def test_top_fits_80_columns_and_keeps_text_as_text(ascii_only):
    machine = Machine()
    machine.start(1, user=NASTY)
    machine.start(256, user="a-user-with-a-very-long-name@example.org")
    machine.run(300, {**readers(3, 900_000)[0], 256: 123_456}, 2, size=10**4)
    console = Console(file=io.StringIO(), width=80)
    outsiders = [Outsider(4_000_000, "root", NASTY, 12.5, 10**9)]
    console.print(view(machine.report, outsiders, [], ascii_only))
    text = console.file.getvalue()
    assert "[red]?[2J?:cat:" in text
    assert f"Load: {short(machine.report.directories[0].values['ExecuteIOLoad1'])} " in text
    assert "\x1b" not in text
    assert text.isascii() == ascii_only
    assert any(line.startswith("slot1_256") and "123k" in line for line in text.splitlines())
    assert max(map(len, text.splitlines())) <= 80


def test_top_through_a_pipe_without_a_startd(condor_config):
    done = program("top", "--interval=.1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "no startd is running" in done.stdout
    assert "Outside" in json.loads(program("top", "--json", "--interval=.1").stdout)


@pytest.mark.parametrize(
    ("updated", "health", "words"),
    [
        (9940, "Fresh", None),
        (9939, "Stale", "The hook is stale (its last sample is 61 s old)"),
        (9040, "Stale", "16 minutes old"),
        (12000, "Stale", "2000 s in the future"),
        (None, "Missing", "The hook is absent"),
    ],
)
def test_top_says_when_the_startd_has_no_fresh_values(startd, updated, health, words):
    startd.run_jobs({"slot1@n": ({"MyCurrentTime": 10000, "ExecuteIOUpdateTime": updated}, {})})
    watch = HookWatch(startd.config())
    hook, warning = watch.look()
    assert hook.health == health
    assert words in warning if words else warning == ""
    assert (watch.look(), len(startd.questions())) == ((hook, warning), 1)


def test_top_does_not_take_a_silent_startd_for_a_healthy_hook(startd):
    startd.fail("CEDAR:6001")
    hook, warning = HookWatch(startd.config()).look()
    assert (hook.health, warning.partition(":")[0]) == (None, "Whether the hook runs is unknown")


@pytest.mark.parametrize("hook_acts", [False, True])
def test_top_claims_no_refusal_for_a_dead_hook(hook_acts):
    machine = Machine(Settings(admit=True))
    machine.run(300, *readers(12, 300))
    console = Console(file=io.StringIO(), width=80)
    console.print(view(machine.report, [], [], False, hook_acts=hook_acts))
    assert ("Refusing:" in console.file.getvalue()) == hook_acts


def test_pool_without_htcondor_says_so_in_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = program("pool")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "condor_status" in done.stderr


def test_pool_ranks_machines_once_and_distrusts_stale_and_odd_ads():
    def ad(machine, state, age_s=0, **more):
        base = {"Machine": machine, "ExecuteIOState": state, "MyCurrentTime": 1000}
        values = {**base, "ExecuteIOUpdateTime": 1000 - age_s, **more}
        return [str(values.get(name, "undefined")) for name in ATTRIBUTES]

    job = {"RemoteUser": "alice", "JobIOPS1": 100.0, "JobIOBandwidth1": 5.0}
    summary = summarize(
        [
            ad("calm", "Healthy", 60),
            ad("bad", "Healthy"),
            ad("bad", "Overloaded", **job),
            ad("bad", "Overloaded", **job),
            ad("odd", ["x"], ExecuteIOPS1="many"),
            ad("old", "Stalled", 61, **job),
            ad("bare", None, ExecuteIOUpdateTime=None),
        ],
        limit=2,
    )
    assert summary["Machines"] == 5
    assert [node["Machine"] for node in summary["WorstNodes"]] == ["bad", "calm"]
    assert summary["HeaviestUsers"] == [{"User": "alice", "Jobs": 2, "IOPS": 200, "Bandwidth": 10}]
    assert summary["StaleHooks"] == [{"Machine": "old", "AgeSeconds": 61}]
    assert summary["MissingHooks"] == ["bare"]


def test_pool_caps_a_users_load_at_its_nodes_and_names_the_unknown_and_the_paused():
    def row(**values):
        fresh = {"Machine": "n", "MyCurrentTime": 100, "ExecuteIOUpdateTime": 100, **values}
        return [str(fresh.get(name, "undefined")) for name in ATTRIBUTES]

    node = {"ExecuteIOState": "Busy", "ExecuteIOPS1": 120, "ExecuteIOBandwidth1": 1e6}
    young = row(**node, RemoteUser="alice", JobIOPS1=150, JobIOBandwidth1=1e5)
    other = row(Machine="d", ExecuteIOUnmeasuredJobs=3, ExecuteIOPausedUntil=500)
    summary = summarize([row(**node), young, young, other], 10)
    assert summary["HeaviestUsers"] == [{"User": "alice", "Jobs": 2, "IOPS": 120, "Bandwidth": 2e5}]
    assert [node["ExecuteIOState"] for node in summary["WorstNodes"]] == ["Busy", "Unknown"]
    assert summary["UnmeasuredJobs"] == [{"Machine": "d", "Jobs": 3}]
    assert summary["Paused"] == [{"Machine": "d", "Until": 500}]
