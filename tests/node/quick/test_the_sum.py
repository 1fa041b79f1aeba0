"""Admission's sum on real daemons: within one cycle, and on reused claims."""

import pytest

from tests.node.node import SLOW_DISK
from tests.node.vm import wait_for

HEAVY = "+ExpectedIOPS = 5000"


@pytest.mark.takes(2)
def test_with_stated_loads_a_users_light_jobs_pass_the_heavy_ones_in_the_first_cycle(node):
    node.set_disk_speed(SLOW_DISK)
    node.install("IO_HOOK_ADMIT = true\nNEGOTIATOR_INTERVAL = 60\nNEGOTIATOR_CYCLE_DELAY = 60")
    node.run("condor_off -fast -negotiator")
    # The schedd waits only 1 s for the rest of a reply, and other tests take the CPU.
    favour = f"import made_up_kernel; made_up_kernel.favour({node.startd_pid()})"
    node.run(f"cd /usr/local/sbin; python3 -c '{favour}'")
    node.run("load read 25")  # the node has seen its disk at work before
    node.submit("read 9000", 8, extra=HEAVY)
    node.submit("read 9000 1", 8, extra="+ExpectedIOPS = 1")
    wait_for(lambda: (node.value("ExecuteIORoom") or 0) > 90, 90, "an idle disk", 3)
    node.run("condor_on -negotiator")
    node.await_running(1)
    node.run("condor_off -fast -negotiator")  # so that there is no second cycle
    node.await_running(8, "ExpectedIOPS == 1", 90)
    node.await_sampling(40)
    assert node.running("ExpectedIOPS == 5000") == 3
    # The light jobs count for more than they do until they are measured.
    assert node.direct("ExecuteIORoom") >= -100 / 2.7


def test_a_claim_takes_a_job_like_its_last_and_no_heavier_one(node):
    node.install("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 2\nIO_HOOK_MAX_HEAVY_JOBS = 2")
    node.submit("sleep 4", 32, extra="+ExpectedIOPS = 0")
    for nonsense in '"many"', "-5", "true":
        node.submit("read 9000", extra=f"+ExpectedIOPS = {nonsense}\n+UsingLotsOfDiskIOPS = true")
    node.submit("read 9000", 12, extra="+ExpectedIOPS = 1e6")
    light = "ExpectedIOPS =?= 0"
    wait_for(lambda: not node.queue("ProcId", constraint=light), 90, "the light jobs' end", 1)
    node.await_cycles(4)
    assert node.running() == 2
    claims = int(node.run("grep -c 'Request accepted' /var/log/condor/StartLog"))
    assert claims < 32
    said = node.run("condor-io-hook job 5.11")
    assert "as the job states" in " ".join(said.split())


def test_reused_claims_and_new_ones_do_not_both_spend_the_same_room(node):
    node.install("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 2\nIO_HOOK_MAX_HEAVY_JOBS = 2")
    node.submit("sleep 9000", 2, extra="+ExpectedIOPS = 0")
    node.await_processes(2)
    node.await_value(f"ExecuteIOCountedUntil > {node.now()} && sum(ChildIOHookNew) == 0")
    node.run(f"kill -STOP {node.hook_pid()}")  # so that all the rest falls between two samples
    light = node.run("pgrep -d ' ' -u alice -x load")
    node.submit("read 9000", 6, extra=HEAVY)
    node.await_processes(4)
    node.run(f"kill {light}")
    wait_for(lambda: not node.queue("ProcId", constraint="ExpectedIOPS == 0"), 60, "their end", 1)
    node.run(f"kill -CONT {node.hook_pid()}")
    node.await_cycles()
    assert node.running() == 2


@pytest.mark.takes(3)
def test_a_claim_between_two_jobs_counts_as_one_but_not_for_ever(node):
    node.install("IO_HOOK_ADMIT = true")
    node.submit("read 9000", extra=f"{HEAVY}\nkeep_claim_idle = 900")
    node.await_processes()
    node.await_sampling(65)  # so that the claim is no longer new
    node.run("pkill -u alice -x load")
    counted = 'ExecuteIOSum.Between == "slot1_1" ? sum(ChildIOHookNew) : undefined'
    wait_for(lambda: node.direct(counted) == 1, 60, "the claim in the count", 1)
    wait_for(lambda: node.direct("sum(ChildIOHookNew)") == 0, 90, "its room", 2)
    assert node.slots(constraint='State == "Claimed" && Activity == "Idle"')


def test_a_claim_that_ran_a_heavy_job_goes_on_with_one_that_states_otherwise(node):
    node.install("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 1\nIO_HOOK_MAX_HEAVY_JOBS = 1")
    node.submit("read 9000", extra="+UsingLotsOfDiskIOPS = true")
    node.await_value('ExecuteIOSum.Heavy == "slot1_1"')
    later = node.submit("read 9000", 3, extra=HEAVY)
    node.await_cycles()
    node.run("condor_off -fast -negotiator; pkill -u alice -x load")
    node.await_running(1, f"ClusterId == {later}", 60)
    node.await_sampling(10)
    assert (
        node.running() == int(node.run("grep -c 'Request accepted' /var/log/condor/StartLog")) == 1
    )


def test_only_different_statements_make_more_autoclusters(node):
    node.install("IO_HOOK_ADMIT = true\nSTART = TARGET.Wanted =?= true")
    node.submit("sleep 1", 5000)
    node.submit("sleep 1", 5000, extra="step = $(Process) % 4\n+ExpectedIOPS = $INT(step)")
    node.run("condor_reschedule")

    def autoclusters():
        return len(node.run("condor_q -autocluster -af AutoClusterId").split())

    wait_for(lambda: autoclusters() > 1, 60, "the negotiator's word on what matters", 2)
    node.await_cycles()
    assert autoclusters() == 1 + 4


@pytest.mark.takes(3)
def test_jobs_that_preempt_by_rank_are_admitted_like_any(node):
    site = 'RANK = Owner == "bob"\nMAXJOBRETIREMENTTIME = 0\nWANT_SUSPEND = false\n'
    node.install(
        f"{site}IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 2\nIO_HOOK_MAX_HEAVY_JOBS = 2"
    )
    node.submit("sleep 9000", 16, extra="+ExpectedIOPS = 0")
    node.await_running(16)
    node.await_value("ExecuteIOUntriedJobs == 0")
    node.submit("read 9000", 10, user="bob", extra="+UsingLotsOfDiskIOPS = true")
    node.await_running(2, 'Owner == "bob"')
    node.await_sampling(40)
    assert (node.running('Owner == "bob"'), node.running()) == (2, 16)


@pytest.mark.takes(2)
def test_a_huge_statement_waits_and_a_user_who_understates_is_found_out(node):
    node.install("IO_HOOK_ADMIT = true")
    understated = node.submit("read 9000", 3, extra="+ExpectedIOPS = 0")
    node.await_value('ExecuteIOSum["+alice@localhost"] > 0.5 && ExecuteIOUntriedJobs == 0')
    node.submit("read 9000", 4, extra="+ExpectedIOPS = 0")
    for amount in "1e308", 'real("INF")':
        node.submit("read 9000", 4, user="bob", extra=f"+ExpectedIOBandwidth = {amount}")
    node.await_cycles(4)
    assert node.running() == node.running(f"ClusterId == {understated}") == 3
    assert "did far more than they stated" in " ".join(node.run("condor-io-hook job 2.0").split())
