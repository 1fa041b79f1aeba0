"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Any

from condor_io_hook.admin.pool import columns as at
from condor_io_hook.admin.pool import servers as pool_servers
from condor_io_hook.admin.pool.columns import ATTRIBUTES, CONSTRAINT, SHOWN
from condor_io_hook.admin.pool.columns import SLOWDOWN_NAME as SLOWDOWN
from condor_io_hook.admin.pool.users import Row, credit
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.states import STATES
from condor_io_hook.node.publish import attributes as rows
from condor_io_hook.node.publish.freshness import FRESH, hook_at, number

__all__ = ["ATTRIBUTES", "CONSTRAINT", "SHOWN", "SLOWDOWN", "Row", "summarize"]

_RANKS = {state: rank for rank, state in enumerate(STATES)}
_YEAR_9000 = 2.2e11  # a later time cannot be shown as a date


def _is_fresh(slot: at.Slot) -> bool:
    return hook_at(slot[at.NOW], slot[at.UPDATED], slot[at.STALE_AFTER]).health == FRESH


def _badness(slot: at.Slot) -> tuple[int, float, float]:
    rank = _RANKS.get(slot[at.STATE], 0)
    fullness = number(slot[at.LOAD]) or number(slot[at.SLOWDOWN])
    return rank, fullness or 0, number(slot[at.QUEUE]) or 0


def _newness(slot: at.Slot) -> tuple[object, ...]:
    return number(slot[at.NOW]) or 0, number(slot[at.UPDATED]) or 0, _badness(slot)


def summarize(slots: Iterable[at.Slot], limit: int) -> dict[str, Any]:
    """A node's ads are of different ages. Only the newest speaks for a startd's storage."""
    storages: dict[tuple[str, str, str], list[at.Slot]] = {}
    for slot in slots:
        startd = slot[at.NAME].partition("@")[2]
        storages.setdefault((slot[at.MACHINE], startd, slot[at.DEVICES]), []).append(slot)

    worst: dict[str, tuple[tuple[int, float, float], at.Slot]] = {}
    stale: dict[str, float] = {}
    missing: set[str] = set()
    fresh: list[tuple[at.Slot, list[at.Slot]]] = []
    for (machine, _, _), ads in storages.items():
        newest = max(ads, key=_newness) if ads[1:] else ads[0]
        health, age_s = hook_at(newest[at.NOW], newest[at.UPDATED], newest[at.STALE_AFTER])
        if health == FRESH:
            fresh.append((newest, [ad for ad in ads if ad is newest or _is_fresh(ad)]))
            badness = _badness(newest)
            if machine not in worst or badness > worst[machine][0]:
                worst[machine] = badness, newest
        elif age_s is None:
            missing.add(machine)
        else:
            stale[machine] = age_s

    users, unattributed = credit(fresh)
    with_shared = (newest for newest, _ in fresh if newest[at.SHARED_STATE] != "undefined")
    nodes = sorted(with_shared, key=lambda ad: number(ad[at.UPDATED]) or 0)
    ranks = [badness[0] for badness, _ in worst.values()]
    return {
        "Machines": len(missing.union(worst, stale)),
        "States": {state: ranks.count(rank) for state, rank in _RANKS.items()},
        "WorstNodes": [
            _node(slot, badness[0]) for badness, slot in heapq.nlargest(limit, worst.values())
        ],
        "HeaviestUsers": heapq.nlargest(
            limit, users, key=lambda user: weighted_iops(user["IOPS"], user["Bandwidth"])
        ),
        "UnattributedLoad": unattributed,
        "StaleHooks": [{"Machine": m, "AgeSeconds": age_s} for m, age_s in sorted(stale.items())],
        "MissingHooks": sorted(missing.difference(worst, stale)),
        "UnmeasuredJobs": _set_on_nodes(fresh, at.UNMEASURED, "Jobs"),
        "Paused": _set_on_nodes(fresh, at.PAUSED_UNTIL, "Until"),
        "Servers": pool_servers.servers(nodes, limit),
        "SharedStorageInTrouble": pool_servers.troubled(nodes),
    }


def _set_on_nodes(
    storages: list[tuple[at.Slot, list[at.Slot]]], column: int, key: str
) -> list[Row]:
    values = (
        (ad[at.MACHINE], number(ad[column])) for ad, _ in storages if ad[column] != "undefined"
    )
    found = {machine: int(value) for machine, value in values if value and 0 < value < _YEAR_9000}
    return [{"Machine": machine, key: value} for machine, value in sorted(found.items())]


def _node(slot: at.Slot, rank: int) -> Row:
    texts = dict(zip(ATTRIBUTES, slot))
    return {
        "Machine": slot[at.MACHINE],
        rows.STATE.name: STATES[rank],
        rows.REASON.name: None if slot[at.REASON] == "undefined" else slot[at.REASON],
        **{name: number(texts[name]) for name in (at.LOAD_NAME, *SHOWN, SLOWDOWN)},
    }
