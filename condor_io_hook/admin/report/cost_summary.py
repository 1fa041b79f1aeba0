"""What the defences cost over a report's span, with the method of each figure."""

from __future__ import annotations

from condor_io_hook.defences.costs import Cost

HEADER = ["", "Counted", "Estimate, while that defence was off", "Method"]


def as_hours(cost: Cost, known: bool = True) -> dict[str, float | None]:
    """`known` is whether any time of the span has samples."""
    keys = (
        "OverloadedHours", "IdleCoreHours", "ThrottledJobHours", "EvictedCoreHours",
        "EstimatedIdleCoreHours", "EstimatedThrottledJobHours", "EstimatedEvictedCoreHours",
    )  # fmt: skip
    return {key: round(seconds / 3600, 4) if known else None for key, seconds in zip(keys, cost)}


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:.{2 if seconds < 36000 else 0}f}"


def rows(cost: Cost, holes_s: float = 0.0, known: bool = True) -> list[list[str]]:
    def hours(seconds: float, of: str = "", before: str = "") -> str:
        return f"{before}{_hours(seconds)} {of}hours" if known else "unknown"

    method = "What happened in this time is unknown. The figures below leave it out."
    holes = [["Time without samples", f"{_hours(holes_s)} hours", "", method]] if holes_s else []
    return [
        *holes,
        ["Time overloaded", hours(cost.overloaded), "", "What the defences are there to lower."],
        ["Left idle by admission", hours(cost.idle_cores, "core-", before="at most "),
         hours(cost.would_idle_cores, "core-"),
         "Idle cores while some kind of job was refused, and for a minute after. The node cannot "
         "see whether such a job was waiting. "
         "The estimate adds the cores of the heavy jobs above the ceiling."],
        ["Throttled", hours(cost.throttled_jobs, "job-"), hours(cost.would_throttle_jobs, "job-"),
         "Each job's time under a limit. The estimate is the heavy jobs' time in an overload that "
         "jobs caused."],
        ["Lost to eviction", hours(cost.evicted_cores, "core-"),
         hours(cost.would_evict_cores, "core-"),
         "The run of each job that was named, times its cores, as if it kept no checkpoint. The "
         "estimate is low, since a job that stays keeps the next from being named."],
    ]  # fmt: skip
