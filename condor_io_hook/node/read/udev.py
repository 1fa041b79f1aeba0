"""What only udev knows. Without it there are simply no answers."""

from __future__ import annotations

import os


def last_change() -> int | None:
    """udev replaces a file in this directory whenever it has dealt with a device's event."""
    try:
        return os.stat("/run/udev/data").st_mtime_ns
    except OSError:
        return None


def zfs_members(pool: str) -> list[str]:
    import pyudev  # only nodes with ZFS pay for its memory

    try:
        members = pyudev.Context().list_devices(subsystem="block", ID_FS_TYPE="zfs_member")
        return sorted(d.sys_name for d in members if d.properties.get("ID_FS_LABEL") == pool)
    except (ImportError, OSError):  # there is no libudev
        return []
