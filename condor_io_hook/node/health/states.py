"""The states of a storage, from the least to the most alarming, and how one follows another."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.node.rates.averages import Averages

STATES = ("Unknown", "Healthy", "Busy", "Overloaded", "Stalled")
UNKNOWN, HEALTHY, BUSY, OVERLOADED, STALLED = STATES
TROUBLED = (OVERLOADED, STALLED)

STALL_S = 30  # a disk that spins up or resets is quiet for less
RISE_S, FALL_S = 15, 30  # how long the evidence must last before the state follows it
BUSY_PERCENT = 65
LEAVING_MARGIN = 0.85  # thresholds are this much lower for staying in a state
DAY_S = 86400


@dataclass
class Judged:
    state: str = UNKNOWN
    watched_s: float = 0.0
    contrary_s: float = 0.0  # how long the evidence has differed from the state
    overloaded: Averages = field(default_factory=Averages)  # the part of about the last day

    def margin_of(self, state: str) -> float:
        return LEAVING_MARGIN if self.state in (state, OVERLOADED) else 1.0

    def enter(self, state: str) -> None:
        self.state, self.contrary_s = state, 0.0

    def follow(
        self, overloaded: bool, busy: float, elapsed_s: float, at_once: bool = False
    ) -> None:
        evidence = BUSY if busy >= BUSY_PERCENT * self.margin_of(BUSY) else HEALTHY
        evidence = OVERLOADED if overloaded else evidence
        at_once |= self.watched_s < RISE_S or self.state in (UNKNOWN, STALLED, evidence)
        self.watched_s += elapsed_s
        self.contrary_s += elapsed_s
        hold_s = RISE_S if STATES.index(evidence) > STATES.index(self.state) else FALL_S
        if at_once or self.contrary_s >= hold_s:
            self.enter(evidence)

    def count(self, elapsed_s: float) -> None:
        self.overloaded.smooth({"part": self.state == OVERLOADED}, elapsed_s, DAY_S)

    @property
    def overloaded_percent(self) -> Optional[float]:
        (part, *_), (weight, *_) = self.overloaded.series.get("part", ((0,), (0,)))
        return 100 * part / weight if weight else None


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
