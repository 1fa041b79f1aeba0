"""Standard streams that are closed, or whose reader has gone."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator


def replace_closed() -> None:
    """Make a closed output a pipe without a reader, so that no file of ours takes its number."""
    if sys.stdout is None:
        reader, writer = os.pipe()
        os.close(reader)
        sys.stdout = open(os.dup2(writer, 1), "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.dup2(os.open(os.devnull, os.O_WRONLY), 2), "w")  # noqa: SIM115


def discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def reader_may_leave() -> Iterator[None]:
    """For a command whose work or exit status matters more than its output."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()


def say(text: str, end: str = "\n") -> None:
    with reader_may_leave():
        print(text, end=end)


def emit(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
