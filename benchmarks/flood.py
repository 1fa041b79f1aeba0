"""A flood on the test node, with default intervals: python -m benchmarks.flood [PART]

40 long heavy jobs wait for 16 empty cores, and another user's 8 light jobs come two minutes later.

    plain    stock HTCondor beside admission. It prints the flood's course, and a slot's ad.
    starved  the host is short of CPU, and the node has never seen its disk
    slow     each job takes 40 s to begin, as with a container
    late     jobs turn heavy after three minutes: admission alone, beside it with the governor
"""

import contextlib
import os
import subprocess
import sys
import time

from benchmarks.common import conclude, on_two_nodes, show
from tests.node.node import SLOW_DISK, Node

ADMIT = "IO_HOOK_ADMIT = true\n"
SHOWN = (
    "ExecuteIOPS1", "ExecuteDeviceLatency1", "ExecuteIOSlowdown1", "ExecuteIOState",
    "ExecuteIOHeavyJobs", "ExecuteIORoom",
)  # fmt: skip
AD = "condor_status -long slot1_1@localhost | grep -E '^(Execute[A-Z]|JobIO|Job[A-Za-z]+Pressure)'"
BOBS_MINUTE, LAST_MINUTE = 2, 10


def flood(node, before=""):
    """Return the most heavy jobs that ran, and the light ones that run in the end."""
    node.submit(f"{before}read 9000", 40)
    started, most = time.monotonic(), 0
    for half_minutes in range(2 * LAST_MINUTE):
        time.sleep(max(0, started + 30 * half_minutes - time.monotonic()))
        heavy, light = (node.running(f'Owner == "{user}"') for user in ("alice", "bob"))
        (slot,) = node.slots(*SHOWN, constraint="PartitionableSlot")
        print(f"{half_minutes / 2:.1f} min", heavy, light, *slot.values(), flush=True)
        most = max(most, heavy)
        if half_minutes == 2 * BOBS_MINUTE:
            node.submit(f"{before}read 9000 1", 8, user="bob")
        if light == 8:
            break
    return most, light


def verdict(most, light):
    return [("heavy jobs at once", most, "at most", 4), ("light jobs", light, "at least", 8)]


def prepare(node, config):
    node.set_disk_speed(SLOW_DISK)
    node.install(config)


def plain():
    def stock(node):
        node.set_disk_speed(SLOW_DISK)
        node.submit("read 9000", 40)
        node.await_processes(16, 400)
        node.submit("read 9000 1", 8, user="bob")
        node.await_cycles(1)
        print("stock: light jobs", node.running('Owner == "bob"'))
        return show("stock", node.measure(30))

    def ours(node):
        prepare(node, ADMIT)
        node.await_sampling(40)  # in which the disk is measured
        counts = flood(node)
        node.await_sampling(30)
        measured = show("admission", node.measure(30))
        print(node.run(AD))
        return measured, counts

    theirs, (measured, counts) = on_two_nodes(stock, ours)
    return [
        *verdict(*counts),
        ("probe against stock's", measured.wait_ms / theirs.wait_ms, "at most", 1 / 3),
        ("IOPS against stock's", measured.iops / theirs.iops, "at least", 0.9),
    ]


@contextlib.contextmanager
def busy_host():
    spinning = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())
    ]
    try:
        yield
    finally:
        for process in spinning:
            process.kill()


def alone(config, before="", host=contextlib.nullcontext):
    node = Node()
    try:
        node.use_default_intervals()
        prepare(node, config)
        with host():
            return verdict(*flood(node, before))
    finally:
        node.stop()


def late():
    def run(node, config):
        prepare(node, config)
        node.start_governor()
        idle = node.measure(20)
        node.submit("sleep 180 then read 9000", 40)
        node.await_running(1)
        time.sleep(420)
        measured, slowdown = show(config, node.measure(60)), node.direct("ExecuteIOSlowdown1")
        print(f"{config}: {node.running()} jobs, slowdown {slowdown}; idle probe {idle.wait_ms} ms")
        return measured, slowdown

    (admitted, _), (both, slowdown) = on_two_nodes(
        lambda node: run(node, ADMIT), lambda node: run(node, "IO_HOOK_PROTECT = true")
    )
    return [
        ("slowdown with the governor", slowdown, "at most", 3.5),
        ("IOPS against admission alone", both.iops / admitted.iops, "at least", 0.75),
    ]


PARTS = {
    "plain": plain,
    "starved": lambda: alone(f"{ADMIT}IO_HOOK_MEASURE = false", host=busy_host),
    "slow": lambda: alone(ADMIT, "sleep 40 then "),
    "late": late,
}

if __name__ == "__main__":
    conclude(PARTS[(sys.argv[1:] or ["plain"])[0]]())
