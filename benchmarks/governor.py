"""Sixteen random readers, on stock and under the governor: python -m benchmarks.governor"""

import time

from benchmarks.common import conclude, show
from tests.node.node import SLOW_DISK, Node
from tests.node.vm import wait_for


def readers(node):
    node.submit("await_file then read 9000", 16)
    node.await_running(16)
    node.run("touch /run/go")
    time.sleep(15)
    stock = show("stock", node.measure(30))
    node.configure("IO_HOOK_THROTTLE = true\nIO_HOOK_EVICT = true", hook=False)
    node.run("systemctl start condor-io-governor")
    time.sleep(120)
    minutes = [show(f"minute {minute + 1}", node.measure(60)) for minute in range(10)]
    print(node.run("condor-io-hook top"))
    results = [
        (
            "worst minute's probe / stock's",
            max(m.wait_ms for m in minutes) / stock.wait_ms,
            "at most",
            0.1,
        ),
        (
            "worst minute's IOPS / stock's",
            min(m.iops for m in minutes) / stock.iops,
            "at least",
            0.85,
        ),
        ("evictions", len(node.evicted()), "at most", 0),
    ]

    node.set_disk_speed(3 * SLOW_DISK)
    started = time.monotonic()
    wait_for(lambda: node.measure(10).iops >= 0.85 * 3 * stock.iops, 300, "a higher limit")
    results.append(
        ("seconds to follow a tripled speed", time.monotonic() - started, "at most", 180)
    )
    show("tripled", node.measure(30))
    node.run("pkill -STOP -u alice load")  # the load ends, and the jobs stay
    started = time.monotonic()
    wait_for(lambda: not node.limits(), 300, "no limit", 5)
    return [*results, ("seconds to lift the limit", time.monotonic() - started, "at most", 180)]


if __name__ == "__main__":
    node = Node()
    try:
        node.install()
        node.set_disk_speed(SLOW_DISK)
        node.start_probe()
        conclude(readers(node))
    finally:
        print(*node.syslog("condor-io-governor"), sep="\n")
        node.stop()
