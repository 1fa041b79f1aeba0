"""The command workloads, with a stand-in for condor_history. tests/node has the real one."""

import csv
import json
import os
import time

import pytest

from condor_io_hook.access_point.workloads import totals
from condor_io_hook.cli.main import main

NOW = int(time.time())


def job(user="alice@x", command="align", hours_ago=1, **more):
    ad = {"User": user, "Cmd": command, "EnteredCurrentStatus": NOW - 3600 * hours_ago}
    return ad | {"RemoteWallClockTime": 3600.0, "CommittedTime": 3600, "RequestCpus": 2} | more


def figures(requests, size=0):
    return {"JobIOMeasuredUsage": 1800, "JobIORequestsUsage": requests, "JobIOBytesUsage": size}


@pytest.fixture
def workloads(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def run(jobs, *flags, script=""):
        texts = (each if isinstance(each, str) else json.dumps(each, indent=2) for each in jobs)
        (tmp_path / "ads").write_text("[\n" + "\n,\n".join(texts) + "\n]\n")
        (tmp_path / "condor_history").write_text(f"#!/bin/sh\n{script}\ncat {tmp_path}/ads\n")
        (tmp_path / "condor_history").chmod(0o755)
        status, (output, errors) = main(["workloads", *flags]), capsys.readouterr()
        return (status, errors) if status else json.loads(output) if "--json" in flags else output

    return run


def test_kinds_are_summed_and_the_heaviest_comes_first(workloads):
    evicted = {"JobIOEvictionUsage": "why", "CommittedTime": 900, "JobIOThrottledUsage": 360}
    summary = workloads(
        [
            job("bob@x", "plot"),
            job(JobBatchName="a.dag+12", **figures(100, 100 << 17), **evicted),
            job(JobBatchName="a.dag+40", **figures(100)),
            job(),
            job("bob@x", "old", JobIOPSAverageUsage=100 / 3600, JobIOBandwidthAverageUsage=0),
            job(command="condor_dagman", JobUniverse=7),
            job(RemoteWallClockTime=0, CommittedTime=0),
            job(hours_ago=200, **figures(1e6)),
        ],
        "--json",
    )
    align, old, plot = summary.pop("Kinds")
    assert align == {
        "User": "alice@x", "Program": "align", "Batches": ["a.dag"], "Jobs": 3,
        "JobsWithFigures": 2, "CoreHours": 6, "MeasuredCoreHours": 2, "Bytes": 100 << 17,
        "Requests": 200, "LoadPercent": 75, "ThrottledHours": 0.1, "EvictedCoreHours": 1.5,
        "MeasuredPercent": 33, "UnmeasuredBytes": 0,
    }  # fmt: skip
    assert (old["LoadPercent"], plot["LoadPercent"], plot["Bytes"]) == (25, None, None)
    assert (summary["Jobs"], summary["JobsWithFigures"], summary["HistoryBegins"]) == (5, 3, None)


@pytest.mark.parametrize("measured", [{}, figures(0)])
def test_jobs_that_wrote_at_their_end_are_not_shown_as_idle(workloads, measured):
    jobs = [job(DiskUsage_RAW=102_400, **measured)] * 6
    [kind] = workloads(jobs, "--json")["Kinds"]
    assert (kind["Bytes"], kind["UnmeasuredBytes"]) == (600 << 20, 600 << 20)
    assert kind["MeasuredPercent"] == 50 * bool(measured)
    assert f"{kind['MeasuredPercent']}% >629M" in " ".join(workloads(jobs).split())
    [row] = csv.DictReader(workloads(jobs, "--csv").splitlines())
    assert row["MeasuredPercent"] == str(kind["MeasuredPercent"])


def test_a_user_sees_their_share_of_everyones_load(workloads):
    jobs = [job(**figures(100)), job("bob@x", **figures(300))]
    assert [k["LoadPercent"] for k in workloads(jobs, "--json", "--user", "alice")["Kinds"]] == [25]
    assert "No job of ali that has run" in workloads(jobs, "--user", "ali")


def test_a_job_that_ended_while_the_schedd_restarted_counts(workloads):
    [kind] = workloads([job(RemoteWallClockTime=0.0, **figures(100))], "--json")["Kinds"]
    assert (kind["Requests"], kind["CoreHours"]) == (100, 2)


def test_it_says_where_the_history_is_too_short_and_what_had_no_figures(workloads):
    text = " ".join(workloads([job(**figures(5)), job()]).split())
    assert "all that the history holds. 1 have figures, for 25% of the core-hours" in text


def test_one_job_that_stayed_in_the_queue_or_cannot_be_read_hides_no_other(workloads):
    jobs = [job(), job(hours_ago=999), '{\n  "Cmd": INF\n}', job(RequestCpus="/Expr(x)/"), job()]
    assert workloads(jobs, "--json")["Jobs"] == 3


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", " =x", "\t=x", 'a";=x', "\x1b[2J"])
def test_no_cell_is_a_formula_or_a_control_code(workloads, name):
    jobs = [job(name, name, JobBatchName=name)]
    _, row = csv.reader(workloads(jobs, "--csv").splitlines())
    for cell in row[:3]:
        assert (cell.strip()[0] in "=+-@", ";" in cell, cell.isprintable()) == (False, False, True)
    assert "\x1b" not in workloads(jobs)


def test_memory_is_bounded_and_nothing_is_lost(workloads, monkeypatch):
    monkeypatch.setattr(totals, "MOST_OF_A_USER", 50)
    words = ["".join(chr(103 + int(digit)) for digit in f"{n:03}") for n in range(300)]
    jobs = [job(Args=word) for word in words] + [job(command=word) for word in words]
    summary = workloads(jobs, "--json")
    assert (len(summary["Kinds"]), summary["Jobs"]) == (52, 600)
    assert {"align (others)", "(others)"} < {kind["Program"] for kind in summary["Kinds"]}


def test_a_failure_names_its_cause(workloads):
    status, words = workloads([], script="echo no history here >&2; exit 1")
    assert (status, "no history here" in words) == (1, True)
    assert workloads([], "--since", "1h", "--until", "2h")[0] == 2
