"""A report as one line of JSON."""

from __future__ import annotations

import json

from condor_io_hook.node.attribute import values_of
from condor_io_hook.node.publish.attributes import JOB_BANDWIDTH, JOB_IOPS
from condor_io_hook.node.publish.shared_attributes import EACH, SHARED
from condor_io_hook.node.publish.shared_sentences import path_reason, server_reason
from condor_io_hook.node.report import (
    DirectoryReport,
    JobOnStorage,
    JobReport,
    PathReport,
    Report,
    ServerReport,
    SharedReport,
)


def _directory(directory: DirectoryReport) -> dict[str, object]:
    storage = directory.storage
    return {
        **directory.values,
        "Directory": storage.directory,
        "Filesystem": storage.filesystem,
        "Stack": storage.stack,
        "TransferringSlots": directory.transferring,
        "UnmeasuredSlots": directory.unmeasured,
    }


def _job(job: JobReport) -> dict[str, object]:
    return {
        "Slot": job.slot,
        "User": job.claim.user or None,
        "JobId": job.claim.job_id or None,
        "Command": job.claim.command or None,
        "StandsOut": job.stands_out,
        **job.values,
        "Cpus": job.claim.cpus,
        "CpusUsed1": job.cpus_used,
        "MemoryBytes": job.detail and job.detail.memory_bytes,
        "MemoryLimitBytes": job.detail and job.detail.memory_limit,
        "ShortOfMemory": job.short_of_memory,
    }


def _job_on_storage(job: JobOnStorage) -> dict[str, object]:
    return {
        "Slot": job.slot,
        "User": (job.claim and job.claim.user) or None,
        "JobId": (job.claim and job.claim.job_id) or None,
        "Percent": 100 * job.part,
        "Certainty": job.certainty,
        **(values_of(job, (JOB_IOPS, JOB_BANDWIDTH)) if job.load else {}),
    }


def _path(path: PathReport) -> dict[str, object]:
    storage, mount = path.storage, path.mount
    return {
        "Path": storage.directory,
        "Named": path.is_named,
        "Filesystem": storage.filesystem or None,
        "Stack": storage.stack,
        "Server": mount and mount.server,
        "Export": mount and mount.export,
        "MountPoints": mount and mount.points,
        "State": path.state,
        "Reason": path_reason(path),
        **values_of(path, EACH),
        "Jobs": [] if mount else list(map(_job_on_storage, path.jobs)),
    }


def _server(server: ServerReport) -> dict[str, object]:
    return {
        "Server": server.name,
        "State": server.state,
        "Reason": server_reason(server),
        **values_of(server, EACH),
        "Jobs": list(map(_job_on_storage, server.jobs)),
    }


def _shared(shared: SharedReport) -> dict[str, object]:
    return {
        **values_of(shared, SHARED),
        "Watched": list(map(_path, shared.paths)),
        "Servers": list(map(_server, shared.servers)),
        "UnlistedMounts": shared.unlisted_mounts,
    }


def as_document(report: Report) -> dict[str, object]:
    default, *others = report.directories
    governed = report.sample.governed
    return {
        **_directory(default),
        "SecondsSinceBoot": report.sample.clock,
        "OtherDirectories": [{**_directory(d), "SlotIDs": d.storage.slots} for d in others],
        "IntervalSeconds": default.interval.elapsed_s,
        "Jobs": [_job(job) for job in report.jobs],
        "Limits": [limit.as_json() for limit in (governed.limits if governed else ())],
        **(_shared(report.shared) if report.shared else {}),
    }


def format_json(report: Report) -> str:
    return json.dumps(as_document(report)) + "\n"
