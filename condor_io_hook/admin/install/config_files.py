"""The files of config.d/, as a pip install puts them in place."""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path

from condor_io_hook.common.errors import BadInput
from condor_io_hook.condor.config import PACKAGES_DIRECTORY, Config, read_config

SHIPPED = Path(__file__).parents[2] / "config.d"
SHARE = Path(__file__).parents[2] / "share"
ROLES = {
    "execute": ("05-io-hook.conf", "99-io-hook-policy.conf"),
    "schedd": ("60-io-hook-schedd.conf",),
    "manager": ("60-io-hook-manager.conf",),
}
MARK = "# Installed by condor-io-hook."  # only files that begin so are ever replaced or removed
HOOK_COMMAND = (sys.executable, "-I", "-m", "condor_io_hook")


def rendered(role: str) -> dict[str, str]:
    """Return each file's text, with the hook's command pointing at this installation."""
    if re.search(r"[\n$='\"]", sys.executable):
        raise BadInput(f"HTCondor's configuration cannot name the path {sys.executable}")
    files = {}
    for name in ROLES[role]:
        text = (SHIPPED / name).read_text()
        # The startd puts the job's name in argv[0], by which Python could not find its venv.
        text = text.replace("/usr/bin/condor-io-hook", "/usr/bin/env")
        for command in "run", "learn":
            arguments = shlex.join((*HOOK_COMMAND, command))
            text = text.replace(f"_ARGS = {command}", f'_ARGS = "{arguments}"')
        files[name] = f"{MARK} Put your own settings in another file.\n{text}"
    return files


def is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(MARK.encode())


def from_package() -> bool:
    """Return whether this program came in a .deb or an .rpm, which links its files into place."""
    link = Path(PACKAGES_DIRECTORY, ROLES["execute"][0])
    return link.resolve().parent == SHIPPED.resolve()


def _listed_directories(config: Config) -> list[Path]:
    return list(map(Path, re.findall(r"[^,\s]+", config.knobs.get("LOCAL_CONFIG_DIR", ""))))


def config_directories(given: str | None) -> list[Path]:
    """Return the given directory, or else those of LOCAL_CONFIG_DIR. Installing uses the last."""
    directories = _listed_directories(read_config()) if given is None else [Path(given)]
    if not directories:
        raise BadInput("found no HTCondor with a LOCAL_CONFIG_DIR here: give --config-dir")
    if not directories[-1].is_dir():
        raise BadInput(f"{directories[-1]} is not a directory")
    return directories


def _without_commands(path: Path) -> bytes:
    """Those depend on where we are installed."""
    return re.sub(rb"(?m)^\w+_CRON_\w+_(EXECUTABLE|ARGS) = .*", b"", path.read_bytes())


def role_files(config: Config, role: str) -> dict[Path, bool]:
    """Return the files that `install --role` has written, and whether each is this release's."""
    paths = (directory / name for directory in _listed_directories(config) for name in ROLES[role])
    return {
        path: _without_commands(path).endswith(_without_commands(SHIPPED / path.name))
        for path in paths
        if is_ours(path)
    }
