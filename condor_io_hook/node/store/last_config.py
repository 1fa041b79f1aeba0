"""The last configuration that the hook could read, for a hook that cannot read it again."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass

from condor_io_hook.common.stored_file import Form, StoredFile
from condor_io_hook.node.store.state import state_directory

USUAL_RUN = "/run/condor"  # the knob RUN is itself a part of the configuration


@dataclass
class LastConfig:
    knobs: dict[str, str]
    unparsable: list[str]


LAST_CONFIG = Form("last-config", 2, LastConfig, first_had_header=False)


def last_config_file(local_name: str) -> StoredFile[LastConfig]:
    """It lies on a tmpfs, so no disk can block it. Without it, the hook asks the startd."""
    owner = os.fsencode(f"{local_name.upper()} {os.environ.get('CONDOR_CONFIG', '')}")
    path = f"{state_directory(USUAL_RUN, os.geteuid())}/config-{zlib.crc32(owner):08x}"
    return StoredFile(path, LAST_CONFIG, [os.geteuid()])
