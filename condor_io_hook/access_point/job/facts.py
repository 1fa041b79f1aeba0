"""What a job's ad and its slot's say of its I/O, and the advice that those figures support."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from typing import Any

from condor_io_hook.access_point import job_ads
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.text import short
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.queries import Pool
from condor_io_hook.node.publish.freshness import LARGEST, STALE, TIMES, Hook, hook_at

IDLE, RUNNING, HELD = "Idle", "Running", "Held"
_STATUSES = {1: IDLE, 2: RUNNING, 3: "Removed", 4: "Completed", 5: HELD, 6: RUNNING, 7: "Suspended"}
SMALL_REQUEST_BYTES, MANY_IOPS = 32 << 10, 10
LARGE_SHARE = 10  # percent of the disk's load

Facts = dict[str, Any]  # as in the JSON


def value(ad: Any, name: str, kind: Any) -> Any:
    """Return an attribute, or None if it is of another type. Anyone can put anything in an ad."""
    try:
        found: Any = ad.eval(name) if name in ad else None
    except Exception:  # some bindings raise, each its own kind, on an attribute that names itself
        return None
    if kind is float:
        return found if type(found) in (int, float) and abs(found) < LARGEST else None
    return found if type(found) is kind else None


def plain(ad: Any, names: Iterable[str]) -> dict[str, Any]:
    """Return these attributes as the tools' JSON has them."""
    part = classad.ClassAd({name: ad.lookup(name) for name in names if name in ad})
    try:
        return {name.lower(): each for name, each in json.loads(part.printJson()).items()}
    except ValueError:
        return {}


def job_id(job: Any) -> str:
    return f"{value(job, 'ClusterId', int)}.{value(job, 'ProcId', int)}"


def status(job: Any) -> str:
    return _STATUSES.get(value(job, "JobStatus", int), "Unknown")


def hook_of(slot: Any) -> Hook:
    return hook_at(*(str(value(slot, name, float)) for name in TIMES))


def facts_of(job: Any, slot: Any) -> Facts:
    """The slot's ad is the newer one. `slot` is an empty one for a job that does not run."""
    hook = hook_of(slot) if slot else Hook()
    now = {} if hook.health == STALE else slot
    figures = plain(job, job_ads.TOTALS if status(job) == RUNNING else job_ads.OF_A_RUN)
    usage = job_ads.usage_of({**figures, **plain(slot, job_ads.TOTALS)})
    seconds, _, requests, size = usage.measured or (None,) * 4

    def first(*found: float | None) -> float | None:
        return next((number for number in found if number is not None), None)

    def latest(name: str) -> float | None:
        return first(value(slot, name, float), value(job, name, float))

    def rate(name: str, total: float | None) -> float | None:
        """The mean stays true of the time that a stale hook has measured."""
        mean = total / seconds if seconds and total is not None else None
        return first(value(now, f"{name}1", float), latest(f"{name}AverageUsage"), mean)

    return {
        "JobId": job_id(job),
        "User": value(job, "User", str),
        "Status": status(job),
        "Slot": value(job, "RemoteHost", str) or value(job, "LastRemoteHost", str),
        "HoldReason": value(job, "HoldReason", str) if status(job) == HELD else None,
        "IOPS": rate("JobIOPS", requests),
        "Bandwidth": rate("JobIOBandwidth", size),
        "RunSeconds": usage.run_s or None,
        "MeasuredSeconds": seconds,
        "Bytes": usage.least_bytes if seconds or usage.least_bytes else None,
        "UnmeasuredBytes": usage.unmeasured_bytes,
        "PeakShare": latest("JobIOShareUsage"),
        "DiskIOPS": value(now, "ExecuteDeviceIOPS1", float),
        "DiskBandwidth": value(now, "ExecuteDeviceBandwidth1", float),
        "DiskState": value(now, "ExecuteIOState", str),
        "NodeHasUnmeasuredJobs": bool(value(now, "ExecuteIOUnmeasuredJobs", int)),
        "ThrottledSeconds": latest("JobIOThrottledUsage"),
        "ShortOfMemorySeconds": latest("JobIOShortOfMemoryUsage"),
        "Eviction": value(job, "JobIOEvictionUsage", str),
        **hook.as_json(),
    }


@functools.cache
def _admits(pool: Pool) -> bool:
    try:
        return any(pool.slots('member("admit", ExecuteIOEnforcing)', most=1))
    except Problem:
        return False


@functools.cache
def _limits_own_jobs(pool: Pool) -> bool:
    return "iohookownjobs" in pool.schedds_knob("JOB_TRANSFORM_NAMES").lower()


def advice_for(job: Any, facts: Facts, pool: Pool) -> list[str]:
    """More memory would end the I/O, so that advice stands alone."""
    if facts["ShortOfMemorySeconds"]:
        asked = value(job, "RequestMemory", float)
        return [
            "Raise request_memory" + (f" above {asked:.0f} MB" if asked else "") + ". For "
            f"{facts['ShortOfMemorySeconds']:.0f} s the job read the same files again and again, "
            "since they did not fit into its memory."
        ]
    advice, iops, size = [], facts["IOPS"] or 0, facts["Bandwidth"]
    acted_on = facts["ThrottledSeconds"] or facts["Eviction"]
    heavy = acted_on or (iops >= MANY_IOPS and (facts["PeakShare"] or 0) >= LARGE_SHARE)
    if heavy and iops >= MANY_IOPS and size and size / iops < SMALL_REQUEST_BYTES:
        advice.append(
            f"Read and write in larger pieces. Its requests average {short(size / iops, 'B')}, "
            "and a disk moves 128 kB in about the same time."
        )
    is_known = value(job, "UsingLotsOfDiskIOPS", bool) or value(job, "ExpectedIOPS", float)
    if heavy and not is_known and _admits(pool):
        advice.append(
            "Submit such jobs with +UsingLotsOfDiskIOPS = True. Nodes can then tell them from "
            "your other jobs, which need not wait behind them."
        )
    if acted_on and "MaxOwnJobsPerMachine" not in job and _limits_own_jobs(pool):
        advice.append("Spread them over more nodes with +MaxOwnJobsPerMachine = 3.")
    return advice
