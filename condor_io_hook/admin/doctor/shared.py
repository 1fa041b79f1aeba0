"""The NFS mounts, and the paths of IO_HOOK_WATCH."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.node.health.states import OVERLOADED, STALLED
from condor_io_hook.node.publish.shared_sentences import path_reason
from condor_io_hook.node.report import PathReport, ServerReport, SharedReport


def server_fix(server: ServerReport) -> str:
    if server.state == STALLED:
        return "check the server and the way to it; dmesg here says since when it is silent"
    if server.queues_in_this_node:
        return "see which jobs load the mount with: condor-io-hook top; and check this node's link"
    return "see which nodes and users load the server with: condor-io-hook pool"


def _fix(path: PathReport) -> str:
    if path.connection and path.connection.state == path.state:
        return server_fix(path.connection)
    if path.state == OVERLOADED:
        return "see who causes it with: condor-io-hook top"
    return "read dmesg for the errors of that filesystem, and mount it again if need be"


def _finding(path: PathReport) -> Finding:
    text = f"{path.state}: {path_reason(path)}"
    if path.state in (OVERLOADED, STALLED):
        return Finding(PROBLEM, "shared", text, _fix(path))
    if not path.storage.filesystem:
        fix = "correct IO_HOOK_WATCH, or mount the path where user condor may enter it"
        return Finding(PROBLEM, "shared", f"IO_HOOK_WATCH names {path.storage.problem}", fix)
    if path.storage.is_pending:
        fix = "run doctor again, and read dmesg if it stays so"
        return Finding(NOTE, "shared", f"{path.storage.directory} has not answered yet", fix)
    if path.storage.devices and path.storage.problem:
        fix = "use ext4, xfs or btrfs there to get each job's part"
        return Finding(NOTE, "shared", f"{text[:-1]}; {path.storage.problem}", fix)
    return Finding(OK, "shared", text)


def findings(shared: SharedReport | None) -> Iterator[Finding]:
    """Each named path has one. Of a connection's other mounts, the busiest speaks for all."""
    causes = set()
    for path in shared.paths if shared else ():
        if path.is_named or path.cause not in causes:
            yield _finding(path)
        causes.add(path.cause)
