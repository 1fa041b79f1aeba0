"""doctor on nodes that we broke."""

import time

import pytest

from tests.node.vm import wait_for


def named(node, *words):
    _, findings = node.doctor()
    return any(all(word in finding for word in words) for finding in findings)


@pytest.mark.slow
def test_booted_without_psi(boot):
    node = boot("psi=0")
    node.install()
    assert node.doctor()[0] == 1
    assert named(node, "booted with psi=0", "add psi=1")
    assert (node.value("ExecuteIOPressure1"), node.value("ExecuteIOPS1")) == (None, 0)


def test_broken_configuration_and_a_stopped_hook(node):
    node.install()
    pid = node.hook_pid()
    node.run(f"kill -STOP {pid}")
    assert named(node, "stopped by a signal", f"kill -CONT {pid}")
    node.run(f"kill -CONT {pid}")
    wait_for(lambda: node.doctor() == (0, []), 60, "a clean bill")

    node.configure("BASE_CGROUP =\nIO_HOOK_INTERVALL = 5")
    assert named(node, "BASE_CGROUP is empty", "set BASE_CGROUP = htcondor")
    assert named(node, "did you mean IO_HOOK_INTERVAL?")
    assert node.value("ExecuteIOSource") == "device"

    node.configure("STARTD_CRON_JOBLIST = MINE", hook=False)
    assert named(node, "50-site.conf, line 1 erases", "$(STARTD_CRON_JOBLIST)")

    node.run("systemctl stop condor")
    assert named(node, "startd", "systemctl status condor")
    assert "data-scratch" in node.run("condor-io-hook top")
    done = node.call("condor-io-hook pool", timeout=30)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


@pytest.mark.slow
def test_read_that_needs_authentication_and_a_peaceful_shutdown(node):
    node.install()
    node.submit("sleep 9000")
    node.await_running(1)
    locked = "STARTD.SEC_READ_AUTHENTICATION = REQUIRED\nSTARTD.SEC_READ_AUTHENTICATION_METHODS = "
    node.configure(locked + "KERBEROS")
    assert named(node, "refuses READ", "FS in SEC_READ_AUTHENTICATION_METHODS")
    assert not named(node, "systemctl status")
    assert "those of the files" in node.value("ExecuteIOProblem")
    node.configure(locked + "KERBEROS, FS\nSTARTD.ALLOW_READ = condor@*")
    assert node.doctor() == (0, [])

    node.configure("")
    node.run("condor_off -peaceful -startd")
    wait_for(lambda: not node.hook_pid(), 60, "the hook's end")
    status, (finding,) = node.doctor()
    assert (status, "shutting down" in finding, node.running()) == (0, True, 1)


@pytest.mark.slow
def test_a_slot_types_own_cgroup_and_a_pilots_own_startd(node):
    node.install("SLOT_TYPE_1.BASE_CGROUP = typed")
    pilot = "#!/bin/sh\ncp /bin/sleep condor_startd; ./condor_startd 9000 & load read 9000 50\n"
    node.write("/usr/local/bin/pilot", pilot, "755")
    node.submit("", extra="executable = /usr/local/bin/pilot")
    wait_for(lambda: node.value("ExecuteIOPS1") > 20, 180, "the job's load", 3)
    assert "/typed/" in node.run("cat /proc/$(pgrep -u alice -x condor_startd)/cgroup")
    assert node.doctor() == (0, [])
    assert "no startd" not in node.run("condor-io-hook top")


@pytest.mark.slow
def test_missing_cpu(node):
    node.install()
    node.write("/usr/local/bin/two", "#!/bin/sh\nload spin 1000 & load spin 1000\n", "755")
    node.submit("", extra="executable = /usr/local/bin/two")
    node.await_running(1)
    wait_for(lambda: named(node, "job 1.0 of alice", "and asked for 1"), 90, "overuse")

    node.background("owner", "/usr/local/bin/two")
    time.sleep(3)
    assert named(node, "outside HTCondor squeeze", "load (pid")


@pytest.mark.slow
def test_a_job_at_its_memory_limit(node):
    node.install("CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = 30")
    node.run("head -c 60M /dev/zero > /srv/big")
    node.run("sync; echo 1 > /proc/sys/vm/drop_caches")

    node.write(
        "/usr/local/bin/thrash", "#!/bin/sh\nwhile cat /srv/big; do :; done >/dev/null\n", "755"
    )
    node.submit("", extra="executable = /usr/local/bin/thrash")
    wait_for(lambda: named(node, "job 1.0", "at its memory limit"), 90, "the memory limit")
