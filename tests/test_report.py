"""report and metrics."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from html.parser import HTMLParser
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from benchmarks.long_runs import record_a_node
from condor_io_hook.cli.live import LiveNode
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.config_files import SHARE
from condor_io_hook.model import timeline
from condor_io_hook.model.monitor import Monitor
from condor_io_hook.output import ganglia
from condor_io_hook.output.metrics import format_metrics
from condor_io_hook.store.state import StateFile
from tests.loads import Machine, readers
from tests.trees import cli

RECORDING = Path(__file__).parent / "data/speed-1.rec"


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
    assert page.tags.count("svg") == 6
    assert all(link.startswith("#") for link in page.links)
    assert "alice@localhost" in page.texts
    assert any(text.startswith("Stalled: vdb") for text in page.texts)
    assert "exists" in cli("report", RECORDING, "--output", output)[2]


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
    monkeypatch.setattr(timeline, "MOST_BUCKETS", 8)
    monkeypatch.setattr(timeline, "MOST_USERS", 3)
    machine, line = Machine(), timeline.Timeline()
    for step in range(100):
        machine.start(1, f"user{step}")
        machine.run(10, {1: 1000 if step == 90 else 10}, 0.1, size=0)
        line.add(machine.report, machine.report.directories[0], [])
    assert (len(line.buckets) <= 8, len(line.users) <= 4) == (True, True)
    assert line.users["user90"].requests == line.heaviest_jobs()[0].requests == 10_000
    by_user = [n for b in line.buckets for name, n in b.sums.items() if name.startswith("user ")]
    assert sum(by_user) == approx(10_000 + 99 * 100)


@pytest.fixture(scope="module")
def flood():
    machine = Machine()
    machine.storage = machine.storage._replace(directory='/e"\\\n')
    machine.run(100, *readers(12, 300))
    return machine.report


def test_metrics_have_base_units_and_leave_out_the_unknown(flood):
    families = text_string_to_metric_families(format_metrics(flood, True).decode())
    samples = [sample for family in families for sample in family.samples]
    values = {(s.name, s.labels.get("window", s.labels.get("state"))): s.value for s in samples}
    assert values["condor_io_iops", "15m"] == approx(300)
    assert values["condor_io_device_latency_seconds", "1m"] == approx(0.04)
    assert values["condor_io_device_busy_ratio", "1m"] == approx(1)
    assert values["condor_io_state", "Overloaded"] == 1
    assert ("condor_io_cpu_pressure_ratio", "1m") not in values
    assert samples[-1].labels["directory"] == '/e"\\?'


def test_a_hook_that_saves_during_our_sample_is_still_up(condor_config, tmp_path, monkeypatch):
    state, sample = StateFile(str(tmp_path), ""), LiveNode.sample

    def overtaken(node, detailed):
        ours = sample(node, detailed)
        if not os.path.exists(state.path):
            state.save(Monitor(last=sample(node, detailed)))
        return ours

    monkeypatch.setattr(pwd, "getpwnam", lambda name: pwd.getpwuid(os.getuid()))
    monkeypatch.setattr(signal, "pthread_sigmask", lambda *_: None)
    monkeypatch.setattr(LiveNode, "state_file", lambda *_: state)
    monkeypatch.setattr(LiveNode, "sample", overtaken)
    assert "condor_io_hook_up 1" in cli("metrics")[1]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run fetches it")


def test_promtool_accepts_them(flood):
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=format_metrics(flood, True), capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_node_exporter_serves_them(condor_config, tmp_path):
    exporter = program("prometheus-node-exporter")
    subprocess.run(
        [sys.executable, "-m", "condor_io_hook", "metrics", "--output", tmp_path / "io.prom"],
        check=True,
    )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = [
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={tmp_path}",
    ]
    with subprocess.Popen([exporter, f"--web.listen-address={address}", *flags]) as server:
        try:
            for _ in range(100):
                try:
                    served = urllib.request.urlopen(f"http://{address}/metrics").read().decode()
                    break
                except OSError:
                    time.sleep(0.2)
        finally:
            server.terminate()
    assert "node_textfile_scrape_error 0" in served
    assert "condor_io_hook_up 0" in served
    assert 'condor_io_info{devices="' in served


def test_the_ganglia_file_is_current_and_parses():
    text = (SHARE / "io-hook.ganglia").read_text()
    assert text == ganglia.text()
    assert "ExecuteIOPS15" in [ad["Name"] for ad in classad.parseAds(text.partition("\n")[2])]
