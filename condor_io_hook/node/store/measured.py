"""What the command measure has found. Only root writes it, so the governor can believe it.

The file is on a disk, and is read once. A copy on a tmpfs tells those who run of anything newer.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

from condor_io_hook.common import carrier
from condor_io_hook.common.accounts import read_owned
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.stored_file import Damaged, Errand, Form, Newer
from condor_io_hook.node.sample import Measured

MEASURED = Form("measured", 1, dict[str, Measured])
PATH = "/var/lib/condor-io-hook/measured"
COPY = "/run/condor-io-hook/measured"
OWNERS = {0}


class MeasuredFile:
    """Failures never raise: they are left in `problem`."""

    def __init__(self) -> None:
        self.devices: dict[str, Measured] = {}
        self.problem = ""
        self.may_be_replaced = False
        self._copy_seen: object = None
        self._errand: Errand | None = Errand.read(PATH, OWNERS)

    def collect(self, patience_s: float = 0) -> None:
        if self._errand and self._errand.is_done(patience_s):
            errand, self._errand = self._errand, None
            self._take(PATH, errand.data, errand.failure)

    def follow_the_copy(self) -> None:
        with contextlib.suppress(OSError):
            status = os.lstat(COPY)
            if (seen := (status.st_ino, status.st_ctime_ns)) != self._copy_seen:
                self._copy_seen = seen
                self._take(COPY, read_owned(COPY, OWNERS, carrier.MAX_BYTES))
                self._errand = None  # whatever it brings is no newer

    def _take(self, path: str, data: bytes | None, failure: str = "") -> None:
        self.may_be_replaced = not failure
        try:
            self.devices = self.devices if failure else MEASURED.decode(data)
        except (Damaged, Newer) as error:
            failure, self.may_be_replaced = str(error), isinstance(error, Damaged)
        self.problem = failure and f"the measurements in {path} are not used: {failure}"


@contextlib.contextmanager
def only_writer() -> Iterator[None]:
    os.makedirs(os.path.dirname(COPY), exist_ok=True)
    with open(os.open(f"{COPY}.lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem("another measure is running: wait for its end") from None
        yield


def store(devices: dict[str, Measured], deadline: float) -> None:
    data = MEASURED.encode(devices)
    carrier.write(COPY, data)
    errand = Errand.write(PATH, data)
    done = errand.is_done(deadline - time.monotonic())
    if why := errand.failure if done else "its disk does not answer":
        raise Problem(f"cannot write {PATH}: {why}; the result holds only until the next reboot")
