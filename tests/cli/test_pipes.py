"""record - and replay -."""

import json
import subprocess
import sys

import pytest

from condor_io_hook.node.store.recording import Recorder, Recording
from tests import DATA
from tests.waiting import without_hanging

PROGRAM = [sys.executable, "-m", "condor_io_hook"]
RECORDING = DATA / "speed-1.rec"


def replay(data, *sources):
    return subprocess.run([*PROGRAM, "replay", *sources], input=data, capture_output=True)


def test_a_pipe_gives_what_the_file_gives():
    assert replay(RECORDING.read_bytes(), "-").stdout == replay(b"", RECORDING).stdout != b""


def test_each_sample_is_answered_before_the_next_is_sent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "replay", "--json", "-"], **pipes) as process:
        recorder = Recorder(process.stdin, {"IO_HOOK_ADMIT": "true"})
        for sample in list(Recording(str(RECORDING)).samples())[:5]:
            recorder.add(sample)
            answer = json.loads(process.stdout.readline())
            assert answer["SecondsSinceBoot"] == sample.clock
            assert answer["ExecuteIOEnforcing"] == ["admit"]
        recorder.close()
        process.stdin.close()
        assert without_hanging(process.wait) == 0


def test_record_feeds_replay(condor_config):
    record = [*PROGRAM, "record", "--interval=0.1", "--count=3", "-"]
    recorded = subprocess.run(record, capture_output=True, check=True)
    assert b"3 samples" in recorded.stderr
    assert len(replay(recorded.stdout, "--json", "-").stdout.splitlines()) == 2


def test_record_ends_quietly_when_its_reader_goes(condor_config):
    record = [*PROGRAM, "record", "--interval=0.1", "-"]
    with subprocess.Popen(record, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [(b"", 2, b"not a recording"), (b"text\n", 2, b"not a recording"), (None, 0, b"cut off")],
)
def test_bad_input(data, status, words):
    done = replay(RECORDING.read_bytes()[:3000] if data is None else data, "-")
    assert (done.returncode, words in done.stderr) == (status, True)
