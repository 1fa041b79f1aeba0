"""Faults under a running job. None may hurt the startd or a job, or falsify a number."""

import random
import time

import pytest

from tests.node.node import ASK_THE_STARTD
from tests.node.patient import Patient
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow


def test_fifty_kills(node):
    patient, chance = Patient(node, "STARTD_CRON_IOHOOK_PERIOD = 1"), random.Random(1)
    node.run("pkill -STOP -x load; sleep 20; pkill -CONT -x load")  # which a fresh start forgets
    with patient.fault("50 kills"):
        for _ in range(50):
            pid = wait_for(node.hook_pid, 30, "the hook", 0.3)
            time.sleep(chance.uniform(0, 8))  # from its imports to its second ad
            node.run(f"kill -9 {pid}")
        patient.starts_a_job()
    assert node.value("ExecuteIOProblem") == ""


def test_state_that_cannot_be_kept_and_a_reconfig_every_second(node):
    patient = Patient(node, "DOCKER =")  # else the startd waits for docker at each reconfig
    with patient.fault("a reconfig every second"):
        # An emulated startd can need over a second for one, and they must not pile up before it.
        storm = "while :; do sleep 1 & condor_reconfig -daemon startd; wait; done"
        node.background("storm", f"sh -c '{storm}'")
        time.sleep(75)  # past the age at which values are stale
        patient.starts_a_job()
        node.run("systemctl stop storm")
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


def test_awkward_jobs(node):
    # With 16 starters on the emulated CPU, a shadow can wait over its 20 s for the startd.
    patient = Patient(node, "SHADOW_TIMEOUT_MULTIPLIER = 5")
    with patient.fault("5,000 cgroups"):
        node.submit("cgroups 5000 then read 9000 5", user="bob")
        count = "find /sys/fs/cgroup/system.slice/condor.service -type d | wc -l"
        wait_for(lambda: int(node.run(count)) > 5000, 120, "the cgroups", 5)
        # Two untried jobs would fill the disk's budget.
        wait_for(lambda: node.value("ExecuteIOSum.ubob_localhost < 0.15"), 120, "its trial", 3)
        patient.starts_a_job()
    assert node.value("ExecuteIOProblem") == ""
    node.run("condor_rm bob")

    # Admission starts only a few untried jobs: that is its work, and no fault.
    with patient.fault("200 very short jobs", ("Healthy", "Busy"), may_refuse=True):
        dd = "if=/scratch/data of=/dev/null iflag=direct bs=4k count=20"
        started, cluster = time.monotonic(), node.submit(dd, 200, "bob", "executable = /bin/dd")
        # The emulated CPU sets their pace, so only a standstill is a fault.
        while (left := len(node.queue("ProcId"))) != 1:
            wait_for(lambda n=left: len(node.queue("ProcId")) < n, 120, f"one of {left} jobs", 10)
            time.sleep(10)
        print(f"they took {time.monotonic() - started:.0f} s")
    ending = "ExitCode", "NumShadowStarts", "NumJobStarts", "VacateReason"
    jobs = node.queue(*ending, constraint=f"ClusterId == {cluster}", tool="condor_history")
    assert [job for job in jobs if (job["ExitCode"], job["NumShadowStarts"]) != (0, 1)] == []
    assert len(jobs) == 200


# Without these, HTCondor itself answers a step of an hour by restarting, or by ending claims.
BEARS_A_STEP = """
MAX_TIME_SKIP = 86400
NOT_RESPONDING_TIMEOUT = 86400
MAX_CLAIM_ALIVES_MISSED = 1000
CLASSAD_LIFETIME = 86400
"""


def test_the_clock(node):
    patient = Patient(node, BEARS_A_STEP)
    with patient.fault("the clock an hour back"):
        node.run("date -s '-1 hour'")
        patient.await_fresh_values()
        # Their timers are an hour away now, with us or without. A real pool has them elsewhere.
        node.run("condor_restart -fast -daemon negotiator; condor_restart -fast -daemon schedd")
        time.sleep(30)
        patient.starts_a_job()
    with patient.fault("a fresh hook that finds a job from the future"):
        patient.forget()
        patient.await_fresh_values()
        loaded = f"{ASK_THE_STARTD} -constraint 'JobIOPS1 > 15' -af Name"
        wait_for(lambda: node.run(loaded).strip(), 60, "the job's own load", 3)
    for name in "the clock right again", "the clock an hour ahead":
        with patient.fault(name):
            node.run("date -s '+1 hour'")
            patient.starts_a_job()


def test_the_disk(node):
    patient = Patient(node)
    with patient.fault("a full disk"):
        free = int(node.run("df --output=avail -B1 /scratch | tail -1"))
        node.run(f"fallocate -l {free - 400_000} /scratch/filler")
        node.call("cat /dev/zero > /scratch/rest")
        time.sleep(20)
        assert any("is full" in line for line in node.doctor()[1])
        node.run("rm /scratch/filler /scratch/rest")
        patient.starts_a_job()

    with patient.fault("an unmounted disk"):
        node.run("umount -l /scratch")
        wait_for(lambda: "No such file" in node.value("ExecuteIOProblem"), 60, "the problem")
        assert node.value("ExecuteIOPS1") is None
        node.run("mount /dev/data/scratch /scratch")
        patient.starts_a_job()

    # IO_HOOK_DRAIN is on, and this is what it is for.
    with patient.fault("a hung disk", ("Healthy", "Busy", "Stalled"), may_refuse=True):
        node.set_disk_speed(0)
        node.await_state("Stalled", 90)
        node.set_disk_speed(1)
        node.await_state("Healthy", 120)
        patient.starts_a_job()
    assert all(look.state == "Stalled" for look in patient.looks() if look.refuses)

    # The job reads on from the old disk, which is no longer the one behind EXECUTE.
    node.run("mkfs.xfs -qK /dev/vdc; mount /dev/vdc /mnt; install -d -o condor /mnt/execute")
    node.run("mount --bind /mnt /scratch")
    wait_for(lambda: node.value("ExecuteIODevices") == "vdc", 60, "the new disk")
    skip = len(patient.looks())
    time.sleep(20)
    assert not any(look.refuses for look in patient.looks()[skip:])
    patient.starts_a_job()  # which runs alone, since this disk is not yet known
    wait_for(lambda: not patient.looks()[-1].refuses, 30, "room for the next job", 2)
    looks = patient.looks()[skip:]
    assert max(value for look in looks for value in look.iops.values()) < 1
    assert not any(look.acts for look in looks)
    patient.is_unhurt()
