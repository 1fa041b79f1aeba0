"""A report as one line of JSON."""

from __future__ import annotations

import json

from condor_io_hook.publish.attributes import HISTORY, JOB, NODE, values_of
from condor_io_hook.publish.limits import as_json
from condor_io_hook.report import DirectoryReport, JobReport, Report


def _directory(directory: DirectoryReport) -> dict[str, object]:
    storage = directory.storage
    return {
        **values_of(directory, NODE),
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
        **values_of(job, JOB + HISTORY),
        "Cpus": job.claim.cpus,
        "CpusUsed1": job.cpus_used,
        "MemoryBytes": job.detail and job.detail.memory_bytes,
        "MemoryLimitBytes": job.detail and job.detail.memory_limit,
        "ShortOfMemory": job.short_of_memory,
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
        "Limits": [as_json(limit) for limit in (governed.limits if governed else ())],
    }


def format_json(report: Report) -> str:
    return json.dumps(as_document(report)) + "\n"
