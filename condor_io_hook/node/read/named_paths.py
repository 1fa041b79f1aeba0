"""The paths of IO_HOOK_WATCH: whether each answers, and what lies behind it.

A child process touches them. A thread that waits for FUSE or Lustre cannot even be killed, and the
startd starts no new hook until the old one has gone.
"""

from __future__ import annotations

import os

from condor_io_hook.common.children import Child
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.threads import Worker
from condor_io_hook.node.read import probe
from condor_io_hook.node.read.probe import Answer
from condor_io_hook.node.read.storage import StorageFinder
from condor_io_hook.node.sample import Storage

PATIENCE_S = 4 * probe.PATIENCE_S


class NamedPaths:
    def __init__(self, paths: tuple[str, ...]) -> None:
        self.paths = paths
        self._child = Child(probe.__name__, "the process that looks at it")
        self._worker: Worker[None] = Worker()
        self._answers = [Answer(os.path.normpath(path), is_pending=True) for path in paths]

    def look(self) -> list[Answer]:
        """An answer is used for one more sample, should the next one be late."""
        was_late = not self._worker.begin(self._ask)
        if not self._worker.ends_within(PATIENCE_S) and was_late:
            self._fail("the process that looks at it is silent")
        return self._answers

    def _ask(self) -> None:
        try:
            self._answers = [Answer(*answer) for answer in self._child.ask(*self.paths)]
        except Problem as error:
            self._fail(str(error))

    def _fail(self, why: str) -> None:
        self._answers = [
            Answer(answer.real_path, problem=f"{path}: {why}")
            for path, answer in zip(self.paths, self._answers)
        ]

    def storages(self, finder: StorageFinder, answers: list[Answer], live: bool) -> list[Storage]:
        return [_storage(path, answer, finder, live) for path, answer in zip(self.paths, answers)]


def _storage(path: str, answer: Answer, finder: StorageFinder, live: bool) -> Storage:
    """Unlike an execute directory, a path may well be read-only."""
    if answer.problem:
        return Storage(path, problem=answer.problem)
    storage = finder.of_directory(path, answer.real_path)
    mount, _ = finder.filesystem(answer.real_path)
    has_stopped = mount and {"shutdown", "emergency_ro"}.intersection(mount.options)
    if answer.is_pending:
        storage = storage._replace(is_pending=True)
    elif live and mount and not storage.devices:  # that it answers is all that can be known
        storage = storage._replace(problem="")
    fault = answer.fault or ("has shut down" if has_stopped else "")
    return storage._replace(fault=fault, point=mount.point if mount else "")
