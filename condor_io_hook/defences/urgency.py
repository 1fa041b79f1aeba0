"""The changes that the negotiator, or an evicted job, is waiting for."""

import math
from dataclasses import dataclass, field

from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.node.publish.collector_updates import DEFENCES_GAP_S


@dataclass
class Urgency:
    count: int = 0
    counted_at: float = -DEFENCES_GAP_S
    facts: str = ""
    least_room: list[float] = field(default_factory=list)  # the collector may have seen as little

    def follow(self, outcome: Outcome, chosen: list[str]) -> None:
        """`chosen` are the slots whose jobs are to be evicted."""
        report, decisions = outcome.report, outcome.decisions
        room, users = decisions.room, decisions.users
        lists = users.heavy, users.light, sorted(users.loads), decisions.evicted_users
        facts = repr((lists, decisions.victim, room and room.is_full, chosen))
        now: list[float] = []
        if room and report.settings.admit:
            trials = (room.most_in_trial or 0) - (room.in_trial or 0)
            rooms = room.terms["Room"], room.terms["NewUserRoom"], trials
            now = [max(0, math.floor(each + 0.5)) for each in rooms]  # in jobs
            if room.has_new_claims:  # the startd reported each, while it counted like any job
                self.least_room = [0] * len(now)
        self.least_room = list(map(min, now, self.least_room)) or now
        has_opened = any(each > 2 * then for each, then in zip(now, self.least_room))
        clock = report.interval.clock
        if (has_opened or facts != self.facts) and clock - self.counted_at >= DEFENCES_GAP_S:
            self.count, self.counted_at = self.count + 1, clock
            self.facts, self.least_room = facts, now
