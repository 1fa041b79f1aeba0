"""The live reader keeps the jobs' files open."""

import os
import resource
import signal
import subprocess
import time
from unittest import mock

import pytest

from condor_io_hook.condor.config import Config
from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import cgroups, slot_work, starters
from condor_io_hook.node.read.cgroup_names import CgroupNames, Whose
from condor_io_hook.node.read.counters import io_stat_parser, parse_io_stat
from condor_io_hook.node.read.slot_work import SlotWork
from tests.loads import STORAGE, Machine
from tests.node.vm import wait_for
from tests.trees import EXECUTE, PARENT, io_line

SITE = Site(EXECUTE, startd_name="", startd_cgroup="system.slice/condor.service/leaf")


@pytest.fixture
def reads(tree, monkeypatch):
    """Call it to get each job's reads, from a live reader of the made-up cgroups."""
    monkeypatch.setattr(cgroups, "MOUNT", f"{tree.root}/sys/fs/cgroup")
    reader = cgroups.JobCgroups("", SITE, [], CgroupNames(SITE, [EXECUTE]))
    parse = io_stat_parser([STORAGE])

    def read():
        jobs = reader.read(parse, ())[PARENT].jobs
        return {int(slot[6:].partition("@")[0]): job.io["8:0"].reads for slot, job in jobs.items()}

    return read


def open_files():
    return len(os.listdir("/proc/self/fd"))


def test_jobs_that_come_go_and_are_replaced_leave_no_file_open(tree, reads):
    tree.parent()
    assert reads() == {}
    before = open_files()
    for step in range(1, 6):
        tree.job(1, io_line("8:0", step))
        tree.job(step + 1, io_line("8:0", 7))
        assert reads() == {1: step, step + 1: 7}
        assert open_files() == before + 2
        tree.end_job(step + 1)


def test_a_file_that_fails_is_a_cgroup_that_has_gone(tree, reads, monkeypatch):
    """The kernel's own directory shows no change where a job takes another's place."""
    tree.job(1, io_line("8:0", 500))
    status = os.stat(f"{tree.root}/sys/fs/cgroup/{PARENT}")
    assert reads() == {1: 500}
    tree.end_job(1)
    tree.job(2, io_line("8:0", 3))
    os.utime(f"{tree.root}/sys/fs/cgroup/{PARENT}", ns=(status.st_atime_ns, status.st_mtime_ns))

    def pread(descriptor, *more, real=os.pread):
        if not os.fstat(descriptor).st_nlink:
            raise OSError(19, "No such device")
        return real(descriptor, *more)

    monkeypatch.setattr(os, "pread", pread)
    monkeypatch.setattr("condor_io_hook.node.read.parent.pread", pread)
    assert reads() == {2: 3}


def test_more_jobs_than_descriptors_are_all_read_and_leave_some_free(tree, reads):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = open_files() + 200
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, limits[1]))
    try:
        for step in 1, 2:
            for number in range(300):
                tree.job(number, io_line("8:0", step + number))
            assert reads() == {number: step + number for number in range(300)}
        assert 100 < most - open_files() < 150
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    "text",
    [
        io_line("18:0", 9) + io_line("8:0", 1, 2),
        io_line("18:0", 9),
        "7:21 8:0 rbytes=8192 wbytes=0 rios=2 wios=0",
        "8:0 7:21 rbytes=8192 wbytes=0 rios=2 wios=0 dbytes=0",
        "8:0 rbytes=4096 rios=1 cost.vrate=87.50 depth=max",
        "8:0 rbytes=1 wbytes=0 rios=1 wios=0x dbytes=0",
        "",
    ],
)
def test_the_quick_parser_agrees_with_the_general_one(text):
    assert io_stat_parser([STORAGE])(text.encode()) == parse_io_stat(text, {"8:0"})


@pytest.mark.parametrize(("slots", "whose"), [(["slot1_1"], Whose.JOB), (["slot1_2"], Whose.OTHER)])
def test_a_job_named_after_another_directory_is_ours_if_its_starter_is(monkeypatch, slots, whose):
    monkeypatch.setattr(starters, "children", lambda pid: slots)
    monkeypatch.setattr(starters, "slot_of", str)
    name = "_old_slot1_1@node.slice"
    assert CgroupNames(SITE, [EXECUTE]).sort({name: "/none"}, False, True)[name][0] is whose


@pytest.mark.parametrize(
    ("child", "strays"), [("job", True), ("condor_starter", False), ("docker", False)]
)
def test_jobs_that_run_without_any_cgroup_are_noticed(child, strays):
    script = f"(exec -a {child} sleep 30) & echo $!; wait"
    with subprocess.Popen(
        ["condor_starter", "-c", script], executable="bash", stdout=subprocess.PIPE
    ) as starter:
        pid = int(starter.stdout.readline())
        try:
            wait_for(lambda: starters._command(str(pid))[0] == child, 10, "its program", 0.01)
            sample = Machine().sample()._replace(clock=time.clock_gettime(time.CLOCK_BOOTTIME) + 9)
            work = SlotWork(Config({}, True, "", None, os.getpid(), []))
            found = work.add_to(
                sample, mock.Mock(**{"cgroups.is_populated.return_value": False}), ()
            )
        finally:
            os.kill(pid, signal.SIGKILL)
    assert found.no_job_io == (slot_work.NO_CGROUPS if strays else "")
