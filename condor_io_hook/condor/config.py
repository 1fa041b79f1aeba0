"""The startd's configuration, and what it says about the node's layout."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from condor_io_hook.common.accounts import follow_condor_ids
from condor_io_hook.common.children import Child, ask_once
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.condor.knobs import OUR_PREFIX
from condor_io_hook.condor.site import Site

TIMEOUT_S = 60
PACKAGES_DIRECTORY = "/usr/share/condor/config.d"
_NO_EXECUTE = "/execute"  # what the bindings answer where there is no configuration
# The admin's switches are the running startd's. The paths are not: they say where root writes.
IN_FORCE = rf"{OUR_PREFIX}\w*|START|ADVERTISE_PSLOT_\w*"
WANTED = (
    rf"{IN_FORCE}|LVM_.*|THINPOOL_.*|STARTD_.*|(SLOT\d+_)?EXECUTE|SLOT_TYPE_\d+_.*|IOHOOKFRESH"
    r"|((STARTER|SLOT_TYPE_\d+)\.)?BASE_CGROUP|LOCAL_CONFIG_(DIR|FILE)|RUN|BIN|SBIN"
    r"|LOG|SPOOL|FULL_HOSTNAME|DOCKER|JOB_TRANSFORM_NAMES|DAEMON_LIST|IO_DEFRAG.*|SCHEDD_CRON_.*"
    r"|IOHOOKUPDATESLATE|UPDATE_INTERVAL|CONDOR_IDS"
)


class Config(NamedTuple):
    knobs: dict[str, str]  # by upper-case name, expanded
    configured: bool  # false on a machine without HTCondor
    local_name: str
    startd_cgroup: str | None  # None when no startd runs
    startd_pid: int | None
    unparsable: list[str]  # knobs that should be ClassAd expressions, and are not
    address: str = ""  # of the daemon whose cron job we are
    unconfirmed: str = ""  # why the running startd could not be asked for its knobs
    differing: Sequence[str] = ()  # our knobs that are otherwise in the files than in the startd
    unwrapped: Sequence[str] = ()  # START knobs from which a later file has erased our part
    changed_by_wrapping: Sequence[str] = ()  # the site's knobs that a defence would misread


class Unreadable(BadInput):
    def __init__(self, why: object) -> None:
        super().__init__(
            f"cannot read HTCondor's configuration: {why}",
            "as user condor, run condor_config_val -summary. Correct the file and line that it "
            "names; if it hangs, look for an 'include command' or a network mount among the "
            "configuration files. On a node that is only short of CPU, wait: it is read again",
        )


def under_startd() -> bool:
    """A daemon tells each of its children its own process id and address."""
    return os.environ.get("CONDOR_INHERIT", "").startswith(f"{os.getppid()} <")


def parents_address() -> str:
    return os.environ["CONDOR_INHERIT"].split()[1] if under_startd() else ""


def environment(**knobs: str) -> dict[str, str]:
    """Return it for a child that reads the configuration, with these knobs on top."""
    variables = {name: value for name, value in os.environ.items() if "_INHERIT" not in name}
    if os.path.exists(variables.get("CONDOR_CONFIG", "")):  # the child may start elsewhere
        variables["CONDOR_CONFIG"] = os.path.abspath(variables["CONDOR_CONFIG"])
    return {**variables, **{f"_CONDOR_{name}": value for name, value in knobs.items()}}


def local_name_in(command: list[str]) -> str:
    """Return the local name in a daemon's command line, or ""."""
    pairs = zip(command, command[1:])
    return next((value for flag, value in pairs if flag.startswith("-loc")), "")


def run_helper(
    module: str,
    *arguments: object,
    configuration: str = "",
    timeout_s: float = 0,
    as_condor: bool = False,
) -> Any:
    """Have a child process, which may import the bindings, answer a question."""
    variables = environment()
    if configuration:
        variables["CONDOR_CONFIG"] = configuration
    child = Child(
        f"{__package__}.{module}", "its reader", environment=variables, as_condor=as_condor
    )
    try:
        return ask_once(child, *arguments, timeout_s=timeout_s or TIMEOUT_S)
    except (Problem, OSError) as error:
        raise Unreadable(error) from None


def read_config(local_name: str = "", timeout_s: float = 0) -> Config:
    pid = str(os.getppid()) if under_startd() else ""
    question = pid, local_name, parents_address()
    config = Config(**run_helper("config_reader", *question, timeout_s=timeout_s))
    follow_condor_ids(config.knobs)
    return config


def evaluated(knobs: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Work out knobs that come from no configuration. Also return those that do not parse."""
    knobs, unparsable = run_helper("evaluator", {"knobs": knobs}, configuration="ONLY_ENV")
    return knobs, unparsable


def _numbered(knobs: dict[str, str], pattern: str) -> dict[int, str]:
    matches = ((re.fullmatch(pattern, name), value) for name, value in knobs.items())
    return {int(match[1]): value for match, value in matches if match and value}


def site_of(config: Config, execute: str | None = None) -> Site:
    """Describe the node. `execute` replaces the configured directories."""
    knobs = config.knobs
    default = knobs.get("EXECUTE", _NO_EXECUTE)
    if default == _NO_EXECUTE and not config.configured:
        default = os.getcwd()
    slot_execute = sorted(_numbered(knobs, r"SLOT(\d+)_EXECUTE").items())
    bases = [
        knobs.get("BASE_CGROUP", ""),
        knobs.get("STARTER.BASE_CGROUP", ""),
        *_numbered(knobs, r"SLOT_TYPE_(\d+)\.BASE_CGROUP").values(),  # a starter's local name
    ]
    prefixes = _numbered(knobs, r"SLOT_TYPE_(\d+)_NAME_PREFIX").values()
    group, file = ("", "") if execute else _volume_group(config)
    return Site(
        execute=execute or default,
        slot_execute=() if execute else tuple(slot_execute),
        execute_aliases=(default, *(directory for _, directory in slot_execute)),
        cgroup_bases=tuple(dict.fromkeys(filter(None, bases))),
        slot_prefixes=(knobs.get("STARTD_RESOURCE_PREFIX") or "slot", *prefixes),
        startd_name=knobs.get("STARTD_NAME") or (None if config.local_name else ""),
        startd_cgroup=config.startd_cgroup,
        volume_group=group,
        volume_file=file,
        startd_pid=config.startd_pid,
    )


def _volume_group(config: Config) -> tuple[str, str]:
    """Return the group of the job volumes and its loop file, by the startd's own rules."""
    knobs = config.knobs
    if knobs.get("STARTD_ENFORCE_DISK_LIMITS", "").lower() not in ("true", "t", "1"):
        return "", ""
    group = knobs.get("LVM_VOLUME_GROUP_NAME") or knobs.get("THINPOOL_VOLUME_GROUP_NAME")
    pool = knobs.get("LVM_THINPOOL_NAME") or knobs.get("THINPOOL_NAME")
    if group and (pool or knobs.get("LVM_USE_THIN_PROVISIONING", "").lower() != "true"):
        return group, ""
    automatic = "_".join(filter(None, ("condor", config.local_name, "STARTD")))
    return knobs.get("LVM_AUTO_VG_NAME") or automatic, knobs.get("LVM_BACKING_FILE", "")
