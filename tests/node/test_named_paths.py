"""IO_HOOK_WATCH on a real node: a second disk, and a filesystem that hangs."""

import re
import time
from pathlib import Path

import pytest

from tests.node import nfs
from tests.node.test_counting import READS, WRITES, operations, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.slow


def test_jobs_on_a_second_disk_are_counted(node):
    node.run("mkfs.xfs -qK /dev/vdc; mkdir /data; mount /dev/vdc /data; chmod 1777 /data")
    node.install('IO_HOOK_WATCH = "/data/, /data/."')
    watch(node)
    node.submit(f"cd /data then count {WRITES} {READS} then sleep 40")
    wait_for(lambda: node.json_lines("hook")[-1]["SharedIOPS1"], 120, "the job", 3)
    time.sleep(15)
    print(top := node.run("condor-io-hook top --once"))
    assert re.search(r"slot1_1 +alice +1.0 +/data +\d+ .* counted", top)
    node.await_empty_queue()
    ads = [{**ad, **ad["Watched"][0]} for ad in node.json_lines("hook")]
    for series, expected in (
        ("IOPSRead15", READS),
        ("IOPSWrite15", WRITES),
        ("SharedIOPS15", READS + WRITES),
        ("SharedIOBandwidth15", 4096 * (READS + WRITES)),
    ):
        print(f"{series}: {operations(ads, series):.0f} of {expected}")
        assert operations(ads, series) == pytest.approx(expected, rel=0.02)
    assert operations(ads, "ExecuteIOPS15") < 50
    assert {job["User"] for ad in ads for job in ad["Jobs"]} <= {"alice@localhost", None}

    nfs.limit_disk(node, 100)
    node.submit("cd /data then scatter 9000", 12)
    wait_for(lambda: node.value("SharedIOState") == "Overloaded", 180, "an overload", 3)
    print(node.value("SharedIOReason"))
    assert node.value("ExecuteIOState") == "Healthy"


def test_a_named_path_that_hangs_stops_jobs_and_never_the_hook(node):
    program = (Path(__file__).parent / "hanging_fuse.py").read_text()
    node.write("/usr/local/bin/fuse", program, "755")
    node.run("mkdir /software; modprobe fuse")
    node.background("fuse", "fuse /software")
    node.install("IO_HOOK_WATCH = /software /typo")
    assert (node.value("SharedIOState"), node.value("SharedIOPS1")) == ("Healthy", None)
    assert "IO_HOOK_WATCH names /typo: No such file" in node.value("ExecuteIOProblem")

    node.run("touch /run/hang")
    wait_for(lambda: node.value("SharedIOState") == "Stalled", 60, "the hang", 3)
    assert node.value("SharedIOReason") == "/software does not answer."
    stalled = 'condor_io_watched_state{path="/software",server="",state="Stalled"} 1.0'
    wait_for(lambda: stalled in node.run("condor-io-hook metrics"), 90, "the hook's saved state", 5)
    node.submit("sleep 9000")  # it only watches
    node.await_running(1)

    hook = node.hook_pid()
    node.configure("IO_HOOK_WATCH = /software\nIO_HOOK_DRAIN = true")
    assert node.hook_pid() not in (hook, None)
    wait_for(lambda: node.value("SharedIOStalledPath") == "/software", 60, "the hang again", 3)
    assert any("/software does not answer" in line for line in node.doctor()[1])
    cluster = node.submit("sleep 9000", user="bob")
    time.sleep(40)
    assert node.running() == 1
    print(told := node.call(f"condor-io-hook job {cluster}").stdout.decode())
    assert "All jobs wait until /software works again" in " ".join(told.split())

    node.configure("IO_HOOK_DRAIN = true")  # a path that is no longer named stops nothing
    node.await_running(2)
    node.configure("IO_HOOK_WATCH = /software\nIO_HOOK_DRAIN = true")
    wait_for(lambda: node.value("SharedIOStalledPath"), 60, "the hang", 3)
    node.submit("sleep 9000", user="bob")
    node.run("rm /run/hang")
    node.await_running(3)
    assert len(node.run("pgrep -f '[k]ernel.probe'").split()) == 1
    assert node.evicted() == []
