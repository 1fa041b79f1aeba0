"""The metrics, read back by Prometheus's own tools."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from condor_io_hook.admin.metrics.families import format_metrics
from condor_io_hook.defences.costs import Cost
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.report import Lack, Shortcoming
from condor_io_hook.node.sample import Layer, Measured
from tests import PROJECT
from tests.loads import Machine, readers
from tests.stack_node import IO, StackNode
from tests.trees import cli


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
    assert values["condor_io_load", "5m"] == approx(flood.directories[0].values["ExecuteIOLoad5"])
    assert ("condor_io_cpu_pressure_ratio", "1m") not in values
    assert samples[-1].labels["directory"] == '/e"\\?'


def series(*arguments):
    families = text_string_to_metric_families(format_metrics(*arguments).decode())
    return [(s.name, s.labels, s.value) for family in families for s in family.samples]


def test_a_named_startd_adds_its_label_to_every_series_and_changes_nothing_else(flood):
    plain = series(flood, True, {"/e": Cost()._asdict()})
    assert ("condor_io_hook_up", {}, 1) in plain
    assert ("condor_io_overloaded_seconds_total", {"directory": "/e"}, 0) in plain
    assert not any("startd" in labels for _, labels, _ in plain)
    assert series(flood, True, {"/e": Cost()._asdict()}, 'a"b') == [
        (name, {**labels, "startd": 'a"b'}, value) for name, labels, value in plain
    ]


def test_the_slowest_disk_has_the_series_that_the_rules_for_peers_read():
    disks = Layer("sda", model="Quick"), Layer("sdb", identity="b", model='Slow "8TB"')
    node = StackNode(Layer("md0", ("sda", "sdb")), *disks)
    assert "condor_io_device_best_latency_seconds" not in str(series(node.report, True))
    node.extra["measured"] = {"b": Measured(1, 5.0)}
    node.run(100, sda=[IO(50, 4)], sdb=[IO(50, 5)])
    node.run(1800, sda=[IO(50, 4)], sdb=[IO(50, 10)])
    node.run(1800, sda=[IO(50, 4)], sdb=[IO(100, 200)], md0=[IO(150, 135)])
    found = {name: (labels, value) for name, labels, value in series(node.report, True)}
    here, stack = {"directory": "/e"}, node.values["ExecuteDeviceStack"]
    labels = {**here, "device": "sdb", "model": 'Slow "8TB"', "stack": stack}
    assert found["condor_io_device_info"] == (labels, 1)
    assert found["condor_io_device_best_latency_seconds"] == (here, approx(0.005, rel=0.02))
    assert found["condor_io_device_decline"] == (here, approx(2, rel=0.02))
    assert 0.01 < found["condor_io_overloaded_ratio"][1] < 1


@pytest.mark.parametrize("lack", Lack)
def test_every_lack_is_a_problem_but_that_of_extra_figures(flood, lack):
    extra = Lack.PRESSURE, Lack.JOBS_PRESSURE, Lack.CAPACITY
    found = flood.directories[0]._replace(problems=[Shortcoming(Lack.PRESSURE), Shortcoming(lack)])
    values = {name: value for name, _, value in series(flood._replace(directories=[found]), True)}
    assert values["condor_io_problem"] == (lack not in extra)
    assert "psi=1" in found.values["ExecuteIOProblem"]


def test_a_hook_that_saves_during_our_sample_is_still_up(condor_config, tmp_path, monkeypatch):
    state, sample = StateFile(str(tmp_path), ""), LiveNode.sample

    def overtaken(node, detailed):
        ours = sample(node, detailed)
        if not os.path.exists(state.path):
            state.write(Monitor(last=sample(node, detailed)))
        return ours

    monkeypatch.setattr(pwd, "getpwnam", lambda name: pwd.getpwuid(os.getuid()))
    monkeypatch.setattr(signal, "pthread_sigmask", lambda *_: None)
    monkeypatch.setattr(LiveNode, "state_place", lambda *_: (str(tmp_path), ""))
    monkeypatch.setattr(LiveNode, "sample", overtaken)
    assert "condor_io_hook_up 1" in cli("metrics")[1]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run fetches it")


def test_promtool_accepts_them(flood):
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(
        command, input=format_metrics(flood, True, {"/e": Cost()._asdict()}), capture_output=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_each_alert_fires_and_stays_quiet():
    cases = PROJECT / "tests/publish/alert_cases.yml"
    done = subprocess.run([program("promtool"), "test", "rules", cases], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_node_exporter_serves_those_of_three_startds_with_one_execute(condor_config, tmp_path):
    exporter = program("prometheus-node-exporter")
    for name, knobs, more in (
        ("unnamed", "", []),
        ("local", "", ["--local-name", "spare"]),
        ("named", "STARTD_NAME = other", []),
    ):
        condor_config(knobs)
        command = [sys.executable, "-m", "condor_io_hook", "metrics", *more]
        subprocess.run([*command, "--output", tmp_path / f"{name}.prom"], check=True)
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
    assert 'condor_io_hook_up{startd="SPARE"} 0' in served
    assert 'condor_io_hook_up{startd="other"} 0' in served
    written = "".join(file.read_text() for file in tmp_path.glob("*.prom"))
    assert served.count("\ncondor_io_") == written.count("\ncondor_io_")
