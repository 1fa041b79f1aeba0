"""Take away the files that install wrote, and nothing else."""

from __future__ import annotations

import argparse
import json

from condor_io_hook.admin.install import units
from condor_io_hook.admin.install.config_files import ROLES, config_directories, is_ours
from condor_io_hook.governor.files import release_abandoned


def main(arguments: argparse.Namespace) -> int:
    directories = config_directories(arguments.config_dir)
    names = [
        name for role, files in ROLES.items() if arguments.role in (None, role) for name in files
    ]
    places = dict.fromkeys(directory / name for directory in directories for name in names)
    paths = list(filter(is_ours, places))
    ours = [units.DIRECTORY / name for name in units.NAMES if is_ours(units.DIRECTORY / name)]
    if ours and arguments.role in (None, "execute") and units.belong_with(directories[-1]):
        others = (path.name for path in ours if path.name in (units.MEASURE, units.TIMER))
        units.systemctl("stop", *units.GOVERNORS, *others)
        units.systemctl("disable", *(path.name for path in ours))
        release_abandoned()
        paths += ours
    for path in paths:
        path.unlink(missing_ok=True)  # two of the directories may be one
    if set(ours) & set(paths):
        units.systemctl("daemon-reload")
    if arguments.json:
        print(json.dumps({"Removed": list(map(str, paths))}))
    elif paths:
        print(*(f"Removed {path}" for path in paths), "Now run: condor_reconfig", sep="\n")
    else:
        print(f"Nothing of ours is in {' or '.join(map(str, directories))}")
    return 0
