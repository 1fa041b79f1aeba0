"""The storage beyond EXECUTE in each place where people look."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from condor_io_hook import AdWriter, Recorder, StateFile
from condor_io_hook.admin.doctor import shared
from condor_io_hook.admin.metrics.families import format_metrics
from condor_io_hook.admin.pool.summary import summarize
from condor_io_hook.admin.pool.tables import show
from condor_io_hook.admin.top import screen as top
from condor_io_hook.condor.bindings import classad
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.sample import Storage, Waits
from tests.publish.test_metrics import program, series
from tests.servers import Server
from tests.trees import cli
from tests.views.test_pool import ad

HOSTILE = '/a"b\\ <i>[bold]\x1b\udcff'


@pytest.fixture(scope="module")
def swamped():
    server = Server(at_once=1)
    server.run(60, 0.5, 5)
    server.waits = {f"slot1_{n}@node": Waits(8, 100) for n in (3, 4)}
    server.watched = (Storage(HOSTILE, filesystem="fuse"),)
    server.run(120, 16, 5)
    return server


def test_top_shows_the_mount_its_reason_and_the_likely_jobs(swamped):
    console = Console(width=80, record=True, markup=False)
    console.print(top.view(swamped.reports[-1], [], [], ascii_only=True))
    text = " ".join(console.export_text().split())
    assert "/data fs1 Overloaded 191 0 781k 76.6 ms" in text  # 96 and then 200, averaged
    assert "the server takes 80 ms for a call" in text
    assert "slot1_3 user3 3.0 fs1 - - 50 likely" in text
    assert "[bold]??" in text


def test_doctor_names_the_mount_with_a_fix(swamped):
    (level, _, text, fix), other = shared.findings(swamped.reports[-1].shared)
    assert (level, text[:28], other.level) == ("problem", "Overloaded: /data is on fs1,", "ok")
    assert "condor-io-hook pool" in fix


def test_syslog_has_trouble_and_its_end_only():
    server, log = Server(at_once=1), ChangeLog()
    for callers in 0.1, 1, 16, 0.1:
        server.run(120, callers, 5)
    lines = [line for report in server.reports for line in log.news_of_shared(report)]
    assert [line.partition(":")[0].split()[-1] for line in lines] in (
        ["Overloaded", "Busy"],
        ["Overloaded", "Healthy"],
    )


def test_the_metrics_are_valid_and_name_the_server(swamped):
    report = swamped.reports[-1]
    found, mount = series(report, True), {"path": "/data", "server": "fs1"}
    assert ("condor_io_watched_state", {**mount, "state": "Overloaded"}, 1) in found
    assert ("condor_io_watched_client_queue", mount, 0) in found
    assert ("condor_io_shared_iops", {"window": "1m"}, report.shared.iops[0]) in found
    command = [program("promtool"), "check", "metrics"]
    subprocess.run(command, input=format_metrics(report, True), check=True)


def record(server, path):
    with open(path, "wb") as file:
        recorder = Recorder(file, {})
        for sample in server.samples:
            recorder.add(sample)
        recorder.close()


def test_a_recording_replays_exactly_and_the_page_shows_the_mount(swamped, tmp_path):
    record(swamped, tmp_path / "node.rec")
    last = cli("replay", "--json", tmp_path / "node.rec")[1].splitlines()[-1]
    assert json.loads(last) == json.loads(json.dumps(swamped.ad))
    states = json.loads(cli("report", "--json", tmp_path / "node.rec")[1])["WatchedSecondsInState"]
    assert (sum(states["/data"].values()), states["/data"]["Overloaded"] >= 90) == (180, True)
    page = (tmp_path / "node.html").read_text()
    assert "<td>3.0<td>user3@x<td>slot1_3@node" in page
    assert "&lt;i&gt;[bold]" in page
    assert "</h1>\n<p>/data: <b>Overloaded" in page


def test_a_restarted_hook_goes_on_as_it_would_have(tmp_path):
    ads = []
    for restarts in False, True:
        server = Server(at_once=1)
        server.waits = {"slot1_3@node": Waits(16, 200)}
        server.run(120, 16, 5)
        if restarts:
            StateFile(str(tmp_path), "hook").write(server.monitor)
            server.monitor = StateFile(str(tmp_path), "hook").load()
        server.run(10, 16, 5)
        ads.append(server.ad)
    assert ads[0] == ads[1]


def in_the_collector(server, machine, **more):
    text = AdWriter(server.settings).format(server.reports[-1]).partition("\n-")[0]
    values = classad.parseOne(text)
    names = "SharedIOState", "SharedIOReason", "SharedIOServers"
    return ad(Machine=machine, **{name: values.eval(name) for name in names}, **more)


def test_pool_says_who_swamps_the_server(swamped, capsys):
    quiet = Server()
    quiet.run(60, 0.1, 4.8)
    ads = [
        in_the_collector(swamped, "a"),
        in_the_collector(swamped, "a", Name="slot1@spare@a"),  # a second startd sees the same
        in_the_collector(swamped, "b"),
        in_the_collector(quiet, "c"),
        in_the_collector(swamped, "stale", ExecuteIOUpdateTime=1),
        ad(Machine="odd", SharedIOState="x", SharedIOServers=["server=fs1 iops=nan users=a:b,:,"]),
    ]
    summary = summarize(ads, 10)
    (server,) = summary["Servers"]
    assert server["IOPS"] == pytest.approx(2 * swamped.ad["SharedIOPS1"] + 20, abs=0.2)
    assert [node["Machine"] for node in server["HeaviestNodes"]] == ["a", "b", "c", "odd"]
    users = {user["User"]: user["Percent"] for user in server["LikelyUsers"][:2]}
    assert users == pytest.approx({"user3@x": 47.5, "user4@x": 47.5}, abs=0.1)  # 191 of 401
    assert [node["Machine"] for node in summary["SharedStorageInTrouble"]] == ["a", "b"]
    show(json.loads(json.dumps(summary, allow_nan=False)), 10)
    assert "fs1 Overloaded 2/4" in " ".join(capsys.readouterr().out.split())


def test_the_page_of_a_node_with_execute_on_nfs(tmp_path):
    server = Server(at_once=1)
    server.execute = Storage("/data/execute", filesystem="nfs4", nfs="0:51")
    server.run(180, 16, 5)
    record(server, tmp_path / "node.rec")
    states = json.loads(cli("report", "--json", tmp_path / "node.rec")[1])["SecondsInState"]
    assert states["/data/execute"]["Overloaded"] >= 120
    assert "/data/execute is on fs1, which is slow" in (tmp_path / "node.html").read_text()


AMOUNTS = st.sampled_from([0, 0, 1, 7, 1000, 10**6, 10**12])
CALLS = st.tuples(*[AMOUNTS] * 5)


@given(st.lists(st.tuples(st.sampled_from(Server.KINDS), CALLS, AMOUNTS, AMOUNTS), max_size=12))
def test_any_counters_give_an_ad_and_a_view(steps):
    server, log = Server(), ChangeLog()
    server.execute = Storage("/data/execute", filesystem="nfs4", nfs="0:51")
    for kind, more, in_flight, amount in steps:
        server.counts[kind] = tuple(map(sum, zip(server.counts[kind], more)))
        server.waits = {"slot1_1@node": Waits(1, amount, writeback=amount, beyond_disks=amount)}
        server.hang(10, in_flight)
        report = server.reports[-1]
        ad = json.loads(json.dumps(server.ad, allow_nan=False))
        assert min(ad["SharedIOPS1"], ad["SharedIOBandwidth1"], ad["SharedIOLatency1"] or 0) >= 0
        assert sum(job["Percent"] for job in ad["Servers"][0]["Jobs"]) <= 100
        assert top.view(report, [], log.news(report), ascii_only=True)
