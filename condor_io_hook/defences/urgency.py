"""The changes that the negotiator, or an evicted job, is waiting for."""

from dataclasses import dataclass, field

from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.node.publish.collector_updates import DEFENCES_GAP_S

ENDLESS = 1e9  # jobs


@dataclass
class Urgency:
    count: int = 0
    counted_at: float = -DEFENCES_GAP_S
    facts: str = ""
    least_room: list[float] = field(default_factory=list)
    last_room: list[float] = field(default_factory=list)

    def follow(self, outcome: Outcome, chosen: list[str]) -> None:
        """`chosen` are the slots whose jobs are to be evicted."""
        report, decisions, users = outcome.report, outcome.decisions, outcome.decisions.users
        lists = users.heavy, users.mixed, users.light, list(users.loads), decisions.evicted_users
        facts = repr((lists, decisions.victim, decisions.refusals.heavy, chosen))
        quotas = decisions.heavy, decisions.untried, decisions.first_wave
        rooms = *(quota.room for quota in quotas), decisions.mixed_room
        room = [ENDLESS if jobs is None else jobs for jobs in rooms]
        # The startd reports each new claim by itself, so the collector may know the least room.
        # That was less than we ever saw if a claim's next job then counted beside its last one.
        started = (
            round(decisions.rooms.just_started) if decisions.rooms and report.settings.admit else 0
        )
        between = [max(0, jobs - started) for jobs in self.last_room]
        least = list(map(min, room, self.least_room, between)) or room
        opened = any(now > 2 * then for now, then in zip(room, least))
        self.least_room, self.last_room = least, room
        clock = report.interval.clock
        if (opened or facts != self.facts) and clock - self.counted_at >= DEFENCES_GAP_S:
            self.count, self.counted_at = self.count + 1, clock
            self.facts, self.least_room = facts, room
