"""The .deb, and pip, on a node with running jobs."""

import os
import subprocess
import sys

import pytest

from tests.node.node import PROJECT, VENV, wheel
from tests.node.vm import wait_for


@pytest.mark.slow
def test_the_deb_comes_and_goes_under_running_jobs(node, tmp_path):
    for release in "12":
        environment = {**os.environ, "PYTHON": sys.executable, "RELEASE": release}
        subprocess.run([PROJECT / "packaging/build", "deb", tmp_path], env=environment, check=True)
        node.write(f"/tmp/{release}.deb", next(tmp_path.glob(f"*-{release}_all.deb")).read_bytes())
    node.write("/usr/local/bin/load", (PROJECT / "tests/node/load.py").read_text(), "755")
    node.submit("read 9000")
    node.await_running(1)
    processes = "pgrep -x 'condor_startd|load'"
    before = node.run(processes)

    node.run("dpkg -i /tmp/1.deb")
    wait_for(lambda: (node.value("ExecuteIOPS15") or 0) > 50, 120, "the load", 3)
    assert node.value("ExecuteIOEnforcing").strip("{ }") == ""
    assert node.call("systemctl is-active condor-io-governor").returncode
    assert "doctor" in node.run(
        ". /usr/share/bash-completion/completions/condor-io-hook; COMP_WORDS=(condor-io-hook doc)"
        "; COMP_CWORD=1; set +e; _shtab_condor_io_hook; echo ${COMPREPLY[@]}"
    )
    node.configure("IO_HOOK_MAX_IOPS = 500\nSTART = IOHookFresh =!= false")
    node.run("systemctl enable --now condor-io-governor; pkill -STOP -x load")
    wait_for(node.limits, 60, "a limit")

    hook = node.hook_pid()
    node.run("dpkg -i /tmp/2.deb")
    wait_for(lambda: node.hook_pid() not in (None, hook), 60, "a new hook")
    node.await_ad()
    assert node.value("ExecuteIOPS15") > 15  # the job is stopped: a fresh start would say 0
    wait_for(node.limits, 60, "the limit again")

    node.run("pkill -CONT -x load; dpkg -r condor-io-hook")
    assert node.limits() == []
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert (
        node.run("find /etc /usr/lib/python3 /usr/share -name '*condor?io*' -o -name '*io-hook*'")
        == ""
    )
    assert (node.run(processes), node.evicted()) == (before, [])
    node.submit("sleep 9000", user="bob")
    node.await_running(2)


@pytest.mark.slow
def test_pip_ganglia_and_the_manuals_commands(node):
    name, data = wheel()
    node.write(f"/tmp/{name}", data)
    node.run(f"python3 -m venv --system-site-packages {VENV}")
    node.run(f"{VENV}/bin/pip install -q --no-index --no-deps /tmp/{name}", timeout=400)
    node.run(
        f"ln -s {VENV}/bin/condor-io-hook /usr/local/bin; condor-io-hook install && condor_reconfig"
    )
    node.await_ad()

    pages = [PROJECT / "README.rst", *sorted(PROJECT.glob("docs/*.rst"))]
    lines = [
        line.strip()
        for page in pages
        for line in page.read_text().splitlines()
        if line.startswith("    ")
    ]
    commands = [
        line
        for line in lines
        if line.startswith(("condor-io-hook ", "condor_", "journalctl", "systemctl"))
    ]
    assert len(commands) > 15
    node.run("mkdir -p /var/lib/prometheus/node-exporter")
    for command in commands:
        # The image has no matplotlib: tests/test_report.py draws pages.
        if not command.startswith("condor-io-hook report"):
            print(f"$ {command}\n{node.run(command)}")
    assert "condor_io_hook_up 1" in node.run("cat /var/lib/prometheus/node-exporter/condor-io.prom")

    node.run(
        f"mkdir /tmp/ganglia.d; cp {VENV}/lib/*/*/condor_io_hook/share/*.ganglia /tmp/ganglia.d"
    )
    node.configure(
        "DAEMON_LIST = $(DAEMON_LIST) GANGLIAD\nGANGLIA_LIB = NOOP\nGANGLIAD_DEBUG = D_FULLDEBUG\n"
        "GANGLIAD_METRICS_CONFIG_DIR = /tmp/ganglia.d\nGANGLIA_SEND_DATA_FOR_ALL_HOSTS = true",
        hook=False,
    )
    log = "grep -h 'publishing.*ExecuteIOPS15' /var/log/condor/Gangliad* /var/log/condor/Metric*"
    print(wait_for(lambda: node.call(log).stdout, 90, "a metric in gangliad's log", 5))
