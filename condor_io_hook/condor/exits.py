"""The startd keeps no word of why its hook has ended, so every exit leaves its reason in syslog."""

from __future__ import annotations

import contextlib
import syslog
from collections.abc import Iterator

from condor_io_hook.common.errors import Problem
from condor_io_hook.common.text import printable
from condor_io_hook.condor.config import under_startd


def log(line: str, level: int = syslog.LOG_NOTICE) -> None:
    if under_startd():  # which would hoard our stderr
        syslog.syslog(level, printable(line))


def _described(error: BaseException) -> str:
    """A failure that we did not foresee also gets its place in the code."""
    if isinstance(error, BrokenPipeError):
        return "the startd no longer reads its ads"
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, SystemExit):
        return f"status {error.code} for its arguments: check STARTD_CRON_IOHOOK_ARGS"
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"


@contextlib.contextmanager
def failure_in_syslog() -> Iterator[None]:
    syslog.openlog("condor-io-hook", syslog.LOG_PID, syslog.LOG_DAEMON)
    try:
        yield
    except BaseException as error:
        log(f"the hook exits: {_described(error)}", syslog.LOG_ERR)
        raise
