"""The pool's view: one query, with a projection.

condor_status makes it, while we load what draws the answer. With the bindings the two could
not overlap, and 10,000 machines took 1.6 to 1.8 times as long as condor_status alone.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence

from condor_io_hook.common.errors import Problem

TIMEOUT_S = 8


class SlotQuery:
    def __init__(self, pool: str | None, constraint: str, attributes: Sequence[str]) -> None:
        self._columns = len(attributes)
        command = ["condor_status", *(["-pool", pool] if pool else []), "-constraint", constraint]
        try:
            self._process = subprocess.Popen(
                [*command, "-sort", "none", "-af:t", *attributes],
                stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                env={**os.environ, "_CONDOR_QUERY_TIMEOUT": str(TIMEOUT_S)}, errors="replace",
            )  # fmt: skip
        except FileNotFoundError:
            raise Problem("pool needs HTCondor's condor_status, which is not in PATH") from None

    def slots(self) -> list[list[str]]:
        """A machine that puts tabs or line breaks in its values can garble only rows of text."""
        output, errors = self._process.communicate()
        if self._process.returncode:
            raise Problem("the collector does not answer: " + " ".join(errors.split())[:200])
        rows = (line.split("\t", self._columns - 1) for line in output.split("\n"))
        return [row for row in rows if len(row) == self._columns]
