"""How many more jobs of each kind may start.

The disk has a budget: the requests in flight at which each would take TARGET_SLOWDOWN times its
best. Running jobs use some of it, and an untried job is expected to use what its user's jobs did.
The budget follows from what the disk serves right now. So a quiet disk has a small one, whatever
went before, and it grows by at most that factor before the disk has shown the next step.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Optional

from condor_io_hook.measure.rates import LARGE_REQUEST_BYTES, weighted_iops
from condor_io_hook.policy.user_lists import MIXED_BELOW, UserLists
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.verdict.disk import OVERLOAD_BUSY, DiskLoad
from condor_io_hook.verdict.heavy_jobs import HEAVY, LIGHT, UNMEASURED, UNTRIED, JobKinds, Judged
from condor_io_hook.verdict.states import Condition
from condor_io_hook.verdict.users import LATELY_S, TAGGED

TARGET_SLOWDOWN = 2.7  # just short of an overload
ROUNDING = 0.45
FIRST_WAVE, LARGEST_FIRST_WAVE = 2, 8  # of users of whom the node knows nothing
EXTRA_TRIES = 2  # heavy jobs by which those may take a full node past its ceiling
LEAST_START_LIMIT = 3
WAVE_GROWTH = 6  # untried jobs for each one that lately proved light
LIGHT_BUDGET = 2  # light jobs and their bursts may use so many budgets
BURST_FILLS_S = 20  # a burst of this length counts as one request in flight
LEAST_CHANCE = 0.02
REUSE_S = 45  # how long a busy schedd may take to send a claim its next job
UNMEASURED_WAVE_S = 150  # over two negotiation cycles


class Quota(NamedTuple):
    """So many jobs of one kind run, and so many may. None is unknown."""

    used: Optional[int] = None
    limit: Optional[int] = None

    @property
    def room(self) -> Optional[int]:
        return None if self.used is None or self.limit is None else max(0, self.limit - self.used)


class Limits(NamedTuple):
    heavy: Quota = Quota()
    untried: Quota = Quota()
    first_wave: Quota = Quota()  # the untried jobs of users that are in no list
    mixed_room: Optional[int] = None


class Situation(NamedTuple):
    clock: float
    disk: DiskLoad  # the layer that decides the state
    width: float  # how many times its queue the whole storage has
    condition: Condition
    kinds: JobKinds
    uncounted: set[str]  # slots whose jobs the startd adds to our counts by itself
    lists: UserLists
    transfers_overload: bool = False


@dataclass
class Admission:
    heavy_at: Optional[float] = None  # when a heavy job last ran
    was_full: bool = False
    # A mix of large requests under which several at once give less than one alone, as streams do.
    slow_mix: str = ""
    slow_served: float = 1.0
    crowd: int = 0  # the count of heavy jobs when it was last far over the ceiling
    crowd_at: float = 0.0

    def decide(self, now: Situation, settings: Settings) -> Limits:
        jobs, chances = now.kinds.jobs, now.lists.chances
        active = [job for job in jobs.values() if job.in_flight or job.takes_a_place]
        heavy = [job for job in active if job.kind == HEAVY]
        self._mark_extra_tries(active, now.clock, settings)
        if heavy or any(job.began_heavy for job in active):
            self.heavy_at = now.clock

        def chance(job: Judged) -> float:
            return chances.get(job.group, 1.0)

        mean = sum(job.in_flight for job in heavy) / len(heavy) if heavy else 1.0
        each = max(1.0, mean)  # on a fuller disk, even a paced job keeps a request in flight
        queue = now.width * now.disk.latest.queue
        used = max(queue, sum(job.in_flight for job in active))
        for job in (job for job in active if job.kind == UNTRIED):
            if job.measured or now.clock - job.since < settings.trial or now.lists.has_cgroups:
                used += max(0.0, chance(job) * each - job.in_flight)
        budget = TARGET_SLOWDOWN * self._served(now)
        room = math.floor((budget - used) / (each if budget >= used else max(mean, 0.1)) + ROUNDING)

        counted = [j for s, j in jobs.items() if j.takes_a_place and s not in now.uncounted]
        untried = [job for job in counted if job.kind == UNTRIED]
        new = [job for job in untried if job.group not in chances and job.group[:1] != TAGGED]
        expected = [job for job in untried if job.group in chances or job.group[:1] == TAGGED]
        count = len(counted) - len(untried) + round(sum(map(chance, expected)))
        ceiling = self._ceiling(count, room, now, settings)
        if settings.admit:
            count = self._with_idle_claims(count, ceiling, now.clock)
        self.was_full = count >= ceiling

        tries = sum(job.extra for job in heavy)
        wave = self._first_wave(now, len(new), min(room, ceiling + FIRST_WAVE - count))
        if not wave and (count < ceiling + EXTRA_TRIES or not tries):
            wave = 1
        waiting = len(untried) - sum(job.group in now.lists.light for job in untried)
        start_limit = waiting + self._start_limit(now, budget, used)
        likeliest = max((chances[group] for group in now.lists.mixed), default=MIXED_BELOW)
        mixed_room = int(max(0, ceiling - count) / max(likeliest, LEAST_CHANCE))
        if now.transfers_overload:  # one start at a time
            wave = start_limit = 1
            mixed_room = min(mixed_room, int(not untried))
        else:  # a user whose jobs cannot be measured stays new, and must not starve for it
            unmeasured = (job for job in jobs.values() if job.kind == UNMEASURED)
            wave += sum(now.clock - job.since < UNMEASURED_WAVE_S for job in unmeasured)
        first_wave = Quota(len(new), wave)
        return Limits(
            Quota(count, ceiling),
            Quota(len(untried), max(wave, start_limit)),
            first_wave,
            mixed_room,
        )

    def _with_idle_claims(self, count: int, ceiling: int, clock: float) -> int:
        """A removed flood leaves its claims, and only a count over the ceiling ends them."""
        if count > ceiling + EXTRA_TRIES:
            self.crowd, self.crowd_at = count, clock
        return max(count, self.crowd) if clock - self.crowd_at < REUSE_S else count

    def _mark_extra_tries(self, jobs: list[Judged], clock: float, settings: Settings) -> None:
        if self.was_full and settings.admit:
            left = EXTRA_TRIES - sum(job.extra and job.takes_a_place for job in jobs)
            for job in [job for job in jobs if job.since == clock][: max(0, left)]:
                job.extra = True

    def _served(self, now: Situation) -> float:
        """Return how many requests the storage is seen to serve at once."""
        disk, recent = now.disk, now.disk.recent
        if recent.slowdown is None:
            # Flash can be trusted with a step more, which then shows its curve.
            return max(1.0, now.width * recent.queue / 2 if recent.latency_ms < 1 else 1.0)
        served = recent.queue / (recent.slowdown or 1.0)
        large = recent.weighted_iops >= weighted_iops(1, LARGE_REQUEST_BYTES) * recent.iops
        if large and recent.queue >= 1.5 and recent.busy >= OVERLOAD_BUSY:
            self.slow_mix, self.slow_served = disk.main_key, min(1.0, served)
        least = self.slow_served if disk.main_key == self.slow_mix else 1.0
        return max(least, now.width * served if served >= 1 or recent.queue >= 1.5 else 0.0)

    def _ceiling(self, count: int, room: int, now: Situation, settings: Settings) -> int:
        """The admin's bounds come last, and of those the upper one wins."""
        ceiling = count + room
        if now.condition.only_looks_idle:
            ceiling = min(ceiling, count - 1)
        elif (
            now.lists.has_cgroups
            and not now.lists.mixed
            and (self.heavy_at is None or now.clock - self.heavy_at > LATELY_S)
        ):
            ceiling = min(ceiling, 1)  # the first job runs alone, and so shows the disk's best
        ceiling = max(ceiling, settings.min_heavy_jobs)
        return min(ceiling, settings.max_heavy_jobs or ceiling)

    @staticmethod
    def _first_wave(now: Situation, running: int, room: int) -> int:
        """It grows where one new user after another proves light."""
        users = now.kinds.users
        per_heavy = (users.new_heavy + max(1.0, users.new_light)) / (users.new_heavy + 1)
        per_heavy = max(1.0, per_heavy)
        room = 0 if now.condition.only_looks_idle else max(0, running + room)
        return int(min(LARGEST_FIRST_WAVE, per_heavy * min(FIRST_WAVE, room)))

    @staticmethod
    def _start_limit(now: Situation, budget: float, used: float) -> int:
        """Light jobs can add up to a load too, and so can their bursts."""
        beliefs = [now.kinds.users.beliefs[user] for user in now.lists.light]
        by_evidence = WAVE_GROWTH * (sum(belief.lately for belief in beliefs) + 1)
        light = [job.in_flight for job in now.kinds.jobs.values() if job.kind == LIGHT]
        each = sum(light) / max(1, len(light))
        each += max(
            (min(1, b.burst_s / max(1, b.light) / BURST_FILLS_S) for b in beliefs), default=0
        )
        at_once = now.width * now.disk.learner.known.at_once
        budget = LIGHT_BUDGET * max(budget, TARGET_SLOWDOWN * at_once)
        by_load = (budget - used) / each if each else math.inf
        return int(max(LEAST_START_LIMIT, min(by_evidence, by_load)))
