"""The learner: the schedd's cron job, which gives waiting jobs the expectation of their kind."""

from __future__ import annotations

import argparse
import json
import math
import os
import time
from collections.abc import Callable

from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.access_point.learner.kinds_file import KindsFile
from condor_io_hook.access_point.learner.learner import Learner
from condor_io_hook.access_point.learner.passes import LEAST_PAUSE_S, Passes
from condor_io_hook.access_point.learner.status import LearnerStatus
from condor_io_hook.common.accounts import is_root_or_condor
from condor_io_hook.common.beats import hold_stop_signals, stopped_within
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.common.streams import reader_may_leave, say
from condor_io_hook.condor.config import Config, under_startd
from condor_io_hook.condor.exits import log
from condor_io_hook.condor.knobs import KIND, LEARN, learns
from condor_io_hook.condor.schedd import Schedd, running_schedds_config

SAVE_S = 300


def _last_reconfig(config: Config) -> object:
    """A schedd tells its cron jobs of none, but it writes its address anew, if it writes one."""
    try:
        path = config.knobs.get("SCHEDD_ADDRESS_FILE")
        return os.stat(path).st_ctime_ns if path else running_schedds_config().knobs
    except (OSError, Problem):
        return config.knobs


def _is_on(config: Config) -> bool:
    """A schedd goes on running its cron job after our file has been removed."""
    return learns(config.knobs)[0] and "IOLEARN" in config.knobs.get("SCHEDD_CRON_JOBLIST", "")


def _learn(config: Config, naming: Naming, ends_within: Callable[[float], bool]) -> None:
    file, status = (
        KindsFile(config.knobs.get("SPOOL", ""), config.local_name),
        LearnerStatus(config),
    )
    passes = Passes(Schedd(config), Learner(file.load(), naming))
    saved_at, said, pause_s = -math.inf, "", 0.0
    while not ends_within(pause_s):
        passes.look()
        passes.edit()
        if passes.learner.kinds.changes and time.monotonic() - saved_at >= SAVE_S:
            file.save(passes.learner.kinds)
            saved_at = time.monotonic()
        if (problem := "; ".join(filter(None, (file.problem, *passes.problems.values())))) != said:
            log(f"the learner: {(said := problem) or 'no problem remains'}")
        status.write(problem)
        pause_s = passes.pause_s
    file.save(passes.learner.kinds)


def _serve() -> None:
    """It exits after a reconfig, and the schedd starts it again with new settings and code."""
    hold_stop_signals()
    schedd_pid, first = os.getppid(), running_schedds_config()
    reconfigured = _last_reconfig(first)
    config = running_schedds_config()  # again, so that no reconfig is missed in between

    def ends_within(seconds: float) -> bool:
        is_stopped = stopped_within(seconds) or os.getppid() != schedd_pid
        return is_stopped or _last_reconfig(config) != reconfigured

    complaint = learns(config.knobs)[1]
    if _is_on(config):
        try:
            _learn(config, Naming(config.knobs.get(KIND, "")), ends_within)
            log("the learner exits, for a reconfig or with its schedd")
            return
        except BadInput as error:
            complaint = str(error)
    if complaint:
        log(f"the learner does nothing: {complaint}")
    while not ends_within(LEAST_PAUSE_S):
        pass


def _show(config: Config, as_json: bool) -> int:
    from condor_io_hook.access_point.learner import lessons

    file = KindsFile(config.knobs.get("SPOOL", ""))
    passes = Passes(Schedd(config), Learner(file.load(), Naming(config.knobs.get(KIND, ""))))
    passes.look()
    if "queue" in passes.problems:
        raise Problem(passes.problems["queue"])
    problems = list(filter(None, (file.problem, *passes.problems.values())))
    problems += filter(None, learns(config.knobs)[1:])
    summary = {**lessons.summarize(passes.learner, problems), "SwitchedOn": _is_on(config)}
    if as_json:
        say(json.dumps(summary, allow_nan=False))
    else:
        with reader_may_leave():
            lessons.show(summary)
    return int(bool(problems))


def _undo(config: Config, as_json: bool) -> int:
    if _is_on(config):
        raise BadInput(
            f"the learner would set them again: switch {LEARN} off, and run condor_reconfig first"
        )
    if not is_root_or_condor():
        raise BadInput("it edits the jobs of all users, so run it as root")
    count = Passes(Schedd(config), Learner(Kinds(), Naming())).undo()
    say(json.dumps({"Jobs": count}) if as_json else f"Took the learned load off {count} jobs.")
    return 0


def main(arguments: argparse.Namespace) -> int:
    if arguments.dry_run or arguments.undo:
        return (_undo if arguments.undo else _show)(running_schedds_config(), arguments.json)
    if not under_startd():
        raise BadInput(
            "the schedd runs this by itself. "
            "To see what it would set, run: condor-io-hook learn --dry-run"
        )
    _serve()
    return 0
