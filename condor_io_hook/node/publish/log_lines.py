"""The lines for syslog: only what has changed."""

from __future__ import annotations

from condor_io_hook.common.text import printable
from condor_io_hook.node.health.states import TROUBLED
from condor_io_hook.node.publish import sentences
from condor_io_hook.node.report import DirectoryReport, Report


class ChangeLog:
    def __init__(self) -> None:
        self._said: dict[tuple[str, str], object] = {}
        self._troubles: dict[str, str] = {}

    def news(self, report: Report) -> list[str]:
        lines = (
            f"{directory.storage.directory}: {line}"
            for directory in report.directories
            for line in self.news_of(directory)
        )
        return list(map(printable, (*lines, *self.news_of_shared(report))))

    def news_of_shared(self, report: Report) -> list[str]:
        """Only trouble and its end are news: mounts come and go, and are busy now and then."""
        if not report.shared:
            self._troubles = {}
            return []
        from condor_io_hook.node.publish.shared_sentences import path_reason

        paths = reversed(report.shared.paths)
        # A connection's busiest mount speaks for the others.
        now = {path.storage.directory if path.is_named else path.cause: path for path in paths}
        states = {name: path.state for name, path in now.items()}
        before, self._troubles = self._troubles, {n: s for n, s in states.items() if s in TROUBLED}
        return [
            f"shared storage is {state}: {path_reason(now[name])}"
            for name, state in states.items()
            if self._troubles.get(name) != before.get(name)
        ]

    def news_of(self, directory: DirectoryReport) -> list[str]:
        said, name, state = self._said, directory.storage.directory, directory.state
        problem = sentences.problems(directory)
        topics: dict[str, tuple[object, str]] = {
            "problem": (problem or None, problem or "no problem remains")
        }
        if state != said.get((name, "state")):
            topics["state"] = state, f"{state}: {sentences.reason(directory)}"
        topics.update(directory.decided.topics if directory.decided else {})
        lines = []
        for topic, (value, line) in topics.items():
            if value != said.get((name, topic)):
                said[name, topic] = value
                lines.append(line)
        return lines
