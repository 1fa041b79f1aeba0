"""Faults of the machine under a running job. None may hurt a job or the startd, or a number."""

import pytest

from tests.node.patient import Patient
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(6)

# Without these, HTCondor itself answers a step of an hour by restarting, or by ending claims.
BEARS_A_STEP = """
MAX_TIME_SKIP = 86400
NOT_RESPONDING_TIMEOUT = 86400
MAX_CLAIM_ALIVES_MISSED = 1000
CLASSAD_LIFETIME = 86400
SHADOW_TIMEOUT_MULTIPLIER = 5
"""


def prepare(node):
    node.patient = Patient(node, BEARS_A_STEP)
    node.started.clear()  # its watch goes on from test to test, and so does its job
    node.keeps_jobs = True


@pytest.mark.not_in_ci("tests/cli/test_limits.py has too many cgroups in a made-up tree")
def test_a_job_with_5000_cgroups(node):
    with node.patient.fault("5,000 cgroups", may_refuse=True):
        node.submit("cgroups 5000 then read 9000 5", user="bob")
        count = "find /sys/fs/cgroup/system.slice/condor.service -type d | wc -l"
        wait_for(lambda: int(node.run(count)) > 5000, 180, "the cgroups", 5)
        node.await_value('member("bob@localhost", ExecuteIOLightUsers)')  # its trial is over
    # A startd that was too busy to answer the governor is asked again within two minutes.
    node.await_value('ExecuteIOProblem == "" && ExecuteIORefusal == ""', 180)
    node.run("condor_rm bob")
    wait_for(lambda: len(node.queue("ProcId")) == 1, 120, "its end", 2)


def test_a_full_an_unmounted_and_a_hung_disk(node):
    patient = node.patient
    with patient.fault("a full disk"):
        free = int(node.run("df --output=avail -B1 /scratch | tail -1"))
        node.run(f"fallocate -l {free - 400_000} /scratch/filler")
        node.call("cat /dev/zero > /scratch/rest")
        assert any("is full" in line for line in node.doctor()[1])
        node.run("rm /scratch/filler /scratch/rest")

    with patient.fault("an unmounted disk"), patient.beginning_afresh():
        node.run("umount -l /scratch")
        node.await_value('regexp("No such f", ExecuteIOProblem) && ExecuteIOPS1 is undefined')
        node.run("mount /dev/data/scratch /scratch")
        patient.starts_a_job()

    # IO_HOOK_DRAIN is on, and this is what it is for.
    skip = len(patient.looks())
    with patient.fault("a hung disk", ("Healthy", "Busy", "Stalled"), may_refuse=True):
        node.set_disk_speed(0)
        node.await_state("Stalled", 120)
        node.set_disk_speed(1)
        patient.starts_a_job()
        node.await_state("Healthy", 180)
    assert {look.state for look in patient.looks()[skip:] if look.refuses} == {"Stalled"}


def test_the_clock(node):
    patient = node.patient
    with patient.fault("the clock an hour back"):
        node.run("date -s '-1 hour'")
        patient.await_fresh_values()
        # Their timers are an hour away now, with us or without. A real pool has them elsewhere.
        node.run("condor_restart -fast -daemon negotiator; condor_restart -fast -daemon schedd")
        wait_for(lambda: node.queue("ProcId", constraint="NumShadowStarts > 1"), 180, "the schedd")
        patient.starts_a_job()
    with patient.fault("a fresh hook that finds a job from the future"):
        patient.forget()
        wait_for(lambda: node.slots(constraint="JobIOPS1 > 5"), 90, "the job's own load", 2)
    with patient.fault("the clock right again, and then an hour ahead"):
        node.run("date -s '+1 hour'")
        patient.await_fresh_values()
        node.run("date -s '+1 hour'")
        patient.starts_a_job()


def test_another_disk_under_execute(node):
    """The job reads on from the old disk, which is no longer the one behind EXECUTE."""
    patient, (disk,) = node.patient, node.blank_disks(1)
    node.run(f"mkfs.xfs -qK /dev/{disk}; mount /dev/{disk} /mnt; install -d -o condor /mnt/execute")
    node.run("mount --bind /mnt /scratch")
    node.await_value(f'ExecuteIODevices == "{disk}"')
    skip = len(patient.looks()) + 1
    patient.starts_a_job()
    looks = patient.looks()[skip:]
    assert max(value for look in looks for value in look.iops.values()) < 1
    assert not any(look.acts for look in looks)
    patient.is_unhurt()

    node.run("xfs_io -x -c shutdown /scratch")
    node.await_value('ExecuteIOState == "Stalled" && regexp("has shut down", ExecuteIOReason)')
