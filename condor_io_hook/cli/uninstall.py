"""Take away the files that install wrote, and nothing else."""

from __future__ import annotations

import argparse
import json

from condor_io_hook.install import units
from condor_io_hook.install.config_files import ROLES, config_directory, is_ours
from condor_io_hook.store.governor_files import release_abandoned


def main(arguments: argparse.Namespace) -> int:
    directory = config_directory(arguments.config_dir)
    names = [
        name for role, files in ROLES.items() if arguments.role in (None, role) for name in files
    ]
    paths = [directory / name for name in names if is_ours(directory / name)]
    ours = [units.DIRECTORY / name for name in units.NAMES if is_ours(units.DIRECTORY / name)]
    if ours and arguments.role in (None, "execute") and units.belong_with(directory):
        units.systemctl("stop", *units.PATTERNS)
        units.systemctl("disable", *units.NAMES)
        release_abandoned()
        paths += ours
    for path in paths:
        path.unlink()
    if set(ours) & set(paths):
        units.systemctl("daemon-reload")
    if arguments.json:
        print(json.dumps({"Removed": list(map(str, paths))}))
    elif paths:
        print(*(f"Removed {path}" for path in paths), "Now run: condor_reconfig", sep="\n")
    else:
        print(f"Nothing of ours is in {directory}")
    return 0
