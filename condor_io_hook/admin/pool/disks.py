"""From the collector's slot ads to the pool's disks by model, and those that stand out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import mean
from typing import Any, NamedTuple

from condor_io_hook.admin.pool.peers import CLEARLY, FEWEST_DISKS, Peers
from condor_io_hook.admin.pool.slots import Row
from condor_io_hook.node.publish.freshness import FRESH, MISSING, STALE, TIMES, hook_at, number

# The model is last, since it is free text.
ATTRIBUTES = (
    "Machine", "Name", *TIMES, "ExecuteDeviceBestLatency", "ExecuteDeviceDecline",
    "ExecuteIOOverloadedPercent", "ExecuteIODevices", "ExecuteDeviceSlowest", "ExecuteDeviceStack",
    "ExecuteDeviceModel",
)  # fmt: skip
CONSTRAINT = "DynamicSlot =!= true"  # a dynamic slot only repeats what its parent says
TOO_FEW, NO_MODEL = "too few peers", "unknown model"  # why a group's disks are not compared
_POSSIBLE_MS = 1e-6, 1e6


class _Disk(NamedTuple):
    """One storage, with the figures of its slowest disk. None is unknown."""

    machine: str
    startd: str
    devices: str | None
    device: str | None
    model: str | None
    stack: str | None
    health: str | None
    sent: float  # when the startd made the ad
    latency_ms: float | None = None  # today
    decline: float | None = None
    overloaded_percent: float | None = None

    def row(self, **more: object) -> Row:
        where = {"Machine": self.machine, "Device": self.device}
        return {**where, "Model": self.model, "Stack": self.stack, **more}


def _text(text: str) -> str | None:
    return None if text in ("undefined", "error") else " ".join(text.split()) or None


def _within(text: str, least: float, most: float) -> float | None:
    found = number(text)
    return found if found is not None and least <= found <= most else None


def _disk(slot: Sequence[str]) -> _Disk:
    machine, name, now, updated, stale_after, best, declined, overloaded, *texts = slot
    devices, slowest, stack, model = map(_text, texts)
    count = devices.count(",") + 1 if devices else 0
    disk = _Disk(
        machine=machine,
        startd=name.partition("@")[2],
        devices=devices,
        device=slowest or devices,
        model=model,
        stack=stack or {0: None, 1: "1 disk"}.get(count, f"{count} disks"),
        health=hook_at(now, updated, stale_after).health,
        sent=number(now) or 0,
    )
    if disk.health != FRESH:
        return disk
    best_ms, decline = _within(best, *_POSSIBLE_MS), _within(declined, 1, 1e6)
    # An overload under 1% is not in the ad. Nor is any, from a release that knows no disks.
    was_calm = overloaded == "undefined" and (stack or model or best_ms)
    return disk._replace(
        latency_ms=best_ms and best_ms * (decline or 1),
        decline=decline,
        overloaded_percent=0.0 if was_calm else _within(overloaded, 0, 100),
    )


def _one_for_each_storage(slots: Iterable[Sequence[str]]) -> list[_Disk]:
    """The newest ad speaks for a startd. Of startds that share a storage, one that knows it."""
    storages: dict[tuple[str, str], dict[str, _Disk]] = {}
    for disk in sorted(map(_disk, slots), key=lambda disk: disk.sent):
        storages.setdefault((disk.machine, disk.devices or ""), {})[disk.startd] = disk

    def worth(disk: _Disk) -> tuple[bool, bool, bool, float]:
        return disk.health == FRESH, disk.health == STALE, bool(disk.latency_ms), disk.sent

    return [max(startds.values(), key=worth) for _, startds in sorted(storages.items())]


def _group(disks: list[_Disk]) -> Row:
    latencies = [disk.latency_ms for disk in disks if disk.latency_ms]
    overloads = [disk.overloaded_percent for disk in disks if disk.overloaded_percent is not None]
    stale = sum(disk.health == STALE for disk in disks)
    peers = Peers.of(latencies) if latencies else None
    why_not = NO_MODEL if not disks[0].model else TOO_FEW if len(latencies) < FEWEST_DISKS else None
    return {
        "Model": disks[0].model,
        "Stack": disks[0].stack,
        "Disks": len(disks),
        "Unknown": len(disks) - len(latencies) - stale,
        "Stale": stale,
        "UsualLatency": peers.usual_ms if peers else None,
        "Spread": peers.spread if peers and not why_not else None,
        "SlowAbove": peers.slow_above_ms if peers and not why_not else None,
        "NotCompared": why_not,
        "OverloadedPercent": mean(overloads) if overloads else None,
    }


def _slow(disks: list[_Disk], group: Row) -> Iterable[Row]:
    for disk in disks:
        compared = disk.latency_ms and group["SlowAbove"]
        is_slower = disk.latency_ms > group["SlowAbove"] if compared else None
        has_declined = (disk.decline or 1) >= CLEARLY
        if is_slower or has_declined:
            yield disk.row(
                Latency=disk.latency_ms,
                TimesUsual=disk.latency_ms / group["UsualLatency"] if compared else None,
                SlowerThanPeers=is_slower,
                Decline=disk.decline if has_declined else None,
            )


def summarize(slots: Iterable[Sequence[str]], limit: int) -> dict[str, Any]:
    """`limit` shortens only the list of overloaded disks. Every slow disk is named."""
    storages = _one_for_each_storage(slots)
    disks = [disk for disk in storages if disk.health != MISSING]
    kinds: dict[tuple[str, str], list[_Disk]] = {}
    for disk in disks:
        kinds.setdefault((disk.model or "", disk.stack or ""), []).append(disk)
    groups, slow = [], []
    for _, members in sorted(kinds.items(), key=lambda kind: (-len(kind[1]), kind[0])):
        groups.append(_group(members))
        slow += list(_slow(members, groups[-1]))
    slow.sort(key=lambda row: -max(row["TimesUsual"] or 0, row["Decline"] or 0))
    overloaded = [disk for disk in disks if disk.overloaded_percent]
    overloaded.sort(key=lambda disk: -(disk.overloaded_percent or 0))
    return {
        "Disks": len(disks),
        "Groups": groups,
        "SlowDisks": slow,
        "MostOverloaded": [
            disk.row(Device=disk.devices, OverloadedPercent=disk.overloaded_percent)
            for disk in overloaded[:limit]
        ],
        "UnknownDisks": [d.row() for d in disks if d.health == FRESH and not d.latency_ms],
        "StaleDisks": [disk.row() for disk in disks if disk.health == STALE],
        "MissingHooks": sorted({d.machine for d in storages} - {d.machine for d in disks}),
    }
