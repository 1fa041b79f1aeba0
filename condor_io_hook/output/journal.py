"""The lines for syslog: only what has changed."""

from __future__ import annotations

from condor_io_hook.model.report import DirectoryReport, Report, Values
from condor_io_hook.output.limits import describe
from condor_io_hook.output.text import printable


class Journal:
    def __init__(self) -> None:
        self._said: dict[tuple[str, str], object] = {}

    def news(self, report: Report) -> list[str]:
        return [
            printable(f"{directory.storage.directory}: {line}")
            for directory in report.directories
            for line in self.news_of(report, directory)
        ]

    def news_of(self, report: Report, directory: DirectoryReport) -> list[str]:
        values = directory.values
        problem, state = values["ExecuteIOProblem"], values["ExecuteIOState"]
        topics = {
            "problem": (problem or None, str(problem or "no problem remains")),
            "state": (state, f"{state}: {values['ExecuteIOReason']}"),
            "throttle": _throttle(report, directory),
            **_defences(values),
        }
        lines = []
        for topic, (value, line) in topics.items():
            if value != self._said.get((directory.storage.directory, topic)):
                self._said[directory.storage.directory, topic] = value
                lines.append(line)
        return lines


def _throttle(report: Report, directory: DirectoryReport) -> tuple[object, str]:
    governed = report.sample.governed
    if governed and directory.values["ExecuteIOThrottled"]:
        return "does", f"the governor: {'; '.join(describe(governed.limits))}"
    if directory.would_throttle:
        return "would", "would throttle the heavy jobs"
    return None, "the governor: no limit is felt" if governed else "has no job to throttle"


def _defences(values: Values) -> dict[str, tuple[object, str]]:
    """Return for each defence what must change for a new line, and that line."""
    on = values["ExecuteIOEnforcing"]

    def verb(defence: str, does: str, would: str) -> str:
        return does if isinstance(on, tuple) and defence in on else f"would {would}"

    heavy, ceiling, victim = (
        values[f"ExecuteIO{name}"] for name in ("HeavyJobs", "JobCeiling", "Victim")
    )
    full = isinstance(heavy, int) and isinstance(ceiling, int) and heavy >= ceiling
    hold = f"{verb('admit', 'holds', 'hold')} back heavy jobs: {heavy} run, of {ceiling} allowed"
    evict = f"{verb('evict', 'evicts', 'evict')} {victim}: {values['ExecuteIOReason']}"
    stalled = values["ExecuteIOState"] == "Stalled"
    drain = f"{verb('drain', 'starts', 'start')} no job until the disk works again"
    return {
        "admit": (ceiling, hold) if full else (None, "has room for heavy jobs"),
        "evict": (victim, evict if victim else "has no job to evict"),
        "drain": (True, drain) if stalled else (None, "takes jobs again"),
    }
