"""What the command measure has found. Only root writes it, so the governor can believe it.

The file is on a disk, and is read once. A copy on a tmpfs tells those who run of anything newer.
"""

from __future__ import annotations

import contextlib
import os
import time

from condor_io_hook.common import atomic
from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.common.stored_file import Form, StoredFile
from condor_io_hook.common.threads import Worker
from condor_io_hook.node.sample import Measured

MEASURED = Form("measured", 1, dict[str, Measured])
PATH = "/var/lib/condor-io-hook/measured"
COPY = "/run/condor-io-hook/measured"
OWNERS = {0}


class MeasuredFile:
    def __init__(self) -> None:
        owners = OWNERS  # guard: [os.geteuid()]
        self._file = StoredFile(PATH, MEASURED, owners, outlasts_boot=True)
        self._copy = StoredFile(COPY, MEASURED, owners)
        self._copy_seen: object = None
        self._of_copy: dict[str, Measured] | None = None
        self._reader: Worker[dict[str, Measured] | None] = Worker()
        self._reader.begin(self._file.read)

    @property
    def devices(self) -> dict[str, Measured]:
        return self._of_copy or self._reader.result() or {}

    @property
    def trouble(self) -> Trouble | None:
        return self._copy.trouble if self._of_copy else self._file.trouble or self._copy.trouble

    def collect(self, patience_s: float = 0) -> bool:
        """Wait for the file, and look at the copy. Return whether the file's disk has answered."""
        with contextlib.suppress(OSError):
            status = os.lstat(COPY)
            if (seen := (status.st_ino, status.st_ctime_ns)) != self._copy_seen:
                self._copy_seen = seen
                self._of_copy = self._copy.read() or self._of_copy
        return self._reader.ends_within(patience_s)

    def store(self, devices: dict[str, Measured], deadline: float) -> list[str]:
        """Return what the admin must be told."""
        self._copy.write(devices)
        writer: Worker[bool] = Worker()
        writer.begin(lambda: self._file.write(devices))
        is_written = writer.result(deadline - time.monotonic())
        said = [file.trouble.text for file in (self._copy, self._file) if file.trouble]
        if is_written is None:
            said.append(f"cannot write {PATH}: its disk does not answer")
        return said if is_written else [*said, "the result holds only until the next reboot"]


def only_writer() -> contextlib.AbstractContextManager[None]:
    os.makedirs(os.path.dirname(COPY), exist_ok=True)
    return atomic.only_writer(
        f"{COPY}.lock", Problem("another measure is running: wait for its end")
    )
