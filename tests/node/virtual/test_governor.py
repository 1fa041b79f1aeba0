"""The package and the governor under systemd, on a real kernel."""

import re
import tempfile
from pathlib import Path

import pytest

from tests.node.counting import is_within
from tests.node.packages import LEFT, build_deb
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(4)

PARENT = "/sys/fs/cgroup/system.slice/condor.service/htcondor"
MAIN = "$(systemctl show -P MainPID condor-io-governor)"


def prepare(node):
    """The package reloads HTCondor by itself, and starts no governor."""
    with tempfile.TemporaryDirectory() as work:
        node.write("/tmp/hook.deb", build_deb("1", Path(work)).read_bytes())
    node.add_load()
    node.run("ln -s /bin/true /usr/local/sbin/py3compile")  # it takes a minute under emulation
    node.renew_hook("dpkg -i /tmp/hook.deb; condor-io-hook run --once")  # which compiles its part
    assert node.call("systemctl is-active condor-io-governor").returncode


def govern(node, config):
    node.configure(config, hook=False)
    node.run("systemctl enable --now condor-io-governor")


def test_it_has_the_environment_of_htcondors_unit(node):
    node.run("mkdir -p /etc/sysconfig; cp /etc/condor/condor_config /etc/condor/other_config")
    node.write("/etc/sysconfig/condor", "CONDOR_CONFIG=/etc/condor/other_config\n")
    node.write("/etc/default/condor", "_CONDOR_IO_HOOK_MAX_BANDWIDTH=50MB\n")
    node.run("systemctl restart condor-io-governor")
    ours = f"grep -z CONDOR_ /proc/{MAIN}/environ | sort -z"
    assert wait_for(lambda: node.call(ours).stdout, 30, "the governor").split(b"\0")[:-1] == [
        b"CONDOR_CONFIG=/etc/condor/other_config",
        b"_CONDOR_IO_HOOK_MAX_BANDWIDTH=50MB",
    ]
    node.run("systemctl stop condor-io-governor; rm /etc/{sysconfig,default}/condor")


def test_fixed_limits_hold_also_on_a_new_parent_and_go_with_a_killed_governor(node):
    govern(node, "IO_HOOK_MAX_IOPS = 37")
    node.submit("read 9000", 2)
    wait_for(node.limits, 120, "a limit")
    node.await_processes(2)
    assert is_within(node, PARENT, 37, enough=400)
    node.await_value("ExecuteIOThrottled")

    govern(node, "IO_HOOK_MAX_BANDWIDTH = 4 MB/s")
    node.clear()
    wait_for(lambda: "riops=max" in str(node.limits()), 90, "the new limit")
    node.run(f"rmdir {PARENT}")
    node.submit("write 9000")
    wait_for(node.limits, 90, "the limit on a new parent")
    assert is_within(node, PARENT, 4e6, ["wbytes"], enough=40e6)

    killed = node.run(f"echo {MAIN}; kill -9 {MAIN}")
    wait_for(lambda: not node.limits(), 60, "no limit after a kill", 0.3)
    wait_for(node.limits, 90, "a restart")
    assert node.run(f"echo {MAIN}") != killed
    node.run("systemctl stop condor-io-governor")


def test_systemd_lifts_the_limits_of_a_governor_that_hangs_and_restarts_it(node):
    shorter = "/run/systemd/system/condor-io-governor.service.d"
    node.run(f"mkdir -p {shorter}; printf '[Service]\\nWatchdogSec=45\\n' > {shorter}/short.conf")
    node.run("systemctl daemon-reload")
    node.submit("sleep 9000")
    govern(node, "IO_HOOK_MAX_IOPS = 500")
    wait_for(node.limits, 120, "a limit")
    ping = "systemctl show -P WatchdogTimestampMonotonic condor-io-governor"
    first = node.run(ping)
    wait_for(lambda: node.run(ping) != first, 40, "a sign of life")
    hung = node.run(f"echo {MAIN}; kill -STOP {MAIN}")
    wait_for(lambda: not node.limits(), 90, "no limit", 0.5)
    wait_for(lambda: node.run(f"echo {MAIN}") not in (hung, "0\n"), 60, "a restart")
    node.run(f"systemctl stop condor-io-governor; rm -r {shorter}; systemctl daemon-reload")


def test_a_background_jobs_limits_hold_for_its_session_and_are_taken_back(node):
    def values(file):
        """Return the parent's, the job's, and that of its session."""
        paths = f"{PARENT}/{file} {PARENT}/*1_1@localhost{{.slice,}}/{file}"
        return node.call(f"cat {paths}").stdout.decode().split()

    govern(node, 'IO_HOOK_BACKGROUND = TARGET.Owner == "alice"')
    node.start_session("read 9000")
    wait_for(lambda: values("cpu.idle") == ["1", "1", "1"], 240, "an idle job", 2)
    node.background("other", "load read 9000")
    wait_for(lambda: str(values("io.max")).count("riops") == 2, 180, "a limit on both", 2)
    assert re.search(r"riops=\d", node.run(f"cat {PARENT}/*1_1@localhost/io.max"))

    node.submit("sleep 9000", user="bob")
    wait_for(lambda: values("cpu.idle") == ["0", "1", "1"], 120, "the parent's own weight", 2)
    node.run("systemctl stop condor-io-governor")
    assert (node.limits(), values("cpu.idle"), values("cpu.weight")) == ([], ["0"] * 3, ["100"] * 3)


def test_the_package_restarts_it_and_leaves_only_limits_that_are_not_ours(node):
    govern(node, "IO_HOOK_MAX_IOPS = 500")
    node.submit("sleep 9000")
    node.await_processes()
    wait_for(node.limits, 90, "a limit")
    processes = "pgrep -x 'condor_startd|load'"
    before, governor = node.run(processes), node.run(f"echo {MAIN}")
    node.renew_hook("dpkg -i /tmp/hook.deb")
    assert node.run(f"echo {MAIN}") not in (governor, "0\n")
    wait_for(node.limits, 90, "the limit again")

    node.run(f'echo "$(cat /sys/block/vdc/dev) riops=77" > {PARENT}/io.max; dpkg -r condor-io-hook')
    (theirs,) = node.limits()
    assert "riops=77" in theirs
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert (node.run(LEFT), node.run(processes)) == ("", before)
