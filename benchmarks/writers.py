"""Eight buffered writers, on stock and under the governor: python -m benchmarks.writers [ext4]"""

import functools
import statistics
import sys
import time

from benchmarks.common import conclude, on_two_nodes, show
from tests.node.vm import wait_for

EXT4 = """
systemctl stop condor probe; cp /scratch/data /var/tmp; umount /scratch
wipefs -qa /dev/data/scratch
mkfs.ext4 -qF -E nodiscard,lazy_itable_init=1,lazy_journal_init=1 /dev/data/scratch
mount -t ext4 -o noinit_itable /dev/data/scratch /scratch; cp /var/tmp/data /scratch; sync
install -d -o condor -g condor /scratch/execute; systemctl start condor
"""


def run(name, node):
    if "ext4" in sys.argv:
        node.run(EXT4)
        node.start_probe()
        wait_for(node.slots, 150, "the startd", 3)
    if name == "governor":
        node.install("IO_HOOK_THROTTLE = true")
        node.run("systemctl start condor-io-governor")
    node.submit("fsync 9000", user="bob")
    writers = node.submit("await_file then write 9000", 8)
    node.await_running(9)
    node.run("touch /run/go")
    time.sleep(70)
    since = node.now()
    measured = show(name, node.measure(90))
    syncs = [ms for when, ms in node.timings("bob") if when > since]
    print(f"{name}: a light job's fsync takes {statistics.median(syncs):.0f} ms")

    started = time.monotonic()
    node.run(f"condor_rm {writers}")
    wait_for(lambda: node.direct("NumDynamicSlots") == 1, 400, "free slots", 2)
    print(f"{name}: the slots are free after {(seconds := time.monotonic() - started):.0f} s")
    return measured, seconds


if __name__ == "__main__":
    runs = (functools.partial(run, name) for name in ("stock", "governor"))
    (stock, stock_s), (ours, ours_s) = on_two_nodes(*runs)
    conclude(
        [
            ("probe", ours.wait_ms / stock.wait_ms, "at most", 1 / 3),
            ("throughput", ours.bandwidth / stock.bandwidth, "at least", 0.85),
            ("seconds longer to free the slots", ours_s - stock_s, "at most", 10),
        ]
    )
