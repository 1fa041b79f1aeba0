"""When to make the startd update the collector at once, instead of in up to five minutes.

Every slot's ad is sent again, so we ask only while a defence is on, and only for a new
state, or for changes that the negotiator or an evicted job is waiting for.
"""

from __future__ import annotations

import math

from condor_io_hook.model.report import Report, Values

LEAST_GAP_S = 15


def _room(values: Values, used: str, limit: str) -> float:
    count, most = values[f"ExecuteIO{used}"], values[f"ExecuteIO{limit}"]
    return max(0, most - count) if isinstance(count, int) and isinstance(most, int) else math.inf


class PromptUpdates:
    def __init__(self, throttling: bool = False) -> None:
        self._throttling = throttling
        self._asked_at = -math.inf
        self._facts: object = None
        self._least_room: list[float] = []

    def is_due(self, report: Report) -> bool:
        every = [directory.values for directory in report.directories]
        if not (every[0]["ExecuteIOEnforcing"] or self._throttling):
            return False
        names = ("HeavyUsers", "LightUsers", "EvictedUsers", "Victim", "State", "Throttled")
        facts = (
            [[values[f"ExecuteIO{name}"] for name in names] for values in every],
            [job.slot for job in report.jobs if job.values["JobIOEvictionUsage"]],
        )
        pairs = (
            ("HeavyJobs", "JobCeiling"),
            ("UntriedJobs", "StartLimit"),
            ("FirstWaveJobs", "FirstWave"),
        )
        room = [_room(values, *pair) for values in every for pair in pairs]
        # The startd reports each new claim by itself, so the collector may know the least room.
        least = list(map(min, room, self._least_room)) or room
        opened = any(now > 2 * then for now, then in zip(room, least))
        self._least_room = least
        if (opened or facts != self._facts) and report.sample.clock - self._asked_at >= LEAST_GAP_S:
            self._asked_at, self._facts, self._least_room = report.sample.clock, facts, room
            return True
        return False
