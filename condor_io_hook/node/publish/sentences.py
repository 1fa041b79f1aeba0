"""A report's causes and problems, in words. They are made last, and no code looks inside one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from condor_io_hook.common.text import local
from condor_io_hook.node.health.disk import NOTABLE_DECLINE, Recent
from condor_io_hook.node.health.knowledge import OVERLOAD_SLOWDOWN
from condor_io_hook.node.health.states import BUSY, HEALTHY, LEAVING_MARGIN, STALLED, UNKNOWN
from condor_io_hook.node.publish.words import job_name, milliseconds
from condor_io_hook.node.report import Assessment, DirectoryReport, Lack
from condor_io_hook.node.sample import Claim, Storage

NOTABLE_PERCENT = 10
_HOLDS = "holds requests and has finished none of them"
_NO_COUNTS = "the counters of {detail} stand still: write 1 to its queue/iostats in /sys/block"
_LACKS = {
    Lack.GOVERNOR: "governor: {detail}",
    Lack.NAMED_PATH: "IO_HOOK_WATCH names {detail}",
    Lack.FAULT: "{directory} {detail}",
    Lack.JOB_IO: "{detail}: figures are the device's",
    Lack.DISKSTATS: "no row in /proc/diskstats for {detail}",
    Lack.DISK_COUNTS: _NO_COUNTS,
    Lack.ENDED_JOBS: "this kernel does not pass the counts of ended jobs to their parent cgroup, "
    "so the jobs' load is unknown while short ones run: update the kernel",
    Lack.CAPACITY: "the load is unknown until the disk is measured, or shows how much it can take",
    Lack.PRESSURE: "no pressure figures: boot with psi=1",
    Lack.JOBS_PRESSURE: "no pressure figures in the jobs' cgroup",
    Lack.STARTERS: "the starters cannot be seen in /proc, so the I/O of Docker jobs is unknown",
}


def problems(report: DirectoryReport) -> str:
    return "; ".join(
        _LACKS.get(lack, "{detail}").format(detail=detail, directory=report.storage.directory)
        for lack, detail in report.problems
    )


def reason(report: DirectoryReport) -> str:
    throttled = "; the governor is limiting jobs" if report.throttled else ""
    if report.server and not report.storage.fault:
        from condor_io_hook.node.publish.nfs_sentences import of_server

        server, does = report.server.name, of_server(report.server)
        return f"{report.storage.directory} is on {server}, which {does}."
    return f"{of_disk(report)}{_memory(report)}{throttled}."


def of_disk(report: DirectoryReport | Assessment, flag: str = "") -> str:
    """`flag` is what the command measure needs to find this disk."""
    return _state(report) + _decline(report, flag)


def paused(until: float) -> str:
    return f"every defence only watches until {local(until)}"


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _state(report: DirectoryReport | Assessment) -> str:
    storage, state, cause = report.storage, report.state, report.cause
    if storage.fault:
        return f"The filesystem of {storage.directory} {storage.fault}"
    if state == UNKNOWN and report.interval.uncounting:
        return (
            f"No figures from the disk: {_NO_COUNTS.format(detail=report.interval.uncounting[0])}"
        )
    if state == UNKNOWN:
        return f"No figures from the disk: {storage.problem or 'they take two readings'}"
    device, load = storage.label(cause.device), cause.load
    if state == STALLED:
        what = "is suspended, and has finished no request" if cause.suspended else _HOLDS
        return f"{device} {what} for {cause.hung_s:.0f} s"
    figures = f"{load.queue:.0f} request{'s' * (round(load.queue) != 1)} in flight"
    figures += f", {milliseconds(load.latency_ms)} each{_other_requests(load)}"
    best_ms = load.slowdown and load.latency_ms / load.slowdown
    best = "" if best_ms is None else f", against {milliseconds(best_ms)} at its best"
    if cause.has_become_slow:
        return f"{device} itself has become slow: it has {figures}{best}"
    if state == HEALTHY:
        transfers = cause.daemons_cause_it and load.busy >= NOTABLE_PERCENT
        whose = f"; {_daemons(report)}" if transfers else ""
        return f"{device} is {load.busy:.0f}% busy, with no lasting queue{whose}"
    if state == BUSY:
        return f"{device} is fully used{_how_it_copes(report)} ({figures}); {_blame(report)}"
    best = best or ", which is too long for any likely disk, though its own best is not known"
    return f"{device} has {figures}{best}; {_blame(report)}"


def _how_it_copes(report: DirectoryReport | Assessment) -> str:
    cause, slowdown = report.cause, report.cause.load.slowdown
    tags = next((each.tags for each in report.storage.layers if each.name == cause.device), None)
    if tags and cause.load.queue >= LEAVING_MARGIN * tags:
        return f", and with the scheduler none it does not count what waits for its {tags} tags"
    if slowdown is None:
        return ", and its best for such requests is not known, so this may be an overload"
    if slowdown >= OVERLOAD_SLOWDOWN:
        return f", and takes {slowdown:.0f} times its best"
    return " and keeps up" if cause.is_as_known else ""


def _decline(report: DirectoryReport | Assessment, flag: str) -> str:
    """A disk that stays slower is judged by what it can do today, but never without a word."""
    cause, device = report.cause, report.device
    advice = f"check its health, or accept that with: condor-io-hook measure --accept{flag}"
    if report.state in (STALLED, UNKNOWN):
        return ""
    if device.decline and device.decline >= NOTABLE_DECLINE:
        what = (
            f"a small read on {device.name} takes {device.decline:.0f} times as long as it once did"
        )
        return f"; it has become slower, and {what}: {advice}"
    if cause.decline >= NOTABLE_DECLINE and report.state != HEALTHY:
        what = f"such requests take {cause.decline:.0f} times as long as they once did"
        return f"; it has become slower, and {what}" + f": {advice}" * cause.has_become_slow
    return f"; {advice}" * cause.has_become_slow


def kind_of_stack(storage: Storage) -> str | None:
    """Return "dm on raid1 on 2 disks". It has no names, so that nodes can be compared by it."""
    kinds = (re.match(r"md\S* \((\w+)|(dm|loop|bcache)", label) for label in storage.stack)
    above = dict.fromkeys(kind[1] or kind[2] for kind in kinds if kind)
    count = len(storage.disks)
    return " on ".join((*above, f"{count} disk{'s' * (count > 1)}")) if count else None


def _other_requests(load: Recent) -> str:
    """iostat shows these apart, so name them where they take much of the time."""
    kinds = ("discards", load.discards, load.discard_ms), ("flushes", load.flushes, load.flush_ms)
    return "".join(
        f", with {name} of {milliseconds(wait_ms / rate)}"
        for name, rate, wait_ms in kinds
        if rate and wait_ms > load.wait_ms / 3
    )


def _blame(report: DirectoryReport | Assessment) -> str:
    cause = report.cause
    docker = report.unmeasured and report.interval.source == "cgroup"
    if docker and not (cause.jobs_cause_it or cause.daemons_cause_it):
        return f"the load may come from {len(report.unmeasured)} Docker jobs that are not measured"
    if cause.jobs_share is None:
        return "jobs cannot be told from other load here"
    if cause.load.discard_ms > cause.load.wait_ms / 2:
        return "the filesystem discards the blocks of deleted files"
    parts = [_daemons(report)] if cause.daemons_cause_it else []
    if cause.jobs_cause_it:
        most = f", most of all {job_name(cause.slot, cause.claim)}" if cause.slot else ""
        parts.append(f"jobs cause {cause.jobs_share:.0%} of the load{most}")
    outside = 1 - cause.jobs_share - cause.daemons_share
    if not parts or (outside > cause.daemons_share and not cause.jobs_cause_it):
        parts.insert(0, f"{outside:.0%} of the load comes from outside HTCondor")
    return "; ".join(parts)


def _daemons(report: DirectoryReport | Assessment) -> str:
    share = f"{report.cause.daemons_share:.0%} of the load"
    if not report.transferring:
        return f"HTCondor itself causes {share}, by file transfer or by removing sandboxes"
    slots = [slot.partition("@")[0] for slot in report.transferring]
    return f"HTCondor's own file transfer causes {share}, for {some(slots, 6)}"


def _memory(report: DirectoryReport) -> str:
    if not report.short_of_memory or report.state in (STALLED, UNKNOWN):
        return ""
    job, *more = report.short_of_memory
    name = job_name(
        job.slot, Claim() if report.state != HEALTHY and _is_named(report) else job.claim
    )
    others = f", as {'do' if more[1:] else 'does'} {len(more)} more" if more else ""
    return f"; {name} is short of memory and rereads its files{others}: raise request_memory"


def _is_named(report: DirectoryReport) -> bool:
    return report.cause.jobs_cause_it and report.cause.slot == report.short_of_memory[0].slot
