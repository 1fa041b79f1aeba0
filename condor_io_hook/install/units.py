"""The governor's systemd units, as a pip install puts them in place."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from condor_io_hook.install.config_files import HOOK_COMMAND, MARK, SHARE

DIRECTORY = Path("/etc/systemd/system")
NAMES = ("condor-io-governor.service", "condor-io-governor@.service")
PATTERNS = ("condor-io-governor.service", "condor-io-governor@*.service")


def belong_with(config_directory: Path) -> bool:
    """A personal HTCondor or a trial directory gets no system service."""
    return os.access(DIRECTORY, os.W_OK) and config_directory.is_relative_to("/etc")


def texts(command: str) -> dict[str, str]:
    """Return the unit, and its template for a startd with a local name."""
    unit = (SHARE / NAMES[0]).read_text()
    unit = unit.replace("/usr/bin/condor-io-hook", command)
    return dict(zip(NAMES, (unit, unit.replace(" govern\n", " govern --local-name %i\n"))))


def rendered() -> dict[str, str]:
    command = shlex.join(HOOK_COMMAND).replace("%", "%%")
    return {name: f"{MARK}\n{text}" for name, text in texts(command).items()}


def systemctl(*arguments: str) -> None:
    if Path("/run/systemd/system").is_dir():
        subprocess.run(["systemctl", "--quiet", *arguments], check=False)
