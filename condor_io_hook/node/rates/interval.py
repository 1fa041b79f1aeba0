"""What happened on one storage between two samples."""

from collections.abc import Iterable
from typing import NamedTuple, Optional

from condor_io_hook.node.counts import IDLE, NOTHING, Counts, Rate, sum_of_counts
from condor_io_hook.node.rates.disks import DiskRate
from condor_io_hook.node.rates.stack import load_of
from condor_io_hook.node.sample import Layer, Storage

CGROUP, DEVICE, NFS, NONE = "cgroup", "device", "nfs", "none"  # where the jobs' figures come from


class Interval(NamedTuple):
    """No figure of jobs or daemons has the copies that an array makes of a write."""

    storage: Storage
    clock: float  # at its end
    elapsed_s: float
    source: str
    total: Optional[Rate]
    jobs: dict[str, Optional[Counts]]  # with what their sessions did
    new_jobs: set[str]
    layers: dict[str, Optional[DiskRate]]  # every device of the stack, from the top down
    top: tuple[str, ...]  # the devices under the filesystem, or the disks if those keep no counts
    own_parts: dict[str, float]  # of each one's load: what comes down from our filesystem
    replaced: list[str]  # the layers whose name another device has taken
    daemons: Optional[Rate] = None  # HTCondor's own I/O
    beside: dict[str, Rate] = {}  # jobs' I/O on neighbouring volumes, by slot  # noqa: RUF012
    sessions: dict[str, Optional[Counts]] = {}  # by slot  # noqa: RUF012
    uncounting: tuple[str, ...] = ()  # the disks that keep no counts
    misses_ended_jobs: bool = False  # so much that `total` is unknown

    @property
    def disks(self) -> dict[str, Optional[DiskRate]]:
        return {name: self.layers.get(name) for name in self.storage.disks}

    @property
    def stack(self) -> list[Layer]:
        """Those that `layers` names. A job's own volume is one only while it holds requests."""
        by_name = {layer.name: layer for layer in self.storage.known_layers}
        return [by_name[name] for name in self.layers]

    @property
    def filesystem_load(self) -> Rate:
        """What the devices right under the filesystem did. Cgroups count at the same place."""
        storage = self.storage
        copies = storage.disk_copies if self.top == storage.disks else storage.counted_copies
        return load_of(map(self.layers.get, self.top)).without_copies(copies)

    def rate_of(self, slot: str) -> Rate:
        return (self.jobs.get(slot) or NOTHING).per_second(self.elapsed_s or 1)

    def load_of(self, slot: str) -> float:
        """Return a job's weighted IOPS, with those on neighbouring volumes."""
        return self.rate_of(slot).weighted + self.beside.get(slot, IDLE).weighted

    @property
    def running_iops(self) -> float:
        """The weighted load of the jobs that are still there."""
        return (
            sum_of_counts(filter(None, self.jobs.values())).per_second(self.elapsed_s or 1).weighted
        )

    @property
    def beside_iops(self) -> float:
        """The weighted load that jobs have on neighbouring volumes, beyond `total`."""
        beside = sum(rate.weighted for rate in self.beside.values())
        if beside and self.total and self.storage.counted != self.storage.permanent:
            # Of a job that has not used its own volume, `total` has all that reached the disks.
            beside -= max(0.0, self.total.weighted - self.running_iops)
        return max(0.0, beside)

    def has_io_of(self, slot: str) -> bool:
        return bool(self.rate_of(slot).iops) or slot in self.beside

    def elsewhere_iops(self, layers: Iterable[str]) -> float:
        """Return what other users of these layers add, on the scale of our filesystem's load."""
        loads = {n: rate.load.weighted for n in layers if (rate := self.layers.get(n))}
        ours = sum(load * self.own_parts[name] for name, load in loads.items())
        theirs = sum(loads.values()) - ours
        return theirs * self.filesystem_load.weighted / ours if ours else theirs

    @property
    def disks_iops(self) -> float:
        """All load on the disks, in weighted IOPS as they would count in a job's cgroup."""
        return self.filesystem_load.weighted + self.elsewhere_iops(self.storage.disks)
