"""Asking the local startd directly. That needs only READ, and no collector."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterable
from typing import Any

from condor_io_hook.condor.config import Config, as_condor
from condor_io_hook.errors import Problem
from condor_io_hook.kernel.files import read_line

TIMEOUT_S = 10


def tool(config: Config, name: str) -> str:
    path = os.path.join(config.knobs.get("BIN", ""), name)
    return path if os.path.isfile(path) else name


def ask_startd(config: Config, attributes: Iterable[str], *flags: str) -> list[dict[str, Any]]:
    """Return the startd's ads in their JSON form, with lower-case names."""
    address = read_line(config.knobs.get("STARTD_ADDRESS_FILE", "")).partition("\n")[0]
    if not address.startswith("<"):
        raise Problem("no startd is running here")
    command = [tool(config, "condor_status"), "-direct", address, *flags, "-json"]
    command += ["-attributes", ",".join(attributes)]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=TIMEOUT_S, cwd="/", **as_condor()
        )
        if done.returncode:
            raise Problem(
                "the startd does not answer: "
                + " ".join(done.stderr.decode(errors="replace").split())[:150]
            )
        ads = json.loads(done.stdout.decode(errors="replace").strip() or "[]", strict=False)
    except subprocess.TimeoutExpired:
        raise Problem(f"the startd did not answer within {TIMEOUT_S} s") from None
    except (OSError, ValueError) as error:
        raise Problem(f"cannot ask the startd: {error}") from None
    return [{name.lower(): value for name, value in ad.items()} for ad in ads]
