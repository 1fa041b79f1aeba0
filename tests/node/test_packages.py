"""The .deb on a node with running jobs. PREVIOUS_DEB names another than 1.3.0 to upgrade from."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.node.node import PROJECT, RELEASE_1_3_0, export_project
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
LEFT = "find /etc /usr -iname '*condor?io*' -o -iname '*io-hook*'"


def build_deb(release, directory, source=PROJECT):
    environment = {**os.environ, "PYTHON": sys.executable, "RELEASE": release}
    subprocess.run([source / "packaging/build", "deb", directory], env=environment, check=True)
    return next(directory.glob(f"*-{release}_all.deb"))


@pytest.mark.slow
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

    node.run("dpkg -i /tmp/old.deb")
    wait_for(lambda: (node.value("ExecuteIOPS15") or 0) > 50, 120, "the load", 3)
    assert not node.value("size(ExecuteIOEnforcing)")
    assert node.call("systemctl is-active condor-io-governor").returncode
    assert node.run(COMPLETE) == "doctor\n"
    assert "govern" in node.run("zcat /usr/share/man/man1/condor-io-hook.1.gz")
    node.configure(SITE)
    node.run("systemctl enable --now condor-io-governor; pkill -STOP -u alice -x load")
    wait_for(node.limits, 60, "a limit")

    hook, average = node.hook_pid(), node.value("ExecuteIOPS15")
    node.run("dpkg -i /tmp/new.deb")
    wait_for(lambda: node.hook_pid() not in (None, hook), 60, "a new hook")
    node.await_ad()
    print(f"ExecuteIOPS15 was {average}, and is {node.value('ExecuteIOPS15')} after the upgrade")
    assert node.value("ExecuteIOPS15") > average / 4  # the job is stopped: a fresh start says 0
    assert node.value("ExecuteIOHookVersion") == node.run("condor-io-hook --version").split()[1]
    assert node.value("ExecuteIOProblem") == ""
    wait_for(node.limits, 60, "the limit again")
    assert all("fixed limit" in line for line in node.doctor()[1])

    policy = "/etc/condor/config.d/99-io-hook-policy.conf"
    node.run(f"mv {policy} /run")  # as when Puppet purges the directory
    assert any("reinstall our package" in line for line in node.doctor()[1])
    node.run(f"dpkg -i /tmp/new.deb; test -e {policy}")

    node.run("pkill -CONT -x load; dpkg -r condor-io-hook")
    assert node.limits() == []
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert node.run(LEFT) == ""
    assert node.run("ls /etc/condor/config.d").split() == [*site_files, "50-site.conf"]
    assert (node.run(processes), node.evicted()) == (before, [])
    node.submit("sleep 9000", user="bob")
    node.await_running(3)


def test_role_files_outlast_an_upgrade_and_go_with_the_package(quick_node, tmp_path):
    node, roles = quick_node, "ls /etc/condor/config.d | grep -c ^60-io-hook"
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


@pytest.mark.slow
def test_the_governor_has_the_environment_of_htcondors_unit(node):
    node.unpack()
    node.run("condor-io-hook install; mkdir -p /etc/sysconfig")
    node.write("/etc/sysconfig/condor", "CONDOR_CONFIG=/etc/condor/other_config\n")
    node.write("/etc/default/condor", "_CONDOR_IO_HOOK_MAX_BANDWIDTH=50MB\n")
    node.run("cp /etc/condor/condor_config /etc/condor/other_config")
    node.run("systemctl start condor-io-governor")
    main = "$(systemctl show -P MainPID condor-io-governor)"
    environment = wait_for(
        lambda: [v for v in node.run(f"cat /proc/{main}/environ").split("\0") if "CONDOR_" in v],
        30,
        "the governor",
    )
    assert sorted(environment) == [
        "CONDOR_CONFIG=/etc/condor/other_config",
        "_CONDOR_IO_HOOK_MAX_BANDWIDTH=50MB",
    ]
