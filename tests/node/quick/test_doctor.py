"""doctor on nodes that we broke."""

import re

from tests.node.node import QuickNode, as_user
from tests.node.vm import wait_for

TOKENS_ALONE = """
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS
SEC_CLIENT_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION = REQUIRED
ALLOW_READ = monitor@pool.example
"""


def named(node, *words):
    _, findings = node.doctor()
    return any(all(word in finding for word in words) for finding in findings)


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

    node.configure("STARTD_CRON_JOBLIST = MINE")  # our last file adds the hook again
    assert not named(node, "erases")
    node.configure("STARTD_CRON_JOBLIST = MINE", "99-site.conf", hook=False)
    assert named(node, "99-site.conf, line 1 erases", "$(STARTD_CRON_JOBLIST)")

    node.run("condor_off -fast -master")
    wait_for(lambda: node.call("pgrep condor_").returncode, 60, "the daemons' end")
    assert named(node, "startd", "systemctl status condor")
    assert "vdb" in node.run("condor-io-hook top")
    done = node.call("condor-io-hook pool", timeout=30)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_read_that_needs_authentication_and_a_peaceful_shutdown(node):
    node.install()
    node.submit("sleep 9000")
    node.await_running(1)
    locked = "STARTD.SEC_READ_AUTHENTICATION = REQUIRED\nSTARTD.SEC_READ_AUTHENTICATION_METHODS = "
    node.configure(locked + "KERBEROS")
    assert named(node, "refuses READ", "Add FS to the methods")
    assert not named(node, "systemctl status")
    assert "those of the files" in node.value("ExecuteIOProblem")
    node.configure(locked + "KERBEROS, FS\nSTARTD.ALLOW_READ = condor@*")
    assert node.doctor() == (0, [])

    node.configure("")
    node.run("condor_off -peaceful -startd")
    wait_for(lambda: not node.hook_pid(), 60, "the hook's end")
    status, (finding,) = node.doctor()
    assert (status, "shutting down" in finding, node.running()) == (0, True, 1)


def about(node, topic):
    return [line for line in node.doctor()[1] if line.startswith(f"{topic}: ")]


def test_a_pool_with_tokens_alone(node):
    node.install()
    # Where condor cannot tell whether there is a signing key, its tools try IDTOKENS all the same.
    keyless = "TOOL.SEC_PASSWORD_DIRECTORY = /srv\nTOOL.SEC_TOKEN_SYSTEM_DIRECTORY = /srv\n"
    for site, error in (TOKENS_ALONE, "AUTHENTICATE:1003"), (TOKENS_ALONE + keyless, "SECMAN:2002"):
        node.write("/etc/condor/config.d/50-site.conf", site)
        node.run(f"kill -HUP {node.startd_pid()}")
        (finding,) = wait_for(lambda: about(node, "startd"), 30, "the refusal")
        assert ("refuses READ" in finding, error in finding) == (True, True)
        assert "busy" not in finding

    advice = re.findall(r"'(\w+ = [^']*)'", finding)
    node.configure("\n".join(advice), "51-advice.conf")
    assert about(node, "startd") == []
    assert "the startd" not in node.value("ExecuteIOProblem")


def test_an_access_point_and_manager_without_a_startd(request):
    site = "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\nEXECUTE = /nowhere"
    node = QuickNode(request.config.getoption("--htcondor"), site)
    request.addfinalizer(node.stop)
    node.unpack()
    status, notes = node.doctor()
    assert (status, ["not installed" in note for note in notes]) == (0, [True] * 2)

    node.run("condor-io-hook install --role schedd; condor-io-hook install --role manager")
    status, (schedd, manager) = node.doctor()
    assert (status, "running schedd does not" in schedd, "not running" in manager) == (1, 1, 1)
    node.run("condor_reconfig")
    wait_for(lambda: node.doctor() == (0, []), 30, "both roles in force")
    node.run(as_user("alice", "condor-io-hook doctor"))

    node.write("/etc/condor/config.d/50-site.conf", "IO_HOOK_TAG_USERS = alice\n")
    assert named(node, "the schedd has IO_HOOK_TAG_USERS = (nothing)", "condor_reconfig")
    node.configure(f"JOB_TRANSFORM_NAMES = Mine\n{site}", "70-late.conf", hook=False)
    status, (schedd, manager) = node.doctor()
    assert "70-late.conf, line 1 erases our job transforms" in schedd
    assert "70-late.conf, line 2 erases IO_DEFRAG" in manager

    kept = "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Mine\nDAEMON_LIST = $(DAEMON_LIST)"
    node.configure(kept, "70-late.conf", hook=False)
    wait_for(lambda: node.doctor() == (0, []), 30, "a clean bill after the fixes")


def test_sudo_docker_with_a_socket_that_is_closed_to_condor(node):
    node.unpack()
    node.write("/etc/condor/config.d/50-site.conf", "DOCKER = sudo /usr/bin/docker\n")
    node.run("install -m 660 -g docker /dev/null /run/docker.sock")  # as Docker leaves its socket
    (finding,) = about(node, "docker")
    node.run(re.search(r"Fix: run (usermod [^,]*)", finding)[1])
    assert about(node, "docker") == []
