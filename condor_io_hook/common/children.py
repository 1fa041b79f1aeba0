"""Processes that may hang: other programs, and functions of ours.

What waits for a disk goes into a child, since a process cannot exit while one of its threads does.
Such a child cannot even be killed, so it is never waited for.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from condor_io_hook.common import accounts
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.files import PACKAGE_HOME

MOST_ERROR_BYTES = 1 << 14
_CHUNK = 1 << 16
_ANSWER = b"\x1e"  # begins an answer's line, as a library in the child may print lines too


class Late(Problem):
    """The process has had its time, and was killed."""


class Crashed(Problem):
    """A signal that we did not send has ended the process."""


class NotStarted(Problem):
    pass


class Process:
    """It starts at once. Its output stays bytes, just as it was printed."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        name: str = "",
        as_condor: bool = False,
        directory: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._name = name or os.path.basename(command[0])
        self._errors = b""
        options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        if as_condor:
            options.update(accounts.as_condor())  # guard: None
        try:
            process = subprocess.Popen(
                command, bufsize=0, cwd=directory, env=environment, **options
            )
        except OSError as error:
            raise NotStarted(f"cannot run {self._name}: {error.strerror}") from None
        assert process.stdin and process.stdout and process.stderr
        self._input, self._output, self._error_output = (
            process.stdin,
            process.stdout,
            process.stderr,
        )
        self._process = process
        os.set_blocking(self._input.fileno(), False)

    @property
    def errors(self) -> str:
        """The end of its standard error."""
        return self._errors.decode(errors="replace")

    @property
    def status(self) -> int | None:
        return self._process.returncode

    def output(self, timeout_s: float | None) -> Iterator[bytes]:
        """Yield all that a program prints, which gets no input. Then `status` is set."""
        self._input.close()
        try:
            yield from self.exchange(b"", timeout_s)
        finally:
            self.stop()

    def exchange(self, question: bytes, timeout_s: float | None) -> Iterator[bytes]:
        """Send the question, and yield what is printed until the process ends."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        if timeout_s is not None:  # after our exit, nobody else would end it
            atexit.register(self._process.kill)
        try:
            yield from self._printed(memoryview(question), deadline)
            status = self._process.wait(_left_s(deadline))
        except subprocess.TimeoutExpired:
            self.stop()
            raise Late(f"{self._name} did not answer within {timeout_s:g} s") from None
        finally:
            atexit.unregister(self._process.kill)
        if status < 0:
            raise Crashed(f"{self._name} has crashed ({signal.strsignal(-status)})")

    def _printed(self, unsent: memoryview, deadline: float | None) -> Iterator[bytes]:
        streams = [self._output, self._error_output]
        while streams:
            inputs, left_s = [self._input] if unsent else [], _left_s(deadline)
            ready, has_room, _ = select.select(streams, inputs, [], left_s)
            if left_s == 0 or not (ready or has_room):
                raise subprocess.TimeoutExpired(self._name, 0)
            if has_room:
                try:
                    unsent = unsent[os.write(self._input.fileno(), unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
            for stream in ready:
                if not (chunk := stream.read(_CHUNK)):
                    streams.remove(stream)
                elif stream is self._output:
                    yield chunk
                else:
                    self._errors = (self._errors + chunk)[-MOST_ERROR_BYTES:]

    def stop(self) -> None:
        self._process.kill()  # guard: None
        for stream in self._input, self._output, self._error_output:
            stream.close()


def _left_s(deadline: float | None) -> float | None:
    return None if deadline is None else max(0, deadline - time.monotonic())


class Child:
    """A module of ours that calls `serve`. It starts with the first question, and after a failure.

    Questions and answers are JSON, which root can take from a child that runs as condor.
    """

    def __init__(self, module: str, name: str, **options: Any) -> None:
        """`name` is for messages. The options are those of a Process."""
        self._command = [sys.executable, "-m", module]
        self._name, self._options = name, options
        self._process: Process | None = None

    def ask(self, *arguments: object, timeout_s: float | None = None) -> Any:
        """Return the function's result. Its OSError is raised here; any other failure a Problem."""
        process, self._process = self._process or self._started(), None
        printed = bytearray()
        try:
            for chunk in process.exchange(json.dumps(arguments).encode() + b"\n", timeout_s):
                printed += chunk
                if printed.endswith(b"\n") and _ANSWER in printed:
                    self._process = process
                    result, error = json.loads(printed.rpartition(_ANSWER)[2])
                    if error:
                        raise OSError(*error)
                    return result
        finally:
            if not self._process:
                process.stop()
        lines = (printed.decode(errors="replace") + process.errors).strip().splitlines()
        raise Problem(" ".join(lines[-3:]) or f"{self._name} ended with status {process.status}")

    def _started(self) -> Process:
        directory = PACKAGE_HOME  # guard: None
        return Process(self._command, name=self._name, directory=directory, **self._options)

    def close(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None

    __del__ = close  # subprocess would keep its pipes open, and so the child alive


def ask_once(child: Child, *arguments: object, timeout_s: float | None = None) -> Any:
    with contextlib.closing(child):
        return child.ask(*arguments, timeout_s=timeout_s)


def serve(function: Callable[..., object]) -> None:
    """Answer the parent's questions, until it has gone."""
    for line in sys.stdin.buffer:
        if not line.endswith(b"\n"):
            return
        try:
            answer = [function(*json.loads(line)), None]
        except OSError as error:
            answer = [None, [error.errno, error.strerror or str(error)]]
        sys.stdout.buffer.write(_ANSWER + json.dumps(answer).encode() + b"\n")
        sys.stdout.flush()
