"""One look at a node: raw counters, before any arithmetic. None means unknown."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Optional

from condor_io_hook.common.errors import Trouble
from condor_io_hook.node.counts import Counts

MAX_JOBS = 20_000
MAX_DIRECTORIES = 32  # on different filesystems; each but the first takes a tagged ad

IOStat = dict[str, Counts]  # by device number, such as "253:0"


class Disk(NamedTuple):
    """A row of /proc/diskstats."""

    reads: int
    writes: int
    read_bytes: int
    write_bytes: int
    wait_ms: int  # spent by finished reads and writes
    busy_ms: int
    queue_ms: int  # weighted by the requests in flight
    in_flight: int
    others: int = 0  # finished discards and flushes
    write_wait_ms: Optional[int] = None  # the writes' part of wait_ms; not in recordings of 1.1.0
    discards: int = 0
    discard_ms: int = 0
    flushes: int = 0
    flush_ms: int = 0
    suspended: bool = False  # device-mapper then holds requests without counting them


class NfsCount:
    """The places in a mount's counts. They are one flat tuple, as a node can have thousands.

    Each kind has its calls, their bytes, and their ms in this node, on the round trip, and in all.
    """

    READS, WRITES = 0, 5
    LOOKUPS = 10  # which a server mostly answers from its memory
    CHANGES = 15  # the other metadata calls
    SLOW = 20  # such as COMMIT, whose time depends on an amount that we cannot see
    ERRORS = 25  # of any call
    REFUSALS = 26  # the errors of calls that work on any sound mount
    ALL = 27
    KINDS = READS, WRITES, LOOKUPS, CHANGES, SLOW

    @staticmethod
    def calls(counts: tuple[int, ...]) -> int:
        return sum(counts[: NfsCount.ERRORS : 5])

    @staticmethod
    def wait_ms(counts: tuple[int, ...]) -> int:
        return sum(counts[4 : NfsCount.ERRORS : 5])


class NfsMount(NamedTuple):
    """One superblock in mountstats, which can be mounted in several places."""

    export: str  # "server:/path"
    points: tuple[str, ...]
    connection: str
    age_s: Optional[int] = None  # when its counters last changed
    quickest_ms: float = 0.0  # the mean round trip of its quickest operation; 0 before any
    counts: tuple[int, ...] = (0,) * NfsCount.ALL

    @property
    def server(self) -> str:
        """An IPv6 address has its brackets."""
        return re.sub(r"(?s)(\[.*?]|[^:]*).*", r"\1", self.export, count=1)


class NfsConnection(NamedTuple):
    """All mounts with the same address, port, version and protocol share one."""

    sent: int
    answered: int
    in_flight: Optional[int]  # also the calls that are not sent yet; None before Linux 5.14
    met: int = 0  # for each call that was sent, how many others then awaited their answers
    for_data: int = 0  # calls in flight to what may be its pNFS data servers


class Waits(NamedTuple):
    """What one job shows of its use of NFS. Its tasks come and go, so these are rates already."""

    blocked: float = 0.0  # tasks in the state D, on average
    sleeps: float = 0.0  # of those tasks
    local_requests: float = 0.0  # on any block device, like the next
    local_written: float = 0.0  # bytes
    dirty: float = 0.0  # bytes at this moment
    writeback: float = 0.0  # the same, or the dirty bytes that have been written since the last one
    beyond_disks: Optional[float] = None  # bytes that no block device has seen; this takes root


class Layer(NamedTuple):
    """One device of a stack."""

    name: str
    below: tuple[str, ...] = ()  # none for a physical disk
    copies: int = 1  # the most requests that it sends down for one write
    identity: str = ""  # the same after a reboot, under any name; other after a resize
    model: str = ""
    rotational: Optional[bool] = None  # only a hint: an SSD behind a RAID controller says so too
    tags: Optional[int] = None  # with the scheduler "none": the most requests that it can count
    keeps_counts: Optional[bool] = None  # as its queue/iostats says


class Best(NamedTuple):
    """What a device has shown of one kind and size of request."""

    size: float
    ms: float  # the least latency of late
    queue: float  # the shortest at which that was seen; 1 once it is known to hold no waiting
    record_ms: float = 0.0  # the least without waiting that it ever had; 0 until one was seen
    measured: bool = False  # the record is that of the command measure

    @property
    def decline(self) -> float:
        """Only a measurement can show one. A learned record may be a cache's, or a burst's."""
        return max(1.0, self.ms / self.record_ms) if self.measured else 1.0


class Known(NamedTuple):
    """What was learned of one device. It outlasts a reboot."""

    bests: dict[str, Best] = {}  # by kind and size step: "reads 12"  # noqa: RUF012
    at_once: float = 1.0  # the most requests that it was seen to serve at the same time
    was_full: bool = False  # whether that is also the most that it can
    measured_at: int = 0  # the time of the last Measured that has gone into it
    proven_at_once: float = 1.0  # as at_once, but only from bests that are sure

    @property
    def is_measured(self) -> bool:
        return any(best.measured for best in self.bests.values())

    @property
    def small_read(self) -> Optional[Best]:
        """Of the smallest reads, up to 32 KiB, that were seen without waiting."""
        found = (self.bests.get(f"reads {step}") for step in range(12, 16))
        return next((best for best in found if best and best.record_ms), None)


class Measured(NamedTuple):
    """What the command measure has found of one device. None is unknown.

    Without `read_ms` it only says that the admin accepts the device as it is at this time.
    """

    time: int
    read_ms: Optional[float] = None  # of one random read of 4 KiB alone
    iops: Optional[float] = None  # the most of these, where more at once brought no more
    large_read_ms: Optional[float] = None  # of one random read of 1 MiB alone
    bandwidth: Optional[float] = None  # the most bytes a second, in such reads


class Storage(NamedTuple):
    """What lies behind one execute directory, or a path of IO_HOOK_WATCH."""

    directory: str
    slots: tuple[int, ...] = ()  # the SlotIDs that use it; none for the default EXECUTE
    filesystem: str = ""
    stack: tuple[str, ...] = ()  # every layer from the top down, for people
    devices: tuple[str, ...] = ()  # diskstats rows of what the filesystem sits on
    disks: tuple[str, ...] = ()  # diskstats rows of the physical disks
    counted: tuple[str, ...] = ()  # io.stat devices that show each operation of a job once
    permanent: tuple[str, ...] = ()  # the same, or the layer below jobs' own volumes
    counted_copies: int = 1  # how often `counted` shows one write (btrfs mirrors)
    disk_copies: int = 1  # how often `disks` show one write (any RAID)
    per_job: bool = False  # whether the kernel charges this storage's I/O to cgroups
    problem: str = ""
    fault: str = ""  # why the filesystem cannot serve jobs at all
    layers: tuple[Layer, ...] = ()  # in the order of `stack`; not in recordings of 1.1.0
    volumes: tuple[str, ...] = ()  # as `stack`, of the jobs' own volumes, which `layers` has last
    beneath: tuple[str, ...] = ()  # io.stat devices that also show I/O on neighbouring volumes
    beneath_copies: int = 1  # how often `beneath` shows one write
    nfs: str = ""  # the device number of its NFS mount
    is_pending: bool = False  # a named path that this process has only begun to look at
    point: str = ""  # of a named path's filesystem

    @property
    def known_layers(self) -> tuple[Layer, ...]:
        """Without `layers`, all that lies between the filesystem and the disks is one step."""
        tops = (Layer(n, self.disks, self.disk_copies) for n in self.devices if n not in self.disks)
        return self.layers or (*tops, *map(Layer, self.disks))

    def label(self, name: str) -> str:
        """Return "dm-0 (data-scratch)" for dm-0."""
        labels = (*self.stack, *self.volumes)
        return next((label for label in labels if label.partition(" ")[0] == name), name)


class Cgroup(NamedTuple):
    """A child of the jobs' parent cgroup."""

    inode: int  # changes when a name is reused; 0 in a copied tree
    io: Optional[IOStat]
    cpu_us: Optional[int] = None


class Detail(NamedTuple):
    """More of one job's cgroup. The hook reads this only for the jobs that stand out."""

    inode: int
    cpu_us: Optional[int]
    stalled_us: dict[str, int]
    memory_bytes: Optional[int] = None
    memory_limit: Optional[int] = None  # the lower of memory.high and memory.max
    cpu_limit: Optional[float] = None  # cores, from cpu.max
    reread_bytes: Optional[int] = None  # of what it had to drop; read only at its memory limit

    @property
    def at_memory_limit(self) -> bool:
        return bool(self.memory_limit and (self.memory_bytes or 0) >= 0.9 * self.memory_limit)


class Parent(NamedTuple):
    """A cgroup in which the startd, or Docker, puts its jobs."""

    inode: int
    io: Optional[IOStat]
    cpu_us: Optional[int]
    stalled_us: dict[str, int]  # pressure totals, by keys such as "io some"
    jobs: dict[str, Cgroup]  # by slot name
    others: dict[str, Cgroup]  # daemons and another startd's jobs, by directory name
    exists: bool = True  # HTCondor makes it with the first job
    shared: bool = False  # Docker's, such as system.slice: the rest of it is not HTCondor's
    containers: dict[str, Detail] = {}  # the jobs of a shared one, by slot name  # noqa: RUF012
    found_late: tuple[str, ...] = ()  # jobs that may have run for long before this sample
    # Of condor_ssh_to_job, by slot name. One outlasts its job, and serves the slot's later ones.
    sessions: dict[str, Cgroup] = {}  # noqa: RUF012
    unnamed: dict[str, Cgroup] = {}  # the jobs' too, but of no slot that we can tell  # noqa: RUF012


class Claim(NamedTuple):
    """What the startd says of the job in a slot."""

    user: str = ""
    job_id: str = ""
    started: Optional[int] = None  # the slot's JobStart
    cpus: Optional[float] = None
    command: str = ""
    tagged: bool = False  # +UsingLotsOfDiskIOPS
    in_container: bool = False  # Docker is likely to run it, outside the job cgroups
    exempt: bool = False
    background: bool = False
    suspended: bool = False
    leaving: bool = False  # it is being vacated or killed
    expected_iops: Optional[float] = None  # as the job states them
    expected_bandwidth: Optional[float] = None
    claimed: Optional[int] = None  # the slot's EnteredCurrentState

    @property
    def states_its_load(self) -> bool:
        return self.expected_iops is not None or self.expected_bandwidth is not None


class Limit(NamedTuple):
    """One setting of the governor's."""

    kind: str  # "fixed", "automatic" or "background"
    target: str  # a slot's name, or a parent's path
    file: str
    device: str
    value: str
    reason: str

    def as_json(self) -> dict[str, str]:
        return {name.capitalize(): value for name, value in self._asdict().items()}


class Governed(NamedTuple):
    """What a running governor last said."""

    clock: float
    limits: tuple[Limit, ...]
    throttled: tuple[str, ...]  # the directories whose jobs are held back by one of them
    problem: str
    fix: str = ""


CURRENT_S = 3  # of the startd's word, if it came for this very sample


class Sample(NamedTuple):
    clock: float  # seconds since boot
    time: Optional[float]  # Unix time
    boot: str
    storages: tuple[Storage, ...]
    disks: dict[str, Disk]
    parents: dict[str, Parent]  # by path below the cgroup mount
    no_job_io: str  # why cgroups cannot tell the jobs' I/O, or ""
    cpu_us: Optional[int]  # of the whole machine
    stalled_us: dict[str, int]  # of the whole machine
    problems: tuple[Trouble, ...] = ()
    details: dict[str, Detail] = {}  # by slot name  # noqa: RUF012
    claims: dict[str, Claim] = {}  # by slot name  # noqa: RUF012
    claims_until: Optional[int] = None  # every job that started by this Unix time is in `claims`
    governed: Optional[Governed] = None
    daemons: Optional[Parent] = None  # HTCondor's own I/O is what this has beyond its `others`
    transferring: Optional[tuple[str, ...]] = None  # slots with a starter, and no job running
    lost_containers: tuple[str, ...] = ()  # slots of which Docker does not tell the container
    cpus: dict[str, float] = {}  # that the startd offers, by SlotID  # noqa: RUF012
    paused_until: Optional[int] = None  # Unix time
    remembered: dict[str, Known] = {}  # by identity, from before this hook  # noqa: RUF012
    measured: dict[str, Measured] = {}  # by identity  # noqa: RUF012
    watched: tuple[Storage, ...] = ()  # the paths of IO_HOOK_WATCH
    nfs: dict[str, NfsMount] = {}  # by device number  # noqa: RUF012
    connections: dict[str, NfsConnection] = {}  # of those mounts  # noqa: RUF012
    waits: Optional[dict[str, Waits]] = None  # by slot name; only while NFS is loaded
    restarted: tuple[str, ...] = ()  # slots whose starter has given its job a new cgroup

    @property
    def live_time(self) -> Optional[int]:
        """The Unix time. A copied tree has none that could be compared with a job's start."""
        live = self.time is not None and any(parent.inode for parent in self.parents.values())
        return int(self.time or 0) if live else None

    @property
    def jobs(self) -> dict[str, Cgroup]:
        """The job cgroups of all parents, by slot name."""
        jobs: dict[str, Cgroup] = {}
        for parent in self.parents.values():
            jobs.update(parent.jobs)
        return jobs

    @property
    def unmeasured(self) -> tuple[str, ...]:
        """The slots of Docker jobs whose cgroups are unknown. Without the starters, all are."""
        if self.transferring is not None:
            return self.lost_containers
        slots = [slot for slot, claim in self.claims.items() if claim.in_container]
        return tuple(sorted(slots - self.jobs.keys())) if slots else ()

    def slots_on(self, storage: Storage, slots: Iterable[str]) -> list[str]:
        """Return those slots, by name or SlotID, that have their execute directory on it."""
        if len(self.storages) == 1:
            return list(slots)
        homes = {str(slot): other for other in self.storages for slot in other.slots}
        slot_ids = ((slot, re.sub(r".*?(\d+)(_\d+)?@.*", r"\1", slot)) for slot in slots)
        return [slot for slot, number in slot_ids if homes.get(number, self.storages[0]) is storage]

    def claims_on(self, storage: Storage) -> dict[str, Claim]:
        if len(self.storages) == 1:
            return self.claims
        return {slot: self.claims[slot] for slot in self.slots_on(storage, self.claims)}

    def still_runs(self, slot: str, first_seen: Optional[int]) -> bool:
        """Return whether a slot's new cgroup is of the job that we saw then, after a checkpoint."""
        started = self.claims.get(slot, Claim()).started
        is_current = self.knows_claims(CURRENT_S)
        return slot in self.restarted or bool(is_current and 0 < (started or 0) < (first_seen or 0))

    def knows_claims(self, stale_after_s: float) -> bool:
        """Return whether the startd's word on its jobs is recent enough to act on."""
        until = self.claims_until
        return until is not None and (self.time or until) - until <= stale_after_s
