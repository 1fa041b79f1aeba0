"""The kernel's ways to tame 15 heavy jobs, set by hand: python -m benchmarks.throttle_methods

Each is aimed at 90% of the disk. Beside the probe, one light job reads five times a second.
"""

import statistics
import time

from tests.node.node import Node

PRELUDE = """
cd /sys/fs/cgroup; top=$(cat /sys/block/dm-0/dev); disk=$(cat /sys/block/vdb/dev)
parent=system.slice/condor.service/htcondor; n=0
heavy=$(for p in $(pgrep -u alice load); do dirname $(cut -d/ -f2- /proc/$p/cgroup); done)
"""
EACH = 'for j in $heavy; do echo "$top riops=%s" > $j/io.max; done'
MODEL = "ctrl=user model=linear rbps=36000000 wbps=36000000 " + " ".join(
    f"{kind}iops=270" for kind in ("rseq", "rrand", "wseq", "wrand")
)
# name: (commands that set it, commands that lift it)
METHODS = {
    "stock": ("", ""),
    "io.max on the parent": (
        'echo "$top riops=270" > $parent/io.max',
        'echo "$top riops=max" > $parent/io.max',
    ),
    "io.max, 17 on each heavy job": (EACH % 17, ""),
    "io.max, 10 or 20 on each heavy job": (EACH % "$((n++ < 11 ? 20 : 10))", EACH % "max"),
    "io.latency of 4 ms on the probe": (
        'echo "$disk target=4000" > system.slice/probe.service/io.latency',
        'echo "$disk target=max" > system.slice/probe.service/io.latency',
    ),
    "io.cost, told the capacity": (
        f'echo "$disk {MODEL}" > io.cost.model;'
        'echo "$disk enable=1 ctrl=user min=100 max=100" > io.cost.qos',
        "",
    ),
    "io.cost, told a latency of 4 ms": (
        'echo "$disk enable=1 ctrl=user rpct=50 rlat=4000 min=1 max=1000" > io.cost.qos',
        "",
    ),
}


def main():
    node = Node()
    try:
        node.unpack()
        node.start_probe()
        node.submit("probe 9000 5", user="bob")
        node.await_running(1)
        node.submit("await_file then read 9000", 15)
        node.await_running(16)
        node.run("touch /run/go")
        time.sleep(10)
        for name, (apply, lift) in METHODS.items():
            if "io.latency" in name and node.call("ls /sys/fs/cgroup/*/io.latency").returncode:
                print(f"{name}: this kernel is built without it")
                continue
            node.run(PRELUDE + apply)
            time.sleep(20 if "latency" in name else 3)
            since = node.now()
            measured = node.measure(15)
            light = statistics.median(ms for when, ms in node.timings("bob") if when > since)
            print(
                f"{name}: probe {measured.wait_ms:.1f} ms, light job {light:.1f} ms, "
                f"{measured.iops:.0f} IOPS",
                flush=True,
            )
            node.run(PRELUDE + lift)
    finally:
        node.stop()


if __name__ == "__main__":
    main()
