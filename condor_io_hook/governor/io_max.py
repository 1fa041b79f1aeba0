"""Turning allowances of weighted IOPS into io.max settings."""

from __future__ import annotations

from condor_io_hook.measure.rates import REQUEST_BYTES
from condor_io_hook.sample import Storage

FLOOR = 2  # weighted IOPS that every job keeps; older kernels refuse a limit of 1
SLICES_PER_S = 10  # the kernel admits whole requests in each slice, and drops the remainder
KEYS = ("rbps", "wbps", "riops", "wiops")  # in the order in which the kernel prints them


def setting(*values: float | None) -> str:
    """Return the text for the values of KEYS. None is no limit."""
    words = ("max" if value is None else str(max(FLOOR, round(value))) for value in values)
    return " ".join(f"{key}={word}" for key, word in zip(KEYS, words))


def parts(storage: Storage) -> float:
    """Each device has a setting of its own. Return what a limit must be divided by for that."""
    return len(storage.permanent) / storage.counted_copies


def share_out(total: float, slots: list[str], turn: int) -> dict[str, str]:
    """Divide `total` weighted IOPS among jobs.

    A limit of 17 IOPS yields 10, so equal shares would waste much of a slow disk. Each job
    gets a multiple of ten instead, and they take turns at the larger ones.
    """
    each = max(FLOOR, total / len(slots))
    unit = SLICES_PER_S if each >= SLICES_PER_S else 1
    units, extra = divmod(round(each * len(slots) / unit), len(slots))
    settings = {}
    for index, slot in enumerate(sorted(slots)):
        iops = unit * (units + ((index + turn * extra) % len(slots) < extra))
        settings[slot] = setting(each * REQUEST_BYTES, each * REQUEST_BYTES, iops, iops)
    return settings
