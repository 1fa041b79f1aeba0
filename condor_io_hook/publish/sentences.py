"""A report's causes and problems, in words. They are made last, and no code looks inside one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from condor_io_hook.report import DirectoryReport, JobReport, Lack
from condor_io_hook.verdict.states import BUSY, HEALTHY, STALLED, UNKNOWN

if TYPE_CHECKING:
    from condor_io_hook.sample import Claim
    from condor_io_hook.verdict.disk import Recent
    from condor_io_hook.verdict.storage import Cause

_HOLDS = "holds requests and has finished none"
_LACKS = {
    Lack.GOVERNOR: "governor: {detail}",
    Lack.FAULT: "{directory} {detail}",
    Lack.JOB_IO: "{detail}: figures are the device's",
    Lack.DISKSTATS: "no row in /proc/diskstats for {detail}",
    Lack.PRESSURE: "no pressure figures: boot with psi=1",
    Lack.JOBS_PRESSURE: "no pressure figures in the jobs' cgroup",
}


def problems(report: DirectoryReport) -> str:
    return "; ".join(
        _LACKS.get(lack, "{detail}").format(detail=detail, directory=report.storage.directory)
        for lack, detail in report.problems
    )


def reason(report: DirectoryReport) -> str:
    return _state(report) + ("; the governor is limiting jobs." if report.throttled else ".")


def eviction(job: JobReport) -> str | None:
    return job.eviction and (
        f"Chosen for eviction from {job.slot}: jobs had overloaded its scratch disk for "
        f"{job.eviction.overloaded_s:.0f} s, and this one did {job.eviction.share:.0%} of the I/O."
    )


def job_name(slot: str, claim: Claim) -> str:
    return slot.partition("@")[0] + (f" (job {claim.job_id} of {claim.user})" if claim.user else "")


def _state(report: DirectoryReport) -> str:
    storage, state, cause = report.storage, report.state, report.cause
    if storage.fault:
        return f"The filesystem of {storage.directory} {storage.fault}"
    if state == UNKNOWN:
        return f"No figures from the disk: {storage.problem or 'they take two readings'}"
    device, load = storage.label(cause.device), cause.load
    if state == STALLED:
        what = "is suspended, and has finished no request" if cause.suspended else _HOLDS
        return f"{device} {what} for {cause.hung_s:.0f} s"
    figures = f"{load.queue:.0f} request{'s' * (round(load.queue) != 1)} in flight"
    figures += f", {_ms(load.latency_ms)} each{_other_requests(load)}"
    best = f", against {_ms(load.latency_ms / load.slowdown)} at its best" if load.slowdown else ""
    if cause.has_become_slow:
        return f"{device} itself has become slow: it has {figures}{best}; check its health"
    if state == HEALTHY:
        return f"{device} is {load.busy:.0f}% busy, with no lasting queue"
    if state == BUSY:
        return f"{device} is fully used and keeps up ({figures}); {_blame(cause)}"
    return f"{device} has {figures}{best}; {_blame(cause)}"


def _other_requests(load: Recent) -> str:
    """iostat shows these apart, so name them where they take much of the time."""
    kinds = ("discards", load.discards, load.discard_ms), ("flushes", load.flushes, load.flush_ms)
    return "".join(
        f", with {name} of {_ms(wait_ms / rate)}"
        for name, rate, wait_ms in kinds
        if rate and wait_ms > load.wait_ms / 3
    )


def _blame(cause: Cause) -> str:
    if cause.jobs_share is None:
        return "jobs cannot be told from other load here"
    if cause.load.discard_ms > cause.load.wait_ms / 2:
        return "the filesystem discards the blocks of deleted files"
    if not cause.jobs_cause_it:
        return f"{1 - cause.jobs_share:.0%} of the load comes from outside HTCondor"
    most = f", most of all {job_name(cause.slot, cause.claim)}" if cause.slot else ""
    return f"jobs cause {cause.jobs_share:.0%} of the load{most}"


def _ms(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{milliseconds:.2g} ms"
