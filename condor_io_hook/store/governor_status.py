"""The one root-owned file through which the governor tells the hook what it does."""

from __future__ import annotations

import json
import zlib

from condor_io_hook.kernel.files import read
from condor_io_hook.model.sample import Governed
from condor_io_hook.store import codec
from condor_io_hook.store.atomic import replace_file

DIRECTORY = "/run/condor-io-hook"
STALE_S = 60


def status_file(local_name: str, execute: str) -> str:
    """Each startd has a governor of its own."""
    owner = f"{local_name.upper()} {execute}".encode(errors="surrogateescape")
    return f"{DIRECTORY}/{zlib.crc32(owner):08x}.status"


def write_status(path: str, status: Governed) -> None:
    replace_file(path, codec.encode(status))


def read_status(path: str, clock: float) -> Governed | None:
    """Return None unless a governor is at work."""
    try:
        status = codec.build(Governed, json.loads(read(path) or ""))
    except ValueError:
        return None
    return status if abs(clock - status.clock) <= STALE_S else None
