"""Noticing that HTCondor's configuration may have changed, with nobody to tell us."""

from __future__ import annotations

import contextlib
import os
import re

from condor_io_hook.common.files import names
from condor_io_hook.condor.config import Config

REREAD_S = 120  # for files that are included from elsewhere, and for a startd that starts late


def fingerprint(config: Config, clock: float) -> list[object]:
    """Return something that changes whenever reading the configuration again is worth it."""
    knobs = config.knobs
    paths = [os.environ.get("CONDOR_CONFIG", "/etc/condor/condor_config")]
    paths += re.findall(r"[^,\s]+", knobs.get("LOCAL_CONFIG_FILE", ""))
    for directory in re.findall(r"[^,\s]+", knobs.get("LOCAL_CONFIG_DIR", "")):
        paths += [f"{directory}/{name}" for name in names(directory)]
    marks: list[object] = [clock // REREAD_S]
    for path in paths:
        with contextlib.suppress(OSError):
            marks.append((path, os.stat(path).st_ctime_ns))
    with contextlib.suppress(OSError):  # the startd writes this anew at each reconfig
        marks.append(os.lstat(knobs.get("STARTD_ADDRESS_FILE", "")).st_ctime_ns)
    return marks
