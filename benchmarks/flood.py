"""Stock HTCondor against admission on one test node: python -m benchmarks.flood [25|23.9] [PART...]

40 long heavy jobs wait for 16 empty cores, and another user's 8 light jobs arrive a minute
later. The parts are tagged, untagged and fill; the last is 16 light jobs alone. The part story
prints the table and the sample ad of docs/example.rst.
"""

import sys
import time

from benchmarks.common import conclude
from tests.node.node import SLOW_DISK, Node

TAG = "+UsingLotsOfDiskIOPS = true"
SHOWN = (
    "ExecuteIOPS1", "ExecuteDeviceLatency1", "ExecuteIOState", "ExecuteIOHeavyJobs",
    "ExecuteIOJobCeiling", "ExecuteIOSlowdown1", "ExecuteIORoom", "ExecuteIOHeavyUsers",
    "ExecuteIOLightUsers",
)  # fmt: skip
AD = "condor_status -long slot1_1@localhost | grep -E '^(Execute[A-Z]|JobIO|Job[A-Za-z]+Pressure)'"


def flood(node, name, extra="", settle_s=80):
    node.submit("read 9000", 40, extra=extra)
    time.sleep(60)
    node.submit("sleep 9000", 8, user="bob")
    time.sleep(settle_s)
    measured = node.measure(30)
    heavy, light = (node.running(f'Owner == "{user}"') for user in ("alice", "bob"))
    evicted = len(node.evicted())
    print(
        f"{name}: probe {measured.wait_ms:.1f} ms, {measured.iops:.0f} IOPS; {heavy} heavy and "
        f"{light} light jobs run, {evicted} evicted; {node.value('ExecuteIOState')}"
    )
    node.clear()
    return measured, light, evicted


def seconds_to_fill(node):
    started = time.monotonic()
    node.submit("sleep 9000", 16, user="bob")
    node.await_running(16, seconds=600)
    seconds = time.monotonic() - started
    node.clear()
    return seconds


def story(node):
    node.install("IO_HOOK_ADMIT = true")
    events = {
        0: lambda: node.submit("read 9000", 40),
        4: lambda: node.submit("read 9000 1", 8, user="bob"),
        8: lambda: print(node.run(f"{AD}; condor-io-hook top --once; condor_rm alice")),
    }
    started = time.monotonic()
    for half_minutes in range(13):
        time.sleep(max(0, started + 30 * half_minutes - time.monotonic()))
        (slot,) = node.slots(*SHOWN, constraint="PartitionableSlot")
        running = [node.running(f'Owner == "{user}"') for user in ("alice", "bob")]
        print(f"{half_minutes / 2:.1f} min", running, *slot.values())
        events.get(half_minutes, lambda: None)()


def main(version, parts):
    node, results = Node(version), []
    try:
        startd = node.startd_pid()
        node.unpack()
        node.set_disk_speed(SLOW_DISK)
        if "story" in parts:
            story(node)
            return []
        node.start_probe()
        stock_fill_s = seconds_to_fill(node) if "fill" in parts else None
        stock, _, _ = flood(node, "stock", TAG, settle_s=0)
        node.run("condor-io-hook install")
        node.configure("IO_HOOK_ADMIT = true")
        for name, extra, part in ("tagged", TAG, 1 / 4), ("untagged", "", 1 / 3):
            if name in parts:
                ours, light, evicted = flood(node, name, extra)
                results += [
                    (f"{name}: probe / stock's", ours.wait_ms / stock.wait_ms, "at most", part),
                    (f"{name}: IOPS / stock's", ours.iops / stock.iops, "at least", 0.9),
                    (f"{name}: light jobs running", light, "at least", 8),
                    (f"{name}: evictions", evicted, "at most", 0),
                ]
                node.forget()
        if stock_fill_s:
            fill_s = seconds_to_fill(node)
            print(f"16 light jobs run after {fill_s:.0f} s; on stock, after {stock_fill_s:.0f} s")
            results.append(
                ("fill: seconds later than stock", fill_s - stock_fill_s, "at most", 180)
            )
        assert node.startd_pid() == startd
    finally:
        node.stop()
    return results


if __name__ == "__main__":
    conclude(main(*sys.argv[1:2] or ["25"], sys.argv[2:] or ("tagged", "untagged", "fill")))
