"""The flight recorder, and reading a span of time from it."""

import datetime
import json
import os
import signal
import time
from types import SimpleNamespace

import psutil
import pytest

from condor_io_hook.common.span import moment, span_of
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.hook import StateFile
from condor_io_hook.node.loop import Hook
from condor_io_hook.node.store.flight_recorder import FlightRecorder
from condor_io_hook.node.store.segments import BLOCK, SegmentWriter, listed
from tests.loads import Machine, readers
from tests.node.vm import wait_for
from tests.trees import cli


class Flight:
    def __init__(self, home, most_bytes=10**7, knobs=None):
        self.home, self.machine, self.said = home, Machine(), {}
        self.directory, self._size = home / "flight", most_bytes
        self.restart(knobs or {})

    def restart(self, knobs):
        self.recorder = FlightRecorder(str(self.directory), self._size, knobs)
        self.hook = Hook(
            parse_settings(knobs), StateFile(str(self.home / "run"), ""), self.recorder
        )

    def fly(self, samples, load=None, patient=True):
        for _ in range(samples):
            self.machine.advance(10, *(load or readers(12, 300)))
            self.values = self.hook.step(self.machine.sample()).directories[0].values
            self.said[self.machine.now] = self.values
            while patient and self.recorder.backlog:
                time.sleep(0.001)

    def land(self):
        self.hook.save()
        self.recorder.close()
        self.recorder._worker.ends_within(60)


@pytest.fixture
def flight(tmp_path, condor_config, startd):
    condor_config(f"IO_HOOK_RECORD_DIR = {tmp_path}/flight")
    return lambda *arguments: Flight(tmp_path, *arguments)


def iso(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).isoformat()


def replayed(*flags):
    status, out, err = cli("replay", "--json", *flags)
    assert (status, err) == (0, "")
    return [json.loads(line) for line in out.splitlines()]


def test_a_span_reads_as_the_hook_saw_it_with_the_knobs_of_its_time(flight):
    one = flight()
    one.fly(30, ({1: 100}, 0.2))  # only this shows that 0.9 ms is slow for this disk
    one.fly(300, readers(12, 13000))
    one.land()
    one.restart({"IO_HOOK_ADMIT": "true"})
    one.fly(10, readers(12, 13000))
    one.land()
    now = one.machine.now
    ads = replayed("--since", iso(now - 300), "--until", iso(now - 50))
    assert [ad["ExecuteIOUpdateTime"] for ad in ads] == list(range(now - 300, now - 49, 10))
    for ad in ads:
        said = one.said[ad["ExecuteIOUpdateTime"]]
        for name in "ExecuteIOPS15", "ExecuteIOSlowdown1":
            assert ad[name] == pytest.approx(said[name])
        assert ad.get("ExecuteIOEnforcing", []) == list(said.get("ExecuteIOEnforcing", ()))
    assert ads[0]["ExecuteIOState"] == "Overloaded"

    status, out, _ = cli("report", "--json", "--since", iso(now - 1800), "--output", one.home / "p")
    assert json.loads(out)["Cost"]["/e"]["OverloadedHours"] == pytest.approx(0.5, abs=0.01)
    assert (status, "Estimate, while" in (one.home / "p").read_text()) == (0, True)


def test_it_never_has_more_than_its_size_and_deletes_only_its_own(flight):
    one = flight(100_000)
    one.directory.mkdir()
    (one.directory / "keep.rec").touch()
    for _ in range(12):
        one.fly(100)
        sizes = [file.stat().st_blocks * 512 for file in one.directory.iterdir()]
        assert sum(sizes) <= 100_000
    one.land()
    assert sum(sizes) > 70_000
    assert listed(str(one.directory))[0].number > 1
    assert (one.directory / "keep.rec").exists()
    assert replayed()[-1]["ExecuteIOUpdateTime"] == one.machine.now


def test_on_a_small_filesystem_its_oldest_files_give_way_to_htcondors_logs(tmp_path, monkeypatch):
    logs = 0

    def free():
        return 100 - logs - sum(-(-file.stat().st_size // BLOCK) for file in tmp_path.iterdir())

    monkeypatch.setattr(
        os, "statvfs", lambda _: SimpleNamespace(f_blocks=100, f_frsize=BLOCK, f_bavail=free())
    )
    segments = SegmentWriter(str(tmp_path), 10**9)
    for number in range(120):
        logs = number // 2
        segments.write(None if number % 4 else number, bytes(3 * BLOCK))
        assert 10 <= free() <= max(10 + 12, 100 - 3 * number)
    assert listed(str(tmp_path))[-1].begins == 116
    logs = 95
    with pytest.raises(OSError, match="HTCondor's logs"):
        segments.write(200, b"x")
    assert free() == 5


def writer():
    def found():
        children = psutil.Process().children()  # with as_dict, an ended one has no command line
        return [child for child in children if "segments" in str(child.as_dict(["cmdline"]))]

    return wait_for(found, 30, "the writer", 0.01)[-1]


def test_a_writer_that_hangs_loses_samples_says_so_and_comes_back(flight):
    one = flight()
    one.fly(5)
    os.kill(stuck := writer().pid, signal.SIGSTOP)
    one.fly(20, patient=False)
    assert "lost samples" in one.values["ExecuteIOProblem"]
    os.kill(stuck, signal.SIGCONT)
    wait_for(lambda: not one.recorder.backlog, 30, "the writer", 0.01)
    one.fly(3)
    writer().kill()
    one.fly(10)
    one.land()
    ads = replayed()
    assert (ads[-1]["ExecuteIOUpdateTime"], len(ads) < 25) == (one.machine.now, True)


def test_a_directory_that_cannot_be_written_is_named(flight, tmp_path):
    (tmp_path / "flight").touch()
    one = flight()
    one.fly(4)
    one.land()
    assert f"lost samples in {tmp_path}/flight: File exists" in one.values["ExecuteIOProblem"]


def test_a_damaged_file_costs_only_itself(flight):
    one = flight()
    one.fly(200)
    one.land()
    with open(listed(str(one.directory))[1].path, "wb") as file:
        file.write(b"nonsense")
    status, out, err = cli("replay", "--json")
    assert (status, err.count("\n"), 100 < out.count("\n") < 120) == (0, 1, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since", "yesterday"], "is not a time such as"),
        (["--since", "25:00"], "is not a time such as"),
        (["--since", "3"], "is not a time such as"),
        (["--since", "1h"], "there is no sample from"),
        (["--until", "2001-01-01"], "there is no sample until 2001-01-01"),
        (["--since", "1h", "--until", "2h"], "must be later"),
    ],
)
def test_a_bad_span_gets_one_line(flight, flags, message):
    one = flight()
    one.fly(3)
    one.land()
    for command in "replay", "report":
        status, out, err = cli(command, *flags)
        assert (status, out, err.count("\n"), message in err) == (2, "", 1, True)


def test_without_a_recorder_it_says_which_knob(flight):
    assert "set IO_HOOK_RECORD" in cli("report", "--since", "2h")[2]


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        ("03:00", "04:00", ("02T03:00", "02T04:00")),
        ("23:00", "1:00", ("01T23:00", "02T01:00")),
        ("08:30", "10:00", ("02T08:30", "02T10:00")),
        ("2026-06-01 03:00", "04:00", ("01T03:00", "01T04:00")),
    ],
)
def test_a_time_of_day_is_the_last_such(since, until, expected):
    def at(text):
        return datetime.datetime.fromisoformat(f"2026-06-{text}").timestamp()

    assert span_of(moment(since), moment(until), at("02T09:00")) == tuple(map(at, expected))


def test_times_and_sizes_as_admins_type_them():
    assert time.time() - moment("1h30m") == pytest.approx(5400, abs=60)
    assert moment("2026-01-01T00:00:00Z") == moment("2026-01-01T01:00+01:00") == 1767225600
    sizes = [parse_settings({"IO_HOOK_RECORD": t}).record for t in ('"200 mb"', "1G", "off")]
    assert sizes == [200e6, 1 << 30, Settings().record]
    assert "give a unit" in parse_settings({"IO_HOOK_RECORD": "200"}).problems[0]
