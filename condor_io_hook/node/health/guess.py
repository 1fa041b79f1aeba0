"""The best latency that we assume of a device that we do not know.

A load that never varies cannot tell a full disk from a large array or a network volume. So the
guess is generous, and finds only an overload that no likely device could explain otherwise.
"""

from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.rates.disks import DiskRate, Requests

LONGEST_MS = 15.0  # three times this is more than any healthy device needs
SPINNING_IOPS = 350  # a device that gives no more than this serves one request at a time
SPINNING_BANDWIDTH, ONE_SSD_MS = 300e6, 1.0  # a single drive that moves more than this is flash
FLASH_IOPS, FLASH_MS = 75_000, 1 / 3  # so is any device that gives more, and it is quicker still
MOST_AT_ONCE = 170  # three times this is more than any device is likely to serve well


def guess_ms(seen: Requests, device: DiskRate, queue: float, is_one_drive: bool) -> float:
    small_ms = min(LONGEST_MS, 1000 * queue / SPINNING_IOPS / 3)
    if device.iops >= FLASH_IOPS:
        small_ms = FLASH_MS
    elif is_one_drive and device.bandwidth > SPINNING_BANDWIDTH:
        small_ms = ONE_SSD_MS
    elif device.iops > 2 * SPINNING_IOPS:
        small_ms = LONGEST_MS
    return min(small_ms * weighted_iops(1, seen.size), seen.latency_ms * MOST_AT_ONCE / queue)
