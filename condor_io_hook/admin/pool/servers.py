"""Who swamps which file server: the nodes' load on each, added up from their ads."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable
from urllib.parse import unquote

from condor_io_hook.admin.pool import columns as at
from condor_io_hook.admin.pool.users import Row
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.states import STATES, TROUBLED
from condor_io_hook.node.publish.freshness import number
from condor_io_hook.node.publish.shared_attributes import SHARED_REASON, SHARED_STATE

_LOADS = {"IOPS": "iops", "IOPSMetadata": "metadata", "Bandwidth": "bandwidth"}


def _weighted(row: Row) -> float:
    return weighted_iops(row["IOPS"], row["Bandwidth"])


def _amount(text: str) -> float:
    return max(0.0, number(text) or 0.0)


def servers(nodes: Iterable[at.Slot], limit: int) -> list[Row]:
    """Take fresh ads, the newest last.

    A machine's startds all see its whole load, but each names only the users of its own jobs.
    """
    by_server: dict[str, dict[str, tuple[Row, dict[str, str]]]] = {}
    for ad in nodes:
        for entry in re.findall(r'"(server=[^"]*)"', ad[at.SERVERS]):
            words = dict(word.partition("=")[::2] for word in entry.split())
            node = {
                "Machine": ad[at.MACHINE],
                "State": words["state"] if words.get("state") in STATES else STATES[0],
                **{key: _amount(words.get(word, "")) for key, word in _LOADS.items()},
            }
            clients = by_server.setdefault(unquote(words["server"]), {})
            parts = dict(re.findall(r"([^,:]+):([^,]*)", words.get("users", "")))
            _, earlier = clients.get(ad[at.MACHINE], (node, {}))
            clients[ad[at.MACHINE]] = node, {**earlier, **parts}
    rows = (_server(name, list(clients.values()), limit) for name, clients in by_server.items())
    return heapq.nlargest(limit, rows, lambda row: (row["State"] in TROUBLED, _weighted(row)))


def _server(name: str, clients: list[tuple[Row, dict[str, str]]], limit: int) -> Row:
    nodes = [node for node, _ in clients]
    total = {key: sum(node[key] for node in nodes) for key in _LOADS}
    whole, users = _weighted(total) or 1.0, dict[str, Row]()
    for node, parts in clients:
        node["Percent"] = 100 * _weighted(node) / whole
        left = 100.0
        for user, text in parts.items():
            percent = min(left, _amount(text))
            left -= percent
            row = users.setdefault(user, {"User": unquote(user), "Nodes": 0, "Percent": 0.0})
            row["Nodes"] += 1
            row["Percent"] += node["Percent"] * percent / 100
    states = [node["State"] for node in nodes]
    return {
        "Server": name,
        "State": max(states, key=STATES.index),
        "States": {state: states.count(state) for state in STATES},
        **total,
        "HeaviestNodes": heapq.nlargest(limit, nodes, _weighted),
        "LikelyUsers": heapq.nlargest(limit, users.values(), lambda row: row["Percent"]),
    }


def troubled(nodes: Iterable[at.Slot]) -> list[Row]:
    found = sorted(
        {ad[at.MACHINE]: ad for ad in nodes if ad[at.SHARED_STATE] in TROUBLED}.values(),
        key=lambda ad: (-STATES.index(ad[at.SHARED_STATE]), ad[at.MACHINE]),
    )
    return [
        {
            "Machine": ad[at.MACHINE],
            SHARED_STATE.name: ad[at.SHARED_STATE],
            SHARED_REASON.name: ad[at.SHARED_REASON],
        }
        for ad in found
    ]
