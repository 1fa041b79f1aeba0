"""The hook under a real startd."""

import pytest

from tests.node.vm import wait_for

OTHER_CRON_JOB = """
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) SITE
STARTD_CRON_SITE_EXECUTABLE = /bin/echo
STARTD_CRON_SITE_ARGS = SiteValue=7
STARTD_CRON_SITE_PERIOD = 10
"""


def test_install_publishes_without_a_restart_and_uninstall_takes_it_back(node):
    startd = node.startd_pid()
    node.install(OTHER_CRON_JOB)
    assert (node.value("SiteValue"), node.value("ExecuteIOPS1")) == (7, 0)

    node.configure(OTHER_CRON_JOB + "IO_HOOK_INTERVAL = soon\nIO_HOOK_PUBLISH_ALL = Yes")
    wait_for(lambda: "IO_HOOK_INTERVAL = soon" in node.value("ExecuteIOProblem"), 60, "the knob")
    assert node.value("HostIOPressure5") is not None

    node.run("condor-io-hook uninstall && condor_reconfig")
    wait_for(lambda: node.value("ExecuteIOPS1") is None and not node.hook_pid(), 60, "removal")
    assert node.value("SiteValue") == 7
    assert node.startd_pid() == startd


@pytest.mark.takes(2)
def test_start_expression_holds_a_job_back_and_averages_outlive_a_kill(node):
    node.install("START = TARGET.Polite =!= true || ExecuteIOPS1 < 40")
    node.submit("read 1000 80")
    wait_for(lambda: node.value("ExecuteIOPS1") > 52, 240, "load", 3)
    polite = f"ClusterId == {node.submit('sleep 1000', user='bob', extra='+Polite = true')}"
    node.await_cycles()
    assert node.running(polite) == 0
    node.run("condor_rm alice")
    node.await_running(1, polite)

    (before,) = node.slots("ExecuteIOPS15", "ExecuteIOUpdateTime", constraint="PartitionableSlot")
    pid = node.hook_pid()
    node.run(f"kill -9 {pid}")
    killed = node.now()
    wait_for(lambda: node.hook_pid() not in (None, pid), 30, "a new hook")
    wait_for(lambda: node.value("ExecuteIOUpdateTime") > killed, 45, "a new ad")
    (after,) = node.slots("ExecuteIOPS15", "ExecuteIOUpdateTime", constraint="PartitionableSlot")
    print(f"killed at {killed}: {before}, then {after}")
    assert after["ExecuteIOUpdateTime"] - killed <= 30
    # The disk is idle now, so a hook that had started afresh would say 0.
    assert 0.7 * before["ExecuteIOPS15"] < after["ExecuteIOPS15"] < before["ExecuteIOPS15"]


def test_condor_preen_leaves_the_hooks_file(node):
    node.install()
    spool = node.run("condor_config_val SPOOL").strip()
    node.run(f"""
        cd {spool}; mkdir -p io-hook stray; touch io-hook/learned stray/file
        chown -R condor io-hook stray; touch -d '9 days ago' io-hook stray; condor_preen -remove
    """)
    assert {"io-hook", "stray"} & set(node.run(f"ls {spool}").split()) == {"io-hook"}


def test_under_condor_ids_and_without_a_user_condor_the_commands_find_the_hook(node):
    node.run("condor_off -fast -master")
    wait_for(lambda: node.call("pgrep ^condor_").returncode, 60, "the daemons' end")
    ids = node.run("sed -i s/^condor:/batch:/ /etc/passwd; echo $(id -u batch).$(id -g batch)")
    node.write("/etc/condor/config.d/30-ids.conf", f"CONDOR_IDS = {ids}")
    node.unpack()
    node.run("condor-io-hook install; condor_master")
    node.await_value("ExecuteIOUpdateTime")
    wait_for(lambda: "condor_io_hook_up 1" in node.run("condor-io-hook metrics"), 30, "the hook")
    assert node.doctor() == (0, [])
    node.write("/etc/condor/config.d/50-site.conf", "IO_HOOK_DRAIN = true")
    node.run("condor_reconfig; condor-io-hook pause")
    node.await_value("ExecuteIOPausedUntil")
