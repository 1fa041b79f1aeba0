"""What is missing from a directory's report."""

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.health.states import STALLED, UNKNOWN
from condor_io_hook.node.report import Assessment, Lack, Shortcoming
from condor_io_hook.node.sample import Sample


def problems_of(sample: Sample, found: Assessment, settings: Settings) -> list[Shortcoming]:
    storage, interval = found.storage, found.interval
    # Other limits can also be set once, without the service.
    ungoverned = "its service condor-io-governor is not running" * settings.throttle
    details = [
        *((Lack.SETTING, text) for text in settings.problems),
        *((Lack.READING, trouble.text) for trouble in sample.problems),
        (Lack.STORAGE, storage.problem),
        *((Lack.NAMED_PATH, path.problem) for path in sample.watched if not path.filesystem),
        (Lack.GOVERNOR, sample.governed.problem if sample.governed else ungoverned),
        (Lack.FAULT, storage.fault),
        (Lack.JOB_IO, sample.no_job_io if storage.per_job else ""),
        (Lack.DISKSTATS, ",".join(disk for disk in storage.disks if disk not in sample.disks)),
        (Lack.DISK_COUNTS, ",".join(interval.uncounting)),
    ]
    problems = [Shortcoming(lack, detail) for lack, detail in details if detail]
    if interval.misses_ended_jobs:
        problems.append(Shortcoming(Lack.ENDED_JOBS))
    if found.fullness[0] is None and found.state not in (UNKNOWN, STALLED) and not storage.nfs:
        problems.append(Shortcoming(Lack.CAPACITY))
    parents = [parent for parent in sample.parents.values() if parent.exists and not parent.shared]
    if sample.transferring is None and sample.unmeasured and not sample.no_job_io:
        problems.append(Shortcoming(Lack.STARTERS))
    if not sample.stalled_us and not any(parent.stalled_us for parent in parents):
        problems.append(Shortcoming(Lack.PRESSURE))
    elif not sample.no_job_io and any("io some" not in parent.stalled_us for parent in parents):
        problems.append(Shortcoming(Lack.JOBS_PRESSURE))
    return problems
