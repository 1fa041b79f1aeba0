"""The failures that a user is told about in one line."""


class Problem(Exception):
    """Something is wrong with the node or the pool."""

    exit_status = 1


class BadInput(Problem):
    """A flag, a knob or a file cannot be used."""

    exit_status = 2
