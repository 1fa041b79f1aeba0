"""The tables of pool."""

from __future__ import annotations

from typing import Any

from condor_io_hook.common.terminal import STATE_STYLES, console, plain, table
from condor_io_hook.common.text import local, short
from condor_io_hook.node.health.states import OVERLOADED, STALLED
from condor_io_hook.node.publish.sentences import some

_SHOWN = "ExecuteIOLoad1", "ExecuteIOSlowdown1", "ExecuteIOPS1", "ExecuteIOBandwidth1"


def _server(server: dict[str, Any]) -> list[object]:
    nodes = [f"{n['Machine']} {n['Percent']:.0f}%" for n in server["HeaviestNodes"][:3]]
    users = [f"{u['User']} {u['Percent']:.0f}%" for u in server["LikelyUsers"][:3]]
    states, state = server["States"], server["State"]
    return [
        server["Server"],
        plain(state, STATE_STYLES.get(state, "")),
        f"{states[state]}/{sum(states.values())}",
        *(short(server[key]) for key in ("IOPS", "IOPSMetadata", "Bandwidth")),
        f"likely {', '.join(users)}; " * bool(users) + ", ".join(nodes),
    ]


def show(summary: dict[str, Any], limit: int) -> None:
    out = console()
    stale = [f"{row['Machine']} ({row['AgeSeconds']:.0f} s)" for row in summary["StaleHooks"]]
    counts = {
        **summary["States"],
        "stale": len(stale),
        "without the hook": len(summary["MissingHooks"]),
    }
    listed = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    machines = f"{summary['Machines']} machine{'s' * (summary['Machines'] != 1)}"
    out.print(plain(f"{machines}: {listed}" if listed else machines))
    nodes = [
        [
            node["Machine"],
            plain(state, STATE_STYLES[state]),
            *(short(node[name]) for name in _SHOWN),
            node["ExecuteIOReason"] or "-",
        ]
        for node in summary["WorstNodes"]
        if (state := node["ExecuteIOState"]) in (OVERLOADED, STALLED)
    ]
    users = [
        [u["User"], u["Jobs"], short(u["IOPS"]), short(u["Bandwidth"])]
        for u in summary["HeaviestUsers"]
    ]
    rest = summary.get("UnattributedLoad", {})
    if (rest.get("IOPS") or 0) >= 1:
        users.append(["(light jobs, or owner unknown)", "-", *map(short, rest.values())])
    servers = list(map(_server, summary["Servers"]))
    troubled = [
        [machine, plain(state, STATE_STYLES[state]), reason]
        for machine, state, reason in map(dict.values, summary["SharedStorageInTrouble"][:limit])
    ]
    for columns, rows in (
        ("WORST NODES<28|STATE<10|LOAD|SLOWDOWN|IOPS|B/S|REASON*", nodes),
        ("HEAVIEST USERS<40|JOBS THAT STAND OUT|IOPS|B/S", users),
        ("NFS SERVER<24|STATE<10|NODES|IOPS|METADATA|B/S|MOSTLY FROM*", servers),
        ("OTHER STORAGE IN TROUBLE<28|STATE<10|REASON*", troubled),
    ):
        if rows:
            out.print("", table(columns, rows), sep="")
    lists = {
        "Stale hook": stale,
        "No hook": summary["MissingHooks"],
        "Jobs of unknown load": [
            f"{n['Machine']} ({n['Jobs']})" for n in summary["UnmeasuredJobs"]
        ],
        "Paused": [f"{n['Machine']} (until {local(n['Until'])})" for n in summary["Paused"]],
    }
    for title, names in lists.items():
        if names:
            out.print("", plain(f"{title}: {some(names, limit)}"), sep="\n")
