"""The knobs in force, as HTCondor's own reader and the running startd give them."""

import json
import subprocess
import sys

import pytest

from condor_io_hook.admin.doctor import hook
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor import config_reader
from condor_io_hook.condor.config import read_config
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.condor.startd import ask_startd


def settings_of(condor_config, text):
    condor_config(text)
    config = read_config()
    return parse_settings(config.knobs, config.unparsable)


def test_knobs_take_expressions(condor_config):
    text = """
        CORES = 65
        IO_HOOK_EVICT_AFTER = 5 * $(MINUTE)
        IO_HOOK_MIN_HEAVY_JOBS = $(CORES)/2
        IO_HOOK_EVICT_PER_HOUR = $(CORES) * 0.1
        IO_HOOK_THROTTLE = $(CORES) > 64
        IO_HOOK_PUBLISH_ALL = $(CORES) > 99 // not here
        IO_HOOK_MAX_IOPS = ifThenElse($(CORES) > 64, min({10 * $(CORES), 500}), 100)
        IO_HOOK_MAX_BANDWIDTH = 2 * 1024 * 1024
        IO_HOOK_MAX_HEAVY_JOBS = None
        IO_HOOK_TRIAL = $(NOT_SET)
    """
    assert settings_of(condor_config, text) == Settings(
        evict_after=300, min_heavy_jobs=32, evict_per_hour=6, throttle=True, max_iops=500,
        max_bandwidth=2**21,
    )  # fmt: skip


@pytest.mark.parametrize("text", ["5 * MINUTE", "1/0", "1 - 5", '"a" + 1', "{1}", "1e300 * 1e300"])
def test_an_expression_that_gives_no_value_is_named(condor_config, text):
    settings = settings_of(condor_config, f"IO_HOOK_EVICT_PER_HOUR = {text}")
    assert [problem.partition(" is ")[0] for problem in settings.problems] == [
        f"IO_HOOK_EVICT_PER_HOUR = {text}"
    ]


MISTAKES = {
    "IO_HOOK_ADMITT = true": "did you mean IO_HOOK_ADMIT?",
    "IO_HOOK_MAX_BW = 50MB": "did you mean IO_HOOK_MAX_",
    "IOHOOK_EVICT = true": "did you mean IO_HOOK_EVICT?",
    "IO_HOOK_MAX_BANDWIDTH = 400Mb/s": "write 50MB if you mean bits",
    "IO_HOOK_EXEMPT = Owner == ops": 'write "ops"',
}


def test_likely_mistakes_are_named_in_the_ad_and_by_doctor(condor_config):
    condor_config("\n".join(MISTAKES))
    for command in ["run", "--once", "--interval=.1"], ["doctor"]:
        program = [sys.executable, "-m", "condor_io_hook", *command, "--json"]
        said = json.loads(subprocess.run(program, capture_output=True).stdout)
        text = said.get("ExecuteIOProblem") or " ".join(f["Text"] for f in said["Findings"])
        assert [fix for fix in MISTAKES.values() if fix not in text] == []


@pytest.mark.parametrize(
    ("text", "limit", "advice"),
    [
        ("400Mb/s", 400e6, "50MB"),
        ("1 Gb", 1e9, "0.125GB"),
        ("400 Mbit/s", None, "is in bits: write 50MB"),
        ("400mbps", None, "is in bits: write 50MB"),
        ("400mb/s", 400e6, None),
        ("400MB/s", 400e6, None),
    ],
)
def test_bits_or_bytes(text, limit, advice):
    settings = parse_settings({"IO_HOOK_MAX_BANDWIDTH": text})
    assert settings.max_bandwidth == limit
    assert [advice in problem for problem in settings.problems] == [True] * bool(advice)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ('TARGET.AcctGroup =?= CMS || Owner == "a"', "CMS"),
        ("(ops == owner)", "ops"),
        ("User isnt ops@site", "ops"),
        ("Owner == ops-team", "ops-team"),
        ('Owner == "ops" && Cmd != "Owner == x"', None),
        ("Owner == RemoteOwner || Owner == ProjectLead || Owner == MY.lead", None),
        ('Owner =?= undefined || Name == strcat("a", b) || Owner == site_admin', None),
        ("Cpus == cores", None),
        ("Owner == 'ops'", "ops"),
        ("member(Owner, {'Ops Team'})", "Ops Team"),
        ("ops", "ops"),
        ('Owner == "a" || (ops)', "ops"),
        ("member(Owner, {ops, root})", "ops"),
        ('member(toLower(Owner), {"a", root})', "root"),
        ("stringListMember(Owner, ops)", "ops"),
        ("regexp(ops, TARGET.Owner)", "ops"),
        ("Urgent || TARGET.urgent || isUndefined(urgent) || urgent =?= true", None),
        ("""Cmd == "it's" || member(Cpus, {1, 2}) || member(Owner, OpsTeam)""", None),
    ],
)
def test_a_word_that_lacks_its_quotes(text, word):
    knobs = {"IO_HOOK_EXEMPT": text, "IO_HOOK_EVICT": "true", "STARTD_ATTRS": "A, Site_Admin"}
    settings = parse_settings(knobs)
    assert (f'write "{word}"' in str(settings.problems), settings.evict) == (bool(word), not word)


DUMP = """# Configuration from startd on (null) <127.0.0.1:1>

# Parameters with names that match IO_HOOK_:
IO_HOOK_ADMIT = false
IO_HOOK_DRAIN =\x20
IO_HOOK_EXEMPT @=end
   A ||
   B
@end
OTHER.IO_HOOK_EVICT = true
STARTD.io_hook_trial = 5 * 60
# Contributing configuration file(s):
"""


def test_the_running_startds_knobs_win_over_the_files(startd):
    startd.tell_knobs(DUMP)
    files = startd.config(IO_HOOK_ADMIT="true", IO_HOOK_THROTTLE="true", IO_HOOK_EXEMPT="A ||\nB")
    config = config_reader.in_force(files)
    assert {n: " ".join(v.split()) for n, v in config.knobs.items() if "HOOK" in n} == {
        "IO_HOOK_ADMIT": "false", "IO_HOOK_DRAIN": "", "IO_HOOK_EXEMPT": "A || B",
        "IO_HOOK_TRIAL": "5 * 60",
    }  # fmt: skip
    assert config.differing == ["IO_HOOK_ADMIT", "IO_HOOK_THROTTLE", "IO_HOOK_TRIAL"]


def test_a_startd_that_does_not_tell_them_is_named(startd):
    startd.fail("Can't receive reply from startd on <127.0.0.1:1>", status=0)
    config = config_reader.in_force(startd.config(IO_HOOK_ADMIT="true"))
    assert config.knobs["IO_HOOK_ADMIT"] == "true"
    assert "those of the files" in config.unconfirmed


@pytest.mark.parametrize(
    ("errors", "fix"),
    [
        ("AUTHENTICATE:1003:Failed to authenticate with any method", "ALLOW_READ"),
        ('SECMAN:2010:Received "DENIED" from server', "ALLOW_READ"),
        ("CEDAR:6001:Failed to connect", "may only be busy"),
    ],
)
def test_doctors_advice_for_a_startd_that_runs_and_does_not_answer(startd, errors, fix):
    startd.fail(errors)
    with pytest.raises(Problem) as caught:
        ask_startd(startd.config(), ["Name"])
    assert fix in hook.unreachable(startd.config(), caught.value).fix


@pytest.mark.parametrize(("draining", "level"), [(None, "note"), (True, "problem")])
def test_doctor_knows_a_peaceful_shutdown_from_a_dead_hook(startd, draining, level):
    slots = [{"requirements": False, "draining": draining}]
    (finding,) = hook.publishing(startd.config(), slots)
    assert (finding.level, "reconfig" in finding.fix) == (level, level == "problem")


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("/data, /cvmfs/sw.org", ("/data", "/cvmfs/sw.org")),
        ("/a/ /b\t/a\r", ("/a", "/b")),
        ('"/a, /b"', ("/a", "/b")),
        ('{"/a", "/my files"}', ("/a", "/my files")),
        ("None", ()),
        ("/a data", "names 'data', which is not a full path"),
        ("fs1:/export", "is not a full path"),
        (" ".join(f"/{n}" for n in range(33)), "is over the limit of 32 paths"),
    ],
)
def test_paths_to_watch(text, paths):
    settings = parse_settings({"IO_HOOK_WATCH": text})
    if isinstance(paths, str):
        assert (settings.watch, paths in settings.problems[0]) == ((), True)
    else:
        assert (settings.watch, settings.problems) == (paths, ())
