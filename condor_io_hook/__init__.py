"""Disk load averages and disk-aware policy for HTCondor execution points.

The names of __all__ are the Python interface. Each is imported at its first use, so that the
command line starts quickly.
"""

import importlib
from typing import Any

__version__ = "2.0.0"

_HOMES = {
    "Sampler": "node.read.sampler", "Site": "condor.site", "Sample": "node.sample",
    "Settings": "condor.knobs", "parse_settings": "condor.knobs", "Monitor": "hook",
    "Report": "node.report", "AdWriter": "node.publish.ads", "Recorder": "node.store.recording",
    "Recording": "node.store.recording", "StateFile": "hook",
}  # fmt: skip
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
