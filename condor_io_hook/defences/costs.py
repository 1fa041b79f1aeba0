"""What the defences cost, and what those that only watch would have cost."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.decisions import Decisions
from condor_io_hook.defences.eviction import Choice
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.sample import Claim

REFILL_S = 60  # room that opens is used only in the next negotiation cycle


class Cost(NamedTuple):
    """All are seconds: of the storage, of cores or of jobs."""

    overloaded: float = 0.0
    idle_cores: float = 0.0
    throttled_jobs: float = 0.0
    evicted_cores: float = 0.0
    would_idle_cores: float = 0.0
    would_throttle_jobs: float = 0.0
    would_evict_cores: float = 0.0

    def plus(self, other: "Cost") -> "Cost":
        return Cost(*map(sum, zip(self, other)))


class Facts(NamedTuple):
    """Of one storage in one interval."""

    interval: Interval
    overloaded_s: float
    decisions: Decisions
    claims: dict[str, Claim]
    cores: float  # that the startd offers on it
    heavy: list[str]  # slots
    held: set[str]
    would_throttle: bool
    victim: Optional[Choice]


@dataclass
class Costs:
    total: Cost = field(default_factory=Cost)
    last_victim: str = ""
    named_at: dict[str, int] = field(default_factory=dict)  # each running victim's last naming
    refused_at: Optional[float] = None

    def add(self, facts: Facts, now: int, settings: Settings) -> Cost:
        """Return the cost of this interval. One that nobody watched counts only in part."""
        seconds = min(facts.interval.elapsed_s, 2 * settings.stale_after_s)
        if (room := facts.decisions.room) and (room.is_full or room.awaits_trials):
            self.refused_at = facts.interval.clock
        lately = self.refused_at is not None and facts.interval.clock - self.refused_at <= REFILL_S
        idle = seconds * _idle_cores(facts, settings.admit) if lately else 0.0
        lost = self._lost_work(facts, now)
        slowed = [s for s in facts.heavy if s in facts.claims and not facts.claims[s].exempt]
        cost = Cost(
            overloaded=facts.overloaded_s,
            idle_cores=idle * settings.admit,
            throttled_jobs=seconds * len(facts.held),
            evicted_cores=lost * settings.evict,
            would_idle_cores=idle * (not settings.admit),
            would_throttle_jobs=seconds * len(slowed) * facts.would_throttle,
            would_evict_cores=lost * (not settings.evict),
        )
        self.total = self.total.plus(cost)
        return cost

    def _lost_work(self, facts: Facts, now: int) -> float:
        """A job that we only watch stays, and can be named again. Its run counts once."""
        name, victim = facts.decisions.victim or "", facts.victim
        is_new, self.last_victim = name != self.last_victim, name
        if not (name and is_new and victim and victim.started):
            return 0.0
        running = {f"{slot} {claim.started}" for slot, claim in facts.claims.items()}
        since = self.named_at.get(name, victim.started)
        self.named_at = {n: at for n, at in self.named_at.items() if n in running} | {name: now}
        return max(0, now - since) * (facts.claims.get(victim.slot, Claim()).cpus or 1)


def _idle_cores(facts: Facts, admitting: bool) -> float:
    """The node cannot see the queue, so it takes it that a refused job is always waiting."""
    if not facts.cores:
        return 0.0
    claims, room = facts.claims, facts.decisions.room
    unknown = len(facts.interval.jobs.keys() - claims.keys())
    idle = max(0.0, facts.cores - unknown - sum(claim.cpus or 1 for claim in claims.values()))
    if admitting or not (room and facts.heavy):
        return idle
    heavy_cores = sum(claims.get(slot, Claim()).cpus or 1 for slot in facts.heavy)
    return idle + heavy_cores * max(0.0, 1 - room.ceiling / len(facts.heavy))
