"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import math
from typing import Any, Protocol

from condor_io_hook.model.rates import work
from condor_io_hook.model.states import STATES

Row = dict[str, Any]


class Slot(Protocol):
    """A ClassAd. Each look into one is dear, so most attributes are read for few of them."""

    def get(self, name: str) -> Any: ...

    def eval(self, name: str) -> Any: ...

    def __contains__(self, name: str) -> bool: ...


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
    state = slot.get("ExecuteIOState")
    return STATES.index(state) if state in STATES else 0, _number(
        slot.get("ExecuteDeviceQueue1")
    ) or 0


def summarize(slots: list[Slot], limit: int) -> dict[str, Any]:
    worst: dict[str, tuple[tuple[int, float], Slot]] = {}
    silent: dict[str, float | None] = {}
    users: dict[str, Row] = {}
    for slot in slots:
        machine, sampled = str(slot.get("Machine")), _number(slot.get("ExecuteIOUpdateTime"))
        age_s = (
            None if sampled is None else (_number(slot.get("MyCurrentTime")) or sampled) - sampled
        )
        if age_s is None or (
            abs(age_s) > 60 and abs(age_s) > (_number(slot.get("ExecuteIOStaleAfter")) or 0)
        ):
            silent[machine] = age_s
            continue
        badness = _badness(slot)
        if machine not in worst or badness > worst[machine][0]:
            worst[machine] = badness, slot
        # A job's values are expressions, tied to its JobStart.
        if "JobIOPS1" in slot and (iops := _number(slot.eval("JobIOPS1"))) is not None:
            user = str(slot.get("RemoteUser") or "?")
            row = users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})
            row["Jobs"] += 1
            row["IOPS"] += iops
            row["Bandwidth"] += (
                "JobIOBandwidth1" in slot and _number(slot.eval("JobIOBandwidth1"))
            ) or 0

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
    reason = slot.get("ExecuteIOReason")
    return {
        "Machine": str(slot.get("Machine")),
        "ExecuteIOState": STATES[state],
        "ExecuteIOReason": reason if isinstance(reason, str) else None,
        **{name: _number(slot.get(name)) for name in SHOWN},
    }
