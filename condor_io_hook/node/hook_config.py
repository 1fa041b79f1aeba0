"""The resident hook's configuration. The hook must publish even while that cannot be read.

On a node that is short of CPU the reading can take minutes, so the hook goes on meanwhile.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time

import condor_io_hook
from condor_io_hook.common.beats import stop_signal, stopped_within
from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.common.files import read
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import (
    TIMEOUT_S,
    WANTED,
    Config,
    Unreadable,
    local_name_in,
    parents_address,
    read_config,
    under_startd,
)
from condor_io_hook.condor.job_cgroups import cgroup_of
from condor_io_hook.condor.startd import ask_knobs
from condor_io_hook.node.read.starters import started
from condor_io_hook.node.store.last_config import LastConfig, last_config_file

PATIENCE_S = 15  # the values of the hook before us go stale after a minute
RETRY_S = 20
LONGEST_TIMEOUT_S = 900
CONFIRM_EVERY_S = 120  # while the startd has not told its knobs
LOOK_EVERY_S = 0.2  # for the end of a reading
LAST_KNOBS = "the last knobs that it read"


class HookConfig:
    """A thread reads the configuration until it has all of it. Meanwhile another stands in."""

    def __init__(self, local_name: str) -> None:
        self._bare = _without_knobs(local_name)
        self._file = last_config_file(self._bare.local_name)
        self._last = self._file.read()
        self._read: Config | None = None
        self._failure: Problem | None = None
        self._stand_in: tuple[Config, str] | None = None  # and its origin, in words
        self._has_tried, self._reconfigured = threading.Event(), threading.Event()
        self._reading_since: float | None = time.monotonic()
        self.end = ""  # why the hook must exit
        self._worker: Worker[None] = Worker()
        self._worker.begin(self._keep_reading)

    def current(self) -> Config:
        """Only the first call waits. It raises if nothing can be read and nothing can stand in."""
        while not (self._read or self._stand_in):
            has_tried = self._has_tried.wait(PATIENCE_S)
            self._worker.ends_within(0)
            self._stand_in = None if self._read else self._find_stand_in()
            if has_tried and self._failure and not (self._read or self._stand_in):
                raise self._failure
        return self._read or (self._stand_in or (self._bare,))[0]

    @property
    def trouble(self) -> Trouble | None:
        self._worker.ends_within(0)
        since = self._reading_since
        if not (self._failure or (since and time.monotonic() - since >= PATIENCE_S)):
            return self._file.set_aside  # if it cannot be written, the state beside it says so
        failure = self._failure or Unreadable(f"it takes over {PATIENCE_S} s")
        origin = self._stand_in[1] if self._stand_in and not self._read else LAST_KNOBS
        return failure.as_trouble(f"the hook goes on with {origin}, as it {{}}")

    def outdates(self, config: Config, within_s: float) -> bool:
        """Wait for the next sample. Return true as soon as `config` is old, or we must exit."""
        due = time.monotonic() + within_s
        while not self.end and self.current() is config:
            if (left_s := due - time.monotonic()) <= 0:
                return False
            is_reading = self._reading_since or self._reconfigured.is_set()
            if stopped_within(min(left_s, LOOK_EVERY_S) if is_reading else left_s):
                if (name := stop_signal()) == "SIGHUP" and under_startd():
                    self._reconfigured.set()
                else:
                    self.end = f"on {name}"
        return True

    def _find_stand_in(self) -> tuple[Config, str] | None:
        if self._last:
            return self._bare._replace(**vars(self._last)), LAST_KNOBS
        if under_startd():
            with contextlib.suppress(Problem):
                knobs = ask_knobs(self._bare, rf"(^|\.)({WANTED})$")
                return self._bare._replace(knobs=knobs), "the startd's knobs, unevaluated"
        return None

    def _keep_reading(self) -> None:
        timeout_s = TIMEOUT_S
        while not self.end:
            self._reading_since = self._reading_since or time.monotonic()
            is_reconfig = self._reconfigured.is_set()
            self._reconfigured.clear()
            if is_reconfig and _code_has_changed():
                self.end = "for a reconfig, since its code has changed"
                return
            try:
                config = read_config(self._bare.local_name, timeout_s)
            except Problem as failure:
                self._failure, timeout_s = failure, min(2 * timeout_s, LONGEST_TIMEOUT_S)
                self._has_tried.set()
                self._reconfigured.wait(RETRY_S)
                continue
            self._file.write(LastConfig(config.knobs, config.unparsable))
            if self._read and _our_cron_job(self._read) != _our_cron_job(config):
                self.end = "for a reconfig, since its cron job has changed"
            self._read, self._failure, self._reading_since = config, None, None
            self._has_tried.set()
            self._await_news(config)

    def _await_news(self, config: Config) -> None:
        """That is a reconfig, or that a startd which did not tell its knobs answers."""
        asks = config.unconfirmed and under_startd()
        while not self._reconfigured.wait(CONFIRM_EVERY_S if asks else None):
            with contextlib.suppress(Problem):
                ask_knobs(config, "^START$")
                return


def _our_cron_job(config: Config) -> list[str | None]:
    names = "EXECUTABLE", "ARGS", "ENV", "CWD"
    return [config.knobs.get(f"STARTD_CRON_IOHOOK_{name}") for name in names]


def _code_has_changed() -> bool:
    began = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + (started("self") or 0)
    home = os.path.dirname(condor_io_hook.__file__)
    paths = [sys.executable, condor_io_hook.__file__]
    for directory, _, names in os.walk(home):
        paths += (f"{directory}/{name}" for name in names if name.endswith(".py"))
    try:
        return any(os.stat(path).st_ctime >= began for path in paths)
    except OSError:
        return True


def _without_knobs(local_name: str) -> Config:
    if not under_startd():
        return Config({}, True, local_name, None, None, [])
    command = (read(f"/proc/{os.getppid()}/cmdline") or "").split("\0")
    local_name = local_name_in(command) or local_name
    return Config({}, True, local_name, cgroup_of("", "self"), os.getppid(), [], parents_address())
