"""What jobs do on other volumes or partitions of the same disks, such as swap or /tmp.

A job's io.stat has it on the disks, together with what came down from the execute directory.
"""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.rates.disks import Rate
from condor_io_hook.node.rates.job_counters import NOTHING, Growth, Mark, add, counts_on
from condor_io_hook.node.sample import Cgroup, Counts, IOStat, Sample, Storage

ENDED = ""  # in place of a slot: the jobs that only their parent has counted


@dataclass
class NeighbourCounters:
    marks: dict[str, Mark] = field(default_factory=dict)  # only of cgroups that have such I/O
    beneath: tuple[str, ...] = ()

    def advance(
        self, sample: Sample, storage: Storage, jobs: dict[str, Optional[Growth]], elapsed_s: float
    ) -> dict[str, Rate]:
        """Return the rates by slot. `jobs` has what each did in the execute directory."""
        started = bool(elapsed_s) and self.beneath == storage.beneath
        old, self.marks, self.beneath = self.marks, {}, storage.beneath
        if not storage.beneath:
            return {}

        def grown(cgroups: dict[str, Cgroup]) -> dict[str, Growth]:
            found: dict[str, Growth] = {}
            for name, (inode, io, _) in cgroups.items():
                mark = old.get(name)
                before = mark.counts if mark and mark.inode == inode else NOTHING
                now = None if io is None else _beyond(io, storage)
                if now is not NOTHING:
                    self.marks[name] = Mark(inode, now)
                    if started and now and before and now != before:
                        found[name] = _difference(now, before)
            return found

        found, in_parents = {}, []
        for path, parent in sample.parents.items():
            found.update({s: g for s, g in grown(parent.jobs).items() if jobs.get(s) is not None})
            if not parent.shared and storage.counted == storage.permanent:
                others = grown({f"{path}/{name}": other for name, other in parent.others.items()})
                whole = grown({f"{path}/": Cgroup(parent.inode, parent.io)})
                in_parents.append(_difference(add([*whole.values()]), add([*others.values()])))
        found[ENDED] = _difference(add(in_parents), add([*found.values()]))
        return {
            slot: Rate((reads + writes) / elapsed_s, (read_bytes + write_bytes) / elapsed_s)
            for slot, (reads, writes, read_bytes, write_bytes) in found.items()
            if read_bytes or write_bytes
        }


def _beyond(io: IOStat, storage: Storage) -> Counts:
    below, own = counts_on(storage.beneath, io), counts_on(storage.counted, io)
    if below[2] <= own[2] and below[3] <= own[3] * storage.beneath_copies // storage.counted_copies:
        return NOTHING
    copies, own_copies = storage.beneath_copies, storage.counted_copies
    return (
        below[0] - own[0],
        below[1] // copies - own[1] // own_copies,
        below[2] - own[2],
        below[3] // copies - own[3] // own_copies,
    )


def _difference(after: Growth, before: Growth) -> Growth:
    """Requests that bring no more bytes are only the pieces into which a stripe has cut others."""
    reads, writes, read_bytes, write_bytes = (max(0, a - b) for a, b in zip(after, before))
    return min(reads, read_bytes / 512), min(writes, write_bytes / 512), read_bytes, write_bytes
