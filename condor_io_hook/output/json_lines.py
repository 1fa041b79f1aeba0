"""A report as one line of JSON."""

from __future__ import annotations

import json

from condor_io_hook.model.attributes import NODE
from condor_io_hook.model.report import DirectoryReport, Report

_NAMES = [name for row in NODE for name in row.names(everything=True)]


def _directory(directory: DirectoryReport) -> dict[str, object]:
    storage = directory.storage
    return {
        **{name: directory.values[name] for name in _NAMES},
        "Directory": storage.directory,
        "Filesystem": storage.filesystem,
        "Stack": storage.stack,
    }


def format_json(report: Report) -> str:
    default, *others = report.directories
    document = {
        **_directory(default),
        "SecondsSinceBoot": report.sample.clock,
        "OtherDirectories": [{**_directory(d), "SlotIDs": d.storage.slots} for d in others],
    }
    return json.dumps(document) + "\n"
