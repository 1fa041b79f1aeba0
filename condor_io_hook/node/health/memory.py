"""Whether a job does its I/O because it, or its files, do not fit into its memory limit."""

from typing import Optional

from condor_io_hook.node.rates.details import DetailFigures
from condor_io_hook.node.rates.job import Job
from condor_io_hook.node.sample import Detail

LEAST_REREADS = 100_000  # bytes a second: a quarter of a spinning disk, in single pages
REREAD_PART = 0.3  # of all the job's bytes
WAITING_PERCENT = 10


def is_short_of_memory(detail: Optional[Detail], waits: DetailFigures, load: Job) -> bool:
    """Any job that reads or writes much fills its limit with page cache. That alone is no sign."""
    bandwidth = load.bandwidth_on_disks if detail and detail.at_memory_limit else None
    if detail is None or not bandwidth:
        return False
    if detail.reread_bytes is None:  # a recording of 1.1.0
        return (waits.memory_pressure or 0) >= WAITING_PERCENT
    return (waits.rereads or 0) >= max(LEAST_REREADS, REREAD_PART * bandwidth)
