"""What we ask the startd about its jobs, and when."""

import pytest

from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.read.claims import ClaimReader, read_slots
from condor_io_hook.node.sample import Claim
from tests.loads import Machine, slot


def test_each_job_with_its_owner_and_conditions_but_no_data_slot(startd):
    job = {"Cmd": "/bin/bwa", "UsingLotsOfDiskIOPS": True, "Owner": "ops"}
    startd.run_jobs(
        {
            slot(1): ({"Cpus": 2}, job),
            slot(2): ({"BackfillSlot": True}, {}),
            slot(3): ({"IsDataSlot": True}, {}),
            slot(4): ({"JobStart": None}, {}),
        }
    )
    settings = Settings(exempt='Owner == "ops"', background="BackfillSlot")
    assert read_slots(startd.config(), settings)[0] == {
        slot(1): Claim("alice@ap", "7.0", 1, 2, "bwa", tagged=True, exempt=True),
        slot(2): Claim("alice@ap", "8.0", 1, background=True),
    }


@pytest.mark.parametrize(("slow_s", "says"), [(60, "refuses READ"), (0, "does not answer")])
def test_authentication_that_fails_slowly_is_no_refusal(startd, monkeypatch, slow_s, says):
    monkeypatch.setattr("condor_io_hook.condor.startd.TIMEOUT_S", slow_s)
    startd.fail("AUTHENTICATE:1003:Failed to authenticate with any method")
    with pytest.raises(Problem, match=says):
        read_slots(startd.config(), Settings())


def watch(reader, machine, seconds):
    for _ in range(seconds // 10):
        machine.advance(10, {}, 0)
        sample = reader.add_to(machine.sample()._replace(claims={}, claims_until=None), 30)
    return sample


@pytest.fixture
def steady_starters(monkeypatch):
    monkeypatch.setattr("condor_io_hook.node.read.claims.read", lambda path: "11 12")


def test_a_condition_is_asked_again_although_the_jobs_stay(startd, steady_starters):
    machine, reader = Machine(), ClaimReader(startd.config(), Settings(exempt="TARGET.Urgent"))
    for urgent in True, False, True:
        startd.run_jobs({slot(1): ({}, {"Urgent": urgent})})
        assert watch(reader, machine, 20).claims[slot(1)].exempt is urgent
    startd.fail("busy")
    assert not watch(reader, machine, 100).knows_claims(60)


def test_without_a_condition_one_question_is_enough(startd, steady_starters):
    assert watch(ClaimReader(startd.config(), Settings()), Machine(), 300).knows_claims(60)
    assert len(startd.questions()) == 1


@pytest.mark.parametrize(
    ("sparing", "trouble", "questions"), [(True, False, 2), (True, True, 8), (False, False, 24)]
)
def test_a_hook_that_only_watches_spares_a_large_startd(startd, sparing, trouble, questions):
    machine, reader = Machine(), ClaimReader(startd.config(), Settings(), sparing)
    startd.run_jobs({slot(number): ({}, {}) for number in range(256)})
    reader.in_trouble = trouble
    for _ in range(24):
        machine.start(1)
        before = len(startd.questions())
        sample = watch(reader, machine, 10)
        assert sample.knows_claims(Settings(admit=not sparing).claims_stale_after_s)
        # The slot's new job is never taken for the one before.
        assert (slot(1) in sample.claims) == (len(startd.questions()) > before)
    assert len(startd.questions()) == questions
