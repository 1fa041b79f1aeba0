"""Disk load averages and disk-aware policy for HTCondor execution points.

The names of __all__ are the Python interface. Each is imported at its first use, so that the
command line starts quickly.
"""

import importlib
from typing import Any

from condor_io_hook import released_names

__version__ = "1.3.0"

_HOMES = {
    "Sampler": "kernel.sampler", "Site": "settings.site", "Sample": "sample",
    "Settings": "settings.knobs", "parse_settings": "settings.knobs", "Monitor": "monitor",
    "Report": "report", "AdWriter": "publish.ads", "Recorder": "store.recording",
    "Recording": "store.recording", "StateFile": "store.state",
}  # fmt: skip
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


released_names.keep_importable()
