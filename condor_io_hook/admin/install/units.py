"""Our systemd units, as a pip install puts them in place."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

from condor_io_hook.admin.install.config_files import HOOK_COMMAND, MARK, SHARE
from condor_io_hook.common.children import Process

DIRECTORY = Path("/etc/systemd/system")
GOVERNOR, MEASURE = "condor-io-governor.service", "condor-io-measure.service"
TIMER = "condor-io-measure.timer"
NAMES = (GOVERNOR, "condor-io-governor@.service", MEASURE, TIMER)
GOVERNORS = (GOVERNOR, "condor-io-governor@*.service")


def belong_with(config_directory: Path) -> bool:
    """A personal HTCondor or a trial directory gets no system service."""
    return os.access(DIRECTORY, os.W_OK) and config_directory.is_relative_to("/etc")


def texts(command: str) -> dict[str, str]:
    """Return the units. The governor's also has a template for a startd with a local name."""
    governor, *others = (
        (SHARE / name).read_text().replace("/usr/bin/condor-io-hook", command)
        for name in (GOVERNOR, MEASURE, TIMER)
    )
    template = governor.replace(" govern\n", " govern --local-name %i\n")
    return dict(zip(NAMES, (governor, template, *others)))


def rendered() -> dict[str, str]:
    command = shlex.join(HOOK_COMMAND).replace("%", "%%")
    return {name: f"{MARK}\n{text}" for name, text in texts(command).items()}


def systemctl(*arguments: str) -> None:
    if Path("/run/systemd/system").is_dir():
        process = Process(["systemctl", "--quiet", *arguments])
        print(
            b"".join(process.output(None)).decode(), process.errors, sep="", end="", file=sys.stderr
        )
