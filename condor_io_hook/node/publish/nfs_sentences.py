"""The state of an NFS server, as the rest of a sentence that begins with its name."""

from __future__ import annotations

from condor_io_hook.node.health.disk import OVERLOAD_QUEUE
from condor_io_hook.node.health.states import BUSY, HEALTHY, STALLED, UNKNOWN
from condor_io_hook.node.publish.words import job_name, milliseconds
from condor_io_hook.node.report import Assessment, DirectoryReport, JobOnStorage
from condor_io_hook.node.sample import Claim


def of_server(found: Assessment | DirectoryReport, jobs: tuple[JobOnStorage, ...]) -> str:
    load, rate = found.cause.load, next(iter(found.interval.layers.values()))
    if found.state == STALLED:
        return f"has answered no call for {found.cause.hung_s:.0f} s"
    if found.state == UNKNOWN or not (rate and rate.calls):
        return "has no figures yet: they take two readings"
    if rate.hung:
        return f"has answered no call for {found.cause.hung_s:.0f} s, which is no stall yet"
    if found.state == HEALTHY and not rate.iops:
        return "gets no calls from this node"
    calls = f"{rate.iops:.{0 if rate.iops >= 10 else 1}f} calls a second from this node"
    if rate.calls.metadata:
        calls += f", {rate.calls.metadata / rate.iops:.0%} of them for metadata"
    if found.state in (HEALTHY, BUSY):
        each = rate.wait_ms / rate.iops if rate.iops else load.latency_ms
        return f"gets {calls}, and a call takes {milliseconds(each)}{_likely(jobs)}"
    queued_ms = load.queued_ms / (load.iops or 1)
    trip, queued = map(milliseconds, (load.latency_ms - queued_ms, queued_ms))
    if found.cause.queues_in_this_node:
        return (
            f"answers in {trip}, but calls first wait {queued} in this client's queue: this node "
            f"overloads its own link{_likely(jobs)}"
        )
    if found.cause.fills_the_send_buffer:
        return (
            f"gets more writes than it or the link to it can take: they wait {queued} in this "
            f"client's queue, and then {trip} for an answer{_likely(jobs)}"
        )
    best = milliseconds(load.latency_ms / load.likely_slowdown)
    slow = f"is slow: the server takes {trip} for a call, where {best} would be normal"
    slow += f", after {queued} in this client" * (queued_ms > load.latency_ms / 3)
    if load.queue < OVERLOAD_QUEUE:
        return f"{slow}; it gets only {calls}, so the cause is likely elsewhere"
    return f"{slow}; it gets {calls}{_likely(jobs)}"


def _likely(jobs: tuple[JobOnStorage, ...]) -> str:
    if not jobs:
        return ""
    names = " and ".join(job_name(job.slot, job.claim or Claim()) for job in jobs[:2])
    names += f", with {len(jobs) - 2} more" * (len(jobs) > 2)
    if all(job.is_counted for job in jobs):
        return f"; by their bytes, the load is that of {names}"
    return f"; by how their tasks wait, the load is likely that of {names}"
