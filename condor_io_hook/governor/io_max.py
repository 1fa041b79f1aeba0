"""Turning allowances of weighted IOPS into io.max settings."""

from __future__ import annotations

import math

from condor_io_hook.node.counts import REQUEST_BYTES
from condor_io_hook.node.sample import Storage

FLOOR = 2  # weighted IOPS that every job keeps; older kernels refuse a limit of 1
SLICES_PER_S = 10  # the kernel admits whole requests in each slice, and drops the remainder
RESTING_READS, RESTING_WRITES, LEAST_BYTES = 0.05, 0.25, 32 << 10  # see in_turns
KEYS = ("rbps", "wbps", "riops", "wiops")  # in the order in which the kernel prints them


def setting(*values: float | None) -> str:
    """Return the text for the values of KEYS. None is no limit."""
    words = ("max" if value is None else str(max(FLOOR, round(value))) for value in values)
    return " ".join(f"{key}={word}" for key, word in zip(KEYS, words))


def parts(storage: Storage) -> float:
    """Each device has a setting of its own. Return what a limit must be divided by for that."""
    return len(storage.permanent) / storage.counted_copies


def granted(iops: float, step: int) -> float:
    """Return what the kernel makes of a limit. Below one request a slice, it skips whole slices."""
    return iops // step * step if iops >= step else step / math.ceil(step / iops)


def neighbours(iops: float, step: int) -> tuple[float, float]:
    """Return the two rates that the kernel can grant below and above this one."""
    low = granted(iops, step)
    return low, low + step if low >= step else step / (round(step / low) - 1)


def share_out(
    total: float, slots: list[str], turn: int, step: int = SLICES_PER_S
) -> dict[str, str]:
    """Divide `total` weighted IOPS among jobs.

    A limit of 17 IOPS yields 10, so equal shares would waste much of a slow disk. Each job gets a
    rate that the kernel can grant instead, and they take turns at the larger ones.
    """
    each = max(FLOOR, total / len(slots))
    low, high = neighbours(each, step if each >= SLICES_PER_S else 1)
    extra = round(len(slots) * (each - low) / (high - low))
    settings = {}
    for index, slot in enumerate(sorted(slots)):
        iops = math.ceil(high if (index + turn * extra) % len(slots) < extra else low)
        settings[slot] = setting(each * REQUEST_BYTES, each * REQUEST_BYTES, iops, iops)
    return settings


def in_turns(total: float, slots: list[str], turn: int, at_a_time: int) -> dict[str, str]:
    """Give nearly all of it to a few jobs, and to the next few at the next turn.

    Streams then do not make a disk seek, and large writes do not collide. The others keep more
    for writing than for reading, since their dirty pages must be written even if they end.
    """
    waiting = len(slots) - at_a_time
    resting = [part * total / waiting for part in (RESTING_READS, RESTING_WRITES)]
    running = [(1 - part) * total / at_a_time for part in (RESTING_READS, RESTING_WRITES)]
    settings = {}
    for index, slot in enumerate(sorted(slots)):
        shares = running if (index - turn * at_a_time) % len(slots) < at_a_time else resting
        sizes = (max(LEAST_BYTES, share * REQUEST_BYTES) for share in shares)
        settings[slot] = setting(*sizes, *shares)
    return settings


def lower(first: str, second: str) -> str:
    """Return the setting that has the lower value of the two for each key."""

    def amount(word: str) -> float:
        return float(word.partition("=")[2].replace("max", "inf"))

    return " ".join(min(pair, key=amount) for pair in zip(first.split(), second.split()))


def halved(value: str) -> str:
    words = (word.partition("=")[2] for word in value.split())
    return setting(*(None if word == "max" else int(word) / 2 for word in words))
