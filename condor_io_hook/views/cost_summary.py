"""What the defences cost over a report's span, with the method of each figure."""

from __future__ import annotations

from condor_io_hook.policy.costs import Cost

HEADER = ["", "Counted", "Estimate, while that defence was off", "Method"]


def as_hours(cost: Cost) -> dict[str, float]:
    keys = (
        "OverloadedHours", "IdleCoreHours", "ThrottledJobHours", "EvictedCoreHours",
        "EstimatedIdleCoreHours", "EstimatedThrottledJobHours", "EstimatedEvictedCoreHours",
    )  # fmt: skip
    return {key: round(seconds / 3600, 4) for key, seconds in zip(keys, cost)}


def rows(cost: Cost) -> list[list[str]]:
    def hours(seconds: float, of: str = "") -> str:
        return f"{seconds / 3600:.{2 if seconds < 36000 else 0}f} {of}hours"

    return [
        ["Time overloaded", hours(cost.overloaded), "", "What the defences are there to lower."],
        ["Left idle by admission", f"at most {hours(cost.idle_cores, 'core-')}",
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
