"""The pause: one small file beside the hook's state, so on a tmpfs and gone at a reboot."""

from __future__ import annotations

import contextlib
import os
import re
import time

from condor_io_hook.common.accounts import daemon_uids, read_owned
from condor_io_hook.common.atomic import own_directory, replace_file


class PauseFile:
    """It has the end in seconds since boot, which no step of the clock moves, and as Unix time."""

    def __init__(self, directory: str) -> None:
        self._directory, self._path = directory, f"{directory}/paused"

    def until(self, clock: float) -> int | None:
        """Any user can make our directory in /dev/shm before we do, but not a file of condor's."""
        try:
            owners = daemon_uids()  # guard: range(2**32)
            ends = re.fullmatch(rb"(\d{1,12}) (\d{1,12})\n", read_owned(self._path, owners, 99))
        except OSError:
            return None
        if not ends:
            return None
        return int(ends[2]) if clock < int(ends[1]) else None  # guard

    def begin(self, seconds: float) -> int:
        clock, now = time.clock_gettime(time.CLOCK_BOOTTIME), time.time()
        own_directory(self._directory)  # guard: None
        replace_file(self._path, b"%.0f %.0f\n" % (clock + seconds, now + seconds))
        return round(now + seconds)

    def end(self) -> bool:
        """Return whether there was a pause."""
        paused = self.until(time.clock_gettime(time.CLOCK_BOOTTIME)) is not None
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)
        return paused
