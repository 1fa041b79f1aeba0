"""What the defences do, or would do, in words."""

from __future__ import annotations

from condor_io_hook.defences.eviction import Choice
from condor_io_hook.defences.limits import describe
from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.node.health.states import STALLED
from condor_io_hook.node.publish import sentences
from condor_io_hook.node.sample import Governed, Sample


def eviction_reason(choice: Choice) -> str:
    reason = (
        f"Chosen for eviction from {choice.slot}: jobs had overloaded its scratch disk for "
        f"{choice.overloaded_s:.0f} s, and this one did {choice.share:.0%} of the I/O."
    )
    if choice.short_of_memory:
        reason += " It was short of memory, and so reread its files: raise request_memory."
    return reason


def _pause(until: int | None) -> str:
    return sentences.paused(until) if until else "the pause has ended"


def _throttle(governed: Governed | None, outcome: Outcome) -> tuple[object, str]:
    if governed and outcome.report.throttled:
        return "does", f"the governor: {'; '.join(describe(governed.limits))}"
    if outcome.would_throttle:
        return "would", "would throttle the heavy jobs"
    return None, "the governor: no job is held back" if governed else "has no job to throttle"


def topics(sample: Sample, outcome: Outcome) -> dict[str, tuple[object, str]]:
    """Return for each defence what must change for a new line, and that line."""
    directory, decisions = outcome.report, outcome.decisions

    def verb(defence: str, does: str, would: str) -> str:
        return does if defence in directory.settings.enforcing else f"would {would}"

    room, victim = decisions.room, decisions.victim
    heavy, full = (room.heavy_jobs, room.is_full) if room else (0, False)
    stalled = "the disk" if directory.state == STALLED else directory.stalled_path
    hold = f"{verb('admit', 'holds', 'hold')} back heavy jobs: {heavy} run, and no more fit"
    evict = victim and f"{verb('evict', 'evicts', 'evict')} {victim}: {sentences.reason(directory)}"
    drain = f"{verb('drain', 'starts', 'start')} no job until {stalled} works again"
    return {
        "pause": (directory.paused_until, _pause(directory.paused_until)),
        "throttle": _throttle(sample.governed, outcome),
        "admit": (True, hold) if full else (None, "has room for heavy jobs"),
        "evict": (victim, evict or "has no job to evict"),
        "drain": (True, drain) if stalled else (None, "takes jobs again"),
    }
