"""What each user's next job is likely to be. It is a belief, which every job revises.

At a grid site one account runs every experiment's pilots, so a user can be heavy, light, or mixed.
A user's tagged jobs are a group of their own, and say nothing of the untagged ones.
"""

from dataclasses import dataclass, field

from condor_io_hook.measure.averages import kept
from condor_io_hook.sample import Claim

TAGGED = "+"  # before the user's name
OUTCOMES = 50  # about so many of a group's jobs are remembered
LATELY_S = 600  # how long a job that proved light raises the start limit
MEMORY_S, MOST_GROUPS = 86400, 200
LEAST_HEAVY = 0.3  # what is left of one heavy job after about 60 light ones
LONGEST_ONSET_S = 900


def group_of(claim: Claim) -> str:
    return claim.user and TAGGED * claim.tagged + claim.user


@dataclass
class Belief:
    seen: float  # when the group last had a job here
    heavy: float = 0.0  # jobs that stayed heavy, or were so until their end
    light: float = 0.0
    bursts: float = 0.0  # those of the light jobs that were heavy for a moment, as in unpacking
    burst_s: float = 0.0  # the time that those, and input transfers, would have taken alone
    streak: int = 0  # light jobs that started after the last heavy one
    last_heavy_since: float = 0.0
    onset_s: float = 0.0  # the age at which its jobs turn heavy
    lately: float = 0.0  # light jobs, fading with time

    def _age(self) -> None:
        left = 1 - 1 / OUTCOMES
        self.heavy, self.light = self.heavy * left, self.light * left
        self.bursts, self.burst_s = self.bursts * left, self.burst_s * left

    def add_light(self, since: float, transfer_s: float = 0.0) -> None:
        self._age()
        self.burst_s += transfer_s
        self.light += 1
        self.lately += 1
        self.streak += since > self.last_heavy_since

    def add_burst(self, alone_s: float) -> None:
        self.bursts += 1
        self.burst_s += alone_s

    def add_heavy(self, since: float, onset_s: float, was_light: bool) -> None:
        self._age()
        self.heavy += 1
        self.light = max(0.0, self.light - was_light)
        self.streak, self.last_heavy_since = 0, max(self.last_heavy_since, since)
        if onset_s < LONGEST_ONSET_S:
            self.onset_s += (onset_s - self.onset_s) / min(self.heavy, 4)

    def chance(self, undecided: int) -> float:
        """Return how likely the next job is to be heavy; 0 for a group that counts as light.

        `undecided` jobs are heavy now, and may yet prove to be bursts.
        """
        lasting = self.heavy / (self.heavy + self.bursts) if self.bursts >= 0.5 else 1.0
        heavy = self.heavy + undecided * lasting
        if heavy < LEAST_HEAVY:
            return 0.0
        by_streak = 1.0 if undecided * lasting >= LEAST_HEAVY else 1.5 / (self.streak + 1)
        return min(heavy / (heavy + self.light), by_streak)


@dataclass
class Users:
    beliefs: dict[str, Belief] = field(default_factory=dict)  # by group
    # Users that were new to the node, by what their first job proved to be. They fade with time.
    new_light: float = 0.0
    new_heavy: float = 0.0

    def belief(self, group: str, heavy: bool, clock: float) -> Belief:
        """Return the belief to which the outcome of a job goes."""
        if group not in self.beliefs:
            self.beliefs[group] = Belief(clock)
            self.new_heavy += heavy
            self.new_light += not heavy
        return self.beliefs[group]

    def pass_time(self, running: set[str], elapsed_s: float, clock: float) -> None:
        left = kept(elapsed_s, LATELY_S)
        self.new_light, self.new_heavy = self.new_light * left, self.new_heavy * left
        for group, belief in self.beliefs.items():
            belief.lately *= left
            if group in running:
                belief.seen = clock
        latest = sorted(self.beliefs.items(), key=lambda item: -item[1].seen)[:MOST_GROUPS]
        self.beliefs = {
            group: belief
            for group, belief in latest
            if clock - belief.seen < (MEMORY_S if belief.heavy >= LEAST_HEAVY else LATELY_S)
        }
