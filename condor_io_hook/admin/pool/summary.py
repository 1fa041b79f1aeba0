"""From the collector's slot ads to the worst nodes, the heaviest users and the silent hooks."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Any

from condor_io_hook.admin.pool import servers as pool_servers
from condor_io_hook.admin.pool.slots import Row, Slot
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.states import STATES
from condor_io_hook.node.publish.freshness import FRESH, Hook, hook_at, number

_FIGURES = (
    "ExecuteIOLoad1", "ExecuteIOPS1", "ExecuteIOBandwidth1", "ExecuteDeviceLatency1",
    "ExecuteDeviceQueue1", "ExecuteIOSlowdown1",
)  # fmt: skip
_LOADS = {
    "IOPS": ("ExecuteIOPS1", "JobIOPS1"),
    "Bandwidth": ("ExecuteIOBandwidth1", "JobIOBandwidth1"),
}
_RANKS = {state: rank for rank, state in enumerate(STATES)}
_YEAR_9000 = 2.2e11  # a later time cannot be shown as a date


def _hook(slot: Slot) -> Hook:
    return hook_at(slot.MyCurrentTime, slot.ExecuteIOUpdateTime, slot.ExecuteIOStaleAfter)


def _badness(slot: Slot) -> tuple[int, float, float]:
    rank = _RANKS.get(slot.ExecuteIOState, 0)
    fullness = number(slot.ExecuteIOLoad1) or number(slot.ExecuteIOSlowdown1)
    return rank, fullness or 0, number(slot.ExecuteDeviceQueue1) or 0


def _newness(slot: Slot) -> tuple[object, ...]:
    return number(slot.MyCurrentTime) or 0, number(slot.ExecuteIOUpdateTime) or 0, _badness(slot)


def summarize(slots: Iterable[Iterable[str]], limit: int) -> dict[str, Any]:
    """A node's ads are of different ages. Only the newest speaks for a startd's storage."""
    storages: dict[tuple[str, str, str], list[Slot]] = {}
    for slot in map(Slot._make, slots):
        startd = slot.Name.partition("@")[2]
        storages.setdefault((slot.Machine, startd, slot.ExecuteIODevices), []).append(slot)

    worst: dict[str, tuple[tuple[int, float, float], Slot]] = {}
    stale: dict[str, float] = {}
    missing: set[str] = set()
    fresh: list[tuple[Slot, list[Slot]]] = []
    for (machine, _, _), ads in storages.items():
        newest = max(ads, key=_newness) if ads[1:] else ads[0]
        health, age_s = _hook(newest)
        if health == FRESH:
            fresh.append((newest, [ad for ad in ads if ad is newest or _hook(ad).health == FRESH]))
            badness = _badness(newest)
            if machine not in worst or badness > worst[machine][0]:
                worst[machine] = badness, newest
        elif age_s is None:
            missing.add(machine)
        else:
            stale[machine] = age_s

    users, unattributed = _credit(fresh)
    with_shared = (newest for newest, _ in fresh if newest.SharedIOState != "undefined")
    nodes = sorted(with_shared, key=lambda ad: number(ad.ExecuteIOUpdateTime) or 0)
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
        "UnmeasuredJobs": _set_on_nodes(fresh, "ExecuteIOUnmeasuredJobs", "Jobs"),
        "Paused": _set_on_nodes(fresh, "ExecuteIOPausedUntil", "Until"),
        "Servers": pool_servers.servers(nodes, limit),
        "SharedStorageInTrouble": pool_servers.troubled(nodes),
    }


def _set_on_nodes(storages: list[tuple[Slot, list[Slot]]], name: str, key: str) -> list[Row]:
    texts = ((ad.Machine, getattr(ad, name)) for ad, _ in storages)
    values = ((machine, number(text)) for machine, text in texts if text != "undefined")
    found = {machine: int(value) for machine, value in values if value and 0 < value < _YEAR_9000}
    return [{"Machine": machine, key: value} for machine, value in sorted(found.items())]


def _node(slot: Slot, rank: int) -> Row:
    return {
        "Machine": slot.Machine,
        "ExecuteIOState": STATES[rank],
        "ExecuteIOReason": None if slot.ExecuteIOReason == "undefined" else slot.ExecuteIOReason,
        **{name: number(getattr(slot, name)) for name in _FIGURES},
    }


def _credit(storages: Iterable[tuple[Slot, list[Slot]]]) -> tuple[list[Row], Row]:
    """Take each storage's newest ad and all its ads. Return the users' loads, and what is left.

    Only eight jobs have figures, in ads that can be five minutes older, so they may explain little.
    Where they add up to more than their storage's own figure, they are scaled down to it.
    """
    users: dict[str, Row] = {}
    left: Row = {"IOPS": None, "Bandwidth": None}

    def row(user: str) -> Row:
        return users.setdefault(user, {"User": user, "Jobs": 0, "IOPS": 0.0, "Bandwidth": 0.0})

    for newest, slots in storages:
        jobs = [slot for slot in slots if number(slot.JobIOPS1) is not None]
        for job in jobs:
            row(job.RemoteUser)["Jobs"] += 1
        for key, (of_node, of_job) in _LOADS.items():
            whole, explained = number(getattr(newest, of_node)), 0.0
            if jobs:
                loads = [max(0.0, number(getattr(job, of_job)) or 0.0) for job in jobs]
                explained = sum(loads)
                too_much = whole is not None and 0 < explained > whole
                scale = max(0.0, whole or 0.0) / explained if too_much else 1
                for job, load in zip(jobs, loads):
                    users[job.RemoteUser][key] += load * scale
            if whole is not None:
                left[key] = (left[key] or 0.0) + max(0.0, whole - explained)
    return list(users.values()), left
