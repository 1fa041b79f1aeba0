"""Which parts of the pool a machine is, and whether our files for the schedd and manager work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.admin.doctor.origins import erased, origin
from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import SCHEDD_KNOBS
from condor_io_hook.condor.startd import ask_schedds_knobs

_OTHER_DAEMONS = {"SCHEDD", "COLLECTOR", "NEGOTIATOR", "IO_DEFRAG"}


def _listed(knobs: dict[str, str], name: str) -> set[str]:
    return set(re.findall(r"[^,\s]+", knobs.get(name, "").upper()))


def _transforms(knobs: dict[str, str]) -> set[str]:
    has_tags = any(knobs.get(name, "").strip('" ') for name in SCHEDD_KNOBS)
    return {"IOHOOKOWNJOBS", "IOHOOKTAG"} if has_tags else {"IOHOOKOWNJOBS"}


def _install(role: str) -> str:
    return f"as root: condor-io-hook install --role {role} && condor_reconfig"


def runs_no_jobs(config: Config) -> bool:
    """Return whether this is an access point or a central manager, and nothing else."""
    daemons = _listed(config.knobs, "DAEMON_LIST")
    startd = config.startd_pid or config.local_name or any("STARTD" in name for name in daemons)
    return bool(daemons & _OTHER_DAEMONS) and not startd


def has_schedd(config: Config) -> bool:
    return "SCHEDD" in _listed(config.knobs, "DAEMON_LIST")


def without_startd(config: Config) -> Finding:
    daemons = " ".join(config.knobs["DAEMON_LIST"].split())
    text = f"DAEMON_LIST = {daemons} has no STARTD, so no hook is meant to run here"
    return Finding(OK, "startd", text)


def outdated(role: str, files: dict[Path, bool]) -> Iterator[Finding]:
    for path, current in files.items():
        if not current:
            text = f"{path} is from another release, or has been edited"
            yield Finding(NOTE, role, text, f"keep your own settings elsewhere; {_install(role)}")


def schedd(config: Config, has_file: bool) -> Iterator[Finding]:
    knobs = config.knobs
    for name in SCHEDD_KNOBS:
        if '"' in knobs.get(name, "").strip('"'):
            text = f"{name} has quotes around its items, so no job is tagged"
            yield Finding(PROBLEM, "config", text, f"remove them in {origin(config, name)}")
    if not has_schedd(config):
        return  # one configuration often serves a whole pool
    listed = _transforms(knobs) & _listed(knobs, "JOB_TRANSFORM_NAMES")
    if not (has_file or listed):
        if tags := [name for name in SCHEDD_KNOBS if knobs.get(name)]:
            text = f"{tags[0]} is set, but our job transforms are not installed"
            yield Finding(PROBLEM, "schedd", text, _install("schedd"))
        elif runs_no_jobs(config):
            text = "our job transforms, which tag heavy jobs, are not installed"
            yield Finding(NOTE, "schedd", text, f"if you want them, {_install('schedd')}")
    elif listed != _transforms(knobs):
        yield erased(config, "JOB_TRANSFORM_NAMES", "our job transforms", "schedd")
    else:
        yield _running_schedd(config)


def _running_schedd(config: Config) -> Finding:
    try:
        running = ask_schedds_knobs(config, r"JOB_TRANSFORM_NAMES$|IO_HOOK_TAG_")
    except Problem as error:
        text = f"{error}, so it is unknown whether our job transforms are in force"
        fix = (
            "check systemctl status condor and the SchedLog, and that "
            "condor_config_val -schedd JOB_TRANSFORM_NAMES answers user condor"
        )
        return Finding(PROBLEM, "schedd", text, fix)
    fix = "run condor_reconfig; if this stays, remove SCHEDD.{} from the configuration"
    if _transforms(running) - _listed(running, "JOB_TRANSFORM_NAMES"):
        text = "the files have our job transforms, but the running schedd does not"
        return Finding(PROBLEM, "schedd", text, fix.format("JOB_TRANSFORM_NAMES"))
    for name in SCHEDD_KNOBS:
        if name not in config.differing and _listed(running, name) != _listed(config.knobs, name):
            text = f"the schedd has {name} = {running.get(name) or '(nothing)'}; the files differ"
            return Finding(NOTE, "schedd", text, fix.format(name))
    return Finding(OK, "schedd", "the running schedd has our job transforms")


def _defrag_pid() -> int | None:
    for process in psutil.process_iter(["cmdline", "uids"]):
        command = " ".join(process.info["cmdline"] or ())
        ours = re.match(r"\S*condor_defrag .*-local-name IO_DEFRAG( |$)", command)
        if ours and process.info["uids"].real in daemon_uids():
            return process.pid
    return None


def manager(config: Config, has_file: bool) -> Iterator[Finding]:
    daemons = _listed(config.knobs, "DAEMON_LIST")
    if not (has_file or config.knobs.get("IO_DEFRAG")):
        if "NEGOTIATOR" in daemons and runs_no_jobs(config):
            text = "our condor_defrag, which drains stalled nodes, is not installed"
            yield Finding(NOTE, "manager", text, f"if you want it, {_install('manager')}")
    elif "IO_DEFRAG" not in daemons:
        yield erased(config, "DAEMON_LIST", "IO_DEFRAG", "manager")
    elif pid := _defrag_pid():
        yield Finding(OK, "manager", f"our condor_defrag runs, as process {pid}")
    else:
        text = "our condor_defrag is not running, so no stalled node is drained"
        fix = "run condor_reconfig; if that does not help, look for IO_DEFRAG in the MasterLog"
        yield Finding(PROBLEM, "manager", text, fix)
