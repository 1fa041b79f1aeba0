"""Which stalls beyond EXECUTE stop jobs, by the shipped policy and HTCondor's own library."""

import re

import pytest

from condor_io_hook import AdWriter, Settings
from condor_io_hook.condor.bindings import classad
from condor_io_hook.node.sample import Storage
from tests import PROJECT
from tests.loads import Machine
from tests.policy_node import job, knobs_for, policy_text
from tests.servers import Server
from tests.startd import evaluate, untagged_ads

ON_NFS = Storage("/data/in", filesystem="nfs4", nfs="0:51")
HUNG = Storage("/cvmfs/sw", filesystem="fuse", fault="does not answer")
ABSENT = Storage("/typo", problem="/typo: No such file or directory")


def slot_of(server, site="", age_s=0):
    ad = AdWriter(server.settings).format(server.reports[-1]).partition("\n-")[0]
    slot = classad.parseOne(policy_text(knobs_for(server.settings, site)) + ad)
    slot["MyCurrentTime"] = slot["ExecuteIOUpdateTime"] + age_s
    slot["Activity"] = "Idle"
    return slot


@pytest.mark.parametrize(
    ("named", "drain", "age_s", "starts"),
    [
        ((), "true", 0, True),
        ((ABSENT,), "true", 0, True),
        ((ON_NFS,), "true", 0, False),
        ((HUNG,), "true", 0, False),
        ((HUNG,), "false", 0, True),
        ((HUNG,), "true", 61, True),
    ],
)
def test_only_a_named_path_stops_jobs(named, drain, age_s, starts):
    server = Server(IO_HOOK_DRAIN=drain)
    server.watched = named
    assert server.hang(60)[-1] == "Stalled"
    assert evaluate("START", slot_of(server, age_s=age_s), job(SharedIOStalledPath="x")) is starts
    if not starts:
        assert server.ad["ExecuteIORefusal"].startswith(f"All jobs wait until {named[0].directory}")


def test_the_manuals_start_keeps_only_the_chosen_jobs_away():
    page = (PROJECT / "docs/using.rst").read_text()
    site, server = re.search(r"^    (START = .*NeedsData.*\n.*)", page, re.M)[1], Server(at_once=1)

    def starts(age_s=0):
        slot = slot_of(server, f"START = true\n{site}", age_s)
        return [evaluate("START", slot, job(**more)) for more in ({"NeedsData": True}, {})]

    server.run(60, 1, 5)
    assert starts() == [True, True]
    server.run(120, 16, 5)
    assert (starts(), starts(age_s=61)) == ([False, True], [True, True])


def test_a_new_hook_takes_back_a_stall_that_the_last_one_may_have_left():
    machine = Machine()
    machine.run(10, {}, 0)

    def first_ad(**knobs):
        text = AdWriter(Settings(**knobs), under_startd=True).format(machine.report)
        return [re.findall("^SharedIOStalled.*", ad, re.M) for ad, _ in untagged_ads(text)]

    assert first_ad(drain=True) == first_ad() == [["SharedIOStalledPath = undefined"], []]


@pytest.mark.parametrize(
    ("before", "state"), [(HUNG, "Stalled"), (HUNG._replace(fault=""), "Unknown")]
)
def test_a_hang_outlasts_a_restart_of_the_hook(before, state):
    server = Server()
    for path in before, HUNG._replace(fault="", problem="unknown", is_pending=True):
        server.watched = (path,)
        server.run(20, 0.1, 1)
    assert {path["Path"]: path["State"] for path in server.ad["Watched"]}["/cvmfs/sw"] == state
