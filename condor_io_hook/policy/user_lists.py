"""The users that the ad names. Every slot carries a copy, so each list has a limit.

A heavy user who does not fit is still known by a short key. Whoever is in no list is new to the
node, and gets only a small wave, so that falling off a list never lets a flood in.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from condor_io_hook.verdict.heavy_jobs import JobKinds
from condor_io_hook.verdict.users import LATELY_S, TAGGED

MAX_USERS, MAX_USER_BYTES = 8, 160  # in each list; with admission on, twice as many
MAX_KEY_BYTES = 390
MIXED_BELOW = 0.6  # the chance that the next job is heavy
ENOUGH_LIGHT_JOBS = 6  # for a user to share a start limit that others have earned


class UserLists(NamedTuple):
    chances: dict[str, float]  # of every known group
    heavy: tuple[str, ...]
    mixed: tuple[str, ...]  # groups, so a user's tagged jobs have TAGGED before the name
    light: tuple[str, ...]
    heavy_keys: str
    has_cgroups: bool


def key_of(user: str) -> str:
    """As IOHookUserKey in the policy file. Users who share a key are all taken to be heavy."""
    name = user.encode(errors="replace")
    return re.sub(rb"[^\w.-]", b"?", name.partition(b"@")[0][-4:]).decode() + str(len(name))


def user_lists(kinds: JobKinds, clock: float, admitting: bool, has_cgroups: bool) -> UserLists:
    chances, beliefs = kinds.chances(), kinds.users.beliefs
    users = [group for group in chances if not group.startswith(TAGGED)]
    recent = [u for u in users if u not in beliefs or clock - beliefs[u].seen < LATELY_S]
    size = 2 if admitting else 1

    light = [user for user in recent if not chances[user]]
    enough = min(ENOUGH_LIGHT_JOBS, sum(beliefs[user].lately for user in light) / 8)
    light = sorted(
        (u for u in light if beliefs[u].light >= enough), key=lambda u: -beliefs[u].lately
    )
    heavy = _fitting((user for user in recent if chances[user]), size)
    mixed = (
        group
        for group, chance in chances.items()
        if chance < MIXED_BELOW and (chance or group.startswith(TAGGED))
    )
    keys = dict.fromkeys(key_of(user) for user in users if chances[user] and user not in heavy)
    text = ",".join(keys)[: MAX_KEY_BYTES + 1] + "," if admitting and keys else ""
    return UserLists(
        chances, heavy, _fitting(mixed, size / 2), _fitting(light, size), text.rpartition(",")[0],
        has_cgroups,
    )  # fmt: skip


def _fitting(names: Iterable[str], size: float) -> tuple[str, ...]:
    kept: list[str] = []
    for name in names:
        fits = not kept or sum(map(len, (*kept, name))) <= size * MAX_USER_BYTES
        if len(kept) < size * MAX_USERS and fits:
            kept.append(name)
    return tuple(sorted(kept))
