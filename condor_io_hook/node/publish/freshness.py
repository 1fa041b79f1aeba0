"""Whether the hook's values in a slot's ad can be believed. The startd keeps them for ever."""

from __future__ import annotations

import functools
from typing import NamedTuple

from condor_io_hook.node.publish import attributes as rows

FRESH, STALE, MISSING = "Fresh", "Stale", "Missing"  # as in the JSON
TIMES = ("MyCurrentTime", rows.UPDATE_TIME.name, rows.STALE_AFTER.name)
LEAST_STALE_AFTER_S = 60
LARGEST = 1e18  # no sum of such numbers reaches infinity, which JSON cannot hold


class Hook(NamedTuple):
    """Both are None where no ad could be read."""

    health: str | None = None
    age_s: float | None = None  # of its last sample, when the startd made the ad

    def as_json(self) -> dict[str, object]:
        return {"Hook": self.health, "HookAgeSeconds": self.age_s}


@functools.lru_cache(maxsize=4096)  # a pool's times and limits repeat
def number(text: str) -> float | None:
    """Any machine can put anything in its ad."""
    try:
        found = float(text)
    except ValueError:
        return None
    return found if abs(found) < LARGEST else None


@functools.lru_cache(maxsize=4096)
def hook_at(now: str, updated: str, stale_after: str) -> Hook:
    """Judge the texts of TIMES. A clock that was set back makes the age negative."""
    sampled = number(updated)
    if sampled is None:
        return Hook(MISSING)
    age_s = (number(now) or sampled) - sampled
    is_stale = abs(age_s) > max(LEAST_STALE_AFTER_S, number(stale_after) or 0)
    return Hook(STALE if is_stale else FRESH, age_s)


def since_last_sample(age_s: float) -> str:
    if age_s < 0:
        return f"its last sample is dated {-age_s:.0f} s in the future"
    return "its last sample is " + (
        f"{age_s:.0f} s old" if age_s < 120 else f"{age_s / 60:.0f} minutes old"
    )
