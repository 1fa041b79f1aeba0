"""Which files root believes, and which it replaces. See tests/remove_guards.py."""

import contextlib
import os
import time

import pytest

from condor_io_hook.admin import pause
from condor_io_hook.common import accounts
from condor_io_hook.common.atomic import check_output, replace_file
from condor_io_hook.common.errors import BadInput
from condor_io_hook.governor import files as governor_files
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.read import governed
from condor_io_hook.node.sample import Governed
from condor_io_hook.node.store import flight_recorder
from condor_io_hook.node.store.pause import PauseFile
from condor_io_hook.node.store.segments import SegmentWriter
from tests.governed_node import GovernedNode, greedy
from tests.loads import Machine
from tests.trees import cli

pytestmark = pytest.mark.guard


class TestState:
    @pytest.fixture
    def state(self, tmp_path):
        state = StateFile(str(tmp_path / "state"), "")
        state.write(Machine().monitor)
        assert state.load().last
        return state

    @pytest.mark.parametrize("part", [str, os.path.dirname], ids=["file", "directory"])
    def test_a_strangers_is_not_believed(self, state, give_away, part):
        give_away(part(state.path))
        assert state.load() == Monitor()

    def test_nor_what_a_link_leads_to(self, state):
        os.rename(state.path, state.path + "2")
        os.symlink(state.path + "2", state.path)
        assert state.load() == Monitor()


@pytest.mark.parametrize("planted_again", [False, True])
def test_a_draft_is_not_written_through_a_link(tmp_path, precious, monkeypatch, planted_again):
    (tmp_path / ".status.new").symlink_to(precious)
    if planted_again:
        monkeypatch.setattr(os, "unlink", lambda _: None)
    with pytest.raises(FileExistsError) if planted_again else contextlib.nullcontext():
        replace_file(str(tmp_path / "status"), b"text")


def test_an_output_replaces_no_device(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in "/dev/null", "/dev/misspelt", tmp_path / "pipe":
        with pytest.raises(BadInput, match="no plain file"):
            check_output(str(path))


def test_a_dead_governors_last_word_is_not_believed(tmp_path):
    governor_files.write_status(path := str(tmp_path / "status"), Governed(100, (), ("/e",), ""))
    assert [bool(governed.read_status(path, clock)) for clock in (160, 161)] == [True, False]


class TestPause:
    @pytest.fixture
    def run(self, tmp_path, condor_config, monkeypatch):
        """Run the command as root would, and note at which point it gave that up."""
        steps = []
        monkeypatch.setattr(pause, "is_root_or_condor", lambda: True)
        monkeypatch.setattr(pause, "state_directory", lambda *_: f"{tmp_path}/run")
        monkeypatch.setattr(pause, "become_condor", lambda: steps.append(os.listdir(tmp_path)))
        return steps

    @staticmethod
    def until(tmp_path, later_s=0):
        clock = time.clock_gettime(time.CLOCK_BOOTTIME) + later_s
        return PauseFile(f"{tmp_path}/run").until(clock)

    def test_it_is_written_as_condor_and_ends_by_itself_or_by_resume(self, run, tmp_path):
        assert cli("pause", "--for", "1h")[0] == 0
        assert ["run" in names for names in run] == [False]
        assert self.until(tmp_path) == pytest.approx(time.time() + 3600, abs=60)
        assert self.until(tmp_path, 3601) is None
        assert ("Resumed" in cli("resume")[1], self.until(tmp_path)) == (True, None)

    def test_no_other_user_can_make_one(self, run, tmp_path, monkeypatch, give_away):
        cli("pause")
        give_away(tmp_path / "run/paused")
        assert self.until(tmp_path) is None
        give_away(tmp_path / "run")
        assert "belongs to someone else" in cli("pause")[2]
        monkeypatch.setattr(pause, "is_root_or_condor", accounts.is_root_or_condor)
        monkeypatch.setattr(os, "geteuid", lambda: 4242)
        assert "only root and user condor" in cli("resume")[2]

    def test_the_governor_lets_go(self):
        node = GovernedNode(throttle=True)
        node.play(120, greedy(12))
        assert node.limits
        paused = node.report._replace(sample=node.report.sample._replace(paused_until=1))
        assert node.planner.plan(paused, node.monitor, node.settings) == []


class TestRecorder:
    def test_it_writes_as_condor(self, tmp_path, monkeypatch):
        monkeypatch.setattr(accounts, "as_condor", lambda: {"executable": "/bin/false"})
        recorder, machine = flight_recorder.FlightRecorder(f"{tmp_path}/f", 10**6, {}), Machine()
        recorder.add(machine.sample(), machine.monitor)
        recorder.close()
        recorder._worker.ends_within(60)
        assert (os.listdir(tmp_path), "lost samples" in recorder.trouble.text) == ([], True)

    def test_it_follows_no_link(self, tmp_path, precious):
        writer = SegmentWriter(f"{tmp_path}/f", 10**6)
        writer.write(5, b"first")
        (file,) = (tmp_path / "f").iterdir()
        file.unlink()
        file.symlink_to(precious)
        with pytest.raises(OSError, match="symbolic links"):
            writer.write(None, b"second")
