"""Recordings that were cut, padded, unpacked or joined, as a file and through a pipe."""

import codecs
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
from condor_io_hook.node.store.recording import Recorder, Recording
from tests import DATA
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
        recording = Recording("-", pipe)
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
        Recording("-", zeros)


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


EDITORS = {
    "a BOM": lambda text: codecs.BOM_UTF8 + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \n", 3) + b"\n\n",
    "CRLF": lambda text: text.replace(b"\n", b"\r\n") + b"\r\n",
    "no last newline": bytes.rstrip,
}


@pytest.mark.parametrize("saved_with", EDITORS)
def test_one_that_an_editor_has_saved_opens_whole(tmp_path, saved_with):
    text = gzip.decompress((DATA / "session-format-1.rec").read_bytes())
    whole, saved = as_a_file(tmp_path / "a.rec", text), EDITORS[saved_with](text)
    assert through_a_pipe(saved) == as_a_file(tmp_path / "a.rec", saved) == (whole[0], False)


def test_a_knob_that_the_samples_depend_on_works_or_is_refused(joined):
    def exempt_jobs(setting):
        status, out, error = cli("replay", "--json", joined, "--set", setting)
        return error if status else json.loads(out.splitlines()[-1])["ExecuteIOExemptJobs"]

    assert [exempt_jobs(f"IO_HOOK_EXEMPT={value}") for value in ("True", "false")] == [12, 0]
    for setting in 'EXEMPT=Owner == "bob"', "BACKGROUND=Cpus > 1", "WATCH=/data":
        assert f"--set IO_HOOK_{setting[:5]}" in exempt_jobs(f"IO_HOOK_{setting}")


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
