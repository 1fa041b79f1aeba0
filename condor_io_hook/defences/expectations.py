"""What a user's next job is likely to do on this node: what the latest ones did.

A user's jobs form up to three groups, which say nothing of each other: those that state their
load, those that are tagged, and the rest. Of a job that states its load, only what it does far
beyond that is noted. So an honest user is soon believed, and one who understates is not.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_io_hook.node.sample import Claim

STATED, TAGGED, PLAIN = "s", "t", "u"  # a group is one of these and the user's name
HEAVY = 1.0  # the load of a job that does nothing but I/O
LIGHT_BELOW = 0.15
# While a group has had no job measured. A statement counts for at least this much.
DEFAULTS = {STATED: 0.14, TAGGED: HEAVY, PLAIN: HEAVY}
MOST_JOBS, MOST_GROUPS, MEMORY_S = 50, 200, 86400
LONGEST_ONSET_S = 900
CAUTION = 0.5  # divided by the number of jobs seen, it is the least that we expect of the next
SURPRISE = 2.0  # divided by the number of the latest jobs, it is how far their mean can be off


class Outcome(NamedTuple):
    """Of one job, also of one that still runs."""

    since: float  # when it was first seen
    load: float  # its mean
    onset_s: float = 0.0  # the age at which it turned heavy, if it did


class Expectation(NamedTuple):
    load: float
    onset_s: float  # until this age, a quiet job has not shown that it is light
    heavy_part: float  # of the jobs seen
    seen: float  # when the group last had a job here


def group_of(claim: Claim) -> str:
    kind = STATED if claim.states_its_load else TAGGED if claim.tagged else PLAIN
    return claim.user and kind + claim.user


def attribute_name(group: str) -> str:
    """As IOHookGroup in the policy file."""
    return re.sub(rb"\W", b"_", group.encode(errors="replace")).decode().lower()


@dataclass
class Expectations:
    ended: dict[str, list[Outcome]] = field(default_factory=dict)  # by group, the latest first
    by_group: dict[str, Expectation] = field(default_factory=dict)  # the latest first

    def load_of(self, group: str) -> float:
        known = self.by_group.get(group)
        return known.load if known else DEFAULTS.get(group[:1], HEAVY)

    def add_ended(self, group: str, outcome: Outcome) -> None:
        self.ended[group] = _latest([outcome, *self.ended.get(group, ())])

    def renew(self, running: dict[str, list[Outcome]], changed: set[str], clock: float) -> None:
        """`changed` are the groups that have a job here, or have just had one."""
        for group in changed:
            if outcomes := [*running.get(group, ()), *self.ended.get(group, ())]:
                self.by_group[group] = _expectation(_latest(outcomes), clock)
        latest = sorted(self.by_group.items(), key=lambda item: (-item[1].seen, item[0]))
        self.by_group = {g: e for g, e in latest[:MOST_GROUPS] if clock - e.seen < MEMORY_S}
        self.ended = {group: jobs for group, jobs in self.ended.items() if group in self.by_group}


def _latest(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: -outcome.since)[:MOST_JOBS]


def _expectation(outcomes: list[Outcome], clock: float) -> Expectation:
    """Take the mean of all, but no further from that of the latest few than chance explains.

    So a pilot account with a heavy job now and then keeps its mean, and a workflow's next stage
    is followed within a few jobs.
    """
    loads = [outcome.load for outcome in outcomes]
    count = len(loads)
    load = sum(loads) / count
    while count := count // 2:
        mean, margin = sum(loads[:count]) / count, SURPRISE * max(loads) / (count + 1)
        load = min(max(load, mean - margin), mean + margin)
    if max(loads[: MOST_JOBS // 2]) >= HEAVY / 2:  # its next jobs must not pass for light ones
        load = max(load, LIGHT_BELOW)
    elif len(loads) < MOST_JOBS:
        load = max(load, min(DEFAULTS[STATED], CAUTION / len(loads)))
    onset_s = min(LONGEST_ONSET_S, max(outcome.onset_s for outcome in outcomes))
    heavy = sum(each >= LIGHT_BELOW for each in loads)
    return Expectation(load, onset_s, heavy / len(loads), clock)
