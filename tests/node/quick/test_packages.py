"""The packages on a node with running jobs. PREVIOUS_DEB names another than 1.3.0 to upgrade from.

Without systemd, the package can neither reload HTCondor nor restart the governor.
"""

import json
import os
from pathlib import Path

import pytest

from condor_io_hook import __version__
from tests.node.access_point import add_past, await_told, learner_pid, restart_schedd
from tests.node.node import RELEASE_1_3_0, export_project, killing
from tests.node.packages import LEFT, STORED, add_python, build, build_deb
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


EVERYTHING = """
IO_HOOK_ADMIT = true
IO_HOOK_DRAIN = true
IO_HOOK_EVICT = true
IO_HOOK_THROTTLE = true
IO_HOOK_LEARN = true
IO_HOOK_RECORD = 10MB
"""


@pytest.mark.takes(4)
def test_an_upgrade_with_every_defence_on_keeps_all_and_a_purge_nothing(node, tmp_path):
    """The history is removed, and the disk idle, so only the stored files can know them."""
    released = export_project(RELEASE_1_3_0, tmp_path / "released")
    node.write("/tmp/old.deb", build_deb("1", tmp_path, released).read_bytes())
    node.write("/tmp/new.deb", build_deb("2", tmp_path).read_bytes())
    node.add_load()
    add_past(node, "load reads", 200)
    roles = "for role in schedd manager; do condor-io-hook install --role $role; done"
    node.run(f"dpkg -i /tmp/old.deb; {roles}")
    node.configure(EVERYTHING)
    restart_schedd(node)
    node.start_governor()
    node.submit("read 9000 60")
    node.submit("sleep 9000", user="bob")
    node.await_running(2)
    best = node.await_value("ExecuteDeviceBestLatency", 240)
    files = "cd /var/spool/condor/io-hook && grep -q reads learned && test -s kinds"
    wait_for(lambda: not node.call(files).returncode, 180, "the stored files", 3)
    processes = "pgrep -x 'condor_startd|load'"
    before = node.run(f"pkill -STOP -u alice -x load; rm $(condor_config_val HISTORY); {processes}")

    node.stop_background("governor")
    node.renew_hook(f"dpkg -i /tmp/new.deb; {roles}; condor_reconfig")
    node.start_governor()
    node.await_value(f'ExecuteIOHookVersion == "{__version__}" && ExecuteIOProblem == ""')
    node.renew_hook(killing(node.hook_pid(), "rm /run/condor/io-hook/state-*"))
    assert node.value("ExecuteDeviceBestLatency") == pytest.approx(best, rel=0.2)
    await_told(node, node.submit("reads 5", extra="requirements = false"), 128)
    wait_for(lambda: node.doctor() == (0, []), 60, "a sound node", 3)
    assert "ExecuteIOPS1 = " in node.run("condor-io-hook replay --since 1h")
    assert (node.run(processes), node.evicted()) == (before, [])

    node.stop_background("governor")
    node.run("install -d -o condor /srv/flight; touch /srv/flight/notes")
    learner = learner_pid(node)
    node.configure(f"{EVERYTHING}IO_HOOK_RECORD_DIR = /srv/flight")
    wait_for(lambda: learner_pid(node) not in (None, learner), 60, "the next learner")
    await_told(node, node.submit("reads 5", extra="requirements = false"), 128)
    writers = f"{node.hook_pid()},{learner_pid(node)}"
    node.run("dpkg --remove condor-io-hook; " + files)
    node.run("dpkg --purge condor-io-hook")
    wait_for(lambda: node.call(f"ps -p {writers}").returncode, 30, "the end of all that stores")
    node.run("condor_reconfig")
    wait_for(lambda: node.value("ExecuteIOPS1") is None, 60, "removal")
    assert node.run(f"{LEFT}; {STORED} | sed /dpkg/d; ls /srv/flight") == "notes\n"


def give_it_the_python_of(node, version, work):
    """Make /usr/bin/python3 that version, with its libraries where EL has them."""
    libraries = "htcondor", "psutil", "python-dateutil", "pyudev", "rich"
    add_python(node, version, libraries, f"/usr/lib/python{version}/site-packages", work)
    node.write("/usr/pyvenv.cfg", "home = /opt/python/bin\n")
    node.run("ln -sf /opt/python/bin/python3 /usr/bin/python3")


@pytest.mark.takes(3)
@pytest.mark.parametrize(("el", "python"), [("el9", "3.9"), ("el10", "3.12")])
def test_the_rpm_comes_and_goes(node, tmp_path, el, python):
    """The node is Debian, so its rpm knows none of the packages that ours requires."""
    for release in "12":
        build("rpm", release, tmp_path)
        node.write(f"/tmp/{release}.rpm", next(tmp_path.glob(f"*-{release}.{el}.*")).read_bytes())
    give_it_the_python_of(node, python, tmp_path)
    assert f"python(abi) = {python}" in node.run("rpm -qp --requires /tmp/1.rpm")
    node.add_load()
    node.submit("read 9000 50")
    node.await_processes()
    node.renew_hook("rpm -i --nodeps /tmp/1.rpm; condor_reconfig")
    node.await_value("ExecuteIOPS1 > 40")
    node.run(f"ls /usr/lib/python{python}/site-packages/condor_io_hook/__pycache__")  # from %post
    node.run("condor-io-hook install --role schedd")
    node.renew_hook("rpm -U --nodeps /tmp/2.rpm; condor_reconfig")
    assert json.loads(node.run("condor-io-hook run --once --json"))["ExecuteIOSource"] == "cgroup"
    assert (node.value("ExecuteIOProblem"), node.doctor()) == ("", (0, []))
    node.run("rpm -e condor-io-hook; condor_reconfig")
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert (node.run(LEFT), node.running(), node.evicted()) == ("", 1, [])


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
