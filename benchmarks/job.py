"""job against condor_status -long, for 20 kinds of job: python -m benchmarks.job [SLOTS]

The 10,000 slots all have free cores, and no two have the same free disk space or clock. The hook
refuses the jobs on every other one. It runs on a quick node, and so needs root.
"""

import json
import sys

from benchmarks.common import conclude
from condor_io_hook.access_point.job.command import MOST_KINDS
from condor_io_hook.access_point.job.matching import SLOTS
from tests.node.node import QuickNode
from tests.node.vm import wait_for

FULL = "ExecuteIOUntriedJobs = 99\n"
PEAK_MEMORY = """
import os, sys
print(os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)
"""


def advertise(node, count):
    ad, now = node.run("condor_status -long").strip(), node.now()
    ads = (
        f'{ad}\nName = "slot1@n{n}"\nMachine = "n{n}"\nMyAddress = "<127.0.0.1:{n + 10000}>"\n'
        f"Disk = {10**8 + n}\nMemory = {8192 + 128 * (n % 400)}\n{FULL * (n % 2)}"
        f"MyCurrentTime = {now + n}\nExecuteIOUpdateTime = {now + n}\n\n"
        for n in range(count)
    )
    node.write("/tmp/ads", "".join(ads))
    node.run("condor_advertise -multiple UPDATE_STARTD_AD /tmp/ads")
    wait_for(lambda: len(node.slots()) > count, 120, "the ads")


def seconds(node, command):
    script = f"TIMEFORMAT=%R; {{ time {command} >/tmp/printed; }} 2>&1"
    return float(node.run(script, timeout=1200))


def measure(node, count):
    node.install("IO_HOOK_ADMIT = true")
    advertise(node, count)
    cluster = node.submit("sleep 1", MOST_KINDS, extra="request_memory = 500 + 200 * $(Process)")
    theirs = seconds(node, f"condor_status -constraint '{SLOTS}' -long")
    ours = seconds(node, f"python3 -c '{PEAK_MEMORY}' condor-io-hook job --json {cluster}")
    printed, peak_kib = node.run("cat /tmp/printed").splitlines()
    jobs = json.loads(printed)["Jobs"]
    assert [job["RefusedForDisk"] for job in jobs] == [count // 2] * MOST_KINDS
    print(f"job {ours:.1f} s, condor_status {theirs:.1f} s")
    return [
        ("job / condor_status -long", ours / theirs, "at most", 2.5),
        ("MiB of its largest process", int(peak_kib) / 1024, "at most", 150),
    ]


if __name__ == "__main__":
    node = QuickNode(config="DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD")  # no job may start
    try:
        results = measure(node, int(sys.argv[1]) if sys.argv[1:] else 10_000)
    finally:
        node.stop()
    conclude(results)
