"""The commands that run as root. See tests/remove_guards.py."""

import argparse
import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from condor_io_hook.common.errors import Problem
from condor_io_hook.governor import files as governor_files
from condor_io_hook.governor import loop as govern
from condor_io_hook.node import live
from condor_io_hook.node.read import governed, named_paths
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Claim
from tests.trees import EXECUTE, PARENT, io_line, job_name

pytestmark = pytest.mark.guard


def test_a_child_can_be_stopped():
    script = """
import signal, subprocess
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
from condor_io_hook.common.beats import hold_stop_signals
hold_stop_signals()
subprocess.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
"""
    masks = subprocess.check_output([sys.executable, "-c", script], text=True).split()[1::2]
    assert [int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks] == [0, 0]


class TestGovernor:
    """The command itself, on a tree of plain files. Each step of a script runs before a beat."""

    @pytest.fixture
    def run(self, tree, startd, tmp_path, monkeypatch):
        class TreeSampler(Sampler):
            def live(self, detailed=None):
                tree.clock += 4
                tree.flush()
                sample = self.tree(str(tree.root), detailed)
                inode = os.stat(tree.root / "sys/fs/cgroup" / PARENT).st_ino
                jobs = {
                    name: job._replace(inode=os.stat(self.cgroups.directories[name]).st_ino)
                    for name, job in sample.jobs.items()
                }
                for slot in jobs:
                    if session := self.cgroups.session(slot):
                        session.inode = os.stat(session.path).st_ino
                parent = sample.parents[PARENT]._replace(inode=inode, jobs=jobs)
                return sample._replace(parents={PARENT: parent})

        def beats(_interval_s):
            while self.script:
                self.script.pop(0)()
                yield

        def run(*script, **flags):
            self.script = list(script)
            flags = {"release": False, "dry_run": False, "once": False, "json": True, **flags}
            return govern.main(
                argparse.Namespace(local_name="", execute=None, interval=None, **flags)
            )

        tree.only_job(io_line())
        tree.write(f"sys/fs/cgroup/{PARENT}/io.max", "")
        self.io_max = (tree.root / "sys/fs/cgroup" / PARENT / "io.max").read_text
        self.statuses = lambda: sorted(path.name for path in tmp_path.glob("run/*.status"))
        self.config = startd.config(EXECUTE=EXECUTE, BASE_CGROUP="htcondor", IO_HOOK_MAX_IOPS="500")
        monkeypatch.setattr(governed, "DIRECTORY", str(tmp_path / "run"))
        monkeypatch.setattr(governor_files, "os", Root())
        monkeypatch.setattr(live, "Sampler", TreeSampler)
        monkeypatch.setattr(live, "read_config", lambda _: self.config)
        monkeypatch.setattr(govern, "beats", beats)
        monkeypatch.setattr(govern, "hold_stop_signals", lambda: None)
        monkeypatch.setattr(govern, "fingerprint", lambda *_: [time.monotonic()])
        return run

    def holds(self, text):
        def check():
            assert text in self.io_max()

        return check

    def sets(self, unconfirmed="", **knobs):
        def change():
            self.config = self.config._replace(
                knobs={**self.config.knobs, **knobs}, unconfirmed=unconfirmed
            )

        return change

    def test_it_sets_a_limit_follows_the_knob_and_leaves_nothing(self, run, capsys):
        status = run(
            self.sets(), self.holds("riops=500"), self.sets(IO_HOOK_MAX_IOPS="600"),
            self.holds("riops=600"),
        )  # fmt: skip
        assert json.loads(capsys.readouterr().out.splitlines()[0])["Limits"][0]["Kind"] == "fixed"
        assert (status, "riops=max" in self.io_max(), self.statuses()) == (0, True, [])

    def test_nor_does_a_crash(self, run):
        with pytest.raises(ZeroDivisionError):
            run(self.sets(), self.holds("riops=500"), lambda: 1 / 0)
        assert "riops=max" in self.io_max()

    def test_a_dry_run_writes_nothing(self, run):
        run(self.sets(), self.sets(), dry_run=True)
        assert (self.io_max(), self.statuses()) == ("", [])

    @pytest.mark.parametrize(
        "change", [{"IO_HOOK_MAX_IOPS": "-1"}, {"IO_HOOK_MAX_IOPS": "20", "unconfirmed": "busy"}]
    )
    def test_the_last_good_settings_hold(self, run, capsys, change):
        run(self.sets(), self.sets(**change), self.holds("riops=500"))
        assert "the last good settings" in capsys.readouterr().out

    def test_a_bad_knob_of_the_hooks_or_a_doubtful_one_stops_no_change(self, run):
        change = self.sets(
            IO_HOOK_RECORD="x", IO_HOOK_MAX_IOPS="600", IO_HOOK_MAX_BANDWIDTH="9Gb/s"
        )
        run(self.sets(), change, self.holds("riops=600"))

    def test_nor_does_a_startd_that_never_told_its_knobs(self, run):
        self.sets("refused")()
        run(self.sets("refused"), self.sets("refused", IO_HOOK_MAX_IOPS="600"), self.holds("=600"))

    def test_its_status_moves_with_execute(self, run):
        seen, moved = [], EXECUTE + "/"
        run(
            self.sets(), self.sets(EXECUTE=moved), self.sets(), lambda: seen.extend(self.statuses())
        )
        assert seen == [os.path.basename(governed.status_file("", moved))]

    def test_the_next_job_in_a_cgroup_has_none_of_the_last_ones_limits(
        self, run, tree, monkeypatch
    ):
        """The kernel has no cpu.idle, and the startd goes on telling of the job that has ended."""
        job = tree.root / "sys/fs/cgroup" / PARENT / job_name(1)
        claims = {"slot1_1@node.example.org": Claim("alice", "1.0", 5, background=True)}
        monkeypatch.setattr("condor_io_hook.node.read.claims.read_slots", lambda *_: (claims, {}))
        for directory in job, job.parent:
            (directory / "cpu.weight").write_text("100")
        weights = []

        def populated(number):
            def step():
                weights.append((job / "cpu.weight").read_text())
                (job / "cgroup.events").write_text(f"populated {number}\n")

            return step

        run(populated(1), populated(0), populated(1), populated(1))
        assert weights == ["100", "1", "100", "100"]

    def test_a_job_that_checkpoints_itself_gets_its_limits_again(self, run, tree, monkeypatch):
        """It goes on in a new cgroup, with the same JobStart."""
        job = tree.root / "sys/fs/cgroup" / PARENT / job_name(1)
        claims = {"slot1_1@node.example.org": Claim("alice", "1.0", 5, background=True)}
        monkeypatch.setattr("condor_io_hook.node.read.claims.read_slots", lambda *_: (claims, {}))
        weights = []

        def restart():
            job.rename(tree.root / "gone")
            shutil.copytree(tree.root / "gone", job)
            (job / "cgroup.events").write_text("populated 1\n")

        def look():
            weights.append((job / "cpu.weight").read_text())

        for directory in job, job.parent:
            (directory / "cpu.weight").write_text("100")
        (job / "cgroup.events").write_text("populated 1\n")
        ends = functools.partial((job / "cgroup.events").write_text, "populated 0\n")
        run(look, look, ends, look, restart, *[lambda: time.sleep(0.05)] * 4, look)
        assert weights == ["100", "1", "100", "1"]

    def test_a_fixed_limit_is_not_set_on_a_parent_that_holds_the_daemons(self, run, tree):
        tree.cgroup(f"{PARENT}/STARTD_for_condor_config.scope", io_line())
        job = tree.root / "sys/fs/cgroup" / PARENT / job_name(1) / "io.max"
        job.write_text("")
        seen = []
        run(self.sets(), self.sets(), lambda: seen.extend([self.io_max(), job.read_text()]))
        assert (seen[0], "riops=500" in seen[1]) == ("", True)

    def test_each_step_tells_the_watchdog(self, run, monkeypatch):
        name = f"condor-io-hook-test-{os.getpid()}"
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
            systemd.bind(f"\0{name}")
            run(self.sets(), self.sets())
            assert [systemd.recv(99), systemd.recv(99)] == [b"WATCHDOG=1"] * 2

    def test_a_jobs_limit_holds_for_its_session_and_outlasts_it(self, run, tree, monkeypatch):
        job = tree.root / "sys/fs/cgroup" / PARENT / job_name(1)
        session = job.with_suffix("")
        tree.cgroup(f"{PARENT}/{session.name}", io_line())
        claims = {"slot1_1@node.example.org": Claim("alice", "1.0", 5, background=True)}
        monkeypatch.setattr("condor_io_hook.node.read.claims.read_slots", lambda *_: (claims, {}))
        for directory, populated in (job, 1), (session, 0), (job.parent, 1):
            (directory / "cpu.idle").write_text("0")
            (directory / "cpu.weight").write_text("100")
            (directory / "cgroup.events").write_text(f"populated {populated}\n")
        seen = []

        def look():
            seen.append([(each / "cpu.idle").read_text() for each in (job, session)])

        run(look, look, look)
        look()
        assert seen == [["0", "0"], ["1", "1"], ["1", "1"], ["0", "0"]]

    def test_a_shared_parent_is_never_written_to(self, run, monkeypatch):
        sample = live.LiveNode.sample

        def shared(*arguments, **more):
            found = sample(*arguments, **more)
            parents = {path: parent._replace(shared=True) for path, parent in found.parents.items()}
            return found._replace(parents=parents)

        monkeypatch.setattr(live.LiveNode, "sample", shared)
        monkeypatch.setattr("condor_io_hook.governor.fixed._holders", lambda _: {PARENT: []})
        run(self.sets())
        assert self.io_max() == ""

    def test_there_is_only_one(self, run):
        path = governed.status_file("", EXECUTE)
        with governor_files.locked(path), pytest.raises(governor_files.AlreadyRunning):
            run(self.sets())

    def test_release_leaves_a_running_one_alone(self, run):
        run(self.sets(), lambda: (governor_files.release_abandoned(), self.holds("riops=500")()))

    def test_only_root_may_be_one(self, run, monkeypatch):
        monkeypatch.setattr(governor_files.os, "geteuid", lambda: 4242)
        with pytest.raises(Problem, match="only root"):
            run(self.sets())


class Root:
    """The module os, as root sees it."""

    def __getattr__(self, name):
        return (lambda: 0) if name == "geteuid" else getattr(os, name)


def test_the_governor_touches_no_path_that_the_startd_names(condor_config, tmp_path):
    condor_config(f"IO_HOOK_WATCH = {tmp_path}")
    arguments = argparse.Namespace(local_name="", execute=None, interval=None)
    assert live.LiveNode(arguments).site.watch == (str(tmp_path),)
    assert govern.Governor(arguments).node.site.watch == ()


def test_the_child_for_named_paths_imports_nothing_from_the_working_directory(
    tmp_path, monkeypatch
):
    (tmp_path / "json.py").write_text(f"open('{tmp_path}/imported', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(named_paths, "PATIENCE_S", 30)
    (answer,) = named_paths.NamedPaths(("/",)).look()
    assert (answer.problem, (tmp_path / "imported").exists()) == ("", False)
