"""Each guard of the code that runs as root. tests/remove_guards.py shows that these notice."""

import argparse
import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from condor_io_hook.cli import govern, install, live
from condor_io_hook.condor import config, startd_process
from condor_io_hook.condor.claims import read_claims
from condor_io_hook.condor.startd import ask_knobs, ask_startd
from condor_io_hook.errors import BadInput, Problem
from condor_io_hook.governor import cleanup, io_max, writer
from condor_io_hook.governor.writer import Place, Writer
from condor_io_hook.kernel import accounts
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.model.monitor import Monitor
from condor_io_hook.model.sample import Governed
from condor_io_hook.model.settings import Settings
from condor_io_hook.store import governor_status
from condor_io_hook.store.atomic import check_output, replace_file
from condor_io_hook.store.state import StateFile
from tests.loads import Machine, slot
from tests.test_governor import GovernedNode, greedy
from tests.trees import EXECUTE, PARENT, io_line, job_name

LIMIT = io_max.setting(None, None, 20, 20)


@pytest.fixture
def give_away(monkeypatch):
    """Call it to make a file look like another user's, which only root could really do."""
    inodes = set()

    def disguised(real):
        def stat(*arguments, **more):
            status = real(*arguments, **more)
            fields = (*status[:4], 4242, *status[5:])
            return os.stat_result(fields) if status.st_ino in inodes else status

        return stat

    for name in "fstat", "lstat":
        monkeypatch.setattr(os, name, disguised(getattr(os, name)))
    return lambda path: inodes.add(os.stat(path).st_ino)


@pytest.fixture
def precious(tmp_path):
    """A file that root must never write to."""
    (tmp_path / "precious").touch()
    yield tmp_path / "precious"
    assert (tmp_path / "precious").read_text() == ""


def without_hanging(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(10)
    return results.pop()


class TestDroppingRoot:
    @pytest.fixture
    def identities(self, startd, monkeypatch):
        """We pass for root. Each child runs as ourselves, and what it should be is noted."""
        condor = pwd.struct_passwd(("condor", "", os.geteuid() or 77, 78, "", "/", ""))
        monkeypatch.setattr(accounts, "_condor", lambda: condor)
        monkeypatch.setattr(os, "geteuid", lambda: 0)
        seen, run = [], subprocess.run

        def note(command, user=None, group=None, extra_groups=None, **more):
            seen.append((user, group, extra_groups) == (condor.pw_uid, 78, []))
            return run(command, **more)

        monkeypatch.setattr(subprocess, "run", note)
        return seen

    def test_to_ask_the_startd_and_to_evaluate_what_jobs_say(self, startd, identities):
        startd.run_jobs({slot(1): ({}, {"Urgent": True})})
        assert read_claims(startd.config(), Settings(exempt="Urgent"))[slot(1)].exempt
        ask_knobs(startd.config(), "IO_HOOK_")
        assert identities == [True] * 3

    def test_to_try_the_hook_before_it_is_installed(self, identities):
        install._check_condor_can_run_us()
        assert identities == [True]


def test_a_helper_imports_nothing_from_the_current_directory(condor_config, tmp_path, monkeypatch):
    (tmp_path / "psutil.py").write_text("raise SystemExit('planted')")
    monkeypatch.chdir(tmp_path)
    assert config.read_config().configured


def test_a_child_can_be_stopped():
    script = """
import subprocess
from condor_io_hook.cli.live import hold_stop_signals
hold_stop_signals()
subprocess.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
"""
    masks = subprocess.check_output([sys.executable, "-c", script], text=True).split()[1::2]
    assert [int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks] == [0, 0]


class TestTheStartdsAddress:
    def refused(self, startd):
        def ask():
            with pytest.raises(Problem) as caught:
                ask_startd(startd.config(), ["Name"])
            return str(caught.value)

        why = without_hanging(ask)
        assert startd.questions() == []
        return why

    def test_is_not_read_through_a_link(self, startd):
        (startd.home / "address").rename(startd.home / "secret")
        (startd.home / "address").symlink_to("secret")
        assert "is a link" in self.refused(startd)

    def test_nor_from_a_pipe(self, startd):
        (startd.home / "address").unlink()
        os.mkfifo(startd.home / "address")
        assert "no plain file" in self.refused(startd)

    def test_nor_from_a_strangers_file(self, startd, give_away):
        give_away(startd.home / "address")
        assert "someone else" in self.refused(startd)

    @pytest.mark.parametrize("text", ["-help", "<a b>", "<xml>secret"])
    def test_and_is_only_ever_an_address(self, startd, text):
        (startd.home / "address").write_text(text + "\n")
        assert "no startd" in self.refused(startd)


class TestFindingTheStartd:
    @pytest.fixture
    def spawn(self, tmp_path):
        """Start a shell of each name, one inside the other; return the startd that is found."""
        processes, name = [], f"T{os.getpid()}"

        def start(*names):
            command = f"{tmp_path}/condor_startd -c 'echo $$; read line' -local-name {name}"
            for outer in "condor_startd", *names:
                shutil.copy("/bin/sh", tmp_path / outer)
            for outer in names:
                (tmp_path / "script").write_text(command + "; true")
                command = f"{tmp_path}/{outer} {tmp_path}/script"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            processes.append(subprocess.Popen(["sh", "-c", command], **pipes))
            pid = int(processes[-1].stdout.readline())
            return pid, lambda: startd_process.find_startd("", name)[0]

        yield start
        for process in processes:
            process.communicate()

    def test_the_nodes_own(self, spawn):
        pid, find = spawn("condor_master")
        assert find() == pid

    def test_not_a_pilots(self, spawn):
        assert spawn("condor_starter")[1]() is None

    def test_nor_another_users(self, spawn, monkeypatch):
        monkeypatch.setattr(startd_process, "daemon_uids", lambda: {4242})
        assert spawn()[1]() is None

    @pytest.mark.parametrize(
        ("module", "file", "text"),
        [
            ("kernel.cgroups", "cgroup", "0::/htcondor/_e_slot1_1@n.slice/inner\n"),
            ("condor.startd_process", "status", "NSpid:\t9\t8\t7\t6\t5\t1\n"),
        ],
        ids=["left its starter but not its cgroup", "in a container"],
    )
    def test_nor_one_that_has(self, spawn, monkeypatch, module, file, text):
        pid, find = spawn()

        def read(path):
            return text if path == f"/proc/{pid}/{file}" else Path(path).read_text()

        monkeypatch.setattr(f"condor_io_hook.{module}.read", read)
        assert find() is None


class TestState:
    @pytest.fixture
    def state(self, tmp_path):
        state = StateFile(str(tmp_path / "state"), "")
        state.save(Machine().monitor)
        assert state.peek().last
        return state

    @pytest.mark.parametrize("part", [str, os.path.dirname], ids=["file", "directory"])
    def test_a_strangers_is_not_believed(self, state, give_away, part):
        give_away(part(state.path))
        assert (state.peek(), state.load()) == (Monitor(), Monitor())

    def test_nor_what_a_link_leads_to(self, state):
        os.rename(state.path, state.path + "2")
        os.symlink(state.path + "2", state.path)
        assert state.peek() == Monitor()


def test_a_draft_is_not_written_through_a_link(tmp_path, precious):
    (tmp_path / ".status.new").symlink_to(precious)
    with pytest.raises(OSError, match="symbolic links"):
        replace_file(str(tmp_path / "status"), b"text")


def test_an_output_replaces_no_device():
    with pytest.raises(BadInput, match="no plain file"):
        check_output("/dev/null")


def test_a_link_among_the_job_cgroups_is_no_job(tree):
    tree.only_job(io_line())
    tree.cgroup("system.slice/sshd.service", io_line())
    tree.link(f"sys/fs/cgroup/{PARENT}/{job_name(2)}", "sys/fs/cgroup/system.slice/sshd.service")
    assert [job["Slot"][:7] for job in tree.last()["Jobs"]] == ["slot1_1"]


class TestWriter:
    """A job's user owns its cgroup's directory. What the kernel makes of a write: see the node."""

    @pytest.fixture
    def job(self, tmp_path):
        (tmp_path / "job").mkdir()
        for name, text in {"io.max": "", "cpu.idle": "0\n", "cpu.weight": "400\n"}.items():
            (tmp_path / "job" / name).write_text(text)
        self.writer = lambda: Writer(str(tmp_path / "journal"))
        self.place = Place(str(tmp_path / "job"), (tmp_path / "job").stat().st_ino, "io.max", "8:0")
        return tmp_path / "job"

    def failure(self, place=None):
        (why,) = without_hanging(lambda: self.writer().apply({place or self.place: LIMIT})).values()
        return why

    def test_a_successor_takes_back_what_a_killed_one_set(self, job):
        idle = self.place._replace(file="cpu.idle", device="")
        assert self.writer().apply({self.place: LIMIT, idle: "1"}) == {}
        (job / "cpu.weight").write_text("0\n")
        assert self.writer().apply({}) == {}
        assert "riops=max" in (job / "io.max").read_text()
        assert [(job / name).read_text() for name in ("cpu.idle", "cpu.weight")] == ["0", "400"]

    def test_even_if_it_was_killed_right_after_the_write(self, job, monkeypatch):
        def write_and_die(*arguments, write=writer._write):
            write(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(writer, "_write", write_and_die)
            self.writer().apply({self.place: LIMIT})
        self.writer().apply({})
        assert "riops=max" in (job / "io.max").read_text()

    @pytest.mark.parametrize("ours_first", [True, False])
    def test_a_limit_of_someone_elses_stays(self, job, ours_first):
        writer, theirs = self.writer(), "8:0 rbps=999 wbps=max riops=max wiops=max\n"
        writer.apply({self.place: LIMIT} if ours_first else {})
        (job / "io.max").write_text(theirs)
        assert "not ours" in writer.apply({self.place: LIMIT})[self.place]
        assert writer.apply({}) == {}
        assert (job / "io.max").read_text() == theirs

    def test_no_later_job_is_touched(self, job):
        assert "another job" in self.failure(self.place._replace(inode=1))
        assert (job / "io.max").read_text() == ""

    def test_no_link_to_a_file_is_followed(self, job, precious):
        (job / "io.max").unlink()
        (job / "io.max").symlink_to(precious)
        assert "symbolic links" in self.failure()

    def test_nor_one_to_a_cgroup(self, job, tmp_path):
        (tmp_path / "link").symlink_to(job)
        assert self.failure(self.place._replace(directory=str(tmp_path / "link")))
        assert (job / "io.max").read_text() == ""

    def test_a_file_of_the_jobs_user_is_not_written(self, job, give_away):
        give_away(job / "io.max")
        assert "not the kernel's own" in self.failure()
        assert (job / "io.max").read_text() == ""

    def test_nor_a_pipe(self, job):
        (job / "io.max").unlink()
        os.mkfifo(job / "io.max")
        assert "not the kernel's own" in self.failure()

    def test_a_setting_that_the_kernel_drops_is_a_failure(self, job, monkeypatch):
        monkeypatch.setattr(writer, "_write", lambda *_: None)
        assert "did not keep" in self.failure()


class TestPlan:
    @pytest.mark.parametrize(("age_s", "limited"), [(55, True), (65, False)])
    def test_no_job_is_throttled_on_stale_word_of_who_is_exempt(self, age_s, limited):
        node = GovernedNode(throttle=True)
        told = node.sample
        node.sample = lambda: told()._replace(claims_until=node.now - age_s)
        node.play(200, greedy(16))
        assert bool(node.limits) == limited

    def test_nor_on_a_stalled_disk(self):
        node = GovernedNode(throttle=True)
        node.play(200, greedy(16))
        node.storage = node.storage._replace(fault="is read-only")
        node.play(4, greedy(16))
        assert node.limits == []

    def test_an_exempt_job_bears_no_limit_of_its_own(self):
        node = GovernedNode(throttle=True, background="true")
        node.start(1, exempt=True, background=True)
        node.play(200, greedy(9))
        assert {limit.target for limit in node.limits} == set(map(slot, range(2, 10)))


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
                parent = sample.parents[PARENT]._replace(inode=inode)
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
        for module in cleanup, governor_status:
            monkeypatch.setattr(module, "DIRECTORY", str(tmp_path / "run"))
        monkeypatch.setattr(cleanup, "os", Root())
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

    def test_its_status_moves_with_execute(self, run):
        seen, moved = [], EXECUTE + "/"
        run(
            self.sets(), self.sets(EXECUTE=moved), self.sets(), lambda: seen.extend(self.statuses())
        )
        assert seen == [os.path.basename(governor_status.status_file("", moved))]

    def test_there_is_only_one(self, run):
        path = governor_status.status_file("", EXECUTE)
        with cleanup.locked(path), pytest.raises(cleanup.AlreadyRunning):
            run(self.sets())

    def test_release_leaves_a_running_one_alone(self, run):
        run(self.sets(), lambda: (cleanup.release_abandoned(), self.holds("riops=500")()))

    def test_only_root_may_be_one(self, run, monkeypatch):
        monkeypatch.setattr(cleanup.os, "geteuid", lambda: 4242)
        with pytest.raises(Problem, match="only root"):
            run(self.sets())


class Root:
    """The module os, as root sees it."""

    def __getattr__(self, name):
        return (lambda: 0) if name == "geteuid" else getattr(os, name)


def test_a_dead_governors_last_word_is_not_believed(tmp_path):
    governor_status.write_status(path := str(tmp_path / "status"), Governed(100, (), ("/e",), ""))
    assert [bool(governor_status.read_status(path, clock)) for clock in (160, 161)] == [True, False]
