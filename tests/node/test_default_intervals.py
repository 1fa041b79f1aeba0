"""What the collector hears, with HTCondor's own intervals in place of the node's short ones."""

import time

import pytest

from tests.node.node import SLOW_DISK
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow

SITES_CRON_JOB = """
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) SITE
STARTD_CRON_SITE_EXECUTABLE = /bin/echo
STARTD_CRON_SITE_ARGS = SiteValue=7
STARTD_CRON_SITE_PERIOD = $(UPDATE_INTERVAL)
"""
MODES = ("Never", "If_Changed", "Always")


def test_with_the_defences_off_the_collector_gets_no_more_updates_than_on_stock(node):
    def updates(mode, hook):
        """Count over a minute that holds none of the startd's periodic updates.

        Those come every 300 s from its start, and a reconfig does not move them.
        """
        node.configure(f"STARTD_CRON_AUTOPUBLISH = {mode}\nIO_HOOK_ADMIT = false", hook=hook)
        time.sleep(10 if hook else 25)
        started = node.value("DaemonStartTime")
        wait_for(lambda: 45 < (node.now() - started) % 300 < 225, 150, "a quiet minute", 3)
        before = node.slots("UpdateSequenceNumber")
        time.sleep(60)
        after = node.slots("UpdateSequenceNumber")
        assert len(after) == 2
        return sum(
            b["UpdateSequenceNumber"] - a["UpdateSequenceNumber"] for a, b in zip(before, after)
        )

    node.use_default_intervals()
    node.add_load()
    node.submit("read 9000 50")
    node.await_running(1)
    stock = [updates(mode, hook=False) for mode in MODES]
    node.install()
    ours = [updates(mode, hook=True) for mode in MODES]
    print(f"updates in a minute under {MODES}: stock {stock}, ours {ours}")
    assert node.direct("ExecuteIOPS1") > 30
    assert all(found <= most for found, most in zip(ours, stock))


@pytest.mark.parametrize("defence", ["ADMIT", "DRAIN"])
def test_a_change_of_state_reaches_the_collector(node, defence):
    node.use_default_intervals()
    node.install(f"IO_HOOK_{defence} = true\n{SITES_CRON_JOB}")
    node.submit("read 9000 30")  # so that a tagged ad comes last
    wait_for(
        lambda: node.slots(constraint="JobIOPS1 > 0") or node.direct("ExecuteIOPS1") > 20,
        240,
        "a job",
        5,
    )
    assert node.direct("SiteValue") == 7
    delays = []
    for mode in MODES:
        node.configure(f"IO_HOOK_{defence} = true\nSTARTD_CRON_AUTOPUBLISH = {mode}")
        time.sleep(20)
        for option, stalled in ("ro", True), ("rw", False):
            node.run(f"mount -o remount,bind,{option} /scratch")
            wait_for(
                lambda s=stalled: (node.value("ExecuteIOState") == "Stalled") == s, 90, option, 1
            )
            delays.append(round(node.now() - node.states()[-1][0]))
    print(f"seconds from the hook's verdict to the collector: {delays}")
    assert max(delays) <= 40


def test_a_flood_is_held_back_and_light_jobs_pass(node):
    node.use_default_intervals()
    node.install("IO_HOOK_ADMIT = true")
    node.set_disk_speed(SLOW_DISK)
    node.submit("read 9000", 40)
    node.await_running(1)
    time.sleep(60)
    node.submit("read 9000 1", 8, user="bob")
    node.await_running(8, 'Owner == "bob"', seconds=600)
    time.sleep(60)  # eight starters take the emulated CPU from the heavy jobs for a while
    heavy = node.running('Owner == "alice"')
    print(f"{heavy} heavy jobs beside 8 light ones: {node.direct('ExecuteIOReason')}")
    assert (heavy <= 3, node.direct("ExecuteIOState"), node.evicted()) == (True, "Busy", [])
    assert node.direct("ExecuteIOPS1") > 90


def test_with_a_defence_on_a_short_heavy_job_gets_its_history(node):
    node.use_default_intervals()
    node.install("IO_HOOK_ADMIT = true")
    node.submit("read 60")
    (job,) = wait_for(
        lambda: node.queue("JobIOPSAverageUsage", tool="condor_history"), 240, "its history", 5
    )
    assert job["JobIOPSAverageUsage"] > 100
