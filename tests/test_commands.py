"""run, replay, install and uninstall, as an admin meets them."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from condor_io_hook import __version__
from condor_io_hook.cli import install
from condor_io_hook.cli.run import Hook
from condor_io_hook.condor.config import read_config, site_of
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.model.settings import KNOBS, Settings, parse_settings
from condor_io_hook.model.site import Site
from condor_io_hook.store.state import StateFile, state_directory
from tests.trees import EXECUTE, cli, io_line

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
        assert hook.stdout.readline().startswith(b"ExecuteIOPS1 = ")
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


class TestState:
    @pytest.fixture
    def samples(self, tree):
        for reads in 0, 9000, 9000, 9000:
            tree.only_job(io_line(reads=reads))
            tree.snap()
        sampler = Sampler(Site(EXECUTE))
        return [sampler.tree(str(copy)) for copy in tree.copies]

    @pytest.fixture
    def state(self, tmp_path):
        return StateFile(str(tmp_path / "state"), "test")

    def restarted(self, state, samples, between=lambda: None):
        first = Hook(Settings(), state)
        for sample in samples[:2]:
            first.step(sample)
        between()
        second = Hook(Settings(), state)
        return [second.step(sample).directories[0].values for sample in samples[2:]]

    def test_averages_outlive_a_restart(self, state, samples, tree):
        values = self.restarted(state, samples)[-1]
        assert values["ExecuteIOPS15"] == tree.ads()[-1]["ExecuteIOPS15"] > 200

    def test_but_not_a_reboot(self, state, samples):
        samples[2:] = [sample._replace(boot="second") for sample in samples[2:]]
        assert self.restarted(state, samples)[-1]["ExecuteIOPS15"] == 0

    @pytest.mark.parametrize(
        "damage", [lambda b: b[:-9], lambda b: b.replace(b"9000", b"1"), bytes.upper]
    )
    def test_damaged_state_is_set_aside(self, state, samples, damage):
        path = Path(state.path)
        values = self.restarted(state, samples, lambda: path.write_bytes(damage(path.read_bytes())))
        assert values[-1]["ExecuteIOPS15"] == 0
        assert "damaged state" in values[-1]["ExecuteIOProblem"]
        assert Path(state.path + ".damaged").exists()

    def test_a_link_in_place_of_the_directory_is_not_followed(self, state, samples, tmp_path):
        (tmp_path / "state").symlink_to(tmp_path)
        assert "cannot keep state" in self.restarted(state, samples)[-1]["ExecuteIOProblem"]
        assert not os.path.exists(state.path)


class TestInstall:
    @pytest.fixture(autouse=True)
    def no_condor_user(self, monkeypatch):
        monkeypatch.setattr(install, "as_condor", dict)

    def test_it_adds_our_job_to_the_sites_and_goes_away_again(self, condor_config):
        directory = condor_config("STARTD_CRON_JOBLIST = SITE")
        (directory / "50-site.conf").write_text("A = 1\n")
        assert cli("install")[0] == cli("install")[0] == 0
        knobs = read_config().knobs
        assert knobs["STARTD_CRON_JOBLIST"].split()[:2] == ["SITE", "IOHOOK"]
        command = [
            knobs["STARTD_CRON_IOHOOK_EXECUTABLE"],
            *shlex.split(knobs["STARTD_CRON_IOHOOK_ARGS"].strip('"')),
        ]
        assert b"ExecuteIOPS1" in subprocess.check_output([*command, "--once", "--interval=.1"])
        assert json.loads(cli("uninstall", "--json")[1])["Removed"]
        assert os.listdir(directory) == ["50-site.conf"]

    def test_print_writes_nothing(self, condor_config):
        assert "STARTD_CRON_JOBLIST" in cli("install", "--print")[1]
        assert not os.listdir(condor_config())

    def test_a_package_needs_no_install(self, condor_config):
        target = "/usr/lib/python3/dist-packages/condor_io_hook/config.d/99-io-hook-policy.conf"
        (condor_config() / "99-io-hook-policy.conf").symlink_to(target)
        status, _, errors = cli("install")
        assert (status, "from our package" in errors) == (2, True)

    def test_a_file_of_the_sites_is_never_lost(self, condor_config):
        theirs = condor_config() / "05-io-hook.conf"
        theirs.write_text("MINE = 1\n")
        assert (cli("install")[0], cli("uninstall")[0]) == (2, 0)
        assert theirs.read_text() == "MINE = 1\n"


@given(st.sampled_from(KNOBS), st.text(st.sampled_from("019.e-+ kMiB/s\"'\\\r\n²∞x"), max_size=12))
def test_no_knob_text_does_worse_than_a_problem_that_names_it(knob, text):
    settings = parse_settings({knob.name: text})
    changed = [name for name, a, b in zip(Settings._fields, settings, Settings()) if a != b]
    assert set(changed) <= {knob.field, "problems"}
    assert knob.field in changed or all(knob.name in problem for problem in settings.problems)
