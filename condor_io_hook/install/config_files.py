"""The files of config.d/, as a pip install puts them in place."""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path

from condor_io_hook.condor.config import PACKAGES_DIRECTORY, read_config
from condor_io_hook.errors import BadInput

SHIPPED = Path(__file__).parent.parent / "config.d"
SHARE = Path(__file__).parent.parent / "share"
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
        text = text.replace("_ARGS = run", f'_ARGS = "{shlex.join(HOOK_COMMAND)} run"')
        files[name] = f"{MARK} Put your own settings in another file.\n{text}"
    return files


def is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(MARK.encode())


def from_package() -> bool:
    """Return whether this program came in a .deb or an .rpm, which links its files into place."""
    link = Path(PACKAGES_DIRECTORY, ROLES["execute"][0])
    return link.resolve().parent == SHIPPED.resolve()


def config_directory(given: str | None) -> Path:
    if given is None:
        listed = re.findall(r"[^,\s]+", read_config().knobs.get("LOCAL_CONFIG_DIR", ""))
        if not listed:
            raise BadInput("found no HTCondor with a LOCAL_CONFIG_DIR here: give --config-dir")
        given = listed[-1]
    if not Path(given).is_dir():
        raise BadInput(f"{given} is not a directory")
    return Path(given)
