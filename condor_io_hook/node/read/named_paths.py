"""The paths of IO_HOOK_WATCH: whether each answers, and what lies behind it.

A child process touches them. A thread that waits for FUSE or Lustre cannot even be killed, and the
startd starts no new hook until the old one has gone.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import sys

from condor_io_hook.common.files import PACKAGE_HOME
from condor_io_hook.node.read import probe
from condor_io_hook.node.read.probe import Answer
from condor_io_hook.node.read.storage import StorageFinder
from condor_io_hook.node.sample import Storage

PATIENCE_S = 4 * probe.PATIENCE_S


class NamedPaths:
    def __init__(self, paths: tuple[str, ...]) -> None:
        self.paths = paths
        self._child: subprocess.Popen[bytes] | None = None
        self._asked = False
        self._answers = [Answer(os.path.normpath(path), is_pending=True) for path in paths]

    def look(self) -> list[Answer]:
        """An answer is used for one more sample, should the next one be late."""
        was_late, line = self._asked, self._ask()
        if line:
            self._answers = [Answer(*answer) for answer in json.loads(line)]
        elif was_late or not self._child:
            self._answers = [
                Answer(answer.real_path, problem=f"{path}: the process that looks at it is silent")
                for path, answer in zip(self.paths, self._answers)
            ]
        return self._answers

    def _ask(self) -> bytes:
        with contextlib.suppress(OSError):
            self._child = child = self._child or subprocess.Popen(
                [sys.executable, "-m", probe.__name__, *self.paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=PACKAGE_HOME,
            )
            assert child.stdin and child.stdout
            if not self._asked:
                os.write(child.stdin.fileno(), b"\n")
            self._asked = not select.select([child.stdout], [], [], PATIENCE_S)[0]
            if self._asked:
                return b""
            if (line := child.stdout.readline()).endswith(b"\n"):
                return line
        self._child, self._asked = None, False  # it has ended, and the next look starts another
        return b""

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
    return storage._replace(fault=answer.fault or "has shut down" * bool(has_stopped))
