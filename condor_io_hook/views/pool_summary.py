"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import functools
import heapq
import math
from collections.abc import Iterable, Sequence
from typing import Any

from condor_io_hook.measure.rates import weighted_iops
from condor_io_hook.publish import attributes as rows
from condor_io_hook.verdict.states import STATES

Row = dict[str, Any]

SHOWN = tuple(f"{row.name}1" for row in (rows.IOPS, rows.BANDWIDTH, rows.LATENCY, rows.QUEUE))
SLOWDOWN = f"{rows.SLOWDOWN.name}1"
# A slot is these, as condor_status prints them. Any machine can put anything in its ad.
ATTRIBUTES = (
    "Machine", "MyCurrentTime", rows.UPDATE_TIME.name, rows.STALE_AFTER.name, rows.STATE.name,
    *SHOWN, "RemoteUser", f"{rows.JOB_IOPS.name}1", f"{rows.JOB_BANDWIDTH.name}1", SLOWDOWN,
    rows.REASON.name,
)  # fmt: skip
# Of the dynamic slots, only those of jobs that stand out say anything new.
CONSTRAINT = f"DynamicSlot =!= true || {rows.JOB_IOPS.name}1 =!= undefined"
_RANKS = {state: rank for rank, state in enumerate(STATES)}


@functools.lru_cache(maxsize=4096)  # a pool's times and limits repeat
def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def summarize(slots: Iterable[Sequence[str]], limit: int) -> dict[str, Any]:
    worst: dict[str, tuple[int, tuple[float, float], Sequence[str]]] = {}
    silent: dict[str, float | None] = {}
    users: dict[str, Row] = {}
    for slot in slots:
        machine, now, updated, stale_after, state = slot[:5]
        queue, user, job_iops, job_bytes, slowdown = slot[8:13]
        sampled = _number(updated)
        age_s = None if sampled is None else (_number(now) or sampled) - sampled
        if age_s is None or 60 < abs(age_s) > (_number(stale_after) or 0):
            silent[machine] = age_s
            continue
        entry = _RANKS.get(state, 0), (_number(slowdown) or 1, _number(queue) or 0), slot
        if machine not in worst or entry > worst[machine]:
            worst[machine] = entry
        if (iops := _number(job_iops)) is not None:
            row = users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})
            row["Jobs"] += 1
            row["IOPS"] += iops
            row["Bandwidth"] += _number(job_bytes) or 0.0

    silent = {machine: age_s for machine, age_s in silent.items() if machine not in worst}
    stale = {machine: age_s for machine, age_s in silent.items() if age_s is not None}
    ranks = [entry[0] for entry in worst.values()]
    heaviest = heapq.nlargest(
        limit, users.values(), key=lambda u: weighted_iops(u["IOPS"], u["Bandwidth"])
    )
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


def _node(slot: Sequence[str], rank: int) -> Row:
    texts = dict(zip(ATTRIBUTES, slot))
    reason = texts[rows.REASON.name]
    return {
        "Machine": texts["Machine"],
        rows.STATE.name: STATES[rank],
        rows.REASON.name: None if reason == "undefined" else reason,
        **{name: _number(texts[name]) for name in (*SHOWN, SLOWDOWN)},
    }
