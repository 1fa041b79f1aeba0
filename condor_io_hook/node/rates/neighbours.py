"""What jobs do on other volumes or partitions of the same disks, such as swap or /tmp.

A job's io.stat has it on the disks, together with what came down from the execute directory.
"""

from condor_io_hook.node.counts import NOTHING, Counts, Rate, sum_of_counts
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.ledger import Counted, Growth, counts_on
from condor_io_hook.node.sample import IOStat, Sample, Storage

ENDED = ""  # in place of a slot: the jobs that only their parent has counted


def on_neighbours(
    interval: Interval, counted: dict[str, Counted], sample: Sample
) -> dict[str, Rate]:
    """Return it by slot. What a stack adds to a request looks the same, so the disks must agree."""
    storage = interval.storage
    if not (storage.beneath and counted and interval.elapsed_s):
        return {}
    if storage.counted == storage.permanent:
        room = interval.elsewhere_iops(storage.disks)
    else:  # the jobs' volumes can lie right on the disks
        room = interval.disks_iops - interval.running_iops
    if room <= 0:
        return {}
    found: dict[str, Counts] = {}
    in_parents = []
    for path, each in counted.items():
        for slot, counts in (*_grown(each.jobs, storage), *_grown(each.sessions, storage)):
            if interval.jobs.get(slot) is not None:
                found[slot] = sum_of_counts([found.get(slot, NOTHING), counts])
        if not sample.parents[path].shared and storage.counted == storage.permanent:
            whole, others = (
                sum_of_counts(counts for _, counts in _grown(growth, storage))
                for growth in (each.own, each.others)
            )
            in_parents.append(_difference(whole, others))
    found[ENDED] = _difference(sum_of_counts(in_parents), sum_of_counts(found.values()))
    rates = {
        slot: counts.per_second(interval.elapsed_s)
        for slot, counts in found.items()
        if counts.read_bytes or counts.write_bytes
    }
    part = min(1.0, room / (sum(rate.weighted for rate in rates.values()) or 1))
    return {slot: rate.times(part) for slot, rate in rates.items()}


def _grown(growth: Growth, storage: Storage) -> list[tuple[str, Counts]]:
    beneath = set(storage.beneath)
    return [
        (name, _difference(now, _beyond(earlier, storage)))
        for name, (earlier, io) in growth.changed.items()
        if not beneath.isdisjoint(io) and (now := _beyond(io, storage)) is not NOTHING
    ]


def _beyond(io: IOStat, storage: Storage) -> Counts:
    below = counts_on(storage.beneath, io).without_copies(storage.beneath_copies)
    own = counts_on(storage.counted, io).without_copies(storage.counted_copies)
    more = below.minus(own)
    return more if more.read_bytes > 0 or more.write_bytes > 0 else NOTHING


def _difference(after: Counts, before: Counts) -> Counts:
    """Requests that bring no more bytes are only the pieces into which a stripe has cut others."""
    reads, writes, read_bytes, write_bytes = after.beyond(before)
    return Counts(
        min(reads, read_bytes / 512), min(writes, write_bytes / 512), read_bytes, write_bytes
    )
