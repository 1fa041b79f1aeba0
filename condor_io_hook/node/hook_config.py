"""The resident hook's configuration. The hook must publish even while that cannot be read.

Every reconfig restarts the hook, and on a node that is short of CPU the reading can take minutes.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time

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
from condor_io_hook.node.store.last_config import LastConfig, last_config_file

PATIENCE_S = 15  # the values of the hook before us go stale after a minute
RETRY_S = 20
LONGEST_TIMEOUT_S = 900
CONFIRM_EVERY_S = 120  # while the startd has not told its knobs


class HookConfig:
    """A thread reads the configuration until it has all of it. Meanwhile another stands in."""

    def __init__(self, local_name: str) -> None:
        self._bare = _without_knobs(local_name)
        self._file = last_config_file(self._bare.local_name)
        self._last = self._file.read()
        self._read: Config | None = None
        self._failure: Problem | None = None
        self._stand_in: tuple[Config, str] | None = None  # and its origin, in words
        self._has_tried = threading.Event()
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
        if self._read or not self._stand_in:
            return self._file.set_aside  # if it cannot be written, the state beside it says so
        failure = self._failure or Unreadable(f"it takes over {PATIENCE_S} s")
        return failure.as_trouble(f"the hook goes on with {self._stand_in[1]}, as it {{}}")

    def _find_stand_in(self) -> tuple[Config, str] | None:
        if self._last:
            return self._bare._replace(**vars(self._last)), "the last knobs that it read"
        if under_startd():
            with contextlib.suppress(Problem):
                knobs = ask_knobs(self._bare, rf"(^|\.)({WANTED})$")
                return self._bare._replace(knobs=knobs), "the startd's knobs, unevaluated"
        return None

    def _keep_reading(self) -> None:
        timeout_s = TIMEOUT_S
        while True:
            try:
                config = read_config(self._bare.local_name, timeout_s)
            except Problem as failure:
                self._failure, timeout_s = failure, min(2 * timeout_s, LONGEST_TIMEOUT_S)
                self._has_tried.set()
                time.sleep(RETRY_S)
                continue
            self._file.write(LastConfig(config.knobs, config.unparsable))
            if config != self._read:
                self._read = config
            self._has_tried.set()
            if not (config.unconfirmed and under_startd()):
                return
            _await_the_startds_knobs(config)


def _without_knobs(local_name: str) -> Config:
    if not under_startd():
        return Config({}, True, local_name, None, None, [])
    command = (read(f"/proc/{os.getppid()}/cmdline") or "").split("\0")
    local_name = local_name_in(command) or local_name
    return Config({}, True, local_name, cgroup_of("", "self"), os.getppid(), [], parents_address())


def _await_the_startds_knobs(config: Config) -> None:
    while True:
        time.sleep(CONFIRM_EVERY_S)
        with contextlib.suppress(Problem):
            ask_knobs(config, "^START$")
            return
