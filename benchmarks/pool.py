"""pool against condor_status, on 10,000 machines: python -m benchmarks.pool [25|23.9]

It runs on a quick node, and so needs root.
"""

import statistics
import sys
import time

from benchmarks.common import conclude
from condor_io_hook.admin.pool.slots import ATTRIBUTES, CONSTRAINT
from tests.node.node import PROJECT, QuickNode
from tests.node.vm import wait_for

MACHINES = 10_000


def advertise(node):
    ad = (PROJECT / "tests/data/one_job.ad").read_text().partition("\n- ")[0]
    now = int(time.time())
    ads = (
        f'{ad}\nMyType = "Machine"\nName = "slot1@n{n}"\nMachine = "n{n}"\n'
        f'MyAddress = "<127.0.0.1:{n + 10000}>"\nExecuteIOUpdateTime = {now}\n'
        f"MyCurrentTime = {now}\nExecuteDeviceQueue1 = {n % 97}.0\n\n"
        for n in range(MACHINES)
    )
    node.write("/tmp/ads", "".join(ads))
    node.run("condor_advertise -multiple UPDATE_STARTD_AD /tmp/ads")
    wait_for(lambda: len(node.slots()) == MACHINES, 120, "the ads")


def measure(node):
    node.unpack()
    advertise(node)
    commands = {
        "pool": "condor-io-hook pool",
        "condor_status": f"condor_status -constraint '{CONSTRAINT}' -af " + " ".join(ATTRIBUTES),
    }
    assert f"{MACHINES} machines" in node.run(commands["pool"])
    times = {name: [] for name in commands}
    for _ in range(9):
        for name, command in commands.items():
            timed = node.run(f"TIMEFORMAT=%R; {{ time {command} | cat >/dev/null; }} 2>&1")
            times[name].append(float(timed))
    ours, theirs = map(statistics.median, times.values())
    print(f"pool {ours:.2f} s, condor_status {theirs:.2f} s")
    return [("pool / condor_status", ours / theirs, "at most", 1.5)]


if __name__ == "__main__":
    node = QuickNode(*sys.argv[1:2], config="DAEMON_LIST = MASTER COLLECTOR")
    try:
        results = measure(node)
    finally:
        node.stop()
    conclude(results)
