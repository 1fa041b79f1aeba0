"""Docker jobs under a real Docker daemon, and what else lies outside the jobs' plain cgroups."""

import json

import pytest

from tests.averages import amount
from tests.node.counting import count_a_job, next_ads, watch
from tests.node.docker import CONTAINER_UNIVERSE, DOCKER_UNIVERSE, MOUNTS, start_docker
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(6)

SETUPS = {
    "cgroupfs-parent": ("cgroupfs", "--cgroup-parent=/jobs/docker", CONTAINER_UNIVERSE),
    "systemd": ("systemd", "", DOCKER_UNIVERSE),
}


def prepare(node):
    node.install()


def named(node, *words):
    return any(all(word in finding for word in words) for finding in node.doctor()[1])


def test_doctor_and_top_name_who_takes_the_cpu_the_memory_and_the_disk(node):
    node.configure("CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = 30")
    node.run("head -c 60M /dev/zero > /srv/big; sync; dd if=/srv/big iflag=nocache count=0")
    thrash = "while cat /srv/big; do :; done >/dev/null"
    node.write("/usr/local/bin/thrash", f"#!/bin/sh\n{thrash}\n", "755")
    node.submit("", extra="executable = /usr/local/bin/thrash")
    wait_for(lambda: named(node, "of alice", "at its memory limit"), 180, "the memory limit")
    node.clear()

    node.submit("spin 1000")
    node.background("owner", "load spin 1000")
    wait_for(lambda: named(node, "outside HTCondor squeeze", "load (pid"), 180, "the squeeze")
    node.stop_background("owner")
    node.run("condor_rm -all; cp /usr/local/bin/load /usr/local/bin/scrub")
    node.background("scrub", "scrub read 9000")
    wait_for(lambda: "scrub" in node.run("condor-io-hook top"), 120, "the outside reader")
    node.configure("", hook=False)


def test_input_transfer_is_htcondors_own_load(node):
    node.run("truncate -s 20M /var/tmp/input; sync")
    watch(node)
    next_ads(node)
    node.submit("sleep 9000", extra="transfer_input_files = /var/tmp/input")
    node.await_processes()
    node.run("sync")
    ads = next_ads(node, 2)
    assert amount(ads, "ExecuteDaemonBandwidth15") == pytest.approx(20 << 20, rel=0.05)
    assert amount(ads, "ExecuteIOBandwidth15") < 1 << 20


@pytest.mark.parametrize("setup", SETUPS)
def test_a_docker_job_is_counted_and_a_container_by_hand_is_not(node, setup):
    driver, arguments, universe = SETUPS[setup]
    start_docker(node, driver, arguments)
    node.set_disk_speed(20)
    watch(node)
    by_hand = (
        f"docker run -d --network=none {MOUNTS} {arguments} --rm --name HTCJob1_0_slot1_1_PID1"
    )
    node.run(f"{by_hand} --label org.htcondorproject=True borrowed /usr/local/bin/load read 900 20")
    next_ads(node)  # a container that is older than the hook's first sample has an unknown past
    ad = count_a_job(node, universe)
    assert ad["ExecuteDeviceIOPS1"] > ad["ExecuteIOPS1"] + 5
    node.run("pkill -9 -u root -f '[l]oad read 900'")


@pytest.fixture
def job(node):
    """A Docker job that has had its peak. It stays from test to test."""
    if not node.value("HasDocker"):
        start_docker(node)
    if not node.queue("ProcId"):
        node.submit("reads 3000 then mark /run/marks/read then read 9000 15", extra=DOCKER_UNIVERSE)
        node.await_file("/run/marks/read", 300)
        wait_for(lambda: node.slots(constraint="JobIORequestsUsage > 3050"), 120, "its figures", 2)
    node.keeps_jobs = True


def test_a_jobs_peak_and_totals_outlast_a_sample_without_its_container(node, job):
    names = "JobIOPSUsage", "JobIORequestsUsage"
    (before,) = node.slots(*names, constraint="DynamicSlot")
    node.run(f"chmod 600 /run/docker.sock; kill -HUP {node.hook_pid()}")
    node.await_value("ExecuteIOUnmeasuredJobs == 1")
    node.run("chmod 660 /run/docker.sock")
    node.await_value("ExecuteIOPS1 > 0")
    wait_for(lambda: node.slots(constraint="JobIOPS1 > 0"), 90, "its figures again", 2)
    (after,) = node.slots(*names, constraint="DynamicSlot")
    print(before, after)
    assert all(after[name] >= before[name] for name in names)


@pytest.mark.not_in_ci("tests/condor/test_slot_work.py has these faults of a made-up daemon")
def test_a_container_that_docker_does_not_tell_of_is_unmeasured(node, job):
    """A new hook has to ask Docker again."""
    name = node.run("docker ps --format '{{.Names}}'").strip()
    for fault, mend, says, fix in (
        ("chmod 600 /run/docker.sock", "chmod 660 /run/docker.sock", "closed to this", "usermod"),
        ("pkill -STOP dockerd", "pkill -CONT dockerd", "did not answer", ""),
        (
            f"docker rename {name} other",
            f"docker rename other {name}",
            "not know the",
            "DOCKER_HOST",
        ),
    ):
        node.run(f"{fault}; kill -HUP {node.hook_pid()}")
        node.await_value(f'regexp("{says}", ExecuteIOProblem)')
        assert (node.value("ExecuteIOUnmeasuredJobs"), node.value("ExecuteIOPS1")) == (1, None)
        if fix:
            wait_for(lambda words=(says, fix): named(node, *words), 120, "doctor's fix")
        node.run(mend)
        node.await_value("ExecuteIOPS1 > 0")
    assert not any("outside HTCondor" in line for _, line in node.syslog()[-12:])


def test_a_limit_reaches_a_container_and_goes_with_it(node, job):
    node.configure("IO_HOOK_BACKGROUND = true", hook=False)
    node.start_governor()
    idle = "cat /sys/fs/cgroup/system.slice/{docker-*.scope/,}cpu.idle"
    wait_for(lambda: node.run(idle).split() == ["1", "0"], 120, "an idle container", 2)
    node.clear()
    journal = "tail -qn 1 /run/condor-io-hook/*.journal"
    wait_for(lambda: json.loads(node.run(journal)) == [], 60, "no limit")
    node.await_empty_queue()
    ended, *_ = node.queue("JobIOPSUsage", tool="condor_history")
    assert ended["JobIOPSUsage"] > 10
