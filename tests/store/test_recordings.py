"""record, and replay of whole, cut and foreign files."""

import gzip
import io
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook.common.errors import BadInput
from condor_io_hook.node.store.recording import FORMAT, MAX_RECORD_BYTES, Recorder, Recording
from tests import DATA
from tests.loads import Machine
from tests.trees import cli


def recorded(count=4, knobs=None):
    """Return samples, their recording, and its length after each of them."""
    machine, file = Machine(), io.BytesIO()
    recorder, samples, ends = Recorder(file, knobs or {}), [], []
    for _ in range(count):
        samples.append(machine.sample())
        recorder.add(samples[-1])
        ends.append(file.tell())
        machine.advance(10, {1: 100, 2: 50}, 4)
    recorder.close()
    return samples, file.getvalue(), ends


def test_a_cut_anywhere_keeps_every_whole_sample(tmp_path):
    samples, data, ends = recorded()
    path = tmp_path / "cut.rec"
    for length in range(ends[0], len(data) + 1):
        path.write_bytes(data[:length])
        recording = Recording(str(path))
        read = list(recording.samples())
        assert read == samples[: len(read)]
        assert len(read) >= sum(end <= length for end in ends)
        assert recording.cut_off == (length < len(data))


@pytest.mark.parametrize("zeros", [1, 4096, 100_000])
def test_zeros_that_a_crash_left_after_a_cut_change_nothing(tmp_path, zeros):
    samples, data, ends = recorded()
    path = tmp_path / "crashed.rec"
    for length in range(ends[0], len(data) + 1, 1 if zeros == 4096 else 7):
        path.write_bytes(data[:length] + bytes(zeros))
        read = list(Recording(str(path)).samples())
        assert read == samples[: len(read)]
        assert len(read) >= sum(end <= length for end in ends)
    path.write_bytes(data + bytes(zeros))
    recording = Recording(str(path))
    assert (list(recording.samples()), recording.cut_off) == (samples, False)


@pytest.mark.parametrize(
    ("spoil", "kept"),
    [
        (lambda data, ends: data, 4),
        (lambda data, ends: data[: ends[2] + 5], 3),
        (lambda data, ends: data[: ends[2]] + bytes(16380 - ends[2]), 3),
        (lambda data, ends: gzip.compress(gzip.decompress(data), mtime=1), 4),
    ],
    ids=["whole", "cut", "padded", "packed again"],
)
def test_recordings_joined_by_cat_open_as_one(tmp_path, spoil, kept):
    samples, data, ends = recorded()
    path = tmp_path / "joined.rec"
    path.write_bytes(spoil(data, ends) * 2 + data)
    assert list(Recording(str(path)).samples()) == samples[:kept] * 2 + samples


def test_a_newer_recording_that_is_joined_on_is_refused_as_such(tmp_path):
    (tmp_path / "x").write_bytes(recorded()[1] + gzip.compress(HEADER % 99))
    status, _, err = cli("replay", tmp_path / "x")
    assert (status, "format 99" in err) == (2, True)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("IO_HOOK_EXEMPT=Owner ==", "not a ClassAd expression"),
        ("IO_HOOK_BACKGROUND=(a", "not a ClassAd expression"),
        ("IO_HOOK_EXEMPT=Owner == ops", 'write "ops"'),
        ("IO_HOOK_TRIAL=5 *", "is not a time"),
    ],
)
@pytest.mark.parametrize("command", ["replay", "report"])
def test_a_broken_setting_is_refused(tmp_path, command, setting, cause):
    (tmp_path / "a.rec").write_bytes(recorded()[1])
    status, out, err = cli(command, tmp_path / "a.rec", "--set", setting)
    assert (status, out, cause in err) == (2, "", True)


def test_a_setting_may_be_an_expression(tmp_path):
    (tmp_path / "a.rec").write_bytes(recorded()[1])
    out = cli("replay", tmp_path / "a.rec", "--set", "IO_HOOK_INTERVAL = 2 * $(MINUTE)")[1]
    assert "ExecuteIOStaleAfter = 720" in out


def test_replay_uses_the_recorded_knobs_unless_told_otherwise(tmp_path):
    path = tmp_path / "a.rec"
    path.write_bytes(recorded(knobs={"IO_HOOK_PUBLISH_ALL": "true"})[1][:-9])
    status, out, err = cli("replay", path)
    assert (status, out.count("ExecuteIOPSRead15 = 150.0")) == (0, 3)
    assert "cut off" in err
    assert "Read15" not in cli("replay", path, "--set", "io_hook_publish_all = No")[1]
    assert cli("replay", path, "--set", "IO_HOOK_INTERVAL=never")[0] == 2
    assert "recording of /e, not of /f" in cli("replay", path, "--execute", "/f")[2]


HEADER = b'{"kind":"condor-io-hook recording","format":%d,"knobs":{}}\n'


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a recording"),
        (b"Name = 1\n", "not a recording"),
        (gzip.compress(b"[1, 2]\n"), "not a recording"),
        (gzip.compress(HEADER % 99), "format 99"),
        (gzip.compress(HEADER % 1), "not one whole sample"),
        (gzip.compress(HEADER % 1 + b'{"clock":NaN}\n'), "damaged after 0"),
        (gzip.compress(HEADER % 1 + b"[" * 10**5 + b"\n"), "damaged after 0"),
        (gzip.compress(HEADER % 1 + b" " * (MAX_RECORD_BYTES + 9)), "limit of 8 MiB"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(tmp_path, data, cause):
    (tmp_path / "x").write_bytes(data)
    status, out, err = cli("replay", tmp_path / "x")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


@given(st.data())
def test_no_damage_does_worse_than_a_refusal(tmp_path_factory, data):
    text = bytearray(gzip.decompress(recorded()[1]))
    for at in data.draw(st.lists(st.integers(0, len(text) - 1), min_size=1, max_size=3)):
        text[at] = data.draw(st.sampled_from(b'09-.e",[]{}\n'))
    path = tmp_path_factory.mktemp("damaged") / "x.rec"
    path.write_bytes(gzip.compress(text))
    assert cli("replay", path)[0] in (0, 2)


def test_record_saves_this_machine_and_never_overwrites_unasked(condor_config, tmp_path):
    path = tmp_path / "live.rec"

    def record(*flags):
        command = [sys.executable, "-m", "condor_io_hook", "record", path, "--interval=.1", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    path.write_text("precious")
    refused = record("--count=1")
    assert (refused.returncode, path.read_text()) == (2, "precious")
    assert "--force" in refused.stderr
    with pytest.raises(BadInput):
        Recording(str(path))
    assert json.loads(record("--count=3", "--force", "--json").stdout)["Samples"] == 3
    assert len(cli("replay", "--json", path)[1].splitlines()) == 2


# Its number, and what described the rule of admission that it had.
OUTDATED = "/ExecuteIO(HookVersion|FirstWave|Mixed|StartLimit)"


def flat(value, path=""):
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}


def replayed(name, *flags):
    status, out, err = cli("replay", "--json", *flags, DATA / name)
    assert (status, err) == (0, "")
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_state_inside_a_flight_recording_opens_whole(version):
    """Jobs load a volume, its neighbour and a named path, beside NFS, since before the file begins.

    The JSON is what release 1.3.0 said of the file's first sample, and of its last.
    """
    ads = replayed(f"flight-format-{version}.rec", "--set", "IO_HOOK_PROTECT=watch")
    said = (DATA / "flight-format-1.json").read_text().splitlines()
    for ours, theirs in zip((ads[0], ads[-1]), said):
        ours, theirs = flat(ours), flat(json.loads(theirs))
        theirs = {name: each for name, each in theirs.items() if not re.match(OUTDATED, name)}
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs)


def test_a_session_in_a_recording_of_format_1_is_its_jobs():
    ad = replayed("session-format-1.rec")[-1]
    assert (ad["ExecuteIOPS1"], ad["Jobs"][0]["JobIOPS1"]) == pytest.approx((232, 232))
