"""The pool at a glance. It exits 1 if a node is in trouble or a hook is stale."""

from __future__ import annotations

import argparse
import gc
import json
from typing import Any

from condor_io_hook.condor.collector import query_slots
from condor_io_hook.condor.config_files import SHARE
from condor_io_hook.model.pool import summarize
from condor_io_hook.model.states import OVERLOADED, STALLED
from condor_io_hook.output.terminal import STATE_STYLES, console, plain, table
from condor_io_hook.output.text import short

LAYOUT = SHARE / "io-hook.cpf"


def _some(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")


def _show(summary: dict[str, Any], limit: int) -> None:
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


def main(arguments: argparse.Namespace) -> int:
    if arguments.layout:
        print(json.dumps({"Layout": str(LAYOUT)}) if arguments.json else LAYOUT)
        return 0
    gc.disable()  # thousands of ads, no cycles, and the process ends with them
    summary = summarize(query_slots(arguments.pool), arguments.limit)
    if arguments.json:
        print(json.dumps(summary))
    else:
        _show(summary, arguments.limit)
    return int(
        any((summary["States"][OVERLOADED], summary["States"][STALLED], summary["StaleHooks"]))
    )
