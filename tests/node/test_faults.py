"""Faults under running jobs, with every defence on. None may hurt the startd or a job."""

import contextlib
import random
import time

import pytest

from tests.node.vm import wait_for

pytestmark = pytest.mark.slow
ALL_ON = (
    "IO_HOOK_ADMIT = true\nIO_HOOK_EVICT = true\nIO_HOOK_EVICT_AFTER = 10\nIO_HOOK_INTERVAL = 3"
)
WATCH = "while sleep 2; do condor_status -constraint PartitionableSlot -af ExecuteIOPS1; done"


class Patient:
    """A node on which one job reads 20 times a second."""

    def __init__(self, node):
        self.node = node
        node.install(ALL_ON + "\nUPDATE_INTERVAL = 3")
        node.submit("await_file then read 9000 20")
        node.await_running(1)
        node.run("touch /run/go")
        time.sleep(8)
        node.forget()
        self.startd, self.job = node.startd_pid(), node.run("pgrep -u alice -x load")
        node.write("/usr/local/bin/watch", f"#!/bin/sh\n{WATCH}\n", "755")
        node.background("watch", "/usr/local/bin/watch")

    @contextlib.contextmanager
    def fault(self, name, least=15):
        """Every ExecuteIOPS1 that is published meanwhile must be the job's, or undefined."""
        node = self.node
        skip = len(node.run("cat /run/watch.out").splitlines())
        yield
        node.await_ad()
        lines = node.run("cat /run/watch.out").splitlines()[skip:]
        seen = [float(line) for line in lines if line != "undefined"]
        print(f"{name}: {len(seen)} values from {min(seen)} to {max(seen)}")
        assert least <= min(seen) <= max(seen) <= 23
        assert (node.startd_pid(), node.run("pgrep -u alice -x load")) == (self.startd, self.job)
        assert node.evicted() == []

    def starts_a_job(self, load="sleep 1"):
        cluster = f"ClusterId == {self.node.submit(load, user='bob')}"
        done = f"{cluster} && ExitCode == 0"
        wait_for(
            lambda: self.node.queue("ProcId", constraint=done, tool="condor_history"),
            120,
            "a job",
            3,
        )


def test_faults_of_the_hook(node):
    patient, chance = Patient(node), random.Random(1)
    with patient.fault("50 kills"):
        node.configure(ALL_ON + "\nUPDATE_INTERVAL = 3\nSTARTD_CRON_IOHOOK_PERIOD = 1")
        for _ in range(50):
            pid = wait_for(node.hook_pid, 30, "the hook", 0.3)
            time.sleep(chance.expovariate(0.5))
            node.run(f"kill -9 {pid}")
        patient.starts_a_job()
    assert node.value("ExecuteIOProblem") == ""

    for options, cause in ("size=4k", "No space"), ("ro", "Read-only"):
        with patient.fault(f"a state directory with {options}"):
            node.run(f"mount -t tmpfs -o {options},uid=$(id -u condor) none /run/condor/io-hook")
            node.call("cat /dev/zero > /run/condor/io-hook/filler")
            wait_for(lambda c=cause: c in node.value("ExecuteIOProblem"), 60, cause, 3)
            patient.starts_a_job()
            node.run("umount /run/condor/io-hook")

    with patient.fault("a reconfig every second"):
        node.run("for n in $(seq 30); do condor_reconfig -daemon startd; sleep 1; done")
        patient.starts_a_job()


def test_faults_of_jobs_and_the_clock(node):
    patient = Patient(node)
    with patient.fault("5,000 cgroups"):
        node.submit("cgroups 5000 then sleep 9000", user="bob")
        count = "find /sys/fs/cgroup/system.slice/condor.service -type d | wc -l"
        wait_for(lambda: int(node.run(count)) > 5000, 120, "the cgroups", 5)
        patient.starts_a_job()
    node.run("condor_rm bob")

    with patient.fault("200 very short jobs", least=5):  # they starve the emulated reader of CPU
        node.submit("", 200, user="bob", extra="executable = /bin/true")
        wait_for(lambda: not node.queue("ProcId", constraint='Owner == "bob"'), 600, "200 jobs", 10)

    # A step of the clock expires HTCondor's own leases, so only the startd's side is watched.
    for step in "-1 hour", "+1 hour", "+1 hour":
        node.run(f"date -s '{step}'")
        time.sleep(12)
        direct = 'condor_status -direct "$(head -1 /var/log/condor/.startd_address)"'
        values = "ExecuteIOPS1 MyCurrentTime-ExecuteIOUpdateTime ExecuteIOVictim"
        iops, age, victim = node.run(f"{direct} -constraint PartitionableSlot -af {values}").split()
        print(f"clock {step}: {iops} IOPS, {age} s old")
        assert (float(iops) <= 23, abs(int(age)) < 10, victim) == (True, True, "undefined")
        assert node.startd_pid() == patient.startd


def test_faults_of_the_disk(node):
    patient = Patient(node)
    with patient.fault("a full disk"):
        free = int(node.run("df --output=avail -B1 /scratch | tail -1"))
        node.run(f"fallocate -l {free - 400_000} /scratch/filler")
        time.sleep(10)
        assert any("is full" in line for line in node.doctor()[1])
        node.run("rm /scratch/filler")

    with patient.fault("a hung disk", least=0):
        node.set_disk_speed(0)
        node.await_state("Stalled", 60)
        node.set_disk_speed(1)
        node.await_state("Healthy", 60)

    with patient.fault("an unmounted disk", least=0):
        node.run("umount -l /scratch")
        wait_for(lambda: "No such file" in node.value("ExecuteIOProblem"), 30, "the problem")
        assert node.value("ExecuteIOPS1") is None
        node.run("mount /dev/data/scratch /scratch")

    with patient.fault("a replaced disk", least=0):
        node.run(
            "mkfs.xfs -qK /dev/vdc; mount /dev/vdc /scratch; install -d -o condor /scratch/execute"
        )
        wait_for(lambda: node.value("ExecuteIODevices") == "vdc", 30, "the new disk")
        patient.starts_a_job()
        assert node.value("ExecuteIOPS15") < 1
