"""What the governor last said of its limits."""

from __future__ import annotations

import zlib

from condor_io_hook.common import codec
from condor_io_hook.common.files import read
from condor_io_hook.node.sample import Governed

DIRECTORY = "/run/condor-io-hook"
STALE_S = 60


def status_file(local_name: str, execute: str) -> str:
    """Each startd has a governor of its own."""
    owner = f"{local_name.upper()} {execute}".encode(errors="surrogateescape")
    return f"{DIRECTORY}/{zlib.crc32(owner):08x}.status"


def read_status(path: str, clock: float) -> Governed | None:
    """Return None unless a governor is at work."""
    if (text := read(path, True)) is None:
        return None
    try:
        status = codec.build(Governed, codec.parsed(text))
    except ValueError:
        return None
    return status if abs(clock - status.clock) <= STALE_S else None  # guard
