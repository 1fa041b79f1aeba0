"""Asking the local startd, or the schedd, directly. That needs only READ, and no collector."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
from collections.abc import Iterable
from typing import Any

from condor_io_hook.common.accounts import as_condor, daemon_uids, read_owned
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import Config, under_startd

TIMEOUT_S = 10

_ADDRESS = re.compile(rb"(<[!-;=?-~]+>)\r?(?:\n|$)")
_KNOB = re.compile(r"^([\w.]+) (?:= ?([^\n]*)$|@=(\w+)\n(.*?)^@\3$)", re.M | re.S)
# No method that the tool can use, none in common with the startd, and no permission.
_ALWAYS_A_REFUSAL = re.compile(r"DENIED|SECMAN:20(02|05|10)")
# These also come when a blocked startd lets the handshake time out.
_A_REFUSAL_IF_QUICK = re.compile(r"AUTHENTICATE:|SECMAN:20(04|06|08|09|11)")


class NotAllowed(Problem):
    """The startd runs, and its security settings keep us from reading."""

    def __init__(self, tools_words: str) -> None:
        super().__init__("the startd refuses READ, so the jobs' owners are unknown")
        self.tools_words = tools_words


def tool(config: Config, name: str) -> str:
    path = os.path.join(config.knobs.get("BIN", ""), name)
    return path if os.path.isfile(path) else name


def _address(config: Config) -> str:
    """The file is in a directory of condor's, and we may be root."""
    path = config.knobs.get("STARTD_ADDRESS_FILE", "")
    if not config.knobs and under_startd():
        return os.environ["CONDOR_INHERIT"].split()[1]
    try:
        found = _ADDRESS.match(read_owned(path, daemon_uids(), 4096))
    except FileNotFoundError:
        found = None
    except OSError as error:
        why = "it is a link" if os.path.islink(path) else error.strerror
        raise Problem(f"cannot use the startd's address in {path}: {why}") from None
    if not found:
        raise Problem("no startd is running here")
    return found[1].decode()


def _run(
    config: Config, name: str, *arguments: str, timeout_s: float = 0, daemon: str = "startd"
) -> subprocess.CompletedProcess[str]:
    timeout_s = timeout_s or TIMEOUT_S
    try:
        return subprocess.run(
            [tool(config, name), *arguments], stdin=subprocess.DEVNULL, capture_output=True,
            timeout=timeout_s, cwd="/", encoding="utf-8", errors="replace", **as_condor(),
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise Problem(f"the {daemon} did not answer within {timeout_s} s") from None
    except OSError as error:
        raise Problem(f"cannot ask the {daemon}: {error}") from None


def ask_startd(
    config: Config, attributes: Iterable[str], *flags: str, timeout_s: float = 0
) -> list[dict[str, Any]]:
    """Return the startd's ads in their JSON form, with lower-case names."""
    question = "-direct", _address(config), *flags, "-json", "-attributes", ",".join(attributes)
    started = time.monotonic()
    done = _run(config, "condor_status", *question, timeout_s=timeout_s)
    if done.returncode:
        at_once = time.monotonic() - started < TIMEOUT_S
        for line in done.stderr.splitlines():
            if _ALWAYS_A_REFUSAL.search(line) or (at_once and _A_REFUSAL_IF_QUICK.search(line)):
                raise NotAllowed(line.strip()[:100].rstrip("."))
        raise Problem("the startd does not answer: " + " ".join(done.stderr.split())[:150])
    try:
        ads = json.loads(done.stdout.strip() or "[]", strict=False)
    except ValueError as error:
        raise Problem(f"cannot ask the startd: {error}") from None
    return [{name.lower(): value for name, value in ad.items()} for ad in ads]


def ask_knobs(config: Config, pattern: str) -> dict[str, str]:
    """Return the knobs in the startd's memory whose names match, expanded and without prefixes."""
    return _knobs_of("startd", config, pattern, "-address", _address(config))


def ask_schedds_knobs(config: Config, pattern: str, address: str = "") -> dict[str, str]:
    """The same for a schedd. Without an address, the tool finds this machine's."""
    if address:
        return _knobs_of("schedd", config, pattern, "-address", address)
    return _knobs_of("schedd", config._replace(local_name=""), pattern)


def _knobs_of(daemon: str, config: Config, pattern: str, *where: str) -> dict[str, str]:
    # To this tool, a pattern that begins with ^ is a template's name.
    question = *where, f"-{daemon}", "-dump", "-expand", f"(?i){pattern}"
    done = _run(config, "condor_config_val", *question, daemon=daemon)
    if done.returncode or "Can't " in done.stderr:  # it exits 0 when it is refused
        raise Problem(f"the {daemon} does not tell its knobs")
    knobs = {name.upper(): line or lines for name, line, _, lines in _KNOB.findall(done.stdout)}
    ours = "", daemon.upper(), config.local_name.upper()
    return {
        name.rpartition(".")[2]: knobs[name].strip()
        for prefix in ours
        for name in knobs
        if name.rpartition(".")[0] == prefix
    }
