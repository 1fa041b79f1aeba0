"""An ext4 that has stopped after an error, while its mount options still say rw.

Linux 6.12 to 6.14, and older kernels with a backport, leave it so. Its count of errors is kept in
the superblock until the next fsck, so only an error of the present mount counts.
"""

from __future__ import annotations

from condor_io_hook.common.files import read, read_line
from condor_io_hook.node.read import counters
from condor_io_hook.node.read.mounts import Mount

STOPPED = "has met an error, and takes no more writes"
CLOCK_SLACK_S = 60


class Ext4Errors:
    """Watches the filesystem of one directory."""

    def __init__(self) -> None:
        self.count = 0
        self._mount: object = None
        self._harmless = 0  # the count when we first saw this mount

    def fault(self, root: str, device: str, mount: Mount, booted: int | None, clock: float) -> str:
        home = f"{root}/sys/fs/ext4/{device}"
        self.count = _number(f"{home}/errors_count") or 0
        journal = _number(f"{home}/journal_task")  # this thread is as old as the mount
        if self._mount != (this := (mount.id, mount.number, journal)):
            self._mount, self._harmless = this, self.count
        self._harmless = min(self._harmless, self.count)
        if not self.count:
            return ""
        # mountinfo leaves out what the superblock has as its default.
        options = (read(f"{root}/proc/fs/ext4/{device}/options") or "").split() or mount.options
        if "errors=remount-ro" not in options:
            self._harmless = self.count
            return ""
        erred = _number(f"{home}/last_error_time")
        mounted = _started_s(root, journal)
        recent = booted and erred and mounted <= erred - booted <= clock + CLOCK_SLACK_S
        return STOPPED if recent or self.count > self._harmless else ""

    def forget(self) -> None:
        self.count, self._mount = 0, None


def _number(path: str) -> int | None:
    numbers = counters.whole_numbers([read_line(path)])
    return numbers[0] if numbers else None


def _started_s(root: str, pid: int | None) -> int:
    """Return the seconds from the boot to a process's start, or 0."""
    words = read_line(f"{root}/proc/{pid}/stat").rpartition(")")[2].split()
    ticks = counters.whole_numbers(words[19:20])
    return ticks[0] * counters.TICK_US // 1_000_000 if ticks else 0
