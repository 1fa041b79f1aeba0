"""Put the configuration in place. That only publishes: no job is refused, slowed or evicted."""

from __future__ import annotations

import argparse
import json
import os
import pwd
import subprocess

from condor_io_hook.condor.config_files import HOOK_COMMAND, config_directory, is_ours, rendered
from condor_io_hook.errors import BadInput, Problem


def _check_condor_can_run_us() -> None:
    """The startd runs hooks as condor, who cannot enter a private home such as /root."""
    condor = next((user for user in pwd.getpwall() if user.pw_name == "condor"), None)
    if condor is None or os.geteuid() != 0:
        return
    try:
        subprocess.run(
            [*HOOK_COMMAND, "--version"], user=condor.pw_uid, group=condor.pw_gid,
            extra_groups=[], cwd="/", capture_output=True, check=True,
        )  # fmt: skip
    except (OSError, subprocess.CalledProcessError):
        raise Problem(
            f"user condor cannot run {' '.join(HOOK_COMMAND)}: "
            "install into a virtual environment that everyone can read, such as /opt/condor-io-hook"
        ) from None


def main(arguments: argparse.Namespace) -> int:
    files = rendered(arguments.role)
    if arguments.print:
        listing = "\n".join(f"# ---- {name}\n{text}" for name, text in files.items())
        print(json.dumps({"Files": files}) if arguments.json else listing)
        return 0
    directory = config_directory(arguments.config_dir)
    paths = [directory / name for name in files]
    for path in paths:
        if os.path.lexists(path) and not is_ours(path):
            raise BadInput(f"{path} exists and is not ours: move it away first")
    if arguments.role == "execute":
        _check_condor_can_run_us()
    for path in paths:
        draft = path.with_name(f".{path.name}")  # HTCondor skips names with a leading dot
        draft.write_text(files[path.name])
        draft.chmod(0o644)
        draft.replace(path)
    if arguments.json:
        print(json.dumps({"Installed": list(map(str, paths))}))
    else:
        print(*(f"Wrote {path}" for path in paths), "Now run: condor_reconfig", sep="\n")
    return 0
