"""report and metrics."""

import json
import os
from html.parser import HTMLParser

import pytest
from pytest import approx

from benchmarks.long_runs import record_a_node
from condor_io_hook.admin.report import course, timeline
from condor_io_hook.admin.report.page import NOT_KNOWN
from tests import DATA
from tests.loads import WATCHING, Machine
from tests.trees import cli

RECORDING = DATA / "speed-1.rec"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_a_real_recording_makes_one_self_contained_page(tmp_path):
    output = tmp_path / "page.html"
    status, out, _ = cli("report", RECORDING, "--output", output, "--json")
    page = Page(output)
    assert status == 0
    assert json.loads(out)["SecondsInState"]["/scratch/execute"]["Overloaded"] > 100
    assert page.tags.count("svg") == 8
    assert all(link.startswith("#") for link in page.links)
    assert "alice@localhost" in page.texts
    assert any(text.startswith("Stalled: vdb") for text in page.texts)
    assert "exists" in cli("report", RECORDING, "--output", output)[2]


def test_a_figure_that_was_never_known_is_not_drawn_like_a_zero(tmp_path):
    cli("report", DATA / "nfs-culprits.rec", "--output", tmp_path / "page.html")
    texts = [text for text in Page(tmp_path / "page.html").texts if text]
    assert texts[texts.index("times as long as at best") + 1] == NOT_KNOWN


def test_markup_in_a_name_stays_text_and_the_recording_is_never_overwritten(tmp_path):
    path = tmp_path / "<i>.rec"
    record_a_node(path, 500, jobs=13)
    assert cli("report", path, "--output", path, "--force")[0] == 2
    assert cli("report", path)[0] == 0
    page = Page(tmp_path / "<i>.html")
    assert {"<b>alice</b>&co", "Disk load in <i>.rec"} <= set(page.texts)
    for defence in "hold back", "throttle", "evict":
        assert any(text.startswith(f"would {defence}") for text in page.texts)


@pytest.mark.parametrize("command", [["metrics"], ["report", RECORDING, "--force"]])
def test_only_a_plain_file_is_replaced(tmp_path, command):
    os.mkfifo(pipe := tmp_path / "pipe")
    for path, cause in (pipe, "no plain file"), (tmp_path / "no/x", "no directory"):
        status, _, errors = cli(*command, "--output", path)
        assert (status, cause in errors) == (2, True)
    assert (os.listdir(tmp_path), pipe.is_fifo()) == (["pipe"], True)


def test_a_timeline_stays_small_and_loses_no_work(monkeypatch):
    monkeypatch.setattr(course, "MOST_BUCKETS", 8)
    monkeypatch.setattr(course, "MOST_USERS", 3)
    monkeypatch.setattr(timeline, "MOST_USERS", 3)
    machine, line = Machine(WATCHING), timeline.Timeline()
    for step in range(100):
        machine.start(1, f"user{step}")
        machine.run(10, {1: 1000 if step == 90 else 10}, 0.1, size=0)
        line.add(machine.report, machine.report.directories[0], [])
    assert (len(line.buckets) <= 8, len(line.users) <= 4) == (True, True)
    assert line.users["user90"].requests == line.heaviest_jobs()[0].requests == 10_000
    by_user = [n for b in line.buckets for name, n in b.sums.items() if name.startswith("user ")]
    assert sum(by_user) == approx(10_000 + 99 * 100)


def test_a_steady_user_who_comes_late_is_named_among_too_many(monkeypatch):
    monkeypatch.setattr(course, "MOST_USERS", 3)
    monkeypatch.setattr(timeline, "MOST_USERS", 3)
    machine, line = Machine(WATCHING), timeline.Timeline()
    machine.start(2, "steady")
    for step in range(60):
        machine.start(1, f"user{step}")
        machine.run(10, {1: 100, 2: 10 * (step >= 20)}, 0.1, size=0)
        line.add(machine.report, machine.report.directories[0], [])
    assert line.users["steady"].requests == 4000
    assert sum(bucket.sums.get("user steady", 0) for bucket in line.buckets) == approx(4000)
