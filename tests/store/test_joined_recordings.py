"""Recordings that were cut, padded, unpacked or joined, as a file and through a pipe."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading

import pytest

from condor_io_hook.common.errors import BadInput
from condor_io_hook.node.store import gzip_lines
from condor_io_hook.node.store.recording import LiveRecording, Recorder, Recording
from tests.loads import Machine, readers
from tests.store.test_recordings import recorded
from tests.trees import cli


def through_a_pipe(data):
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=write).start()
    with open(reading, "rb") as pipe:
        recording = LiveRecording(pipe)
        return list(recording.samples()), recording.cut_off


def as_a_file(path, data):
    path.write_bytes(data)
    recording = Recording(str(path))
    return list(recording.samples()), recording.cut_off


@pytest.mark.parametrize(("zeros", "chunk"), [(0, 1 << 14), (3, 7), (4096, 512)])
def test_a_cut_anywhere_and_then_the_next_file(tmp_path, monkeypatch, zeros, chunk):
    monkeypatch.setattr(gzip_lines, "CHUNK", chunk)
    samples, data, ends = recorded()
    for length in [*range(1, len(data), 5), *range(len(data) - 12, len(data) + 1)]:
        joined = data[:length] + bytes(zeros) + data
        read, cut_off = through_a_pipe(joined)
        assert (read, cut_off) == as_a_file(tmp_path / "a.rec", joined)
        assert read == samples[: len(read) - 4] + samples
        assert len(read) - 4 >= sum(end <= length for end in ends)
        assert cut_off == (not joined.startswith(data))


@pytest.mark.parametrize(
    ("join", "counts", "cut_off"),
    [
        (lambda text, data: text, [4], False),
        (lambda text, data: text.replace(b"\n", b"\r\n"), [4], False),
        (lambda text, data: text + data + text, [4, 4, 4], False),
        (lambda text, data: text[:-9], [3], True),
        (lambda text, data: text[:-9] + bytes(99) + text, [3, 4], True),
        (lambda text, data: text[:-9] + data, [3, 4], True),
        (lambda text, data: gzip.compress(text[:-9] + text), [3, 4], True),
    ],
)
def test_an_unpacked_recording_opens(tmp_path, join, counts, cut_off):
    samples, data, _ = recorded()
    joined = join(gzip.decompress(data), data)
    expected = [sample for count in counts for sample in samples[:count]], cut_off
    assert through_a_pipe(joined) == as_a_file(tmp_path / "a.rec", joined) == expected


def test_endless_zeros_are_refused():
    with open("/dev/zero", "rb") as zeros, pytest.raises(BadInput, match="not a recording"):
        LiveRecording(zeros)


@pytest.fixture
def joined(tmp_path):
    """A kill cuts the first part short. Only the second has admission on."""
    machine, file = Machine(), io.BytesIO()
    machine.extra = {"cpus": {"1": 64.0}}
    for knobs in {}, {"IO_HOOK_ADMIT": "true", "IO_HOOK_PUBLISH_ALL": "true"}:
        recorder = Recorder(part := io.BytesIO(), knobs)
        for _ in range(30):
            machine.advance(10, *readers(12, 200))
            recorder.add(machine.sample())
        file.write(part.getvalue() + bytes(100))
        recorder.close()
    (tmp_path / "joined.rec").write_bytes(file.getvalue())
    return tmp_path / "joined.rec"


def test_each_part_is_replayed_with_its_own_knobs(joined):
    out = cli("replay", "--json", joined)[1]
    enforcing = [json.loads(line).get("ExecuteIOEnforcing") for line in out.splitlines()]
    assert enforcing == [None] * 29 + [["admit"]] * 30
    ads = cli("replay", joined)[1]
    assert ads.count("ExecuteIOPSRead15 =") == 30
    command = [sys.executable, "-m", "condor_io_hook", "replay", "-"]
    assert subprocess.run(command, input=joined.read_bytes(), capture_output=True).stdout == (
        ads.encode()
    )
    assert '"admit"' not in cli("replay", "--json", joined, "--set", "IO_HOOK_ADMIT=false")[1]


def test_the_page_has_the_defences_and_costs_of_each_part(joined):
    cost = json.loads(cli("report", "--json", joined)[1])["Cost"]["/e"]
    assert cost["IdleCoreHours"] == pytest.approx(52 * 300 / 3600, abs=0.01)
    assert cost["EstimatedIdleCoreHours"] > 0
    assert "Defences that were on: admit." in joined.with_suffix(".html").read_text()
