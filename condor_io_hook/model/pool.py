"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import math
from typing import Any

from condor_io_hook.model.rates import work
from condor_io_hook.model.verdict import STATES

Slot = dict[str, object]
Row = dict[str, Any]

SHOWN = ("ExecuteIOPS1", "ExecuteIOBandwidth1", "ExecuteDeviceLatency1", "ExecuteDeviceQueue1")
ATTRIBUTES = (
    "Machine", "MyCurrentTime", "ExecuteIOUpdateTime", "ExecuteIOStaleAfter",
    "ExecuteIOState", "ExecuteIOReason", *SHOWN,
)  # fmt: skip
JOB_ATTRIBUTES = ("RemoteUser", "JobIOPS1", "JobIOBandwidth1", "JobStart")


def _number(value: Any) -> float | None:
    """Any machine can put anything in its ad, and the bindings' Undefined is a kind of int."""
    return value if type(value) in (int, float) and math.isfinite(value) else None


def _badness(slot: Slot) -> tuple[int, float]:
    state = slot["ExecuteIOState"]
    return STATES.index(state) if state in STATES else 0, _number(slot["ExecuteDeviceQueue1"]) or 0


def summarize(slots: list[Slot], limit: int) -> dict[str, Any]:
    worst: dict[str, tuple[tuple[int, float], Slot]] = {}
    silent: dict[str, float | None] = {}
    users: dict[str, Row] = {}
    for slot in slots:
        machine, sampled = str(slot["Machine"]), _number(slot["ExecuteIOUpdateTime"])
        age_s = None if sampled is None else (_number(slot["MyCurrentTime"]) or sampled) - sampled
        if age_s is None or abs(age_s) > (_number(slot["ExecuteIOStaleAfter"]) or 60):
            silent[machine] = age_s
            continue
        badness = _badness(slot)
        if machine not in worst or badness > worst[machine][0]:
            worst[machine] = badness, slot
        if (iops := _number(slot.get("JobIOPS1"))) is not None:
            user = str(slot.get("RemoteUser", "?"))
            row = users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})
            row["Jobs"] += 1
            row["IOPS"] += iops
            row["Bandwidth"] += _number(slot.get("JobIOBandwidth1")) or 0.0

    silent = {machine: age_s for machine, age_s in silent.items() if machine not in worst}
    stale = {machine: age_s for machine, age_s in silent.items() if age_s is not None}
    ranked = sorted(worst.values(), key=lambda entry: entry[0], reverse=True)
    states = [badness[0] for badness, _ in ranked]
    return {
        "Machines": len(worst) + len(silent),
        "States": {state: states.count(index) for index, state in enumerate(STATES)},
        "WorstNodes": [_node(slot, badness[0]) for badness, slot in ranked[:limit]],
        "HeaviestUsers": sorted(users.values(), key=lambda u: -work(u["IOPS"], u["Bandwidth"]))[
            :limit
        ],
        "StaleHooks": [{"Machine": m, "AgeSeconds": age_s} for m, age_s in sorted(stale.items())],
        "MissingHooks": sorted(silent.keys() - stale.keys()),
    }


def _node(slot: Slot, state: int) -> Row:
    reason = slot["ExecuteIOReason"]
    return {
        "Machine": str(slot["Machine"]),
        "ExecuteIOState": STATES[state],
        "ExecuteIOReason": reason if isinstance(reason, str) else None,
        **{name: _number(slot[name]) for name in SHOWN},
    }
