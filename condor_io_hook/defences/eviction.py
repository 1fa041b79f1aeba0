"""Choosing the one job that should go."""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.rates.jobs import JobLoads
from condor_io_hook.node.sample import Claim

NOTICE_S = 35  # for the reason to reach the job's ad, before the job is named
LEAVE_S = 900  # a job that is still there after this was not evicted; we only watch, perhaps
STAY_AWAY_S = 1800
RESTART_COST_S = 600  # what a start costs, so that the youngest job does not always lose
MAX_USERS = 8  # that the ad names
LEAST_RELIEF = 0.25  # the part of the disk's load that evictable jobs must have between them


class Overload(NamedTuple):
    """One that jobs cause. While it fades, which may be a dip, no step is taken or undone."""

    seconds: float
    fading: bool


class Choice(NamedTuple):
    slot: str
    started: int
    user: str
    clock: float
    overloaded_s: float
    share: float  # of the disks' load, from 0 to 1
    short_of_memory: bool = False


class Evicted(NamedTuple):
    clock: float
    user: str
    only_watched: bool = False


@dataclass
class Eviction:
    enforced: bool = False
    chosen: Optional[Choice] = None
    named: bool = False
    quiet_until: float = 0.0
    recent: list[Evicted] = field(default_factory=list)  # the last hour's

    def review(
        self, overload: Optional[Overload], claims: dict[str, Claim], settings: Settings,
        *, clock: float, heavy: dict[str, Claim], loads: JobLoads,
    ) -> None:  # fmt: skip
        if settings.evict != self.enforced:  # what was only watched uses up no limit
            self.enforced, self.chosen, self.quiet_until = settings.evict, None, 0
            self.recent = [evicted for evicted in self.recent if not evicted.only_watched]
        self.recent = [evicted for evicted in self.recent if clock - evicted.clock < 3600]
        if chosen := self.chosen:
            claim = claims.get(chosen.slot)
            stays = claim and (claim.started or 0) == chosen.started and not claim.exempt
            if not (stays and overload) or clock - chosen.clock >= LEAVE_S:
                self.chosen, self.quiet_until = None, clock + settings.evict_pause
            elif not (self.named or overload.fading) and clock - chosen.clock >= NOTICE_S:
                self.named = True
                self.recent.append(Evicted(clock, chosen.user, not self.enforced))
        elif (
            overload
            and not overload.fading
            and overload.seconds >= settings.evict_after
            and clock >= self.quiet_until
            and len(self.recent) < settings.evict_per_hour
        ):
            self.chosen, self.named = _choose(heavy, loads, overload, clock), False

    @property
    def victim(self) -> Optional[str]:
        """Name and JobStart name one job. GlobalJobId would give every job its own autocluster."""
        return f"{self.chosen.slot} {self.chosen.started}" if self.chosen and self.named else None

    def users_kept_away(self, clock: float) -> tuple[str, ...]:
        """No expression may name the job itself, so its user's jobs all stay away for a while."""
        users = (e.user for e in reversed(self.recent) if e.user and clock - e.clock < STAY_AWAY_S)
        return tuple(sorted(list(dict.fromkeys(users))[:MAX_USERS]))


def _choose(
    heavy: dict[str, Claim], loads: JobLoads, overload: Overload, clock: float
) -> Optional[Choice]:
    """Take the most relief for the least work lost."""
    candidates = {
        slot: load
        for slot, claim in heavy.items()
        if not claim.exempt and (load := loads.of(slot, claim))
    }
    if sum(load.weighted_iops for load in candidates.values()) < LEAST_RELIEF * loads.disks_iops:
        return None

    def merit(slot: str) -> float:
        load, claim = candidates[slot], heavy[slot]
        unseen_s = max(0, (load.first_seen or 0) - (claim.started or load.first_seen or 0))
        return load.weighted_iops / ((load.age_s + unseen_s + RESTART_COST_S) * (claim.cpus or 1))

    slot = max(candidates, key=merit)
    claim, share = heavy[slot], candidates[slot].weighted_iops / loads.disks_iops
    short = candidates[slot].short_of_memory_s >= min(60, candidates[slot].age_s / 2)
    return Choice(slot, claim.started or 0, claim.user, clock, overload.seconds, share, short)
