"""Floods on stock HTCondor and under the governor: python -m benchmarks.governor PART

readers       sixteen random readers, for ten minutes, and then on a faster disk
streams       sixteen streaming readers on the spinning disk; also with admission alone
writers       eight buffered writers on xfs; writers-ext4 has them on ext4
limits        how closely a fixed limit is kept, and how little CPU a background job takes
"""

import functools
import statistics
import sys
import time

from benchmarks.common import conclude, on_two_nodes, show
from tests.node.node import SLOW_DISK, Node
from tests.node.vm import wait_for

READABLE = "chmod o+r /dev/dm-0"
EXT4 = """
systemctl stop condor probe; cp /scratch/data /var/tmp; umount /scratch
wipefs -qa /dev/data/scratch
mkfs.ext4 -qF -E nodiscard,lazy_itable_init=1,lazy_journal_init=1 /dev/data/scratch
mount -t ext4 -o noinit_itable /dev/data/scratch /scratch; cp /var/tmp/data /scratch; sync
install -d -o condor -g condor /scratch/execute; systemctl start condor
"""


def on_a_node(function):
    node = Node()
    try:
        node.install()
        node.set_disk_speed(SLOW_DISK)
        node.start_probe()
        return function(node)
    finally:
        print(*node.syslog("condor-io-governor"), sep="\n")
        node.stop()


def readers(node):
    node.submit("await_file then read 9000", 16)
    node.await_running(16)
    node.run("touch /run/go")
    time.sleep(15)
    stock = show("stock", node.measure(30))
    node.configure("IO_HOOK_THROTTLE = true\nIO_HOOK_EVICT = true", hook=False)
    node.start_governor()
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


def _streams_on_stock_then_governed(node):
    node.run(READABLE)
    flood = node.submit("await_file then stream 9000", 16)
    node.await_running(16)
    node.run("touch /run/go")
    time.sleep(15)
    stock = show("stock", node.measure(30))
    node.install("IO_HOOK_THROTTLE = true\nIO_HOOK_ADMIT = true")
    node.start_governor()
    time.sleep(50)
    governed = show("governor", node.measure(90))
    node.run(f"condor_rm {flood}")
    node.submit("stream 9000", 16)
    time.sleep(140)
    print(*(f"{when % 3600:.0f} {line}" for when, line in node.syslog()), sep="\n")
    return stock, governed, node.running()


def _streams_admitted(node):
    node.run(READABLE)
    node.install("IO_HOOK_ADMIT = true")
    node.submit("stream 9000", 16)
    node.await_running(1)
    time.sleep(200)
    return show(f"admission, {node.running()} jobs", node.measure(60))


def streams():
    runs = _streams_on_stock_then_governed, _streams_admitted
    (stock, governed, after_removal), admitted = on_two_nodes(*runs, "hdd")
    return [
        ("admission: throughput", admitted.bandwidth / stock.bandwidth, "at least", 1),
        ("admission: probe", admitted.wait_ms / stock.wait_ms, "at most", 0.25),
        ("governor: throughput", governed.bandwidth / stock.bandwidth, "at least", 0.9),
        ("governor: probe", governed.wait_ms / stock.wait_ms, "at most", 0.25),
        ("heavy jobs that run after a throttled flood was removed", after_removal, "at most", 3),
    ]


def _writers(name, on_ext4, node):
    if on_ext4:
        node.run(EXT4)
        node.start_probe()
        wait_for(node.slots, 150, "the startd", 3)
    if name == "governor":
        node.install("IO_HOOK_THROTTLE = true")
        node.start_governor()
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


def writers(on_ext4=False):
    runs = (functools.partial(_writers, name, on_ext4) for name in ("stock", "governor"))
    (stock, stock_s), (ours, ours_s) = on_two_nodes(*runs)
    return [
        ("probe", ours.wait_ms / stock.wait_ms, "at most", 1 / 3),
        ("throughput", ours.bandwidth / stock.bandwidth, "at least", 0.85),
        ("seconds longer to free the slots", ours_s - stock_s, "at most", 10),
    ]


def _bobs_part_of_the_cpu(node):
    ticks = "cat /proc/uptime; for p in $(pgrep -u bob load); do cat /proc/$p/schedstat; done"
    before, after = (
        [float(line.split()[0]) for line in text.splitlines()]
        for text in node.run(f"{ticks}; sleep 15; echo -n :; {ticks}").split(":")
    )
    return (sum(after[1:]) - sum(before[1:])) / 1e9 / (after[0] - before[0]) / 2


def limits(node):
    results = []
    node.set_disk_speed(1)
    node.start_governor()
    for knob, limit, load, others in ("IOPS", 137, "read", 10), ("BANDWIDTH", 10e6, "write", 0):
        node.configure(f"IO_HOOK_MAX_{knob} = {limit:.0f}")
        node.submit(f"{load} 9000", 3)
        node.await_processes(3)
        time.sleep(15)
        done = getattr(node.measure(30), knob.lower()) - others  # the probe's
        results.append((f"{knob}: distance from the limit", abs(done / limit - 1), "at most", 0.05))
        node.clear()

    node.configure('IO_HOOK_BACKGROUND = TARGET.Owner == "bob"')
    for user in "bob", "alice":
        node.submit("await_file then spin 9000", 2, user=user)
        node.await_processes(2, user=user)
    node.await_sampling(20)
    # Under emulation, each question that we ask the startd takes seconds of CPU, and the
    # negotiator, which no real worker has, a good part of a core.
    node.run("pkill -STOP -f 'io.hook (run|govern)'; pkill -STOP condor_negotiat")
    # Whenever a daemon wakes, the kernel may put both of alice's jobs on one core for a moment.
    # The other core is then spare, whatever the weights, so each job is tied to a core.
    for core, pid in enumerate(node.run("pgrep -xu alice load").split()):
        node.run(f"taskset -pc {core} {pid}")
    node.run("touch /run/go; sleep 10")
    results.append(
        ("background jobs' part of a busy CPU", _bobs_part_of_the_cpu(node), "at most", 0.01)
    )
    node.run("condor_rm alice; sleep 15")
    return [*results, ("and of an idle one", _bobs_part_of_the_cpu(node), "at least", 0.9)]


PARTS = {
    "readers": functools.partial(on_a_node, readers),
    "streams": streams,
    "writers": writers,
    "writers-ext4": functools.partial(writers, on_ext4=True),
    "limits": functools.partial(on_a_node, limits),
}

if __name__ == "__main__":
    conclude(PARTS.get("".join(sys.argv[1:]), lambda: sys.exit(__doc__))())
