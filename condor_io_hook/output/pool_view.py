"""The tables of pool."""

from __future__ import annotations

from typing import Any

from condor_io_hook.output.terminal import STATE_STYLES, console, plain, table
from condor_io_hook.output.text import short


def _some(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")


def show(summary: dict[str, Any], limit: int) -> None:
    out = console()
    stale = [f"{row['Machine']} ({row['AgeSeconds']:.0f} s)" for row in summary["StaleHooks"]]
    counts = {
        **summary["States"],
        "stale": len(stale),
        "without the hook": len(summary["MissingHooks"]),
    }
    listed = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    out.print(plain(f"{summary['Machines']} machines" + (f": {listed}" if listed else "")))
    nodes = [
        [
            node["Machine"],
            plain(node["ExecuteIOState"], STATE_STYLES.get(node["ExecuteIOState"], "")),
            *(short(node[name]) for name in ("ExecuteIOPS1", "ExecuteIOBandwidth1")),
            node["ExecuteIOReason"] or "-",
        ]
        for node in summary["WorstNodes"]
    ]
    users = [
        [u["User"], u["Jobs"], short(u["IOPS"]), short(u["Bandwidth"])]
        for u in summary["HeaviestUsers"]
    ]
    for columns, rows in (
        ("WORST NODES<28|STATE<10|IOPS|B/S|REASON*", nodes),
        ("HEAVIEST USERS<40|JOBS THAT STAND OUT|IOPS|B/S", users),
    ):
        if rows:
            out.print("", table(columns, rows), sep="")
    for title, names in ("Stale hook", stale), ("No hook", summary["MissingHooks"]):
        if names:
            out.print("", plain(f"{title}: {_some(names, limit)}"), sep="\n")
