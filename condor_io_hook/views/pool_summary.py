"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import functools
import heapq
import math
from collections.abc import Iterable, Sequence
from typing import Any

from condor_io_hook.measure.rates import weighted_iops
from condor_io_hook.publish import attributes as rows
from condor_io_hook.verdict.states import OVERLOADED, STATES

Row = dict[str, Any]

SHOWN = tuple(f"{row.name}1" for row in (rows.IOPS, rows.BANDWIDTH, rows.LATENCY, rows.QUEUE))
SLOWDOWN = f"{rows.SLOWDOWN.name}1"
# A slot is these, as condor_status prints them. Any machine can put anything in its ad.
ATTRIBUTES = (
    "Machine", "MyCurrentTime", rows.UPDATE_TIME.name, rows.STALE_AFTER.name, rows.STATE.name,
    *SHOWN, "RemoteUser", f"{rows.JOB_IOPS.name}1", f"{rows.JOB_BANDWIDTH.name}1", SLOWDOWN,
    rows.UNMEASURED.name, rows.PAUSED_UNTIL.name, rows.DEVICES.name, rows.REASON.name,
)  # fmt: skip
_UPDATED, _IOPS, _BYTES, _QUEUE, _USER, _JOB_IOPS, _JOB_BYTES = 2, 5, 6, 8, 9, 10, 11
_SLOWDOWN, _UNMEASURED, _PAUSED, _DEVICES = range(12, 16)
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
    storages: dict[tuple[str, str], list[Sequence[str]]] = {}  # their slots with a job's figures
    own: dict[tuple[str, str], Sequence[str]] = {}  # each storage's latest ad
    for slot in slots:
        machine, now, updated, stale_after, state = slot[:5]
        sampled = _number(updated)
        age_s = None if sampled is None else (_number(now) or sampled) - sampled
        if age_s is None or 60 < abs(age_s) > (_number(stale_after) or 0):
            silent[machine] = age_s
            continue
        entry = (
            _RANKS.get(state, 0),
            (_number(slot[_SLOWDOWN]) or 1, _number(slot[_QUEUE]) or 0),
            slot,
        )
        if machine not in worst or entry > worst[machine]:
            worst[machine] = entry
        storage = machine, slot[_DEVICES]
        if storage not in own or updated > own[storage][_UPDATED]:
            own[storage] = slot
        if slot[_JOB_IOPS] != "undefined":
            storages.setdefault(storage, []).append(slot)

    users = _users((own[storage], jobs) for storage, jobs in storages.items())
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
            _node(slot, rank)
            for rank, _, slot in heapq.nlargest(limit, worst.values())
            if rank >= _RANKS[OVERLOADED]
        ],
        "HeaviestUsers": heaviest,
        "StaleHooks": [{"Machine": m, "AgeSeconds": age_s} for m, age_s in sorted(stale.items())],
        "MissingHooks": sorted(silent.keys() - stale.keys()),
        "UnmeasuredJobs": _set_on_nodes(own, _UNMEASURED, "Jobs"),
        "Paused": _set_on_nodes(own, _PAUSED, "Until"),
    }


def _set_on_nodes(own: dict[tuple[str, str], Sequence[str]], column: int, key: str) -> list[Row]:
    texts = ((machine, ad[column]) for (machine, _), ad in own.items() if ad[column] != "undefined")
    found = {machine: int(number) for machine, text in texts if (number := _number(text))}
    return [{"Machine": machine, key: number} for machine, number in sorted(found.items())]


def _users(storages: Iterable[tuple[Sequence[str], list[Sequence[str]]]]) -> dict[str, Row]:
    """A young job's average covers less time than its node's, and its ad may be older.

    So where the jobs add up to more than their storage's own figure, they are scaled down to it.
    """
    users: dict[str, Row] = {}
    for own, slots in storages:
        jobs = [slot for slot in slots if _number(slot[_JOB_IOPS]) is not None]
        for slot in jobs:
            new = {"User": slot[_USER], "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0}
            users.setdefault(slot[_USER], new)["Jobs"] += 1
        for key, of_node, of_job in ("IOPS", _IOPS, _JOB_IOPS), ("Bandwidth", _BYTES, _JOB_BYTES):
            loads = [max(0.0, _number(slot[of_job]) or 0.0) for slot in jobs]
            whole = _number(own[of_node])
            scale = (
                max(0.0, whole) / sum(loads) if whole is not None and 0 < sum(loads) > whole else 1
            )
            for slot, load in zip(jobs, loads):
                users[slot[_USER]][key] += load * scale
    return users


def _node(slot: Sequence[str], rank: int) -> Row:
    texts = dict(zip(ATTRIBUTES, slot))
    reason = texts[rows.REASON.name]
    return {
        "Machine": texts["Machine"],
        rows.STATE.name: STATES[rank],
        rows.REASON.name: None if reason == "undefined" else reason,
        **{name: _number(texts[name]) for name in (*SHOWN, SLOWDOWN)},
    }
