"""The sum in numbers of jobs and lists of users, for people and for admins' own policy.

Every slot carries a copy of the ad, so each list has a limit.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.admission import Rooms, jobs_that_fit
from condor_io_hook.defences.expectations import HEAVY, PLAIN, STATED, TAGGED
from condor_io_hook.defences.job_loads import RunningJobs

MAX_USERS, MAX_USER_BYTES = 8, 160  # in each list
MAX_KEY_BYTES, MAX_GROUP_BYTES = 390, 500
MIXED_BELOW = 0.6
LATELY_S = 600


class Quota(NamedTuple):
    """So many jobs of one kind run, and so many may. None is unknown."""

    used: int | None = None
    limit: int | None = None

    @property
    def room(self) -> int | None:
        return None if self.used is None or self.limit is None else max(0, self.limit - self.used)


class Counts(NamedTuple):
    heavy: Quota = Quota()
    untried: Quota = Quota()
    first_wave: Quota = Quota()  # the untried jobs of new users
    mixed_room: int | None = None


class UserLists(NamedTuple):
    heavy: tuple[str, ...]
    mixed: tuple[str, ...]  # a user's tagged jobs have a + before the name
    light: tuple[str, ...]
    loads: dict[str, float]  # by group, as many as fit into the ad
    heavy_keys: str  # of the heavy users that are not named


def key_of(user: str) -> str:
    """As IOHookUserKey in the policy file. Users who share a key get no try on a full disk."""
    name = user.encode(errors="replace")
    return re.sub(rb"[^\w.-]", b"?", name.partition(b"@")[0][-4:]).decode() + str(len(name))


def user_lists(running: RunningJobs, clock: float) -> UserLists:
    known = {group: each for group, each in running.expectations.by_group.items() if group}
    users = {group[1:]: each for group, each in known.items() if group[0] == PLAIN}
    recent = {user: each for user, each in users.items() if clock - each.seen < LATELY_S}
    heavy = _fitting(user for user, each in recent.items() if each.heavy_part)
    mixed = (
        "+" * (group[0] == TAGGED) + group[1:]
        for group, each in known.items()
        if each.load < MIXED_BELOW
        and group[0] != STATED
        and (each.heavy_part or group[0] == TAGGED)
    )
    # A heavy user loses least by being left out: the default is a heavy job's load.
    usual = {PLAIN + u for u, each in users.items() if each.heavy_part and _is_default(each.load)}
    others = (group for group in known if group not in usual)
    in_order = sorted(others, key=lambda g: g[0] != STATED and known[g].load >= MIXED_BELOW)
    loads = {g: known[g].load for g in _fitting(in_order, len(in_order), MAX_GROUP_BYTES)}
    unnamed = (user for user, each in users.items() if each.heavy_part and user not in heavy)
    keys = ",".join(dict.fromkeys(map(key_of, unnamed)))[: MAX_KEY_BYTES + 1] + ","
    return UserLists(
        heavy=heavy,
        mixed=_fitting(mixed),
        light=_fitting(user for user, each in recent.items() if not each.heavy_part),
        loads=loads,
        heavy_keys=keys.rpartition(",")[0],
    )


def counts(
    rooms: Rooms, running: RunningJobs, lists: UserLists, uncounted: set[str], settings: Settings
) -> Counts:
    untried = [job for slot, job in running.jobs.items() if job.untried and slot not in uncounted]
    known, load_of = running.expectations.by_group, running.expectations.load_of
    new = sum(job.group[:1] in ("", PLAIN) and job.group not in known for job in untried)

    def most(groups: Iterable[str], room: float, otherwise: float) -> int:
        return min(jobs_that_fit(room, min(map(load_of, groups), default=otherwise)), 9999)

    mixed = (TAGGED + u[1:] if u[0] == "+" else PLAIN + u for u in lists.mixed)
    light_room = max(rooms.room, rooms.light_room)
    first_wave = new + jobs_that_fit(rooms.new_user_room, HEAVY)
    light = most((PLAIN + user for user in lists.light), light_room, load_of(STATED))
    ceiling = max(settings.min_heavy_jobs, rooms.heavy_jobs + math.floor(rooms.room / HEAVY + 0.5))
    return Counts(
        heavy=Quota(rooms.heavy_jobs, min(ceiling, settings.max_heavy_jobs or ceiling)),
        untried=Quota(len(untried), max(first_wave, len(untried) + light)),
        first_wave=Quota(new, first_wave),
        mixed_room=most(mixed, rooms.room, MIXED_BELOW),
    )


def _is_default(load: float) -> bool:
    return math.isclose(load, HEAVY, rel_tol=0.1)


def _fitting(
    names: Iterable[str], most: int = MAX_USERS, most_bytes: int = MAX_USER_BYTES
) -> tuple[str, ...]:
    kept: list[str] = []
    for name in names:
        if len(kept) < most and (not kept or sum(map(len, (*kept, name))) <= most_bytes):
            kept.append(name)
    return tuple(sorted(kept))
