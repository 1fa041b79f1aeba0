"""The reason for the state of a named path, an NFS mount or its server."""

from condor_io_hook.node.publish.nfs_sentences import of_server
from condor_io_hook.node.publish.sentences import of_disk
from condor_io_hook.node.report import PathReport, ServerReport


def path_reason(path: PathReport) -> str:
    found, storage = path.assessment, path.storage
    if storage.fault:
        return f"{storage.directory} {storage.fault}."
    if path.mount:
        return f"{storage.directory} is on {path.server}, which {of_server(found, path.jobs)}."
    if storage.is_pending and not storage.devices:
        return f"{storage.directory} has not answered yet."
    if not storage.devices:
        answers = f"{storage.directory} answers; {storage.filesystem} has no counters that we read"
        return f"{storage.problem or answers}."
    return f"{storage.directory}: {of_disk(found, f' --execute {storage.directory}')}."


def server_reason(server: ServerReport) -> str:
    return f"{server.name} {of_server(server.assessment, server.jobs)}."
