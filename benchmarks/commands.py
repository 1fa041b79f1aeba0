"""Every command on a small and on a large node: python -m benchmarks.commands [JOBS...]

Each node has so many running jobs, ten times as many waiting, and a hundred times as many in its
history. The recording has an hour of them. Commands that sample wait for their intervals, so the
CPU time is printed too. It runs on a quick node, and so needs root.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.long_runs import record_a_node
from tests.node.access_point import add_past
from tests.node.node import QuickNode

COMMANDS = (
    "--version", "install --print", "run --once", "doctor", "top", "metrics", "pool",
    "pool --disks", "job 1.0", "job 2", "workloads", "learn --dry-run", "govern --once --dry-run",
    "pause --for 1m", "resume", "record --count 2 --interval 1 --force /tmp/new.rec",
    "replay /tmp/hour.rec", "uninstall",
)  # fmt: skip
JOB = "#!/bin/sh\necho $1 > /run/made-up/readers/$$\nexec sleep 9000\n"


def fill(node, jobs):
    node.short_intervals = False
    node.install("IO_HOOK_PROTECT = watch")
    node.set_disk_speed(100)
    node.write("/usr/local/bin/job", JOB, "755")
    node.submit("$(ProcId)e-1", jobs, extra="executable = /usr/local/bin/job")
    node.await_running(jobs, seconds=300)
    node.submit("sleep 1", 10 * jobs, user="bob")
    add_past(node, "load sleep", 20, user="bob", count=100 * jobs)
    with tempfile.TemporaryDirectory() as work:
        record_a_node(path := Path(work, "hour.rec"), 360, jobs)
        node.write("/tmp/hour.rec", path.read_bytes())
    node.await_sampling(20)


def measure(jobs):
    """Return each command's seconds, and those of the CPU."""
    node = QuickNode(config=f"NUM_CPUS = {jobs}\nMEMORY = {1000 * jobs}\nUPDATE_INTERVAL = 300")
    try:
        fill(node, jobs)
        times = {}
        for command in COMMANDS:
            timed = f"time condor-io-hook {command} > /tmp/printed 2>&1 || [ $? = 1 ]"
            printed = node.run(f"TIMEFORMAT='%R %U %S'; {{ {timed}; }} 2>&1", timeout=600)
            seconds, *cpu = map(float, printed.split())
            times[command] = seconds, sum(cpu)
        return times
    finally:
        node.stop()


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [4, 400]
    measured = list(map(measure, sizes))
    print(" " * 24, *(f"{jobs:>11} jobs" for jobs in sizes))
    for command in COMMANDS:
        cells = ("{:6.2f} s ({:5.2f})".format(*times[command]) for times in measured)
        print(f"{command[:24]:24}", *cells)
