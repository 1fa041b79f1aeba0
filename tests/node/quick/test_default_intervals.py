"""What the collector hears, with HTCondor's own intervals in place of the node's short ones."""

import os
import re
import time

import pytest

from tests.node.access_point import MIB, command
from tests.node.vm import wait_for

SITES_CRON_JOB = """
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) SITE
STARTD_CRON_SITE_EXECUTABLE = /bin/echo
STARTD_CRON_SITE_ARGS = SiteValue=7
STARTD_CRON_SITE_PERIOD = $(UPDATE_INTERVAL)
"""
MODES = ("Never", "If_Changed", "Always")


@pytest.mark.takes(4)
@pytest.mark.parametrize("mode", MODES)
def test_a_calm_node_gets_no_more_updates_than_on_stock_whatever_autopublish_says(node, mode):
    def updates(hook):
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
        return [
            b["UpdateSequenceNumber"] - a["UpdateSequenceNumber"] for a, b in zip(before, after)
        ]

    node.use_default_intervals()
    node.add_load()
    node.submit("read 9000 50")
    node.await_running(1)
    stock = updates(hook=False)
    node.install()
    ours = updates(hook=True)
    print(f"updates in a minute: stock {stock}, ours {ours}")
    assert node.direct("ExecuteIOPS1") > 30
    assert ours[0] <= stock[0] and ours[1] <= stock[1] + 1  # a young job's slot, for its history


@pytest.mark.takes(4)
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
        node.await_sampling(10)
        for option, stalled in ("ro", True), ("rw", False):
            node.remount_scratch(option)
            wait_for(
                lambda s=stalled: (node.value("ExecuteIOState") == "Stalled") == s, 90, option, 1
            )
            delays.append(round(node.now() - node.states()[-1][0]))
    print(f"seconds from the hook's verdict to the collector: {delays}")
    assert max(delays) <= 40


@pytest.mark.takes(9)
def test_a_flood_is_held_back_and_light_jobs_pass(node):
    node.use_default_intervals()
    node.install("IO_HOOK_ADMIT = true")
    node.submit("read 9000", 40)
    node.await_running(1)
    node.await_sampling(60)
    node.submit("read 9000 1", 8, user="bob")
    node.await_running(8, 'Owner == "bob"', seconds=600)
    node.await_sampling(60)
    heavy = node.running('Owner == "alice"')
    print(f"{heavy} heavy jobs beside 8 light ones: {node.direct('ExecuteIOReason')}")
    assert (heavy <= 3, node.direct("ExecuteIOState"), node.evicted()) == (True, "Busy", [])
    assert node.direct("ExecuteIOPS1") > 90


@pytest.mark.takes(3)
@pytest.mark.parametrize("config", ["", "IO_HOOK_PROTECT = true"], ids=["by default", "protected"])
def test_the_history_tells_the_truth_of_short_jobs(node, config):
    """One loads the disk for a minute. Six write their result at the end, which no ad can carry."""
    node.use_default_intervals()
    node.install(config)
    node.submit("read 65 100", user="bob")
    writers = node.submit("sleep 50 then result 100", 6, extra="+ExpectedIOPS = 0")
    node.await_empty_queue(420)
    (reader,) = command(node, "workloads --user bob")["Kinds"]
    assert (reader["JobsWithFigures"], reader["Requests"] > 100) == (1, True)
    (kind,) = command(node, "workloads --mine")["Kinds"]
    assert (kind["Jobs"], kind["Bytes"]) == (6, pytest.approx(600 * MIB, rel=0.02))
    said = " ".join(node.run(f"condor-io-hook job {writers}").split())
    assert re.search("It wrote at least 10. MB", said) and "It did 0" not in said, said
    node.submit("sleep 50 then result 100", extra="requirements = false")
    (lesson,) = command(node, "learn --dry-run")["Kinds"]
    assert lesson["ExpectedIOBandwidth"] != 0, lesson


@pytest.mark.takes(4)
def test_with_no_knob_of_ours_the_collector_has_true_figures(node):
    node.use_default_intervals()
    node.unpack()
    installed = node.now()
    node.run("condor-io-hook install && condor_reconfig")
    wait_for(lambda: node.value("ExecuteIOPS1") is not None, 90, "figures in the collector", 2)
    print(f"figures {node.now() - installed} s after installing")
    ours = node.run("condor_status -long | grep -E '^(Execute[A-Z]|IOHook|JobIO|SharedIO)'")
    print(f"{len(ours.splitlines())} attributes in {len(ours)} bytes")
    assert len(ours.splitlines()) <= 55 and len(ours) <= 1700

    node.run("load read 70 30")  # a light load shows the disk, and the gap between updates passes
    for number in range(8):
        node.background(f"flood{number}", "load read 9000")
    wait_for(lambda: node.value("ExecuteIOState") == "Overloaded", 240, "the overload", 2)
    delay_s = node.now() - next(at for at, state in node.states() if state == "Overloaded")
    print(f"the overload reached the collector {delay_s:.0f} s after the node")
    assert delay_s <= 75


@pytest.mark.takes(3)
def test_a_sites_own_start_opens_soon_after_the_load_has_ended(node):
    node.use_default_intervals()
    node.install("START = (IOHookFresh && ExecuteIOPS1 > 200) =!= true")
    node.submit("read 9000", 2)
    wait_for(lambda: (node.value("ExecuteIOPS1") or 0) > 200, 420, "a closed node", 3)
    node.run("pkill -STOP -u alice -x load")  # a job's end would itself cause an update
    ended = node.now()
    wait_for(lambda: node.value("START"), 300, "an open node", 2)
    print(f"open after {node.now() - ended} s")
    assert node.now() - ended <= 75


@pytest.mark.takes(7)
def test_a_calm_node_has_only_the_startds_own_updates(node):
    """CALM_MINUTES=60 watches a whole calm hour."""
    node.use_default_intervals()
    node.install()
    node.submit("read 9000 30")
    node.await_processes(seconds=240)
    time.sleep(70)  # for the update that the new job may still cause
    counters = "UpdateSequenceNumber", "MyCurrentTime"
    calm_s = 60 * int(os.environ.get("CALM_MINUTES", "5"))
    (before,) = node.slots(*counters, constraint="PartitionableSlot")
    time.sleep(calm_s)
    (after,) = node.slots(*counters, constraint="PartitionableSlot")
    updates = after["UpdateSequenceNumber"] - before["UpdateSequenceNumber"]
    print(f"{updates} updates in a calm {calm_s} s")
    assert updates <= calm_s / 300  # which are the startd's own
