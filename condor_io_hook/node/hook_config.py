"""The resident hook's configuration. The hook must publish even while that cannot be read.

Every reconfig restarts the hook, and on a node that is short of CPU the reading can take minutes.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time

from condor_io_hook.common.errors import Problem
from condor_io_hook.common.files import read
from condor_io_hook.condor.config import (
    TIMEOUT_S,
    WANTED,
    Config,
    local_name_in,
    read_config,
    under_startd,
)
from condor_io_hook.condor.job_cgroups import cgroup_of
from condor_io_hook.condor.startd import ask_knobs
from condor_io_hook.node.store.last_config import LastConfig

PATIENCE_S = 15  # the values of the hook before us go stale after a minute
RETRY_S = 20
LONGEST_TIMEOUT_S = 900
CONFIRM_EVERY_S = 120  # while the startd has not told its knobs


class HookConfig:
    """A thread reads the configuration until it has all of it. Meanwhile another stands in."""

    def __init__(self, local_name: str) -> None:
        self._bare = _without_knobs(local_name)
        self._last = LastConfig(self._bare.local_name)
        self._read: Config | None = None
        self._failure: Problem | None = None
        self._stand_in: tuple[Config, str] | None = None  # and its origin, in words
        self._has_tried = threading.Event()
        threading.Thread(target=self._keep_reading, daemon=True).start()

    def current(self) -> Config:
        """Only the first call waits. It raises if nothing can be read and nothing can stand in."""
        while not (self._read or self._stand_in):
            has_tried = self._has_tried.wait(PATIENCE_S)
            self._stand_in = None if self._read else self._find_stand_in()
            if has_tried and self._failure and not (self._read or self._stand_in):
                raise self._failure
        return self._read or (self._stand_in or (self._bare,))[0]

    @property
    def problem(self) -> str:
        if self._read or not self._stand_in:
            return ""
        slow = f"cannot read HTCondor's configuration: it takes over {PATIENCE_S} s"
        return f"the hook goes on with {self._stand_in[1]}, as it {self._failure or slow}"

    def _find_stand_in(self) -> tuple[Config, str] | None:
        if last := self._last.added_to(self._bare):
            return last, "the last knobs that it read"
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
            self._last.save(config)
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
    return Config({}, True, local_name, cgroup_of("", "self"), os.getppid(), [])


def _await_the_startds_knobs(config: Config) -> None:
    while True:
        time.sleep(CONFIRM_EVERY_S)
        with contextlib.suppress(Problem):
            ask_knobs(config, "^START$")
            return
