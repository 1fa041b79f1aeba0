"""The .deb on a node with running jobs. PREVIOUS_DEB names another than 1.3.0 to upgrade from.

Without systemd, the package can neither reload HTCondor nor restart the governor.
"""

import os
from pathlib import Path

import pytest

from tests.node.node import RELEASE_1_3_0, export_project
from tests.node.packages import LEFT, build_deb
from tests.node.vm import wait_for

COMPLETE = """
. /usr/share/bash-completion/completions/condor-io-hook
COMP_WORDS=(condor-io-hook doc) COMP_CWORD=1
set +e; _shtab_condor_io_hook; echo ${COMPREPLY[@]}
"""
SITE = """
IO_HOOK_MAX_IOPS = 500
START = IOHookFresh =!= false
STARTD_CRON_IOHOOK_PERIOD = 2
"""


@pytest.mark.takes(2)
def test_the_deb_comes_and_goes_under_running_jobs(node, tmp_path):
    released = export_project(RELEASE_1_3_0, tmp_path / "released")
    old = Path(os.environ.get("PREVIOUS_DEB") or build_deb("1", tmp_path, released))
    node.write("/tmp/old.deb", old.read_bytes())
    node.write("/tmp/new.deb", build_deb("2", tmp_path).read_bytes())
    node.add_load()
    node.submit("read 9000")
    node.submit("sleep 9000", user="bob")
    processes = "pgrep -x 'condor_startd|load'"
    wait_for(lambda: len(node.run(processes).split()) == 3, 120, "the jobs", 3)
    before, site_files = node.run(processes), node.run("ls /etc/condor/config.d").split()

    node.run("dpkg -i /tmp/old.deb; condor_reconfig")
    wait_for(lambda: (node.value("ExecuteIOPS15") or 0) > 50, 120, "the load", 3)
    assert not node.value("size(ExecuteIOEnforcing)")
    assert node.run(COMPLETE) == "doctor\n"
    assert "govern" in node.run("zcat /usr/share/man/man1/condor-io-hook.1.gz")
    node.configure(SITE)
    node.run("pkill -STOP -u alice -x load; condor-io-hook govern --once")
    assert node.limits()

    average = node.value("ExecuteIOPS15")
    node.renew_hook("dpkg -i /tmp/new.deb; condor_reconfig")
    print(f"ExecuteIOPS15 was {average}, and is {node.value('ExecuteIOPS15')} after the upgrade")
    assert node.value("ExecuteIOPS15") > average / 4  # the job is stopped: a fresh start says 0
    assert node.value("ExecuteIOHookVersion") == node.run("condor-io-hook --version").split()[1]
    assert node.value("ExecuteIOProblem") == ""
    node.run("condor-io-hook govern --once")  # which takes the limit over from the one before
    assert all("fixed limit" in line for line in node.doctor()[1])

    policy = "/etc/condor/config.d/99-io-hook-policy.conf"
    node.run(f"mv {policy} /run")  # as when Puppet purges the directory
    assert any("reinstall our package" in line for line in node.doctor()[1])
    node.run(f"dpkg -i /tmp/new.deb; test -e {policy}")

    node.run("pkill -CONT -x load; dpkg -r condor-io-hook; condor_reconfig")
    assert node.limits() == []
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert node.run(LEFT) == ""
    assert node.run("ls /etc/condor/config.d").split() == [*site_files, "50-site.conf"]
    assert (node.run(processes), node.evicted()) == (before, [])
    node.submit("sleep 9000", user="bob")
    node.await_running(3)


def test_role_files_outlast_an_upgrade_and_go_with_the_package(node, tmp_path):
    roles = "ls /etc/condor/config.d | grep -c ^60-io-hook"
    for release in "12":
        node.write(f"/tmp/{release}.deb", build_deb(release, tmp_path).read_bytes())
    install = (
        "dpkg -i /tmp/1.deb; for r in schedd manager; do condor-io-hook install --role $r; done"
    )
    node.run(f"{install}; dpkg -i /tmp/2.deb")
    assert node.run(roles) == "2\n"
    node.run("dpkg --purge condor-io-hook")
    assert node.run(LEFT) == ""

    node.run(f"{install}; echo 'no setting' > /etc/condor/config.d/50-broken.conf")
    node.run("dpkg --remove condor-io-hook")
    assert node.run(LEFT) == ""
