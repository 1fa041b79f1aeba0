"""The effective configuration, and whether the startd really publishes fresh values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

import psutil

from condor_io_hook import __version__
from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.admin.doctor.origins import erased, origin
from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.condor.config import PACKAGES_DIRECTORY, Config
from condor_io_hook.condor.knobs import Settings, complaints
from condor_io_hook.condor.startd import ASK_THE_STARTD, NotAllowed

INSTALL = "as root: condor-io-hook install && condor_reconfig"
RESTART = "run condor_reconfig, and read journalctl -t condor-io-hook"
_OURS = "executeioupdatetime", "executeiostaleafter", "executeiohookversion", "executeioproblem"
SLOT_ATTRIBUTES = (
    "Name",
    "JobStart",
    "MyCurrentTime",
    "IsDataSlot",
    "Requirements",
    "Draining",
    *_OURS,
)


def configuration(config: Config, packaged: bool) -> Iterator[Finding]:
    knobs = config.knobs
    listed = re.split(r"[\s,]+", knobs.get("STARTD_CRON_JOBLIST", "").upper())
    if "STARTD_CRON_IOHOOK_EXECUTABLE" not in knobs:
        fix = f"put {PACKAGES_DIRECTORY} first in LOCAL_CONFIG_DIR" if packaged else INSTALL
        yield Finding(PROBLEM, "config", "the hook is not in HTCondor's configuration", fix)
    elif not {"IOHOOK", "IOHISTORY"} <= set(listed):
        yield erased(config, "STARTD_CRON_JOBLIST", "our jobs", "config")
    else:
        yield Finding(OK, "config", "the hook is in STARTD_CRON_JOBLIST")
    for suffix, harm in ("METRICS", "crashes the startd"), ("PREFIX", "renames our attributes"):
        if knobs.get(knob := f"STARTD_CRON_IOHOOK_{suffix}"):
            yield Finding(
                PROBLEM, "config", f"{knob} {harm}", f"remove it from {origin(config, knob)}"
            )
    for knob, text, _ in complaints(knobs, config.unparsable):
        fix = f"correct it in {origin(config, knob)}, and run condor_reconfig"
        yield Finding(PROBLEM, "config", text, _renew(knob) if knob in config.differing else fix)
    for name in config.differing:
        text = f"the startd has {name} = {knobs.get(name) or '(nothing)'}, and the files differ"
        yield Finding(NOTE, "config", text, _renew(name))


def updates(config: Config, settings: Settings) -> Iterator[Finding]:
    """Our policy file knows which releases of HTCondor ignore a hook's request for an update."""
    usual = config.knobs.get("UPDATE_INTERVAL", "")
    usual_s, gap_s = int(usual) if usual.isdigit() else 300, settings.update_gap
    is_ignored = config.knobs.get("IOHOOKUPDATESLATE", "").lower() == "true"
    if is_ignored and gap_s and usual_s > gap_s:
        text = (
            "this release of HTCondor ignores the hook's requests to update the collector, so the "
            f"negotiator and condor_status see figures that are up to {usual_s} s old"
        )
        fix = (
            f"set UPDATE_INTERVAL = {gap_s:.0f} on this node and run condor_reconfig, or upgrade "
            "HTCondor to 24.0.21, 24.12.21, 25.0.11 or 25.11"
        )
        yield Finding(NOTE, "collector", text, fix)


def _renew(knob: str) -> str:
    return f"run condor_reconfig, after condor_config_val -startd -runset {knob} if it was -rset"


def unreachable(config: Config, error: Problem) -> Finding:
    if isinstance(error, NotAllowed):
        text = (
            f"{error} ({error.tools_words}). The averages are still published, but no defence "
            "that picks jobs can act, and knobs set with condor_config_val -rset are not seen"
        )
        return Finding(PROBLEM, "startd", text, error.fix)
    if error.fix not in ("", ASK_THE_STARTD):
        return Finding(PROBLEM, "startd", str(error), error.fix)
    if config.startd_pid:
        fix = f"process {config.startd_pid} may only be busy: try again, and read the StartLog"
        return Finding(PROBLEM, "startd", str(error), fix)
    return Finding(PROBLEM, "startd", str(error), "systemctl status condor, and read the StartLog")


def own_readings(troubles: Iterable[Trouble]) -> Iterator[Finding]:
    """The hook runs as condor and has a recorder, so it can meet what this command does not."""
    for text, fix, topic in troubles:
        yield Finding(NOTE, topic, text, fix or RESTART)


def _hook_process(startd_pid: int | None) -> psutil.Process | None:
    for process in psutil.process_iter(["cmdline", "status", "ppid"]):
        command = " ".join(process.info["cmdline"] or ())
        if process.info["ppid"] == startd_pid and re.search(r"condor[-_]io[-_]hook run\b", command):
            return process
    return None


def _shutting_down(slots: list[dict[str, Any]]) -> bool:
    """No slot takes a job, though none drains."""
    return bool(slots) and all(
        s.get("requirements") is False and not s.get("draining") for s in slots
    )


def publishing(
    config: Config, slots: list[dict[str, Any]], has_state: bool = True
) -> Iterator[Finding]:
    slot, process = slots[0] if slots else {}, _hook_process(config.startd_pid)
    sampled, stale_after_s, running, problem = map(slot.get, _OURS)
    age_s = None if sampled is None else abs(slot.get("mycurrenttime", sampled) - sampled)
    shown = "none of our values" if age_s is None else f"values that are {age_s} s old"
    if process and process.info["status"] in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
        text = (
            f"the hook, process {process.pid}, is stopped by a signal; the startd publishes {shown}"
        )
        yield Finding(PROBLEM, "startd", text, f"kill -CONT {process.pid}")
    elif not process and _shutting_down(slots):
        text = (
            "the startd is shutting down, and waits for its jobs to end. HTCondor has stopped the "
            "hook, so the values go stale, and no job is evicted for its I/O"
        )
        yield Finding(
            NOTE, "startd", text, "wait for the jobs: the hook returns with the next startd"
        )
    elif age_s is None or age_s > (stale_after_s or 60):
        cause, fix = (
            "is not running",
            "run condor_reconfig; if that does not help, look for IOHOOK in the StartLog",
        )
        if process:
            cause = f"(process {process.pid}) prints nothing"
            fix = f"unless it has just started: kill -9 {process.pid}, and the startd restarts it"
        yield Finding(PROBLEM, "startd", f"the startd publishes {shown}: the hook {cause}", fix)
    else:
        yield Finding(OK, "startd", f"the startd publishes {shown}")
        if running != __version__:
            text = f"it runs release {running}, not {__version__}"
            yield Finding(NOTE, "startd", text, "run condor_reconfig")
        if problem and not has_state:
            text = f"the hook has not saved its state lately, and says: {problem}"
            fix = "make the directory of its state writable for user condor, and free space there"
            yield Finding(NOTE, "startd", text, f"{fix}; or {RESTART}")
