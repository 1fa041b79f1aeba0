"""Whether an access point that is told to learn does so."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.learner.status import LearnerStatus
from condor_io_hook.admin.doctor.finding import OK, PROBLEM, Finding
from condor_io_hook.admin.doctor.origins import erased, origin
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import KIND, LEARN, RESTART_SCHEDD, learns
from condor_io_hook.condor.schedd import running_schedds_config

STALE_S = 600  # a pass and its pause are shorter, also while every tool times out
_LOOK = "see journalctl -t condor-io-hook, and IOLEARN in the SchedLog"


def findings(config: Config) -> Iterator[Finding]:
    is_on, complaint = learns(config.knobs)
    try:
        Naming(config.knobs.get(KIND, ""))
    except BadInput as error:
        yield _problem(str(error), f"correct it in {origin(config, KIND)}, and run condor_reconfig")
        return
    if complaint:
        yield _problem(complaint, f"write true or false in {origin(config, LEARN)}")
    elif not is_on:
        if "SCHEDD_CRON_IOLEARN_MODE" in config.knobs:
            yield Finding(OK, "learner", f"{LEARN} is off, so it changes no job")
    elif "SCHEDD_CRON_IOLEARN_MODE" not in config.knobs:
        fix = f"as root: condor-io-hook install --role schedd && {RESTART_SCHEDD}"
        yield _problem(f"{LEARN} is on, but the learner is not installed", fix)
    elif "IOLEARN" not in config.knobs.get("SCHEDD_CRON_JOBLIST", ""):
        yield erased(config, "SCHEDD_CRON_JOBLIST", "the learner", "learner", RESTART_SCHEDD)
    else:
        try:
            yield _running()
        except Problem as error:
            text = f"{error}, so it is unknown whether the learner runs"
            yield _problem(text, "check systemctl status condor and the SchedLog")


def _running() -> Finding:
    config = running_schedds_config()
    if not learns(config.knobs)[0]:
        return _problem(f"the running schedd does not have {LEARN} on", "run condor_reconfig")
    if not (status := LearnerStatus(config).read()):
        fix = f"a schedd starts a new cron job only after {RESTART_SCHEDD}; after that, {_LOOK}"
        return _problem("the learner has made no pass yet", fix)
    age_s, problem = status
    if age_s > STALE_S:
        fix = f"kill it if it hangs, and the schedd starts it again; {_LOOK}"
        return _problem(f"the learner has made no pass for {age_s / 60:.0f} minutes", fix)
    if problem:
        return _problem(problem, f"it tries again by itself, and no job waits for it; {_LOOK}")
    return Finding(OK, "learner", f"its latest pass was {max(0, age_s):.0f} s ago")


def _problem(text: str, fix: str) -> Finding:
    return Finding(PROBLEM, "learner", text, fix)
