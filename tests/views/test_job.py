"""job, on the ads of the shipped policy and the real hook."""

import json

import pytest

from condor_io_hook.condor.bindings import classad
from condor_io_hook.settings.knobs import Settings
from tests.loads import readers
from tests.policy_node import Startd, job
from tests.trees import cli


@pytest.fixture(scope="module")
def flooded():
    node = Startd(Settings(admit=True), "START = TARGET.Unwelcome =!= true")
    node.run(300, *readers(12, 300))
    slot = node.parent()
    slot.update({"Requirements": classad.ExprTree("START"), "Cpus": 4, "Memory": 1000})
    return slot


@pytest.fixture
def ask(flooded, tmp_path, monkeypatch):
    """Call it with the queue's jobs; HTCondor's tools are scripts that print them."""
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")

    def tool(name, text, status=0):
        (tmp_path / f"{name}.out").write_text(text)
        stream = 2 if status else 1
        (tmp_path / name).write_text(
            f"#!/bin/sh\ncat {tmp_path}/{name}.out >&{stream}; exit {status}"
        )
        (tmp_path / name).chmod(0o755)

    def run(*jobs, flags=(), broken=None):
        common = {"ClusterId": 7, "JobStatus": 1, "Requirements": True}
        ads = (job(**{**common, "ProcId": n, **more}) for n, more in enumerate(jobs))
        tool("condor_q", "\n".join(ad.printOld() for ad in ads))
        tool("condor_history", "")
        tool("condor_status", flooded.printOld())
        if broken:
            tool(broken, "Error: communication error\nCEDAR:6001", 1)
        return cli("job", "7", *flags)

    return run


@pytest.mark.parametrize(
    ("attributes", "answer", "ours"),
    [
        ({}, "Heavy", 1),
        ({"user": "bob", "UsingLotsOfDiskIOPS": True}, "Tagged", 1),
        ({"user": "bob"}, "Willing", 0),
        ({"Unwelcome": True}, "SitePolicy", 0),
        ({"Requirements": classad.ExprTree("TARGET.Memory > 9000")}, "Requirements", 0),
        (
            {
                "Requirements": classad.ExprTree("(3 >= MY.MaxOwnJobsPerMachine) =!= true"),
                "MaxOwnJobsPerMachine": 3,
            },
            "MaxOwnJobsPerMachine",
            0,
        ),
    ],
)
def test_an_idle_job_gets_the_true_cause(ask, attributes, answer, ours):
    (found,) = json.loads(ask(attributes, flags=["--json"])[1])["Jobs"]
    assert ({k for k, n in found["Slots"].items() if n}, found["RefusedForDisk"]) == (
        {answer},
        ours,
    )
    assert ("1 matching slot holds it back" in ask(attributes)[1]) == bool(ours)


def test_a_cluster_tells_like_jobs_once_and_text_stays_text(ask):
    held = {"JobStatus": 5, "HoldReason": "\x1b[31m[bold]red"}
    status, out, _ = ask({}, {}, {}, {}, held)
    assert (status, out.count("holds it back")) == (0, 1)
    assert "5 jobs: 4 idle, 1 held" in out
    assert "Jobs 7.0, 7.1, 7.2 and 1 more" in out
    assert ("\x1b" in out, "[bold]red" in out) == (False, True)


SMALL = {"JobIOPSAverageUsage": 90.0, "JobIOBandwidthAverageUsage": 4e5, "JobIOShareUsage": 30.0}


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ({}, []),
        ({**SMALL, "JobIOShareUsage": 1.0}, []),
        ({**SMALL, "JobIOShareUsage": "much"}, []),
        (SMALL, ["Read", "Submit"]),
        ({**SMALL, "JobIOBandwidthAverageUsage": 9e7, "UsingLotsOfDiskIOPS": True}, []),
        ({"JobIOThrottledUsage": 50.0}, ["Submit", "Spread"]),
        ({**SMALL, "JobIOShortOfMemoryUsage": 60.0}, ["Raise"]),
    ],
)
def test_advice_comes_only_where_the_figures_support_it(ask, figures, advice):
    (found,) = json.loads(ask({"JobStatus": 4, **figures}, flags=["--json"])[1])["Jobs"]
    assert [sentence.split()[0] for sentence in found["Advice"]] == advice


def test_bad_input_gets_one_line(ask):
    for (status, out, err), expected, words in (
        (ask(), 2, "job 7 is neither in the queue nor in the history"),
        (ask({}, broken="condor_q"), 1, "the schedd does not answer"),
        (ask({}, broken="condor_status"), 1, "the collector does not answer"),
        (cli("job", "7; rm"), 2, "is not a job such as"),
    ):
        assert (status, out, err.count("\n"), words in err) == (expected, "", 1, True)
