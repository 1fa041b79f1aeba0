"""job, on the ads of the shipped policy and the real hook."""

import itertools
import json
import os
import pty
import subprocess
import sys
import time

import pytest

from condor_io_hook.access_point.job import facts
from condor_io_hook.access_point.job.matching import match
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings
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


def changed(ad, attributes):
    """Return the ad's text with other values. None takes an attribute out."""
    copy = classad.parseOne(ad.printOld())
    for name, value in attributes.items():
        copy[name] = 0 if value is None else value
        if value is None:
            del copy[name]
    return copy.printOld()


def only_job(result):
    def refuse(constant):
        raise AssertionError(f"JSON has no {constant}")

    (found,) = json.loads(result[1], parse_constant=refuse)["Jobs"]
    return found


def words(result):
    return " ".join(result[1].split())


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

    def run(*jobs, flags=(), broken=None, slots=({},), transforms="IOHookOwnJobs"):
        facts._admits.cache_clear()
        facts._limits_own_jobs.cache_clear()
        tool("condor_config_val", transforms)
        common = {"ClusterId": 7, "JobStatus": 1, "Requirements": True}
        ads = (job(**{**common, "ProcId": n, **more}) for n, more in enumerate(jobs))
        tool("condor_q", "\n".join(ad.printOld() for ad in ads))
        tool("condor_history", "")
        tool("condor_status", "\n".join(changed(flooded, more) for more in slots))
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


def test_the_disk_is_not_ruled_out_where_the_sites_own_policy_refuses(ask):
    assert "own START may test the disk" in words(ask({"Unwelcome": True}))
    assert "No slot holds it back" in words(ask({"user": "bob"}))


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


def test_advice_is_only_what_works_in_this_pool(ask):
    throttled, flags = {"JobStatus": 4, "JobIOThrottledUsage": 50.0}, ["--json"]
    (without_our_role,) = only_job(ask(throttled, flags=flags, transforms="Site"))["Advice"]
    (without_admission,) = only_job(ask(throttled, flags=flags, slots=[]))["Advice"]
    assert (without_our_role[:6], without_admission[:6]) == ("Submit", "Spread")


@pytest.mark.parametrize(
    ("attributes", "answer", "clause"),
    [
        (
            {"user": "bob", "RequestDisk": 9000},
            "Requirements",
            "TARGET.RequestDisk <= MY.Disk, with Disk = 500 and RequestDisk = 9000",
        ),
        (
            {"Requirements": classad.ExprTree("(Cpus > 1) && (TARGET.Memory > 9000) && true")},
            "Requirements",
            "TARGET.Memory > 9000, with Memory = 1000",
        ),
        ({"Unwelcome": True}, "SitePolicy", "TARGET.Unwelcome =!= true"),
    ],
)
def test_the_clause_that_refuses_is_named(ask, attributes, answer, clause):
    limits = "MY.Cpus > 0 && (TARGET.RequestDisk ?: 0) >= 0 && TARGET.RequestDisk <= MY.Disk"
    slot = {
        "Name": "slot1@node",
        "Disk": 500,
        "WithinResourceLimits": classad.ExprTree(limits),
        "Requirements": classad.ExprTree("START && (WithinResourceLimits)"),
    }
    asking = {"RequestDisk": 1, **attributes}
    found = only_job(ask(asking, slots=[slot], flags=["--json"]))
    assert (found["Slots"][answer], list(found["Clauses"])) == (1, [answer])
    said = words(ask(asking, slots=[slot])).replace("isnt", "=!=")
    assert f"On slot1@node this is false: {clause.partition(',')[0]}" in said
    assert all(figure in said for figure in clause.partition("with ")[2].split(" and "))


def test_a_job_that_wrote_at_its_end_is_not_said_to_have_done_nothing(ask):
    ended = {"JobStatus": 4, "CommittedTime": 51, "DiskUsage_RAW": 102_400, "LastRemoteHost": "n"}
    quiet = {"JobIOMeasuredUsage": 40, "JobIORequestsUsage": 0, "JobIOBytesUsage": 0}
    for ad in ended, ended | quiet:
        assert "It wrote at least 105 MB" in words(ask(ad))
        found = only_job(ask(ad, flags=["--json"]))
        assert (found["Bytes"], found["RunSeconds"]) == (100 << 20, 51)
        assert found["MeasuredSeconds"] == ad.get("JobIOMeasuredUsage")
    assert "40 s of its 51 s were measured" in words(ask(ended | quiet))


def test_a_namesake_of_another_schedd_lends_a_job_no_figures(ask):
    other = {**ITS_SLOT, "Name": "slot1_2@node"}
    assert only_job(ask(RUNS, slots=[other], flags=["--json"]))["IOPS"] is None


def test_bad_input_gets_one_line(ask):
    for (status, out, err), expected, words in (
        (ask(), 2, "job 7 is neither in the queue nor in the history"),
        (ask({}, broken="condor_q"), 1, "the schedd does not answer"),
        (ask({}, broken="condor_status"), 1, "the collector does not answer"),
        (cli("job", "7; rm"), 2, "is not a job such as"),
    ):
        assert (status, out, err.count("\n"), words in err) == (expected, "", 1, True)


def aged(slot, seconds):
    return {"MyCurrentTime": slot["ExecuteIOUpdateTime"] + seconds}


def test_a_slot_that_takes_the_job_for_want_of_a_hook_says_so(ask, flooded):
    absent = {"ExecuteIOUpdateTime": None}
    slots = [aged(flooded, 60), aged(flooded, 61), aged(flooded, 960), absent]
    found = only_job(ask({}, slots=slots, flags=["--json"]))
    assert (found["Slots"]["Willing"], found["RefusedForDisk"]) == (3, 1)
    assert (found["WillingWithStaleHook"], found["WillingWithoutHook"]) == (2, 1)
    text = words(ask({}, slots=slots))
    assert "On 2 slots that would take it, the I/O hook is stale" in text
    assert "On 1 slot that would take it, the I/O hook is absent" in text
    assert "I/O hook" not in words(ask({"user": "bob"}))


def test_a_new_startd_that_awaits_the_first_ad_is_the_cause(ask):
    now = int(time.time())
    new = {"ExecuteIOUpdateTime": None, "ExecuteIORefusal": None, "MyCurrentTime": now}
    slots = [{**new, "DaemonStartTime": now}, {**new, "DaemonStartTime": now - 600}]
    found = only_job(ask({"user": "bob"}, slots=slots, flags=["--json"]))
    assert {k: n for k, n in found["Slots"].items() if n} == {"Starting": 1, "Willing": 1}
    assert found["RefusedForDisk"] == 1
    assert "1 slot: HTCondor has just started there" in words(ask({}, slots=slots))


RUNS = {"JobStatus": 2, "RemoteHost": "slot1_1@node"}
HOME = {"Name": "slot1_1@node", "JobId": "7.0"}
ITS_SLOT = {**HOME, "JobIOPS1": 25.0, "JobIOPSAverageUsage": 20.0}


@pytest.mark.parametrize(
    ("age_s", "hook", "state", "iops", "said"),
    [
        (60, "Fresh", "Overloaded", 25, "The disk is Overloaded"),
        (960, "Stale", None, 20, "is stale (its last sample is 16 minutes old)"),
    ],
)
def test_a_running_job_has_no_present_figures_from_a_stale_ad(
    ask, flooded, age_s, hook, state, iops, said
):
    slots = [{**ITS_SLOT, **aged(flooded, age_s)}]
    found = only_job(ask(RUNS, slots=slots, flags=["--json"]))
    assert (found["Hook"], found["HookAgeSeconds"]) == (hook, age_s)
    assert (found["DiskState"], found["IOPS"]) == (state, iops)
    assert (found["DiskIOPS"] is None) == (state is None)
    text = words(ask(RUNS, slots=slots))
    assert (said in text, "It does" in text) == (True, bool(state))


def test_a_running_job_without_a_hook_or_an_ad_is_not_taken_for_light(ask):
    bare = {**HOME, "ExecuteIOUpdateTime": None, "ExecuteIOState": None}
    for slots, said in ([bare], "hook on its node is absent"), ([], "no ad of its slot"):
        text = words(ask(RUNS, slots=slots))
        assert (said in text, "eight heaviest" in text) == (True, False)


@pytest.mark.parametrize("text", ['real("NaN")', 'real("INF")', 'real("-INF")'])
def test_a_number_that_json_cannot_hold_is_unknown(ask, text):
    names = [*SMALL, "JobIOThrottledUsage", "JobIOShortOfMemoryUsage", "RequestMemory"]
    odd = dict.fromkeys([*names, "JobIOPS1", "ExecuteDeviceIOPS1"], classad.ExprTree(text))
    found = only_job(ask({**RUNS, **odd}, slots=[{**ITS_SLOT, **odd}], flags=["--json"]))
    keys = "IOPS", "Bandwidth", "PeakShare", "DiskIOPS", "ThrottledSeconds", "ShortOfMemorySeconds"
    assert ([found[key] for key in keys], found["Advice"]) == ([None] * 6, [])


def test_the_short_cuts_agree_with_a_match_of_the_whole_ads(flooded):
    requirements = (
        "TARGET.Memory > Needed",
        "memory > 700",
        'eval(strcat("TARGET.Mem", "ory")) > 700',
        "TARGET.Spare",
        "Memory > 700 && Spare || Needed > 900",
        "Memory > 700 && Spare ? Needed < 900 : true",
        "(Memory > 700) =?= (Spare && Needed > 900)",
        "(Hidden && (Needed - 600)) && !(Spare && Memory > 700)",
        'size(") && (") == 6 && {Spare && true}[0]',
        r'size("\" && ") == 5 && Spare',
        "Memory > 700 && Missing",
    )
    jobs = [
        job(user, Requirements=classad.ExprTree(text), Needed=needed, Unwelcome=needed > 900)
        for user, text, needed in itertools.product(("alice", "bob"), requirements, (600, 950))
    ]
    starts = "START", 'START || Owner == "alice"', "START && Needed < 700"
    slots = [
        changed(
            flooded,
            {
                "Memory": memory,
                "Requirements": classad.ExprTree(start),
                "Spare": classad.ExprTree("Hidden > 1"),
                "Hidden": hidden,
            },
        )
        for memory, start, hidden in itertools.product((500, 1000), starts, (1, 2))
    ]
    plain = [each for each in jobs if "eval" not in each.printOld()]
    for some in plain, jobs[2:6]:
        for text in slots:
            whole = classad.parseOne(text)
            willing = [found["Slots"]["Willing"] for found in match(some, [text, text])]
            assert willing == [2 * each.symmetricMatch(whole) for each in some]
    together = [found["Slots"] for found in match(plain, slots)]
    assert together == [match([each], slots)[0]["Slots"] for each in plain]
    assert len({answer for counts in together for answer in counts if counts[answer]}) == 4


def test_an_attribute_that_names_itself_is_unknown_and_matches_nothing(ask):
    names = "Requirements", "JobIOShareUsage"
    circular = {name: classad.ExprTree(f"true && {name}") for name in names}
    found = only_job(ask(circular, flags=["--json"]))
    assert (found["Slots"]["Requirements"], found["PeakShare"]) == (1, None)


def test_only_a_terminal_gets_progress(ask):
    assert ask({})[2] == ""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "condor_io_hook", "job", "7", "--json"]
    environment = {**os.environ, "TERM": "xterm"}
    printed = subprocess.check_output(command, stderr=theirs, env=environment)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert b"Matching the slots" in terminal.read(1 << 16)
    assert json.loads(printed)["IsAll"] is True


@pytest.mark.parametrize("slot", [{}, {"ExecuteIORefusal": ""}])
def test_a_refused_job_hears_what_was_expected_of_it(ask, slot):
    said = words(ask({"user": "bob", "ExpectedIOPS": 5000}, slots=(slot,)))
    assert "of the disk, as the job states. Half of that must be free, and 0% is" in said


def test_a_user_who_is_known_to_be_heavy_is_not_advised_to_state_no_load(ask):
    said = words(ask({}))
    assert ("as your latest jobs there did" in said, "ExpectedIOPS" in said) == (True, False)


def test_a_job_that_fits_hears_that_too_many_have_just_started(ask):
    slots = [{"ExecuteIOUntriedJobs": 99, "ExecuteIOLightUsers": ["bob@node"]}]
    assert "1 slot: many jobs have just started there" in words(ask({"user": "bob"}, slots=slots))
