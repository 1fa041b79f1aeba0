"""Which jobs are heavy, which are light, and which are still untried; and so of their users."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.model.disk_load import DiskLoad
from condor_io_hook.model.jobs import JobLoad, JobLoads
from condor_io_hook.model.sample import Claim

UNTRIED, SUSPECT, LIGHT, HEAVY = "untried", "suspect", "light", "heavy"

HEAVY_BUSY = 0.1  # a heavy job keeps the disk busy for this part of the time,
HEAVY_QUEUE = 0.5  # or has a request in flight for this part of it
STAYING_MARGIN = 0.5
SUSPECT_TRIALS = 3  # a job that is expected to be heavy takes so many trials to prove light
TRANSFER_S = 600  # how long a job without a cgroup is taken to be fetching its input
USER_MEMORY_S = 600
EVIDENCE_S = 300  # how long a light job vouches for others
MAX_USERS, MAX_USER_BYTES = 8, 160  # in each list of the ad

Entry = tuple[int, str, float]  # a job's JobStart, its kind, and when it was first seen


class Count(NamedTuple):
    heavy: int  # measured, or expected to be
    suspects: int  # the latter
    untried: int
    strangers: int  # the untried jobs of users that are not known to be light


def heavy_work(disk: DiskLoad, loads: JobLoads, throttled: bool) -> float:
    """Return the least work with which a job is heavy, by Little's law."""
    demand = max(disk.busy / 100 / HEAVY_BUSY, disk.queue / HEAVY_QUEUE)
    least = disk.work / demand if demand else math.inf
    if throttled and loads.by_slot:  # jobs now wait before the disk, where it cannot show them
        shares = sum(load.work**2 for load in loads.by_slot.values()) / loads.jobs_work
        least = min(least, shares / 2) or least
    return least


@dataclass
class Census:
    jobs: dict[str, Entry] = field(default_factory=dict)
    heavy_users: dict[str, float] = field(default_factory=dict)  # when last seen with such a job
    light_users: dict[str, float] = field(default_factory=dict)
    proven: float = 0.0  # jobs that lately proved light, or ended so
    cleared: float = 0.0  # those of them that were expected to be heavy

    def step(
        self,
        claims: dict[str, Claim],
        loads: JobLoads,
        heavy_work: float,
        troubled: bool,
        trial_s: float,
        clock: float,
        elapsed_s: float,
    ) -> None:
        self.proven *= math.exp(-elapsed_s / EVIDENCE_S)
        self.cleared *= math.exp(-elapsed_s / (SUSPECT_TRIALS * trial_s))
        old, self.jobs = self.jobs, {}
        for slot, claim in claims.items():
            started, kind, since = old.pop(slot, (-1, "", 0.0))
            if started != claim.started:
                self._ended(kind, claim.user, troubled, clock)
                started, kind, since = claim.started or 0, UNTRIED, clock
            if kind == UNTRIED and (claim.tagged or claim.user in self.heavy_users):
                kind = SUSPECT
            now = _judge(kind, claim, loads.of(slot, claim), heavy_work, trial_s, clock - since)
            if now == LIGHT and kind in (UNTRIED, SUSPECT):
                self.proven += 1
                self.cleared += kind == SUSPECT
            self.jobs[slot] = started, now, since
            if now in (LIGHT, HEAVY) and claim.user:
                (self.light_users if now == LIGHT else self.heavy_users)[claim.user] = clock
        for _, kind, _ in old.values():
            self._ended(kind, "", troubled, clock)
        self.heavy_users = _recent(self.heavy_users, clock)
        self.light_users = _recent(
            {user: seen for user, seen in self.light_users.items() if user not in self.heavy_users},
            clock,
        )

    def _ended(self, kind: str, next_user: str, troubled: bool, clock: float) -> None:
        """Jobs that are shorter than a trial are judged by what became of the disk."""
        if kind == LIGHT or (kind == UNTRIED and not troubled):
            self.proven += 1
            if kind == UNTRIED and next_user:  # the same claim goes on to its user's next job
                self.light_users[next_user] = clock

    def is_heavy(self, slot: str) -> bool:
        return slot in self.jobs and self.jobs[slot][1] == HEAVY

    def count(self, claims: dict[str, Claim]) -> Count:
        kinds = [self.jobs[slot][1] for slot in claims]
        users = [claim.user for claim, kind in zip(claims.values(), kinds) if kind == UNTRIED]
        suspects = kinds.count(SUSPECT)
        strangers = sum(user not in self.light_users for user in users)
        return Count(kinds.count(HEAVY) + suspects, suspects, len(users), strangers)


def _judge(
    kind: str,
    claim: Claim,
    load: Optional[JobLoad],
    heavy_work: float,
    trial_s: float,
    age_s: float,
) -> str:
    if load is None or not load.seen_s:
        if kind == UNTRIED and age_s >= (trial_s if claim.in_container else TRANSFER_S):
            return LIGHT  # we will never measure it, and missing data must not block others
        return kind
    bar = heavy_work * (STAYING_MARGIN if kind == HEAVY else 1)
    if load.partial:
        return kind
    if load.work >= bar:
        return HEAVY
    needed_s = trial_s * (SUSPECT_TRIALS if kind == SUSPECT else 1)
    return LIGHT if load.age_s >= needed_s or kind in (LIGHT, HEAVY) else kind


def _recent(users: dict[str, float], clock: float) -> dict[str, float]:
    """Keep the users seen last, as many as fit in the ad."""
    kept, size = {}, 0
    for user in sorted(users, key=lambda user: -users[user])[:MAX_USERS]:
        size += len(user)
        if clock - users[user] < USER_MEMORY_S and size <= MAX_USER_BYTES:
            kept[user] = users[user]
    return kept
