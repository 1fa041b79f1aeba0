"""Stock against the governor on one test node: python -m benchmarks.governor readers|xfs|ext4"""

import statistics
import sys
import time

from benchmarks.common import conclude
from tests.node.node import Node
from tests.node.vm import wait_for

EXT4 = """
systemctl stop condor; cp /scratch/data /var/tmp; umount /scratch
wipefs -qa /dev/data/scratch
mkfs.ext4 -qF -E nodiscard,lazy_itable_init=1,lazy_journal_init=1 /dev/data/scratch
mount -t ext4 -o noinit_itable /dev/data/scratch /scratch; cp /var/tmp/data /scratch; sync
install -d -o condor -g condor /scratch/execute; systemctl start condor
"""


def show(name, measured):
    wait_ms, iops, bandwidth = measured
    print(f"{name}: probe {wait_ms:.1f} ms, {iops:.0f} IOPS, {bandwidth / 1e6:.1f} MB/s")
    return measured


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

    node.set_disk_speed(3)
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


def writers(node):
    def run(name, seconds):
        since = node.now()
        measured = show(name, node.measure(seconds))
        syncs = [ms for when, ms in node.timings("bob") if when > since]
        print(
            f"  {len(syncs)} fsyncs: median {statistics.median(syncs):.0f} ms, "
            f"longest {max(syncs):.0f} ms"
        )
        return measured.wait_ms, statistics.median(syncs)

    node.submit("fsync 9000", user="bob")
    node.submit("await_file then write 9000", 8)
    node.await_running(9)
    node.run("touch /run/go")
    time.sleep(30)
    stock = run("stock", 60)
    node.configure("IO_HOOK_THROTTLE = true", hook=False)
    node.run("systemctl start condor-io-governor")
    time.sleep(50)
    ours = run("governor", 80)
    print(*node.limits(), sep="\n")
    names = "probe / stock's", "fsync / stock's"
    return [(name, a / b, "at most", 1) for name, a, b in zip(names, ours, stock)]


def main(part):
    node = Node()
    try:
        if part == "ext4":
            node.run(EXT4)
        node.install()
        node.start_probe()
        return readers(node) if part == "readers" else writers(node)
    finally:
        print(*node.syslog("condor-io-governor"), sep="\n")
        node.stop()


if __name__ == "__main__":
    conclude(main(sys.argv[1])) if sys.argv[1:] in (["readers"], ["xfs"], ["ext4"]) else sys.exit(
        __doc__
    )
