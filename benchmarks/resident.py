"""The resident hook through any number of samples, for long_runs.py.

This is `run` itself, with its threads, its state file and its questions to the startd. Only the
node is made up, so that no time has to pass: its counters are files, and its startd is a script.
"""

import contextlib
import gc
import json
import os
import shutil
import sys
import syslog
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from condor_io_hook.cli import main
from condor_io_hook.condor import exits
from condor_io_hook.condor.config import Config
from condor_io_hook.node import hook_config, live
from condor_io_hook.node import loop as run
from condor_io_hook.node.read.sampler import Sampler
from tests.trees import BOOTED, PARENT, Tree, io_line

JOBS, NEW_JOB_EVERY = 5, 20


class Node:
    """Five jobs overload its disk. No slot or job comes twice, and a user has five in a row.

    If each had a new user, all would be admission's tries, and none would be evicted.
    """

    def __init__(self, home):
        self.home, self.tree, self.jobs, self.reads = home, Tree(home), {}, 0
        (home / "address").write_text("<127.0.0.1:1>\n")
        (home / "condor_status").write_text(f"#!/bin/sh\nexec cat {home}/ads\n")
        (home / "condor_status").chmod(0o755)
        self.tree.mount(str(home), "8:82", "xfs", "/dev/sdf2")
        self.tree.parent()
        self.tree.flush()
        knobs = {
            "EXECUTE": str(home), "BIN": str(home), "STARTD_ADDRESS_FILE": f"{home}/address",
            "BASE_CGROUP": "htcondor", "IO_HOOK_ADMIT": "true", "IO_HOOK_EVICT": "true",
            "SPOOL": str(home),
        }  # fmt: skip
        self.config = Config(knobs, True, "", f"{PARENT}/../leaf", os.getppid(), [])

    def cgroup(self, number):
        """Not a Path: those intern each new name, and Python's table of them would grow."""
        name = f"{self.home}/slot1_{number}@node.slice".replace("/", "_")
        return f"{self.tree.root}/sys/fs/cgroup/{PARENT}/{name}"

    def start_a_job(self, number):
        user = f"user{number // JOBS}"
        job = {"ClusterId": number, "ProcId": 0, "User": user, "JobId": f"{number}.0"}
        slot = {"Name": f"slot1_{number}@node", "JobStart": int(BOOTED + self.tree.clock)}
        self.jobs[number] = [{**job, "MyType": "Slot.Claim"}, {**job, **slot, "MyType": "Slot"}]
        os.mkdir(self.cgroup(number))
        if self.jobs.pop(number - JOBS, None):
            shutil.rmtree(self.cgroup(number - JOBS))
        (self.home / "ads").write_text(json.dumps([ad for ads in self.jobs.values() for ad in ads]))

    def advance(self, step):
        tree = self.tree
        tree.clock += 10
        if step % NEW_JOB_EVERY == 0:
            self.start_a_job(step // NEW_JOB_EVERY)
        for number in self.jobs:
            reads = 600 * (step - NEW_JOB_EVERY * number)
            put(f"{self.cgroup(number)}/io.stat", io_line(reads=reads))
        self.reads += 600 * sum(NEW_JOB_EVERY * number < step for number in self.jobs)
        put(f"{tree.root}/sys/fs/cgroup/{PARENT}/io.stat", io_line(reads=self.reads))
        waited, busy = 50_000 * step % 2**32, 10_000 * step % 2**32
        tree.disk("sdf", 3000 * step, wait=waited, queue=waited, busy=busy, in_flight=5)
        put(f"{tree.root}/proc/diskstats", "\n".join(tree.rows.values()))


def put(path, text):
    with open(path, "w") as file:
        file.write(text)


class Use(NamedTuple):
    memory: float  # MiB, without mapped files, which come and go with the page cache
    files: int
    blocks: int = 0  # of Python's, without those that it keeps for reuse


def in_use(count_blocks):
    me = psutil.Process()
    memory = me.memory_info()
    use = Use((memory.rss - memory.shared) / 2**20, me.num_fds())
    if count_blocks:
        gc.collect()
        use = use._replace(blocks=sys.getallocatedblocks())
    return use


def measure(samples):
    """Return what is in use after a thousand samples, and after all."""
    seen, evictions, take = [], [0], Sampler._sample

    def beats(_interval_s, ends_within):
        for step in range(samples):
            node.advance(step)
            yield
            done = step + 1
            if done in (1000, samples) or done % 100_000 == 0:
                for thread in threading.enumerate()[1:]:  # a question to the startd holds pipes
                    thread.join(2)  # but the reader of the configuration never ends
                seen.append(use := in_use(done in (1000, samples)))
                print(f"{done} samples: {use.memory:.2f} MiB, {use.files} files", file=sys.stderr)
        ends_within(1)

    def sample(sampler, _root, _clock, *rest):
        return take(sampler, str(node.tree.root), node.tree.clock, *rest)

    def log(_level, line):
        evictions[0] += "evicts slot" in line

    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        node = Node(home)
        for owner, name, stand_in in (
            (run, "beats", beats),
            (run, "hold_stop_signals", lambda: None),  # the real `beats` would take them
            (run, "under_startd", lambda: True),
            (hook_config, "stopped_within", lambda _: True),
            (hook_config, "stop_signal", lambda: "SIGTERM"),
            (exits, "under_startd", lambda: True),
            (hook_config, "read_config", lambda *_: node.config),
            (live.LiveNode, "state_place", lambda *_: (f"{home}/state", "")),
            (Sampler, "_sample", sample),
            (syslog, "syslog", log),
            (sys, "stdout", stack.enter_context(open(os.devnull, "w"))),
        ):
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        assert main.main(["run"]) == 0
    print(f"{samples // NEW_JOB_EVERY} jobs came and went; {evictions[0]} were named to go")
    assert evictions[0], "the model was never under load"
    return seen[0], seen[-1]
