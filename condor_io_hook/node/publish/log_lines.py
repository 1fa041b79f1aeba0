"""The lines for syslog: only what has changed."""

from __future__ import annotations

from condor_io_hook.common.text import printable
from condor_io_hook.node.health.states import STALLED, TROUBLED
from condor_io_hook.node.publish import sentences
from condor_io_hook.node.publish.limits import describe
from condor_io_hook.node.publish.shared_sentences import path_reason
from condor_io_hook.node.report import DirectoryReport, Report


class ChangeLog:
    def __init__(self) -> None:
        self._said: dict[tuple[str, str], object] = {}
        self._troubles: dict[str, str] = {}

    def news(self, report: Report) -> list[str]:
        lines = (
            f"{directory.storage.directory}: {line}"
            for directory in report.directories
            for line in self.news_of(report, directory)
        )
        return list(map(printable, (*lines, *self.news_of_shared(report))))

    def news_of_shared(self, report: Report) -> list[str]:
        """Only trouble and its end are news: mounts come and go, and are busy now and then."""
        paths = reversed(report.shared.paths if report.shared else ())
        # A server's busiest mount speaks for the others.
        now = {path.storage.directory if path.is_named else path.server: path for path in paths}
        states = {name: path.assessment.state for name, path in now.items()}
        before, self._troubles = self._troubles, {n: s for n, s in states.items() if s in TROUBLED}
        return [
            f"shared storage is {state}: {path_reason(now[name])}"
            for name, state in states.items()
            if self._troubles.get(name) != before.get(name)
        ]

    def news_of(self, report: Report, directory: DirectoryReport) -> list[str]:
        problem, state = sentences.problems(directory), directory.state
        topics = {
            "problem": (problem or None, problem or "no problem remains"),
            "state": (state, f"{state}: {sentences.reason(directory)}"),
            "pause": (directory.paused_until, _pause(directory.paused_until)),
            "throttle": _throttle(report, directory),
            **_defences(directory),
        }
        lines = []
        for topic, (value, line) in topics.items():
            if value != self._said.get((directory.storage.directory, topic)):
                self._said[directory.storage.directory, topic] = value
                lines.append(line)
        return lines


def _pause(until: int | None) -> str:
    return sentences.paused(until) if until else "the pause has ended"


def _throttle(report: Report, directory: DirectoryReport) -> tuple[object, str]:
    governed = report.sample.governed
    if governed and directory.throttled:
        return "does", f"the governor: {'; '.join(describe(governed.limits))}"
    if directory.would_throttle:
        return "would", "would throttle the heavy jobs"
    return None, "the governor: no job is held back" if governed else "has no job to throttle"


def _defences(directory: DirectoryReport) -> dict[str, tuple[object, str]]:
    """Return for each defence what must change for a new line, and that line."""

    def verb(defence: str, does: str, would: str) -> str:
        return does if defence in directory.settings.enforcing else f"would {would}"

    (heavy, ceiling), victim = directory.decisions.heavy, directory.decisions.victim
    full = directory.decisions.heavy.room == 0
    stalled = "the disk" if directory.state == STALLED else directory.stalled_path
    hold = f"{verb('admit', 'holds', 'hold')} back heavy jobs: {heavy} run, of {ceiling} allowed"
    evict = victim and f"{verb('evict', 'evicts', 'evict')} {victim}: {sentences.reason(directory)}"
    drain = f"{verb('drain', 'starts', 'start')} no job until {stalled} works again"
    return {
        "admit": (ceiling, hold) if full else (None, "has room for heavy jobs"),
        "evict": (victim, evict or "has no job to evict"),
        "drain": (True, drain) if stalled else (None, "takes jobs again"),
    }
