"""Volumes that hold requests while all that lies below them is idle, as in a full thin pool.

A thin volume counts a write as in flight only once the pool has found a block for it. The writes
that wait for one are in no column of diskstats, but the job's cgroup has counted them.
"""

from dataclasses import dataclass, field
from typing import Optional

from condor_io_hook.node.counts import Counts
from condor_io_hook.node.rates.disks import TRICKLE, DiskRate, disk_rate
from condor_io_hook.node.sample import Disk, Sample, Storage

NO_SPACE_TIMEOUT_S = 60  # after this the pool fails them by default, which is not counted either


@dataclass
class HeldRequests:
    # By thin volume: the bytes that jobs have sent and it has not written, and for how long.
    unwritten: dict[str, tuple[float, float]] = field(default_factory=dict)

    def advance(
        self,
        storage: Storage,
        before: dict[str, Disk],
        sample: Sample,
        jobs: dict[str, Optional[Counts]],
        elapsed_s: float,
    ) -> dict[str, Optional[DiskRate]]:
        """Return the rates of the volumes that hold requests.

        The jobs' other volumes only repeat the waiting below them, or show the governor's limit.
        """
        held: dict[str, Optional[DiskRate]] = {}
        for name in (label.partition(" ")[0] for label in storage.volumes):
            old, new = before.get(name), sample.disks.get(name)
            if old and new and (new.in_flight or new.suspended):
                rate = disk_rate(old, new, elapsed_s)
                if rate and (rate.hung or rate.queue < min(old.in_flight, new.in_flight) / 2):
                    held[name] = rate
        earlier, self.unwritten = self.unwritten, {}
        for name, sent in _sent_to_thin_volumes(storage, sample, jobs).items():
            old, new = before.get(name), sample.disks.get(name)
            if not (old and new and (sent or name in earlier)):
                continue
            waiting, waited_s = earlier.get(name, (0.0, 0.0))
            written = new.write_bytes - old.write_bytes
            left = waiting + sent - written
            if left <= 0 or written < 0 or (written and waited_s >= NO_SPACE_TIMEOUT_S):
                continue
            # The journal goes on, since its blocks are there already.
            stuck = not written or (written < waiting / TRICKLE and not new.in_flight)
            self.unwritten[name] = left, waited_s + elapsed_s if stuck else 0.0
            if waiting and stuck and (rate := disk_rate(old, new, elapsed_s)):
                held[name] = rate._replace(hung=True)
        return held


def _sent_to_thin_volumes(
    storage: Storage, sample: Sample, jobs: dict[str, Optional[Counts]]
) -> dict[str, float]:
    """Return the bytes that running jobs have written to each that they use."""
    pools = {label.partition(" ")[0] for label in storage.stack if label.endswith("-tpool)")}
    if not pools:
        return {}
    thin = {layer.name for layer in storage.layers if pools.intersection(layer.below)}
    names = {number: f"dm-{number.partition(':')[2]}" for number in storage.counted}
    sent: dict[str, float] = {}
    for slot, job in sample.jobs.items():
        used = [names[number] for number in job.io or () if number in names]
        # A copied tree has no inodes, and its files were not read in a known order.
        if job.inode and len(used) == 1 and used[0] in thin and (growth := jobs.get(slot)):
            sent[used[0]] = sent.get(used[0], 0.0) + growth.write_bytes
    return sent
