"""The table and the sample ad of docs/example.rst: python -m benchmarks.flood_story"""

import time

from tests.node.node import SLOW_DISK, Node

SHOWN = (
    "ExecuteIOPS1", "ExecuteDeviceLatency1", "ExecuteIOState", "ExecuteIOHeavyJobs",
    "ExecuteIOJobCeiling", "ExecuteIOSlowdown1", "ExecuteIORoom", "ExecuteIOHeavyUsers",
    "ExecuteIOLightUsers",
)  # fmt: skip
AD = "condor_status -long slot1_1@localhost | grep -E '^(Execute[A-Z]|JobIO|Job[A-Za-z]+Pressure)'"


def main(node):
    node.install("IO_HOOK_ADMIT = true")
    node.set_disk_speed(SLOW_DISK)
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


if __name__ == "__main__":
    node = Node()
    try:
        main(node)
    finally:
        node.stop()
