"""Stored state that is nested too deeply, or that fails only when it is used."""

import gzip
import json
import zlib
from pathlib import Path

import pytest

from condor_io_hook.common import codec
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.governor.files import UndoFile
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.read.governed import read_status
from condor_io_hook.node.store.recording import Recording
from condor_io_hook.node.store.state import FORMAT
from tests.loads import Machine
from tests.store.test_recordings import recorded
from tests.stored import said
from tests.trees import cli

DEEP = b"[" * 200_000 + b"]" * 200_000


def saved(directory, body):
    state = StateFile(str(directory), "")
    header = b"condor-io-hook state %d %08x\n" % (FORMAT, zlib.crc32(body))
    Path(state.path).write_bytes(header + body)
    return state


def test_deep_nesting_is_damage_like_any_other(tmp_path):
    state = saved(tmp_path, DEEP)
    assert state.load() == Monitor()
    assert "it is damaged" in said(state)
    (path := tmp_path / "status").write_bytes(DEEP)
    assert (read_status(str(path), 0), UndoFile(str(path)).load()) == (None, [])


def test_what_was_saved_equals_what_is_loaded(tmp_path):
    state, monitor = StateFile(str(tmp_path), ""), Monitor(last=Machine().sample())
    state.write(monitor)
    assert state.load() == monitor != Monitor()
    assert state.load() != Monitor()


@pytest.fixture
def fails_later(monkeypatch):
    """A monitor that did not begin empty fails after the 125th second."""
    step = Monitor._step

    def failing(self, sample, settings):
        self.tainted = getattr(self, "tainted", bool(self.last))
        if self.tainted and sample.clock > 125:
            raise ZeroDivisionError
        return step(self, sample, settings)

    monkeypatch.setattr(Monitor, "_step", failing)


def test_state_that_fails_only_later_is_forgotten_then(tmp_path, fails_later):
    machine = Machine()
    state = saved(tmp_path, codec.encode(machine.monitor))
    monitor, has_rates = state.load(), []
    for _ in range(5):
        machine.advance(10, {1: 100}, 1)
        has_rates.append(monitor.step(machine.sample(), Settings()).has_rates)
    assert has_rates == [True, True, False, True, True]
    aside = Path(f"{state.path}.damaged")
    assert ("it is damaged" in said(state), aside.exists()) == (True, False)  # top only looks
    state.write(monitor)
    assert aside.exists()
    assert state.load().last == monitor.last


def test_a_sample_that_no_monitor_can_take_does_not_blame_the_state(tmp_path):
    state = saved(tmp_path, codec.encode(Machine().monitor))
    with pytest.raises(TypeError):
        state.load().step(Machine().sample()._replace(storages=None), Settings())
    assert (said(state), Path(state.path).exists()) == ("", True)


def with_state(path, state):
    header, first, *rest = gzip.decompress(recorded(count=7)[1]).splitlines(keepends=True)
    first = first[:-2] + b',"state":[%d,%s]}\n' % (FORMAT, state)
    path.write_bytes(gzip.compress(b"".join([header, first, *rest])))
    return path


def test_deep_state_in_a_recording_costs_no_sample(tmp_path):
    recording = Recording(str(with_state(tmp_path / "a.rec", DEEP)))
    assert [recording.known_before(Monitor) for _ in recording.samples()] == [None] * 7


def test_state_in_a_recording_that_fails_later_is_forgotten(tmp_path, fails_later):
    known = Monitor(last=Machine().sample()._replace(clock=90.0))
    status, out, err = cli("replay", "--json", with_state(tmp_path / "a.rec", codec.encode(known)))
    clocks = [json.loads(line)["SecondsSinceBoot"] for line in out.splitlines()]
    assert (status, clocks) == (0, [100, 110, 120, 140, 150, 160])
    assert "damaged state" in err
