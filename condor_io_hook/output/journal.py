"""The lines for syslog: only what has changed."""

from __future__ import annotations

from condor_io_hook.model.report import Report
from condor_io_hook.output.text import printable


class Journal:
    def __init__(self) -> None:
        self._said: dict[tuple[str, str], object] = {}

    def news(self, report: Report) -> list[str]:
        lines = []
        for storage, values, _ in report.directories:
            problem, state = values["ExecuteIOProblem"], values["ExecuteIOState"]
            topics = {
                "problem": (problem or None, problem or "no problem remains"),
                "state": (state, f"{state}: {values['ExecuteIOReason']}"),
            }
            for topic, (value, line) in topics.items():
                if value != self._said.get((storage.directory, topic)):
                    self._said[storage.directory, topic] = value
                    lines.append(printable(f"{storage.directory}: {line}"))
        return lines
