"""A line for each minute of a pool."""

import copy

from benchmarks.model.node import Books


class Trace:
    def __init__(self):
        self._before = {}

    def __call__(self, pool):
        nodes = " | ".join(map(self._minute_of, pool.nodes))
        print(f"{pool.seconds // 60:4} min {pool.waiting:4} waiting | {nodes}")

    def _minute_of(self, node):
        now, before = copy.copy(node.books), self._before.get(node, Books())
        self._before[node] = now
        minute = Books(requests=now.requests - before.requests, slowed=now.slowed - before.slowed)
        room = node.hook.values.get("ExecuteIORoom") if node.hook else None
        return (
            f"{len(node.running):3} running, busy {(now.busy_s - before.busy_s) / 60:4.0%}, "
            f"slowdown {minute.slowdown:4.1f}{'' if room is None else f', room {room:4.0f}%'}"
        )
