"""What only udev knows. Without libudev there are simply no answers and no events."""

from __future__ import annotations

import contextlib
from typing import Any

import pyudev


class Udev:
    def __init__(self) -> None:
        self._context: Any = None
        self._monitor: Any = None
        with contextlib.suppress(ImportError, OSError):
            self._context = pyudev.Context()
            monitor = pyudev.Monitor.from_netlink(self._context)
            monitor.filter_by("block")
            monitor.start()
            self._monitor = monitor

    def changed(self) -> bool:
        """Return whether a block device has changed since the last call."""
        try:
            events = iter(lambda: self._monitor.poll(timeout=0), None) if self._monitor else ()
            return sum(1 for _ in events) > 0
        except OSError:  # so many events that the socket overflowed
            return True

    def zfs_members(self, pool: str) -> list[str]:
        if not self._context:
            return []
        members = self._context.list_devices(subsystem="block", ID_FS_TYPE="zfs_member")
        return sorted(d.sys_name for d in members if d.properties.get("ID_FS_LABEL") == pool)
