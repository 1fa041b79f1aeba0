"""Who swamps which file server: the nodes' load on each, added up from their ads."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable
from urllib.parse import unquote

from condor_io_hook.admin.pool.slots import Row, Slot
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.states import STATES, TROUBLED
from condor_io_hook.node.publish.freshness import number

_LOADS = {"IOPS": "iops", "IOPSMetadata": "metadata", "Bandwidth": "bandwidth"}


def _weighted(row: Row) -> float:
    return weighted_iops(row["IOPS"], row["Bandwidth"])


def _amount(text: str) -> float:
    return max(0.0, number(text) or 0.0)


def _of_one_ad(ad: Slot) -> dict[str, tuple[Row, dict[str, float]]]:
    """Return the node's row and its users' loads, by server. It can have several connections."""
    found: dict[str, tuple[Row, dict[str, float]]] = {}
    for entry in re.findall(r'"(server=[^"]*)"', ad.SharedIOServers):
        words = dict(word.partition("=")[::2] for word in entry.split())
        idle = {"Machine": ad.Machine, "State": STATES[0], **dict.fromkeys(_LOADS, 0.0)}
        node, users = found.setdefault(unquote(words["server"]), (idle, {}))
        if words.get("state") in STATES:
            node["State"] = max(node["State"], words["state"], key=STATES.index)
        load = {key: _amount(words.get(word, "")) for key, word in _LOADS.items()}
        node.update((key, node[key] + amount) for key, amount in load.items())
        for user, percent in re.findall(r"([^,:]+):([^,]*)", words.get("users", "")):
            users[user] = users.get(user, 0.0) + _weighted(load) * _amount(percent) / 100
    return found


def servers(nodes: Iterable[Slot], limit: int) -> list[Row]:
    """Take fresh ads, the newest last.

    A machine's startds all see its whole load, but each names only the users of its own jobs.
    """
    by_server: dict[str, dict[str, tuple[Row, dict[str, float]]]] = {}
    for ad in nodes:
        for name, (node, parts) in _of_one_ad(ad).items():
            clients = by_server.setdefault(name, {})
            _, earlier = clients.get(ad.Machine, (node, {}))
            clients[ad.Machine] = node, {**earlier, **parts}
    rows = (_server(name, list(clients.values()), limit) for name, clients in by_server.items())
    return heapq.nlargest(limit, rows, lambda row: (row["State"] in TROUBLED, _weighted(row)))


def _server(name: str, clients: list[tuple[Row, dict[str, float]]], limit: int) -> Row:
    nodes = [node for node, _ in clients]
    total = {key: sum(node[key] for node in nodes) for key in _LOADS}
    whole, users = _weighted(total) or 1.0, dict[str, Row]()
    for node, parts in clients:
        node["Percent"] = 100 * _weighted(node) / whole
        left = _weighted(node)
        for user, claimed in parts.items():
            load = min(left, claimed)
            left -= load
            row = users.setdefault(user, {"User": unquote(user), "Nodes": 0, "Percent": 0.0})
            row["Nodes"] += 1
            row["Percent"] += 100 * load / whole
    states = [node["State"] for node in nodes]
    return {
        "Server": name,
        "State": max(states, key=STATES.index),
        "States": {state: states.count(state) for state in STATES},
        **total,
        "HeaviestNodes": heapq.nlargest(limit, nodes, _weighted),
        "LikelyUsers": heapq.nlargest(limit, users.values(), lambda row: row["Percent"]),
    }


def troubled(nodes: Iterable[Slot]) -> list[Row]:
    found = sorted(
        {ad.Machine: ad for ad in nodes if ad.SharedIOState in TROUBLED}.values(),
        key=lambda ad: (-STATES.index(ad.SharedIOState), ad.Machine),
    )
    return [
        {name: getattr(ad, name) for name in ("Machine", "SharedIOState", "SharedIOReason")}
        for ad in found
    ]
