"""The pool's view: one query, with a projection.

condor_status makes it, while we load what draws the answer. With the bindings the two could
not overlap, and 10,000 machines took 1.6 to 1.8 times as long as condor_status alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from condor_io_hook.condor.tools import Tool

SILENCE_S, LONGEST_S = 8, 180


class SlotQuery:
    def __init__(self, pool: str | None, constraint: str, attributes: Sequence[str]) -> None:
        self._columns = len(attributes)
        where = ["-pool", pool] if pool else []
        self._tool = Tool(
            "condor_status",
            *where,
            *("-constraint", constraint, "-sort", "none", "-af:t", *attributes),
            whom="the collector",
            timeout_s=LONGEST_S,
            knobs={"QUERY_TIMEOUT": str(SILENCE_S)},
        )

    def slots(self) -> list[list[str]]:
        """A machine that puts tabs or line breaks in its values can garble only rows of text."""
        rows = (line.split("\t", self._columns - 1) for line in self._tool.text().split("\n"))
        return [row for row in rows if len(row) == self._columns]
