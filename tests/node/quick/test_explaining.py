"""What owners and admins are told in a flood: job, the flight recorder, the dashboard, pause."""

import json
import re
import subprocess
import time

import pytest

from tests.node.node import as_user
from tests.node.prometheus import Prometheus, dashboard_queries
from tests.node.quick.test_policy import QUICK_EVICTION, TAG
from tests.node.vm import wait_for
from tests.trees import cli


def job(node, job_id, user="alice"):
    text = node.run(as_user(user, f"condor-io-hook job {job_id}"))
    print(text)
    return " ".join(text.split())


def pause(node, how_long):
    return json.loads(node.run(f"condor-io-hook pause --for {how_long} --json"))["PausedUntil"]


@pytest.mark.takes(6)
def test_job_gives_the_true_cause_and_pause_lifts_every_defence(node):
    on = "IO_HOOK_ADMIT = true\nIO_HOOK_THROTTLE = true\n"
    node.install()
    flood = node.submit("await_file then read 9000", 10)
    node.await_running(10)
    node.configure(on)
    node.start_governor()
    node.run("touch /run/go")
    wait_for(lambda: node.value("ExecuteIOThrottled"), 200, "the throttle", 3)
    held_back = node.submit("sleep 9000", extra=TAG)
    too_large = node.submit("sleep 9000", user="bob", extra="request_memory = 99000")
    throttled = "JobIOThrottledUsage > 5"
    wait_for(lambda: len(node.slots(constraint=throttled)) == 10, 120, "all ten jobs' times", 3)

    assert "1 matching slot holds it back" in (text := job(node, f"{held_back}.0"))
    assert "tagged as I/O-heavy" in text
    assert "No slot holds it back because of its disk" in (text := job(node, too_large, "bob"))
    assert "requirements are not met" in text
    assert "was throttled for" in job(node, flood)
    analysis = node.run(f"condor_q -better-analyze -reverse -machine slot1@localhost {held_back}.0")
    assert "IOHookRefusesJobToProtectScratchDisk" in analysis
    assert 'ExecuteIORefusal = "I/O-heavy jobs wait' in analysis
    assert (
        b"only root and user condor" in node.call(as_user("alice", "condor-io-hook pause")).stderr
    )

    # A limit that is a minute old may be lifted at any time. A new one waits for the pause.
    node.stop_background("governor")
    wait_for(lambda: node.call("pgrep -f '[i]o.hook govern'").returncode, 30, "the governor's end")
    node.start_governor()
    wait_for(node.limits, 200, "a limit to lift", 3)
    until = pause(node, "1h")
    began = until - 3600
    wait_for(lambda: not node.limits() and node.direct("ExecuteIOPausedUntil"), 60, "the pause")
    (logged,) = [when for when, line in node.syslog() if "only watches until" in line]
    assert all(-1 <= when - began <= 20 for when in (logged, node.now()))
    node.renew_hook(f"kill -9 {node.hook_pid()}")
    assert (node.value("size(ExecuteIOEnforcing)"), node.value("ExecuteIOPausedUntil")) == (
        0,
        until,
    )
    assert "Paused: localhost" in node.call("condor-io-hook pool").stdout.decode()
    assert any(line.startswith("pause:") for line in node.doctor()[1])
    node.await_running(1, f"ClusterId == {held_back}", 30)
    assert node.limits() == []
    until = pause(node, "15s")
    ended = wait_for(
        lambda: [t for t, line in node.syslog() if "has ended" in line], 120, "its end", 3
    )
    assert 0 <= ended[0] - until + 1 <= 20
    wait_for(node.limits, 90, "the throttle again", 3)

    node.configure(QUICK_EVICTION + "IO_HOOK_ADMIT = true")
    evicted = wait_for(node.evicted, 300, "an eviction", 5)[0]
    wait_for(lambda: node.value("size(ExecuteIOEvictedUsers)"), 30, "the evicted user")
    text = job(node, f"{flood}.{evicted['ProcId']}")
    assert "a job of yours was evicted there" in text
    assert "Chosen for eviction" in text
    assert "+MaxOwnJobsPerMachine" not in text  # this access point lacks our role
    node.clear()
    node.await_empty_queue()
    history = node.queue("ProcId", "JobIOThrottledUsage", tool="condor_history")
    assert sum((job["JobIOThrottledUsage"] or 0) > 5 for job in history) == 10, history


def test_job_with_real_tools_and_silent_daemons(node):
    def fails(words, status):
        done = node.call(as_user("alice", f"condor-io-hook job {cluster}"))
        assert (done.returncode, done.stderr.count(b"\n"), words in done.stderr) == (
            status,
            1,
            True,
        )

    node.unpack()
    cluster = 99
    fails(b"neither in the queue nor in the history", 2)
    done, cluster = (
        node.submit("sleep 1"),
        node.submit("sleep 1", extra="requirements = false"),
    )
    wait_for(lambda: node.queue("ProcId", tool="condor_history"), 90, "a finished job")
    assert "completed It has no I/O figures" in job(node, f"{done}.0")
    assert "requirements are not met" in job(node, cluster)
    node.run("condor_off -fast -collector")
    wait_for(lambda: node.call("pgrep condor_collecto").returncode, 30, "the collector's end")
    fails(b"the collector does not answer", 1)
    node.run("pkill -STOP -x condor_schedd")
    fails(b"the schedd does not answer", 1)


@pytest.mark.takes(4)
def test_the_recorder_and_prometheus_show_a_flood_afterwards(node, tmp_path, condor_config):
    node.run("mount -t tmpfs -o size=1m none /mnt; install -d -o condor /mnt/flight")
    node.install(
        "IO_HOOK_PROTECT = watch\nIO_HOOK_RECORD = 100kB\nIO_HOOK_RECORD_DIR = /mnt/flight"
    )
    node.background("light", "load read 9000 100")  # two panels need a disk that is known
    node.await_value("ExecuteDeviceBestLatency > 0 && ExecuteIOSlowdown1 > 0")
    node.stop_background("light")
    with Prometheus(node, tmp_path) as prometheus:
        node.submit("read 9000", 8)
        node.await_state("Overloaded", 180)
        since, began = node.run("date -Iseconds").strip(), node.now()
        overloaded = "increase(condor_io_overloaded_seconds_total[1h])"
        wait_for(lambda: sum(prometheus.query(overloaded)) > 20, 240, "the counter", 5)
        assert [query for query in dashboard_queries() if not prometheus.query(query)] == []
        assert prometheus.query('condor_io_state{state="Overloaded"}') == [1]

    wait_for(lambda: node.direct("ExecuteIOUpdateTime") > began + 40, 90, "four samples of it", 3)
    node.clear()

    node.renew_hook(f"kill -9 {node.hook_pid()}")
    node.configure("IO_HOOK_RECORD = 100kB\nIO_HOOK_RECORD_DIR = /mnt/flight")
    ads = [
        json.loads(ad)
        for ad in node.run(f"condor-io-hook replay --json --since {since}").splitlines()
    ]
    assert {ad["ExecuteIOState"] for ad in ads[:4]} == {"Overloaded"}
    assert "alice" in ads[3]["ExecuteIOReason"]
    # The node has no matplotlib, so its files are drawn here.
    archive = node.call("tar -c -C /mnt flight || true").stdout
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    condor_config(f"IO_HOOK_RECORD_DIR = {tmp_path}/flight")
    assert cli("report", "--since", since, "--output", tmp_path / "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text()
    assert re.search(r"Overloaded (over )?[1-9]\d+%", page)
    assert "alice@" in page

    # A sample of an idle node has some 60 bytes, so the oldest file is padded to fill the room.
    others = int(node.run("du -sk --exclude '0000000001-*' /mnt/flight").split()[0])
    node.run(f"fallocate -l {88 - others}k /mnt/flight/0000000001-*")
    node.configure(
        "IO_HOOK_RECORD = 100kB\nIO_HOOK_RECORD_DIR = /mnt/flight\nIO_HOOK_INTERVAL = 0.5"
    )
    sizes = []
    while "0000000001-" in node.run("ls /mnt/flight") or len(sizes) < 5:
        sizes.append(int(node.run("du -sB1 /mnt/flight || true").split()[0]))
        assert len(sizes) < 100
        time.sleep(2)
    print(f"the recorder had at most {max(sizes)} bytes")
    assert max(sizes) <= 100_000

    # On a disk that something else has filled, all of its files give way to HTCondor's logs.
    node.renew_hook(f"cat /dev/zero > /mnt/filler || kill -9 {node.hook_pid()}")
    node.await_value('regexp("No space is left", ExecuteIOProblem)')
    assert node.run("find /mnt/flight -name '*.rec'") == ""
    node.run("rm /mnt/filler")
    wait_for(lambda: node.run("find /mnt/flight -name '*.rec'"), 60, "a new recording")
