"""The hold on a new startd, and users of any name, by HTCondor's own library."""

import pytest

from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings
from tests.policy_node import Startd, job
from tests.startd import evaluate

ADMIT = Settings(admit=True)


def new_slot(settings=ADMIT, site="", up_s=2, heard_s_ago=0, clock_error_s=0, **attributes):
    """The collector's copy of an ad that the hook has not reached."""
    ad = classad.parseOne(Startd(settings, site).policy)
    heard = evaluate("time()", ad) - heard_s_ago  # its clock can be a tick behind Python's
    ad.update({"State": "Unclaimed", "Activity": "Idle", "LastHeardFrom": heard})
    sent = heard + clock_error_s
    ad.update({"MyCurrentTime": sent, "DaemonStartTime": sent - up_s, **attributes})
    return ad


@pytest.mark.parametrize("clock_error_s", [0, -3600, 3600])
@pytest.mark.parametrize(
    ("up_s", "heard_s_ago", "starts"), [(2, 0, False), (2, 30, False), (2, 48, True), (50, 0, True)]
)
def test_the_hold_ends_by_itself_although_the_ad_is_not_renewed(
    up_s, heard_s_ago, starts, clock_error_s
):
    slot = new_slot(up_s=up_s, heard_s_ago=heard_s_ago, clock_error_s=clock_error_s)
    assert evaluate("START", slot, job()) is starts


def test_the_first_ad_ends_it_and_only_admission_has_it():
    assert evaluate("START", new_slot(ExecuteIOUpdateTime=1), job()) is True
    assert evaluate("START", new_slot(Settings(evict=True, drain=True)), job()) is True
    assert evaluate("START", new_slot()) is True  # as in a site's IS_OWNER


@pytest.mark.parametrize(
    ("exempt", "ops_start", "others_start"),
    [
        ('Owner == "ops" // the operators', True, False),
        ("TARGET.NotSet", False, False),
        ("$(NOT_SET)", False, False),
        ("Owner == (", True, True),
        ("ClusterId > 7", True, True),
    ],
)
def test_exempt_jobs_never_wait_nor_any_if_that_cannot_be_told(exempt, ops_start, others_start):
    slot = new_slot(site=f"IO_HOOK_EXEMPT = {exempt}")
    assert evaluate("START", slot, job("ops")) is ops_start
    assert evaluate("START", slot, job("alice")) is others_start
    assert "ClusterId" not in str(slot)


@pytest.mark.parametrize(
    "name", ["AD\\bob", "AD\\\\n", 'o"brien', 'a\\"b', "zoë", "a,b", "x" * 250]
)
def test_a_user_of_any_name_is_recognised(name):
    started = {}
    for user in "alice", name:
        node = Startd(ADMIT, cores=64)
        for _ in range(6):
            node.claim(job(user))
            node.run(60, {}, 0)
        started[user] = len(node.jobs)
    assert started[name] == started["alice"] > 50
