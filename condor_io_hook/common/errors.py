"""The failures that a user is told about in one line, each with what to do about it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple


class Trouble(NamedTuple):
    """A problem that is reported and stored, while the work goes on."""

    text: str
    fix: str = ""
    topic: str = "hook"  # as doctor shows it


class Problem(Exception):
    """Something is wrong with the node or the pool."""

    exit_status = 1

    def __init__(self, text: str, fix: str = "") -> None:
        super().__init__(text)
        self.fix = fix

    def as_trouble(self, sentence: str = "{}") -> Trouble:
        """Our own text takes the place of {} in the sentence."""
        return Trouble(sentence.replace("{}", str(self), 1), self.fix)


class BadInput(Problem):
    """A flag, a knob or a file cannot be used."""

    exit_status = 2


@contextlib.contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        raise Problem(
            f"this command needs {library}: install the distribution's package of it, "
            f"or in a clone: pip install '.[{extra}]'"
        ) from None
