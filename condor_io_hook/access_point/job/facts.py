"""What a job's ad and its slot's say of its I/O, and the advice that those figures support."""

from __future__ import annotations

from typing import Any

from condor_io_hook.access_point.job.matching import value
from condor_io_hook.common.text import short
from condor_io_hook.node.publish import attributes as rows
from condor_io_hook.node.publish.freshness import STALE, TIMES, Hook, hook_at

IDLE, RUNNING, HELD = "Idle", "Running", "Held"
_STATUSES = {1: IDLE, 2: RUNNING, 3: "Removed", 4: "Completed", 5: HELD, 6: RUNNING, 7: "Suspended"}
SMALL_REQUEST_BYTES, MANY_IOPS = 32 << 10, 10
LARGE_SHARE = 10  # percent of the disk's load

Facts = dict[str, Any]  # as in the JSON


def job_id(job: Any) -> str:
    return f"{value(job, 'ClusterId', int)}.{value(job, 'ProcId', int)}"


def status(job: Any) -> str:
    return _STATUSES.get(value(job, "JobStatus", int), "Unknown")


def facts_of(job: Any, slot: Any) -> Facts:
    """The slot's ad is the newer one. `slot` is an empty one for a job that does not run."""
    hook = hook_at(*(str(value(slot, name, float)) for name in TIMES)) if slot else Hook()
    now = {} if hook.health == STALE else slot

    def load(recent: str, mean: str, total: str) -> float | None:
        """The mean of the job's run stays true of the time that a stale hook has measured."""
        found = value(now, f"{recent}1", float)
        amount, seconds = latest(total), latest(rows.JOB_MEASURED.name)
        of_totals = amount / seconds if amount is not None and seconds else None
        return next((rate for rate in (found, latest(mean), of_totals) if rate is not None), None)

    def latest(name: str) -> float | None:
        found = (value(ad, name, float) for ad in (slot, job))
        return next((number for number in found if number is not None), None)

    facts = {
        "JobId": job_id(job),
        "User": value(job, "User", str),
        "Status": status(job),
        "Slot": value(job, "RemoteHost", str) or value(job, "LastRemoteHost", str),
        "HoldReason": value(job, "HoldReason", str) if status(job) == HELD else None,
        "IOPS": load(rows.JOB_IOPS.name, rows.JOB_MEAN_IOPS.name, rows.JOB_REQUESTS.name),
        "Bandwidth": load(
            rows.JOB_BANDWIDTH.name, rows.JOB_MEAN_BANDWIDTH.name, rows.JOB_BYTES.name
        ),
        "PeakShare": latest(rows.JOB_PEAK_SHARE.name),
        "DiskIOPS": value(now, f"{rows.DEVICE_IOPS.name}1", float),
        "DiskBandwidth": value(now, f"{rows.DEVICE_BANDWIDTH.name}1", float),
        "DiskState": value(now, rows.STATE.name, str),
        "NodeHasUnmeasuredJobs": bool(value(now, rows.UNMEASURED.name, int)),
        "ThrottledSeconds": latest(rows.JOB_THROTTLED.name),
        "ShortOfMemorySeconds": latest(rows.JOB_SHORT_OF_MEMORY.name),
        "Eviction": value(job, rows.JOB_EVICTION.name, str),
        **hook.as_json(),
    }
    return {**facts, "Advice": _advice(facts, job)}


def _advice(facts: Facts, job: Any) -> list[str]:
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
    if heavy and not is_known:
        advice.append(
            "Submit such jobs with +UsingLotsOfDiskIOPS = True. Nodes then start only as many as "
            "their disk can serve, and your other jobs do not wait behind them."
        )
    if acted_on and value(job, "MaxOwnJobsPerMachine", float) is None:
        advice.append("Spread them over more nodes with +MaxOwnJobsPerMachine = 3.")
    return advice
