"""Faults under a running job. None may hurt the startd or a job, or falsify a number."""

import random
import time

import pytest

from tests.node.patient import Patient
from tests.node.vm import wait_for


@pytest.mark.takes(4)
def test_fifty_kills(node):
    patient, chance = Patient(node), random.Random(1)
    node.run("pkill -STOP -x load; sleep 20; pkill -CONT -x load")  # which a fresh start forgets
    killed = {None}  # a process is still listed for a moment after its kill

    def next_hook():
        return (pid := node.hook_pid()) not in killed and pid

    with patient.fault("50 kills"):
        for _ in range(50):
            killed.add(pid := wait_for(next_hook, 30, "the hook", 0.3))
            time.sleep(chance.uniform(0, 5))  # from its imports to its second ad
            node.run(f"kill -9 {pid}")
        patient.starts_a_job()
    assert node.value("ExecuteIOProblem") == ""


@pytest.mark.takes(3)
def test_state_that_cannot_be_kept_and_a_reconfig_every_second(node):
    patient = Patient(node)
    with patient.fault("a reconfig every second"):
        # A busy startd can need over a second for one, and they must not pile up before it.
        storm = "while :; do sleep 1 & condor_reconfig -daemon startd; wait; done"
        node.background("storm", f"sh -c '{storm}'")
        time.sleep(75)  # past the age at which values are stale
        patient.starts_a_job()
        node.stop_background("storm")
        assert int(node.run("grep -c Sent /run/storm.out")) >= 50

    for options, cause in ("size=4k", "No space"), ("ro", "Read-only"):
        with patient.fault(f"a state directory with {options}"):
            node.run(f"mount -t tmpfs -o {options},uid=$(id -u condor) none /run/condor/io-hook")
            node.call("cat /dev/zero > /run/condor/io-hook/filler")
            patient.kill_without_state()
            wait_for(lambda c=cause: c in node.value("ExecuteIOProblem"), 90, cause, 3)
            patient.starts_a_job()
            node.run("umount /run/condor/io-hook")
    wait_for(lambda: node.value("ExecuteIOProblem") == "", 90, "state again", 3)


@pytest.mark.takes(3)
def test_200_very_short_jobs(node):
    patient = Patient(node)
    # Admission starts only a few untried jobs: that is its work, and no fault.
    with patient.fault("200 very short jobs", ("Healthy", "Busy"), may_refuse=True):
        cluster = node.submit("read 0.3 60", 200, "bob")
        # The host sets their pace, so only a standstill is a fault.
        while (left := len(node.queue("ProcId"))) != 1:
            wait_for(lambda n=left: len(node.queue("ProcId")) < n, 120, f"one of {left} jobs", 3)
            time.sleep(3)
    # Admission ends a claim by refusing its next job, which by then has a shadow but has not begun.
    ending = "ExitCode", "NumJobStarts", "VacateReason"
    jobs = node.queue(*ending, constraint=f"ClusterId == {cluster}", tool="condor_history")
    assert [job for job in jobs if tuple(job.values()) != (0, 1, None)] == []
    assert len(jobs) == 200
