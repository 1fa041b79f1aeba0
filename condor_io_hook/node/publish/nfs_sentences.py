"""The state of an NFS server, as the rest of a sentence that begins with its name."""

from __future__ import annotations

from condor_io_hook.node.health.disk import OVERLOAD_QUEUE
from condor_io_hook.node.health.states import HEALTHY, OVERLOADED, STALLED
from condor_io_hook.node.publish.words import job_name, milliseconds
from condor_io_hook.node.report import JobOnStorage, ServerReport
from condor_io_hook.node.sample import Claim


def of_server(server: ServerReport) -> str:
    if not server.latest:
        return "has no figures yet: they take two readings"
    if server.hung_s:
        what = "has a pNFS data server that has" if server.waits_for_data else "has"
        so_far = "" if server.state == STALLED else ", which is no stall yet"
        return f"{what} answered no call for {server.hung_s:.0f} s{so_far}"
    whole, recent, likely = server.latest.whole, server.recent, _likely(server.jobs)
    if not whole.rate and (server.state == HEALTHY or not recent.calls):
        return "gets no calls from this node"
    calls = f"{whole.rate:.{0 if whole.rate >= 10 else 1}f} calls a second from this node"
    if server.latest.metadata:
        calls += f", {server.latest.metadata / whole.rate:.0%} of them for metadata"
    if server.state != OVERLOADED or not recent.calls:
        each = whole.wait_ms / whole.rate if whole.rate else recent.wait_ms / recent.calls
        return f"gets {calls}, and a call takes {milliseconds(each)}{likely}"
    trip, queued, normal = (
        milliseconds(ms / recent.calls)
        for ms in (recent.sent_ms, recent.queued_ms, recent.normal_ms)
    )
    if recent.fills_the_link:
        return (
            f"answers in {trip}, but calls first wait {queued} in this client's queue: this node "
            f"overloads its own link{likely}"
        )
    if recent.fills_the_send_buffer:
        return (
            f"gets more writes than it or the link to it can take: they wait {queued} in this "
            f"client's queue, and then {trip} for an answer{likely}"
        )
    slow = f"is slow: the server takes {trip} for a call, where {normal} would be normal"
    if recent.queued_ms > recent.wait_ms / 3:
        slow += f", after {queued} in this client"
    if recent.queue < OVERLOAD_QUEUE:
        return f"{slow}; it gets only {calls}, so the cause is likely elsewhere"
    return f"{slow}; it gets {calls}{likely}"


def _likely(jobs: tuple[JobOnStorage, ...]) -> str:
    if not jobs:
        return ""
    names = " and ".join(job_name(job.slot, job.claim or Claim()) for job in jobs[:2])
    names += f", with {len(jobs) - 2} more" * (len(jobs) > 2)
    if all(job.is_counted for job in jobs):
        return f"; by their bytes, the load is that of {names}"
    return f"; by how their tasks wait, the load is likely that of {names}"
