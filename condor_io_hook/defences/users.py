"""What a user's next job is likely to do on this node: what the latest ones did.

A user has two accounts. One has the loads of the jobs that neither state a load nor are tagged.
The other, with a + before the name, has what jobs that state their load did far beyond that.
"""

import re
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import NamedTuple, Optional

from condor_io_hook.node.sample import Claim

HEAVY, LIGHT = 1.0, 0.1  # the load of a job that does nothing but I/O, and one that always fits
STATING = "+"
LATEST_JOBS, MOST_ACCOUNTS, MEMORY_S = 20, 200, 86400
MOST_BYTES = 300  # of the names in one list, of which every slot carries a copy
_KEY = re.compile(r"[\w.-]+", re.ASCII)


def account_of(claim: Claim) -> str:
    """A tagged job has none, since it says nothing of its user's other jobs."""
    if claim.states_its_load:
        return STATING + claim.user
    return "" if claim.tagged else claim.user


class Published(NamedTuple):
    """The users who have started a job most lately, as many as fit into the ad."""

    heavy: tuple[str, ...]
    light: tuple[str, ...]
    loads: dict[str, float]  # by account, where the policy's default for it is wrong
    # Of the heavy users who do not fit. If they were tried again and again, no light user would
    # start in the queue "50 heavy users" of benchmarks.queues.
    heavy_keys: str


@dataclass
class Account:
    used_at: float  # when its latest job started
    loads: dict[str, float] = field(default_factory=dict)  # by job; the latest come last


@dataclass
class Users:
    accounts: dict[str, Account] = field(default_factory=dict)

    def mean(self, account: str) -> Optional[float]:
        loads = self.accounts.get(account, Account(0)).loads.values()
        return sum(loads) / len(loads) if loads else None

    def unstated_load(self, account: str, stated: float) -> Optional[float]:
        """Return None if it is unknown. A heavy user's low statement must be checked first."""
        mean, user = self.mean(account), account.removeprefix(STATING)
        if mean is None and user != account:
            return None if (self.mean(user) or 0) >= LIGHT and stated < HEAVY / 2 else 0.0
        return mean

    def note_start(self, account: str, clock: float) -> None:
        self.accounts.setdefault(account, Account(clock)).used_at = clock

    def note_load(self, account: str, job: str, load: float, is_new: bool) -> None:
        """A running job renews its entry for as long as that is among the latest."""
        if (known := self.accounts.get(account)) and (is_new or job in known.loads):
            known.loads[job] = round(load, 4)
            if len(known.loads) > LATEST_JOBS:
                del known.loads[next(iter(known.loads))]

    def forget_old(self, in_use: set[str], clock: float) -> None:
        latest = sorted(self.accounts.items(), key=lambda item: -item[1].used_at)[:MOST_ACCOUNTS]
        self.accounts = {n: a for n, a in latest if n in in_use or clock - a.used_at < MEMORY_S}

    def for_the_ad(self, most: float, in_whole_jobs: bool) -> Published:
        """No load is above `most`, or its user could never start a job again."""
        means = {name: mean for name in self.accounts if (mean := self.mean(name)) is not None}
        users = [name for name in means if not name.startswith(STATING)]
        heavy = _fitting([user for user in users if means[user] >= LIGHT])
        light = _fitting([user for user in users if means[user] < LIGHT])
        stating = [
            name
            for name in means
            if name.startswith(STATING) and (name[1:] in heavy or means[name] >= LIGHT / 2)
        ]
        loads: dict[str, float] = {}
        for name in *_fitting(stating), *heavy:
            load = min(round(means[name], 2), most)
            load = max(load, HEAVY) if in_whole_jobs and load >= HEAVY / 2 else load
            loads[name.lower()] = max(load, loads.get(name.lower(), 0.0))  # names have no case
        usual = {name for name in heavy if abs(loads[name.lower()] - HEAVY) <= LIGHT}
        loads = {name: load for name, load in loads.items() if name not in usual}
        keys = (_key(user) for user in users if user not in heavy and means[user] >= LIGHT)
        return Published(heavy, light, loads, ",".join(dict.fromkeys(filter(_KEY.fullmatch, keys))))


def _key(user: str) -> str:
    """As in IOHookLoad of the policy file."""
    return user.partition("@")[0][-4:] + str(len(user.encode(errors="replace")))


def _fitting(names: list[str]) -> tuple[str, ...]:
    sizes = accumulate(len(name.encode(errors="replace")) + 3 for name in names)
    return tuple(sorted(names[: len(list(takewhile(MOST_BYTES.__ge__, sizes)))]))
