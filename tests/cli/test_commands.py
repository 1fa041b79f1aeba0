"""run, replay, install and uninstall, as an admin meets them."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from condor_io_hook import __version__
from condor_io_hook.cli.main import HOMES
from condor_io_hook.condor.config import read_config, site_of
from condor_io_hook.condor.knobs import KNOBS, Settings, parse_settings
from condor_io_hook.hook import StateFile
from condor_io_hook.node.store.state import state_directory
from tests.trees import cli, io_line

PROGRAM = [sys.executable, "-m", "condor_io_hook"]


def once(*flags):
    done = subprocess.run([*PROGRAM, "run", "--once", "--json", *flags], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)


def test_version():
    assert cli("--version")[:2] == (0, f"condor-io-hook {__version__}\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--interval", "0"], "--interval"),
        (["run", "--interval", "nan"], "'nan'"),
        (["run", "--interval=-5"], "'-5'"),
        (["run", "--frob"], "--frob"),
        (["run", "--once", "--execute", "/no/such/place"], "/no/such/place"),
        (["run", "--once", "--execute", __file__], "Not a directory"),
        (["replay", "/no/such\x1b[2Jtree"], "/no/such?[2Jtree"),
        (["replay", os.path.dirname(__file__)], "proc/uptime"),
        (["install", "--config-dir", "/no/such/place"], "/no/such/place"),
        ([], "COMMAND"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(condor_config, arguments, cause):
    done = subprocess.run([*PROGRAM, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_without_htcondor_the_current_directory_is_watched(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", os.devnull)
    ad = once("--interval", "0.1")
    assert (ad["Directory"], ad["ExecuteIOHookVersion"]) == (os.getcwd(), __version__)


def test_a_bad_knob_is_named_and_the_hook_goes_on(condor_config):
    condor_config("IO_HOOK_PUBLISH_ALL = perhaps\r")
    assert "IO_HOOK_PUBLISH_ALL = perhaps is neither" in once("--interval=.1")["ExecuteIOProblem"]


def test_a_syntax_error_in_the_configuration_is_named(condor_config):
    condor_config("this is no setting")
    status, _, err = cli("install")
    assert status == 2
    assert "condor_config" in err


@pytest.mark.parametrize("text", ["30", " 30s ", '"30"', "30 Seconds\r", "0.5 MIN", "3e1"])
def test_intervals_as_typed(text):
    assert parse_settings({"IO_HOOK_INTERVAL": text}) == Settings(interval=30)


@pytest.mark.parametrize(
    ("text", "exempt", "problem"),
    [
        ('= Owner == "a"\t|| \\\n\tCpus > 4', 'Owner == "a" || Cpus > 4', ""),
        ('@=end\n\tOwner == "a" ||\n\t# why\n\tCpus > 4\n@end', 'Owner == "a" || Cpus > 4', ""),
        ('= Owner ==\N{NO-BREAK SPACE}"a"', "false", "invisible character U+00A0"),
        ("= " + "a || " * 400 + "b", "false", "limit of 2000 characters"),
    ],
    ids=["tabs", "lines", "pasted", "long"],
)
def test_conditions_as_typed(condor_config, text, exempt, problem):
    condor_config(f"IO_HOOK_EXEMPT {text}")
    config = read_config()
    settings = parse_settings(config.knobs, config.unparsable)
    assert settings.exempt == exempt
    assert [problem in found for found in settings.problems] == [True] * bool(problem)


def test_knobs_are_read_as_the_startd_reads_them(condor_config):
    condor_config(
        "io_hook_interval = 20\nSTARTD.IO_HOOK_PUBLISH_ALL = true\nTWO.IO_HOOK_INTERVAL = 5\n"
        "SLOT2_EXECUTE = /b\nTWO.EXECUTE = /two\nSLOT_TYPE_2.BASE_CGROUP = spare"
    )
    assert parse_settings(read_config().knobs) == Settings(interval=20, publish_all=True)
    second = read_config("two")
    assert parse_settings(second.knobs).interval == 5
    assert site_of(second)[:2] == ("/two", ((2, "/b"),))
    assert site_of(second).cgroup_bases == ("htcondor", "spare")


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM])
def test_run_prints_whole_ads_until_it_is_told_to_stop(condor_config, tmp_path, stop):
    command = [*PROGRAM, "run", "--interval", "0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as hook:
        assert hook.stdout.readline().startswith(b"ExecuteIOLoad1 = ")
        hook.send_signal(stop)
        assert hook.stdout.read().splitlines()[-1].startswith(b"-")
        assert (hook.wait(), hook.stderr.read()) == (0, b"")
    os.unlink(StateFile(state_directory("", os.geteuid()), f" {tmp_path}/execute").path)


def test_replay_refuses_trees_out_of_order_and_starts_afresh_after_a_reboot(tree):
    for clock, boot, reads in (100, "a", 0), (110, "a", 9000), (50, "b", 0), (60, "b", 100):
        tree.clock = clock
        tree.write("proc/sys/kernel/random/boot_id", boot)
        tree.only_job(io_line(reads=reads))
        tree.snap()
    assert [ad["ExecuteIOPS15"] for ad in tree.ads()] == approx([900, 10])
    status, _, err = cli("replay", tree.copies[1], tree.copies[0])
    assert status == 2
    assert "older" in err


def test_one_tree_has_no_rates(tree):
    ad = tree.last()
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPS1"]) == ("sdf", None)


@given(st.sampled_from(KNOBS), st.text(st.sampled_from("019.e-+ kMiB/s\"'\\\r\n²∞x"), max_size=12))
def test_a_knobs_text_is_used_or_gets_a_problem_that_names_the_knob(knob, text):
    settings = parse_settings({knob.name: text})
    changed = [name for name, a, b in zip(Settings._fields, settings, Settings()) if a != b]
    stands_for = ("admit", "drain", "throttle") if knob.field == "protect" else ()
    assert set(changed) <= {knob.field, "problems", *stands_for}
    assert all(knob.name in problem for problem in settings.problems)
    try:
        value = knob.parse(text) if text.strip() else getattr(Settings(), knob.field)
    except ValueError:
        assert (changed, len(settings.problems)) == (["problems"], 1)
    else:
        assert settings.problems or getattr(settings, knob.field) == value


@pytest.mark.parametrize("knob", KNOBS, ids=lambda knob: knob.name)
def test_every_knob_names_nonsense(knob):
    (problem,) = parse_settings({knob.name: "\a"}).problems
    assert knob.name in problem


def test_the_help_has_every_command_once_and_the_first_ones_first():
    text = subprocess.check_output([*PROGRAM, "--help"], text=True)
    listed = re.findall(r"^  (\w+)  ", text, re.M)
    assert (listed[:2], sorted(listed)) == (["install", "doctor"], sorted(HOMES))
    assert max(map(len, text.splitlines())) <= 80
