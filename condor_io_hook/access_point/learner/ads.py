"""What we read from the ads of jobs and slots. An owner can put anything into most attributes."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from condor_io_hook.access_point.learner import programs
from condor_io_hook.access_point.learner.kinds import MIB, Load, Run

Ad = Mapping[str, Any]  # by lower-case name
JobId = tuple[int, int]

STATEMENT = "ExpectedIOPS", "ExpectedIOBandwidth"
MARK = "ExpectedIOLearned"  # repeats what we have set, so that an owner's later change shows
TOTALS = "JobIOMeasuredUsage", "JobIOWaitUsage", "JobIORequestsUsage", "JobIOBytesUsage"
OF_A_KIND = "ClusterId", "ProcId", "User", *programs.ATTRIBUTES
IN_THE_QUEUE = (
    *OF_A_KIND, *STATEMENT, MARK, "JobStatus", "UsingLotsOfDiskIOPS", "JobMaterializeNextProcId",
    "RemoteHost",
)  # fmt: skip
IN_THE_HISTORY = (
    *OF_A_KIND,
    *TOTALS,
    "JobCurrentStartDate",
    "JobStatus",
    "ExitCode",
    "CommittedTime",
)
IN_A_SLOT = *TOTALS, "JobId", "JobStart", "Name"

IDLE, RUNNING, COMPLETED, HELD = 1, 2, 4, 5
LEAST_S = 10  # before that, a job that runs has shown only how it starts
# Of a job that waits for so much of its time, we know only that it wants more. It is taken to make
# so many requests, or move so many MiB, in a second.
NOTHING_BUT_IO, ALL_OF_ANY_DISK = 0.9, 1 << 15


class Queued(NamedTuple):
    kind: str
    is_waiting: bool
    is_its_owners: bool  # it is tagged, or states a load that is not from us
    told: Load | None
    is_materialised: bool


def number(ad: Ad, name: str) -> float | None:
    value: float = ad.get(name.lower(), -1)
    return value if type(value) in (int, float) and 0 <= value < 1e20 else None


def text(ad: Ad, name: str) -> str:
    value = ad.get(name.lower())
    return value[:400] if isinstance(value, str) else ""


def job_id(ad: Ad) -> JobId:
    return int(number(ad, "ClusterId") or 0), int(number(ad, "ProcId") or 0)


def kind_of(ad: Ad) -> str:
    """The schedd sets User, and no owner can change it."""
    user = text(ad, "User").replace("\n", "?")
    return sys.intern(f"{user}\n{programs.program_of(ad)}")


def queued(ad: Ad) -> Queued:
    iops, bandwidth = stated = [ad.get(name.lower()) for name in STATEMENT]
    told = None
    if type(iops) is int and type(bandwidth) is int and text(ad, MARK) == f"{iops} {bandwidth}":
        told = Load(iops, bandwidth)
    is_tagged = ad.get("usinglotsofdiskiops") in (True, 1)
    return Queued(
        kind=kind_of(ad),
        is_waiting=number(ad, "JobStatus") in (IDLE, HELD),
        is_its_owners=not told and (is_tagged or stated != [None, None]),
        told=told,
        is_materialised="jobmaterializenextprocid" in ad,
    )


def run_in_history(ad: Ad) -> Run | None:
    """A job that failed may have done none of its work. One that was removed was cut short."""
    if number(ad, "ExitCode"):
        return None
    is_covered = (number(ad, TOTALS[0]) or 0) + LEAST_S >= (number(ad, "CommittedTime") or 0) / 3
    has_ended = number(ad, "JobStatus") == COMPLETED and is_covered
    return run_of(job_id(ad), ad, number(ad, "JobCurrentStartDate"), has_ended)


def run_of(job: JobId, ad: Ad, started: float | None, has_ended: bool) -> Run | None:
    seconds, waited_s, requests, size = (number(ad, name) for name in TOTALS)
    if not (seconds and started) or waited_s is None or requests is None or size is None:
        return None
    if seconds < LEAST_S and not has_ended:
        return None
    unhindered_s = max(seconds - waited_s, 0.01)
    if waited_s >= NOTHING_BUT_IO * seconds and requests >= seconds:
        unhindered_s = max(requests, size / MIB) / ALL_OF_ANY_DISK
    iops, bandwidth = round(requests / unhindered_s, 1), round(size / unhindered_s)
    return Run(*job, int(started), has_ended, round(seconds), iops, bandwidth)
