"""What pool --disks prints. A named disk has a whole line, so that grep finds it."""

from __future__ import annotations

from typing import Any

from condor_io_hook.admin.pool.disks import NO_MODEL, TOO_FEW
from condor_io_hook.admin.pool.peers import FEWEST_DISKS
from condor_io_hook.admin.pool.slots import Row
from condor_io_hook.common.terminal import console, plain, table
from condor_io_hook.node.publish.sentences import some

_COLUMNS = "MODEL*|STACK*|DISKS|UNKNOWN|STALE|USUAL\nMS|SLOW\nABOVE|OVER-\nLOADED"
_NOT_COMPARED = {
    TOO_FEW: f"Too few peers to compare (a group needs {FEWEST_DISKS} known disks)",
    NO_MODEL: "Not compared, since the model is unknown",
}


def _ms(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _percent(value: float | None) -> str:
    return "-" if value is None else "<1%" if value < 1 else f"{value:.0f}%"


def _kind(row: Row) -> str:
    return f"{row['Model'] or NO_MODEL} ({row['Stack'] or 'no disk'})"


def _where(disk: Row) -> str:
    return f"{disk['Machine']} {disk['Device'] or '(no disk)'}"


def _how_slow(disk: Row) -> str:
    facts = [f"{_ms(disk['Latency'])} ms"] if disk["Latency"] else []
    if disk["SlowerThanPeers"]:
        facts.append(f"{disk['TimesUsual']:.1f} times its peers")
    if disk["Decline"]:
        facts.append(f"{disk['Decline']:.1f} times its own best")
    return ", ".join(facts)


def _group(group: Row) -> list[object]:
    return [
        group["Model"] or "unknown",
        group["Stack"] or "no disk",
        *(group[count] for count in ("Disks", "Unknown", "Stale")),
        _ms(group["UsualLatency"]),
        _ms(group["SlowAbove"]),
        _percent(group["OverloadedPercent"]),
    ]


def show(summary: dict[str, Any], limit: int) -> None:
    out, groups, slow = console(), summary["Groups"], summary["SlowDisks"]
    compared = sum(g["Disks"] - g["Unknown"] - g["Stale"] for g in groups if not g["NotCompared"])
    disks = f"{summary['Disks']} disk{'' if summary['Disks'] == 1 else 's'}"
    out.print(f"{disks}: {compared} compared with their peers, {len(slow)} slow")
    if groups:
        out.print("", table(_COLUMNS, map(_group, groups)), sep="")
    sections = {
        "Slow disks:": [f"{_where(disk)}: {_how_slow(disk)}; {_kind(disk)}" for disk in slow],
        "Most overloaded in about the last day:": [
            f"{_where(disk)}: {_percent(disk['OverloadedPercent'])} of the time; {_kind(disk)}"
            for disk in summary["MostOverloaded"]
        ],
    }
    for title, lines in sections.items():
        if lines:
            out.print("", title, *(plain(f"  {line}") for line in lines), sep="\n", soft_wrap=True)
    lists = {
        **{
            title: [_kind(group) for group in groups if group["NotCompared"] == why]
            for why, title in _NOT_COMPARED.items()
        },
        "Latency not known": [_where(disk) for disk in summary["UnknownDisks"]],
        "Stale hook": [_where(disk) for disk in summary["StaleDisks"]],
        "No hook": summary["MissingHooks"],
    }
    for title, names in lists.items():
        if names:
            out.print("", plain(f"{title}: {some(names, limit)}"), sep="\n")
