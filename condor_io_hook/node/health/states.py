"""The states of a storage, from the least to the most alarming."""

from typing import NamedTuple

STATES = ("Unknown", "Healthy", "Busy", "Overloaded", "Stalled")
UNKNOWN, HEALTHY, BUSY, OVERLOADED, STALLED = STATES
TROUBLED = (OVERLOADED, STALLED)


class Condition(NamedTuple):
    """What the controllers are told of a storage."""

    state: str
    throttled: bool

    @property
    def only_looks_idle(self) -> bool:
        return self.state == STALLED or self.throttled

    @property
    def troubled(self) -> bool:
        return self.state == OVERLOADED or self.only_looks_idle
