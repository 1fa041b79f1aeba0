"""The terms of admission's sum, as the record that the policy file reads."""

from __future__ import annotations

from condor_io_hook.defences.expectations import (
    DEFAULTS,
    HEAVY,
    LIGHT_BELOW,
    PLAIN,
    STATED,
    attribute_name,
)
from condor_io_hook.defences.outcome import Outcome


def room_percent(outcome: Outcome) -> float | None:
    rooms = outcome.decisions.rooms
    return round(100 * rooms.free / rooms.budget.whole, 0) if rooms else None


def record(outcome: Outcome) -> dict[str, float] | None:
    rooms, settings = outcome.decisions.rooms, outcome.report.settings
    if rooms is None or not settings.admit:
        return None
    loads = {**DEFAULTS}
    if (
        outcome.report.interval.source != "cgroup"
    ):  # no job will ever be measured, so only its word counts
        loads.update({PLAIN: 0.0, STATED: 0.0})
    for group, load in outcome.decisions.users.loads.items():
        if settings.max_heavy_jobs and load >= HEAVY / 2:  # that knob counts whole jobs
            load = max(load, HEAVY)
        name = attribute_name(group)  # names that differ only in odd characters share one
        loads[name] = max(loads.get(name, 0.0), load if load < LIGHT_BELOW else round(load, 2))
    last = {} if rooms.last_reused_slot is None else {"LastSlot": rooms.last_reused_slot}
    return {
        "Budget": round(rooms.budget.whole, 2),
        "Room": round(rooms.room, 2),
        "LightRoom": round(rooms.light_room, 2),
        "NewUserRoom": round(rooms.new_user_room, 2),
        **last,
        "IOPS": round(rooms.budget.solo_iops, 1),
        "Bandwidth": round(rooms.budget.solo_bandwidth, 0),
        # Within the room, so that no job needs more than the admin's bounds leave.
        "Stream": round(max(1.0, min(rooms.budget.stream_weight, rooms.room)), 1),
        **loads,
    }
