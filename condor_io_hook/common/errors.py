"""The failures that a user is told about in one line."""

import contextlib
from collections.abc import Iterator


class Problem(Exception):
    """Something is wrong with the node or the pool."""

    exit_status = 1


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
