"""Choosing the one job that should go."""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.model.census import MAX_USERS, Census
from condor_io_hook.model.jobs import JobLoads
from condor_io_hook.model.sample import Claim
from condor_io_hook.model.settings import Settings

NOTICE_S = 35  # for the reason to reach the job's ad, before the job is named
LEAVE_S = 900  # a job that is still there after this was not evicted; we only watch, perhaps
STAY_AWAY_S = 1800
RESTART_COST_S = 600  # what a start costs, so that the youngest job does not always lose
LEAST_RELIEF = 0.25  # the part of the disk's work that evictable jobs must have between them


@dataclass
class Eviction:
    enforced: bool = False
    slot: str = ""  # of the chosen job
    started: int = 0
    user: str = ""
    reason: str = ""
    chosen_at: float = 0.0
    named: bool = False
    quiet_until: float = 0.0
    recent: list[tuple[float, str]] = field(default_factory=list)  # the last hour's: when, whose

    def step(
        self,
        overloaded_s: Optional[float],
        fading: bool,
        claims: dict[str, Claim],
        loads: JobLoads,
        census: Census,
        settings: Settings,
        clock: float,
    ) -> None:
        """`overloaded_s` is how long jobs have caused an overload, or None.

        While it is fading no step is taken, but none is taken back: it may be only a dip.
        """
        if settings.evict != self.enforced:  # what was only watched uses up no limit
            self.enforced, self.slot, self.recent, self.quiet_until = settings.evict, "", [], 0.0
        self.recent = [entry for entry in self.recent if clock - entry[0] < 3600]
        if self.slot:
            claim = claims.get(self.slot)
            gone = claim is None or (claim.started or 0) != self.started
            if (
                gone
                or clock - self.chosen_at >= LEAVE_S
                or overloaded_s is None
                or (claim and claim.exempt)
            ):
                self.slot, self.quiet_until = "", clock + settings.evict_pause
            elif not (self.named or fading) and clock - self.chosen_at >= NOTICE_S:
                self.named = True
                self.recent.append((clock, self.user))
        elif (
            overloaded_s is not None
            and not fading
            and overloaded_s >= settings.evict_after
            and clock >= self.quiet_until
            and len(self.recent) < settings.evict_per_hour
        ):
            self._choose(overloaded_s, claims, loads, census, clock)

    def _choose(
        self,
        overloaded_s: float,
        claims: dict[str, Claim],
        loads: JobLoads,
        census: Census,
        clock: float,
    ) -> None:
        """Take the most relief for the least work lost."""
        candidates = {
            slot: load
            for slot, claim in claims.items()
            if census.is_heavy(slot) and not claim.exempt and (load := loads.of(slot, claim))
        }
        if sum(load.work for load in candidates.values()) < LEAST_RELIEF * loads.disks_work:
            return

        def merit(slot: str) -> float:
            load, claim = candidates[slot], claims[slot]
            unseen_s = max(0, (load.first_seen or 0) - (claim.started or load.first_seen or 0))
            return load.work / ((load.age_s + unseen_s + RESTART_COST_S) * (claim.cpus or 1))

        self.slot = max(candidates, key=merit)
        claim = claims[self.slot]
        self.started, self.user = claim.started or 0, claim.user
        self.chosen_at, self.named = clock, False
        self.reason = (
            f"Chosen for eviction from {self.slot}: jobs had overloaded its scratch disk for "
            f"{overloaded_s:.0f} s, and this one did "
            f"{candidates[self.slot].work / loads.disks_work:.0%} of the I/O."
        )

    @property
    def victim(self) -> Optional[str]:
        """Name and JobStart name one job. GlobalJobId would give every job its own autocluster."""
        return f"{self.slot} {self.started}" if self.slot and self.named else None

    def users_kept_away(self, clock: float) -> tuple[str, ...]:
        """No expression may name the job itself, so its user's jobs all stay away for a while."""
        users = (
            user for when, user in reversed(self.recent) if user and clock - when < STAY_AWAY_S
        )
        return tuple(sorted(list(dict.fromkeys(users))[:MAX_USERS]))
