"""The reason for the state of a named path, an NFS mount or its server."""

from condor_io_hook.node.publish.nfs_sentences import of_server
from condor_io_hook.node.publish.sentences import of_disk
from condor_io_hook.node.report import PathReport, ServerReport


def path_reason(path: PathReport) -> str:
    storage = path.storage
    if storage.fault:
        return f"{storage.directory} {storage.fault}."
    if path.connection:
        return f"{storage.directory} is on {path.server}, which {of_server(path.connection)}."
    if storage.is_pending and not storage.devices:
        return f"{storage.directory} has not answered yet."
    subject = storage.directory
    if storage.point not in ("", storage.directory):  # as when a mount is missing
        subject += f", on the {storage.filesystem} filesystem of {storage.point}"
    if path.disk and storage.devices:
        return f"{subject}: {of_disk(path.disk, f' --execute {storage.directory}')}."
    answers = f"{subject}: it answers; {storage.filesystem} has no counters that we read"
    return f"{storage.problem or answers}."


def server_reason(server: ServerReport) -> str:
    return f"{server.name} {of_server(server)}."
