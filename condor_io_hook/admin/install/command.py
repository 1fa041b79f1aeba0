"""Put the configuration in place. That only measures and publishes, and touches no job."""

from __future__ import annotations

import argparse
import contextlib
import json
import os

from condor_io_hook.admin.install import units
from condor_io_hook.admin.install.config_files import (
    HOOK_COMMAND,
    config_directories,
    is_ours,
    rendered,
)
from condor_io_hook.common.atomic import let_everyone_read, replace_file
from condor_io_hook.common.children import NotStarted, Process
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.condor.knobs import LEARN, RESTART_SCHEDD


def _check_condor_can_run_us() -> None:
    """The startd runs hooks as condor, who cannot enter a private home such as /root."""
    with contextlib.suppress(NotStarted):
        trial = Process(
            [*HOOK_COMMAND, "--version"],
            directory="/",
            as_condor=True,  # guard: False
        )
        if b"".join(trial.output(None)) and not trial.status:
            return
    raise Problem(
        f"user condor cannot run {' '.join(HOOK_COMMAND)}: "
        "install into a virtual environment that everyone can read, such as /opt/condor-io-hook"
    )


def main(arguments: argparse.Namespace) -> int:
    files = rendered(arguments.role)
    if arguments.print:
        listing = "\n".join(f"# ---- {name}\n{text}" for name, text in files.items())
        print(json.dumps({"Files": files}) if arguments.json else listing)
        return 0
    directory = config_directories(arguments.config_dir)[-1]
    paths = {directory / name: text for name, text in files.items()}
    with_units = arguments.role == "execute" and units.belong_with(directory)
    if with_units:
        paths.update((units.DIRECTORY / name, text) for name, text in units.rendered().items())
    for path in paths:
        if os.path.lexists(path) and not is_ours(path):
            if "condor_io_hook" in path.resolve().parts:
                raise BadInput(f"{path} is from our package, which needs no install command")
            raise BadInput(f"{path} exists and is not ours: move it away first")
    if arguments.role == "execute":
        _check_condor_can_run_us()
    let_everyone_read()
    for path, text in paths.items():
        replace_file(str(path), text.encode())
    if with_units:  # an upgrade restarts a governor that runs, and starts none
        units.systemctl("daemon-reload")
        units.systemctl("try-restart", *units.GOVERNORS)
        units.systemctl("enable", units.MEASURE, units.TIMER)
        units.systemctl("restart", units.TIMER)
    if arguments.json:
        print(json.dumps({"Installed": list(map(str, paths))}))
    else:
        print(*(f"Wrote {path}" for path in paths), "Now run: condor_reconfig", sep="\n")
        if arguments.role == "schedd":
            print(f"Before you first switch {LEARN} on, also run: {RESTART_SCHEDD}")
    return 0
