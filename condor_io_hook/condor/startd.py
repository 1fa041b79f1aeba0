"""Asking the local startd, or the schedd, directly. That needs only READ, and no collector."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterable
from typing import Any

from condor_io_hook.common.accounts import daemon_uids, read_owned
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.tools import Failed, Tool

TIMEOUT_S = 10
ASK_THE_STARTD = (
    "see whether condor_status -direct answers user condor, and read the StartLog. A startd that "
    "is only busy is asked again"
)

_ADDRESS = re.compile(rb"(<[!-;=?-~]+>)\r?(?:\n|$)")  # guard: re.compile(rb"(.+)")
_KNOB = re.compile(r"^([\w.]+) (?:= ?([^\n]*)$|@=(\w+)\n(.*?)^@\3$)", re.M | re.S)
# No method that the tool can use, none in common with the startd, and no permission.
_ALWAYS_A_REFUSAL = re.compile(r"DENIED|SECMAN:20(02|05|10)")
# These also come when a blocked startd lets the handshake time out.
_A_REFUSAL_IF_QUICK = re.compile(r"AUTHENTICATE:|SECMAN:20(04|06|08|09|11)")


class NotAllowed(Problem):
    """The startd runs, and its security settings keep us from reading."""

    def __init__(self, tools_words: str) -> None:
        super().__init__(
            "the startd refuses READ, so the jobs' owners are unknown",
            "let user condor authenticate on this node. Add FS to the methods that you have, as in "
            "'SEC_READ_AUTHENTICATION_METHODS = IDTOKENS, FS' and "
            "'SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS, FS', set "
            "'ALLOW_READ = $(ALLOW_READ), condor@$(UID_DOMAIN)', and run condor_reconfig. "
            "If it still refuses, the StartLog says why",
        )
        self.tools_words = tools_words


def _address(config: Config) -> str:
    """The file is in a directory of condor's, and we may be root."""
    path = config.knobs.get("STARTD_ADDRESS_FILE", "")
    if not path and config.address:
        return config.address
    if not path and config.local_name and config.startd_pid:
        knob = f"{config.local_name}.STARTD_ADDRESS_FILE"
        fix = f"set {knob} to a file of its own, and run condor_reconfig"
        raise Problem(f"the startd cannot be asked, since {knob} is not set", fix)
    try:
        found = _ADDRESS.match(read_owned(path, daemon_uids(), 4096))
    except FileNotFoundError:
        found = None
    except OSError as error:
        why = "it is a link" if os.path.islink(path) else error.strerror
        raise Problem(f"cannot use the startd's address in {path}: {why}", ASK_THE_STARTD) from None
    if not found:
        raise Problem("no startd is running here", ASK_THE_STARTD)
    return found[1].decode()


def _run(config: Config, daemon: str, *command: str, timeout_s: float = 0) -> Tool:
    return Tool(
        *command,
        whom=f"the {daemon}",
        timeout_s=timeout_s or TIMEOUT_S,
        fix=ASK_THE_STARTD if daemon == "startd" else "",
        directory=config.knobs.get("BIN", ""),
        as_condor=True,  # guard: False
    )


def ask_startd(
    config: Config, attributes: Iterable[str], *flags: str, timeout_s: float = 0
) -> list[dict[str, Any]]:
    """Return the startd's ads in their JSON form, with lower-case names."""
    question = "-direct", _address(config), *flags, "-json", "-attributes", ",".join(attributes)
    started = time.monotonic()
    try:
        text = _run(config, "startd", "condor_status", *question, timeout_s=timeout_s).text()
        ads = json.loads(text.strip() or "[]", strict=False)
    except Failed as error:
        at_once = time.monotonic() - started < TIMEOUT_S
        for line in error.errors.splitlines():
            if _ALWAYS_A_REFUSAL.search(line) or (at_once and _A_REFUSAL_IF_QUICK.search(line)):
                raise NotAllowed(line.strip()[:100].rstrip(".")) from None
        raise
    except ValueError as error:
        raise Problem(f"cannot ask the startd: {error}", ASK_THE_STARTD) from None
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
    tool = _run(config, daemon, "condor_config_val", *question)
    try:
        text: str | None = tool.text()
    except Failed:
        text = None
    if text is None or "Can't " in tool.errors:  # it exits 0 when it is refused
        raise Problem(f"the {daemon} does not tell its knobs")
    knobs = {name.upper(): line or lines for name, line, _, lines in _KNOB.findall(text)}
    if config.local_name:  # such a daemon leaves this file to the one without a name
        for prefix in "", f"{daemon}.":
            knobs.pop(f"{prefix}{daemon}_ADDRESS_FILE".upper(), None)
    ours = "", daemon.upper(), config.local_name.upper()
    return {
        name.rpartition(".")[2]: knobs[name].strip()
        for prefix in ours
        for name in knobs
        if name.rpartition(".")[0] == prefix
    }
