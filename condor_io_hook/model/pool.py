"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import functools
import heapq
import math
from typing import Any, NamedTuple

from condor_io_hook.model.rates import work
from condor_io_hook.model.states import STATES

Row = dict[str, Any]


class Slot(NamedTuple):
    """Attributes as condor_status prints them. Any machine can put anything in its ad."""

    Machine: str
    MyCurrentTime: str = ""
    ExecuteIOUpdateTime: str = ""
    ExecuteIOStaleAfter: str = ""
    ExecuteIOState: str = ""
    ExecuteIOPS1: str = ""
    ExecuteIOBandwidth1: str = ""
    ExecuteDeviceLatency1: str = ""
    ExecuteDeviceQueue1: str = ""
    RemoteUser: str = ""
    JobIOPS1: str = ""
    JobIOBandwidth1: str = ""
    ExecuteIOReason: str = ""


ATTRIBUTES = Slot._fields
_SHOWN = ("ExecuteIOPS1", "ExecuteIOBandwidth1", "ExecuteDeviceLatency1", "ExecuteDeviceQueue1")
_RANKS = {state: rank for rank, state in enumerate(STATES)}


@functools.lru_cache(maxsize=4096)  # a pool's times and limits repeat
def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def summarize(slots: list[Slot], limit: int) -> dict[str, Any]:
    worst: dict[str, tuple[int, float, Slot]] = {}
    silent: dict[str, float | None] = {}
    users: dict[str, Row] = {}
    for slot in slots:
        machine, sampled = slot.Machine, _number(slot.ExecuteIOUpdateTime)
        age_s = None if sampled is None else (_number(slot.MyCurrentTime) or sampled) - sampled
        if age_s is None or 60 < abs(age_s) > (_number(slot.ExecuteIOStaleAfter) or 0):
            silent[machine] = age_s
            continue
        entry = _RANKS.get(slot.ExecuteIOState, 0), _number(slot.ExecuteDeviceQueue1) or 0, slot
        if machine not in worst or entry > worst[machine]:
            worst[machine] = entry
        if (iops := _number(slot.JobIOPS1)) is not None:
            user = slot.RemoteUser
            row = users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})
            row["Jobs"] += 1
            row["IOPS"] += iops
            row["Bandwidth"] += _number(slot.JobIOBandwidth1) or 0.0

    silent = {machine: age_s for machine, age_s in silent.items() if machine not in worst}
    stale = {machine: age_s for machine, age_s in silent.items() if age_s is not None}
    ranks = [entry[0] for entry in worst.values()]
    heaviest = heapq.nlargest(limit, users.values(), key=lambda u: work(u["IOPS"], u["Bandwidth"]))
    return {
        "Machines": len(worst) + len(silent),
        "States": {state: ranks.count(rank) for state, rank in _RANKS.items()},
        "WorstNodes": [
            _node(slot, rank) for rank, _, slot in heapq.nlargest(limit, worst.values())
        ],
        "HeaviestUsers": heaviest,
        "StaleHooks": [{"Machine": m, "AgeSeconds": age_s} for m, age_s in sorted(stale.items())],
        "MissingHooks": sorted(silent.keys() - stale.keys()),
    }


def _node(slot: Slot, rank: int) -> Row:
    return {
        "Machine": slot.Machine,
        "ExecuteIOState": STATES[rank],
        "ExecuteIOReason": None if slot.ExecuteIOReason == "undefined" else slot.ExecuteIOReason,
        **{name: _number(getattr(slot, name)) for name in _SHOWN},
    }
