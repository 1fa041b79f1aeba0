"""What the learner makes of the ads of jobs and slots."""

from __future__ import annotations

from typing import NamedTuple

from condor_io_hook.access_point.job_ads import (
    MIB,
    OF_A_RUN,
    TOTALS,
    Ad,
    JobId,
    number,
    text,
    usage_of,
)
from condor_io_hook.access_point.learner.kinds import Load, Run

STATEMENT = "ExpectedIOPS", "ExpectedIOBandwidth"
MARK = "ExpectedIOLearned"  # repeats what we have set, so that an owner's later change shows
TAG = "UsingLotsOfDiskIOPS"
IN_THE_QUEUE = *STATEMENT, MARK, TAG, "JobStatus", "JobMaterializeNextProcId", "RemoteHost"
IN_THE_HISTORY = (
    *OF_A_RUN, "JobCurrentStartDate", "JobStatus", "LastJobStatus", "ExitCode", "ExitBySignal",
)  # fmt: skip
IN_A_SLOT = *TOTALS, "JobId", "JobStart", "Name"

IDLE, REMOVED, COMPLETED, HELD = 1, 3, 4, 5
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


def queued(ad: Ad, kind: str) -> Queued:
    iops, bandwidth = stated = [ad.get(name.lower()) for name in STATEMENT]
    told = None
    if type(iops) is int and type(bandwidth) is int and text(ad, MARK) == f"{iops} {bandwidth}":
        told = Load(iops, bandwidth)
    is_tagged = ad.get(TAG.lower()) not in (None, False)  # an expression may be true on any node
    return Queued(
        kind=kind,
        is_waiting=number(ad, "JobStatus") in (IDLE, HELD),
        is_its_owners=is_tagged or (not told and stated != [None, None]),
        told=told,
        is_materialised="jobmaterializenextprocid" in ad,
    )


def has_succeeded(ad: Ad) -> bool:
    """One that stays in the queue after its end is removed from there."""
    statuses = number(ad, "JobStatus"), number(ad, "LastJobStatus")
    has_ended = statuses[0] == COMPLETED or statuses == (REMOVED, COMPLETED)
    return has_ended and number(ad, "ExitCode") == 0 and ad.get("exitbysignal") is not True


def run_of(job: JobId, ad: Ad) -> Run | None:
    """The ad is its slot's, or the history's. A job that failed may not have done its work."""
    usage = usage_of(ad)
    seconds, waited_s, requests, size = usage.measured or (0, 0, 0, 0)
    if usage.unmeasured_bytes:  # no request is much larger than a MiB
        seconds, size = max(seconds, usage.run_s), usage.least_bytes
        requests += usage.unmeasured_bytes / MIB
    if not seconds or (seconds < LEAST_S and not usage.run_s):
        return None
    unhindered_s = max(seconds - waited_s, 0.01)
    if waited_s >= NOTHING_BUT_IO * seconds and requests >= seconds:
        unhindered_s = max(requests, size / MIB) / ALL_OF_ANY_DISK
    return Run(
        *job,
        started=int(number(ad, "JobCurrentStartDate") or number(ad, "JobStart") or 0),
        is_whole=usage.is_nearly_whole and has_succeeded(ad),
        seconds=round(seconds),
        iops=round(requests / unhindered_s, 1),
        bandwidth=round(size / unhindered_s),
    )
