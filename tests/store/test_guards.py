"""Which files root believes, and which it replaces. See tests/remove_guards.py."""

import os

import pytest

from condor_io_hook.errors import BadInput
from condor_io_hook.monitor import Monitor
from condor_io_hook.sample import Governed
from condor_io_hook.store import governor_files
from condor_io_hook.store.atomic import check_output, replace_file
from condor_io_hook.store.state import StateFile
from tests.loads import Machine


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


def test_a_dead_governors_last_word_is_not_believed(tmp_path):
    governor_files.write_status(path := str(tmp_path / "status"), Governed(100, (), ("/e",), ""))
    assert [bool(governor_files.read_status(path, clock)) for clock in (160, 161)] == [True, False]
