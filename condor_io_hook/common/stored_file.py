"""The form of the files that outlast a reboot, and the errands that fetch and store them.

A file is one header line, "condor-io-hook KIND FORMAT CRC32", and a JSON object by identity.
"""

from __future__ import annotations

import re
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from condor_io_hook.common import codec
from condor_io_hook.common.files import PACKAGE_HOME

T = TypeVar("T")

MOST_DEVICES = 1024
MOST_ABSENT = 64  # the devices that have gone, and may come back


class Damaged(ValueError):
    pass


class Newer(ValueError):
    """A later release wrote the file, and the admin has gone back to this one."""


class Form(Generic[T]):
    def __init__(self, kind: str, version: int, contents: type[dict[str, T]]) -> None:
        self._kind, self._version, self._contents = kind.encode(), version, contents

    def _header(self, body: bytes, version: int) -> bytes:
        return b"condor-io-hook %s %d %08x" % (self._kind, version, zlib.crc32(body))

    def encode(self, devices: dict[str, T]) -> bytes:
        body = codec.encode(devices, self._contents) + b"\n"
        return self._header(body, self._version) + b"\n" + body

    def decode(self, data: bytes | None) -> dict[str, T]:
        """None is a file that was never written."""
        if data is None:
            return {}
        header, _, body = data.partition(b"\n")
        found = re.match(rb"condor-io-hook %s ([1-9][0-9]{0,8})\b" % self._kind, header)
        if (version := int(found[1]) if found else 0) > self._version:
            raise Newer(f"it has format {version}, from a newer release")
        try:
            if header != self._header(body, version):
                raise ValueError("wrong header")
            return codec.build(self._contents, codec.parsed(body))
        except ValueError:
            raise Damaged("it is damaged") from None


def merged(present: dict[str, T], earlier: dict[str, T]) -> dict[str, T]:
    """The devices that are here come first, so those that have been gone longest drop out."""
    absent = [item for item in earlier.items() if item[0] not in present]
    return dict([*present.items(), *absent[:MOST_ABSENT]][:MOST_DEVICES])


class Errand:
    """One run of the carrier. Even starting it can wait for a disk, so a thread does that."""

    data: bytes | None = None
    failure = ""

    def __init__(self, arguments: list[str], data: bytes, identity: dict[str, Any]) -> None:
        self._thread = threading.Thread(
            target=self._run, args=(arguments, data, identity), daemon=True
        )
        self._thread.start()

    @classmethod
    def read(cls, path: str, owners: Iterable[int], **identity: Any) -> Errand:
        return cls(["read", path, *map(str, owners)], b"", identity)

    @classmethod
    def write(cls, path: str, data: bytes, **identity: Any) -> Errand:
        return cls(["write", path], data, identity)

    def is_done(self, patience_s: float = 0) -> bool:
        self._thread.join(max(0, patience_s))
        return not self._thread.is_alive()

    def _run(self, arguments: list[str], data: bytes, identity: dict[str, Any]) -> None:
        command = [sys.executable, "-m", "condor_io_hook.common.carrier", *arguments]
        try:
            answer = subprocess.run(
                command, input=data, capture_output=True, cwd=PACKAGE_HOME, **identity
            ).stdout
        except OSError as error:
            self.failure = f"no process could be started for it ({error.strerror})"
            return
        outcome, _, contents = answer.partition(b"\n")
        if outcome == b"done":
            self.data = contents
        elif outcome != b"absent":
            self.failure = outcome.decode(errors="replace") or "its process has ended"
