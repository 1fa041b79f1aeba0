"""Docker jobs on a real node, with a real Docker daemon."""

import json
import time

import pytest

from tests.node.docker import CONTAINER_UNIVERSE, DOCKER_UNIVERSE, MOUNTS, start_docker
from tests.node.test_counting import count_a_job, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow

SETUPS = {
    "systemd": ("systemd", "", DOCKER_UNIVERSE),
    "cgroupfs-parent": ("cgroupfs", "--cgroup-parent=/jobs/docker", CONTAINER_UNIVERSE),
}


@pytest.mark.parametrize("setup", SETUPS)
def test_a_docker_job_is_counted_and_a_container_by_hand_is_not(node, setup):
    driver, arguments, universe = SETUPS[setup]
    node.unpack()
    start_docker(node, driver, arguments)
    watch(node)
    by_hand = f"docker run -d --network=none {MOUNTS} {arguments} --name HTCJob1_0_slot1_1_PID1"
    node.run(f"{by_hand} --label org.htcondorproject=True borrowed /usr/local/bin/load read 900 20")
    ad = count_a_job(node, universe)
    assert ad["ExecuteDeviceIOPS1"] > ad["ExecuteIOPS1"] + 10


def test_a_flood_of_docker_jobs_is_named_held_back_and_throttled(node):
    # Docker's starts fill the one CPU. A job that waits for it too has a load under 1.
    start_docker(node, arguments="--cpu-shares=262144")
    node.install("IO_HOOK_ADMIT = true")
    node.set_disk_speed(0.25)  # Docker's starts leave the jobs too little CPU to fill the whole
    node.submit("read 9000", 6, extra=CONTAINER_UNIVERSE)
    wait_for(lambda: node.value("size(ExecuteIOHeavyUsers)"), 240, "a heavy user", 5)
    time.sleep(60)
    print(f"{node.running()} run: {node.value('ExecuteIORefusal')}")
    print(node.run("condor_status -constraint PartitionableSlot -af ExecuteIOSum"))
    assert node.running() <= 3
    assert node.value("ExecuteIOPressure1") > 10
    (first,) = node.slots("JobIOPS1", "JobIOPSUsage", constraint='JobId == "1.0"')
    assert min(first["JobIOPS1"], first["JobIOPSUsage"]) > 10

    node.configure("IO_HOOK_ADMIT = false")
    node.await_state("Overloaded", 300)
    wait_for(lambda: "of alice@" in node.value("ExecuteIOReason"), 60, "the owner", 3)
    print(node.value("ExecuteIOReason"))
    node.configure("IO_HOOK_THROTTLE = true\nIO_HOOK_MAX_IOPS = 2000", hook=False)
    node.run("systemctl start condor-io-governor")
    wait_for(lambda: node.value("ExecuteIOThrottled"), 150, "the throttle", 3)
    node.await_state("Healthy", 150)
    limited = node.run("grep -l iops= $(find /sys/fs/cgroup -name io.max)").split()
    assert {path.split("/")[5][:7] for path in limited} <= {"docker-", "condor."}
    assert sum("/docker-" in path for path in limited) == 6

    node.run("condor_rm 1.0")  # its peak has lasted through two reconfigs and the throttle
    (ended,) = wait_for(lambda: node.queue("JobIOPSUsage", tool="condor_history"), 90, "history", 3)
    assert ended["JobIOPSUsage"] >= first["JobIOPSUsage"]
    wait_for(lambda: len(node.slots(constraint="JobStart > 0")) == 5, 60, "its slot to go", 3)

    # A new hook has to ask Docker again.
    for fault, mend, says in (
        ("chmod 600 /run/docker.sock", "chmod 660 /run/docker.sock", "closed to this user"),
        ("pkill -STOP dockerd", "pkill -CONT dockerd", "did not answer"),
    ):
        node.run(f"{fault}; kill -9 {node.hook_pid()}")
        wait_for(lambda s=says: s in node.value("ExecuteIOProblem"), 90, says, 3)
        assert (node.value("ExecuteIOUnmeasuredJobs"), node.value("ExecuteIOPS1")) == (5, None)
        assert node.value("size(ExecuteIOLightUsers)") == 0
        assert json.loads(node.run("condor-io-hook pool --json"))["UnmeasuredJobs"][0]["Jobs"] == 5
        node.run(mend)
        wait_for(lambda: node.value("ExecuteIOPS1"), 90, "figures again", 3)
        assert node.value("ExecuteIOPS1") < 90

    assert not any("outside HTCondor" in line for _, line in node.syslog())
    node.configure("IO_HOOK_THROTTLE = true", hook=False)
    node.clear()
    wait_for(lambda: not node.limits(), 30, "no limit")
    assert node.run("cat /run/condor-io-hook/*.journal") == "[]"


def test_a_container_that_docker_does_not_know_is_unmeasured(node):
    node.unpack()
    start_docker(node)
    node.submit("sleep 9000", extra=DOCKER_UNIVERSE)
    name = wait_for(
        lambda: node.run("docker ps --format '{{.Names}}'").strip(), 180, "its start", 3
    )
    node.run(f"docker rename {name} another")  # as if the starter had used another Docker
    node.run("condor-io-hook install; condor_reconfig")
    cause = "does not know the jobs' containers"
    wait_for(lambda: cause in (node.value("ExecuteIOProblem") or ""), 180, "the cause", 3)
    assert node.value("ExecuteIOUnmeasuredJobs") == 1
    status, findings = node.doctor()
    assert (status, sum(cause in line and "DOCKER_HOST" in line for line in findings)) == (1, 1)
