"""What one step of the monitor finds. Its names and its sentences come from publish/."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any, NamedTuple

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.attribute import Attribute, Values, values_of
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.device import Device
from condor_io_hook.node.health.states import OVERLOADED, STALLED, STATES
from condor_io_hook.node.health.verdict import Cause
from condor_io_hook.node.rates.averages import Means
from condor_io_hook.node.rates.details import DetailFigures
from condor_io_hook.node.rates.host import HostFigures
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job, JobFigures
from condor_io_hook.node.rates.storage import Point, StorageFigures
from condor_io_hook.node.sample import Claim, Detail, NfsMount, Sample, Storage

if TYPE_CHECKING:
    from condor_io_hook.node.health.server import Pace
    from condor_io_hook.node.rates.nfs import Traffic


class Lack(enum.Enum):
    """Why some figure or some defence is missing."""

    SETTING = enum.auto()
    READING = enum.auto()
    STORAGE = enum.auto()
    GOVERNOR = enum.auto()
    FAULT = enum.auto()
    JOB_IO = enum.auto()
    DISKSTATS = enum.auto()
    PRESSURE = enum.auto()
    JOBS_PRESSURE = enum.auto()
    STARTERS = enum.auto()
    NAMED_PATH = enum.auto()
    DISK_COUNTS = enum.auto()
    ENDED_JOBS = enum.auto()
    CAPACITY = enum.auto()

    @property
    def is_extra(self) -> bool:
        """Whether only figures are missing that no defence needs, as on a stock EL9 kernel."""
        return self in (Lack.PRESSURE, Lack.JOBS_PRESSURE, Lack.CAPACITY)


class Shortcoming(NamedTuple):
    lack: Lack
    detail: str = ""  # a name, or what a reader or the kernel said


class Assessment(NamedTuple):
    """What we find of any storage."""

    storage: Storage
    interval: Interval
    load: StorageFigures
    state: str
    slowdown: Means
    fullness: Means
    cause: Cause
    device: Device
    transferring: list[str]  # slots
    unmeasured: list[str]
    server: ServerReport | None = None  # of a directory on NFS, which has no disks


class Decided(NamedTuple):
    """What the defences add to a directory's report. The node only passes it on."""

    outcome: Any
    rows: tuple[Attribute, ...]  # which read the outcome
    topics: dict[
        str, tuple[object, str]
    ]  # what must change for a new line in the log, and that line
    evictions: dict[str, str]  # the reason, by slot
    victim: str | None  # once it is named in the ad
    urgencies: int  # grows whenever the negotiator must hear of a change


class DirectoryReport(NamedTuple):
    """The fields of an Assessment, and those that only a directory with slots has."""

    storage: Storage
    time: int | None
    settings: Settings
    interval: Interval
    history: list[Point]
    load: StorageFigures
    host: HostFigures
    state: str
    slowdown: Means
    fullness: Means
    cause: Cause
    device: Device
    throttled: bool
    held: set[str]  # the slots that the governor holds back
    overloaded_s: float  # in this interval
    problems: list[Shortcoming]
    transferring: list[str]  # slots
    unmeasured: list[str]
    paused_until: int | None
    rows: tuple[Attribute, ...]
    decided: Decided | None = None  # while no defence is on, and none watches
    short_of_memory: tuple[JobReport, ...] = ()
    stalled_path: str | None = None  # of IO_HOOK_WATCH, which stops jobs like a stall of its own
    server: ServerReport | None = None

    @property
    def values(self) -> Values:
        """The attributes by ClassAd name."""
        return self.named(everything=True)

    def named(self, everything: bool) -> Values:
        values = values_of(self, self.rows, everything)
        if self.decided:
            values.update(values_of(self.decided.outcome, self.decided.rows, everything))
        return values


class JobReport(NamedTuple):
    slot: str
    stands_out: bool
    first_seen: int | None  # Unix time; None in a copied tree
    claim: Claim
    detail: Detail | None
    load: JobFigures
    share: float | None  # percent of the disks' load
    waits: DetailFigures
    eviction: str | None  # why it was chosen
    short_of_memory: bool
    heavy_s: float | None
    culprit_s: float | None
    rows: tuple[Attribute, ...]

    @property
    def cpus_used(self) -> float | None:
        return self.waits.cpus

    @property
    def values(self) -> Values:
        return values_of(self, self.rows)


class ThrottledJob(NamedTuple):
    seconds: float
    slot: str
    started: int


class JobOnStorage(NamedTuple):
    """A job that loads a named path or an NFS server."""

    slot: str
    claim: Claim | None
    part: float  # of this node's load there, from 0 to 1
    is_counted: bool  # else it is only likely, by how its tasks wait
    load: JobFigures | None = None  # on a local disk

    @property
    def certainty(self) -> str:
        return "counted" if self.is_counted else "likely"


class ServerReport(NamedTuple):
    """One connection to an NFS server."""

    name: str
    state: str
    load: StorageFigures
    slowdown: Means
    latest: Traffic | None
    recent: Pace
    hung_s: float
    waits_for_data: bool  # what hangs is a data server of pNFS
    overloaded_percent: float | None
    jobs: tuple[JobOnStorage, ...] = ()

    @property
    def queues_in_this_node(self) -> bool:
        return self.state == OVERLOADED and self.recent.fills_the_link


class PathReport(NamedTuple):
    """A named path or an NFS mount. On NFS, its state and its jobs are those of its connection."""

    storage: Storage
    state: str
    load: StorageFigures
    slowdown: Means
    elapsed_s: float
    jobs: tuple[JobOnStorage, ...]
    is_named: bool = False
    disk: Assessment | None = None
    mount: NfsMount | None = None
    connection: ServerReport | None = None

    @property
    def server(self) -> str:
        return self.mount.server if self.mount else ""

    @property
    def cause(self) -> str:
        """Paths with the same cause have one reason, and the busiest of them speaks for all."""
        if self.mount and not self.storage.fault:
            return self.mount.connection
        return self.storage.directory

    def rank(self) -> tuple[int, bool, float]:
        weighted = weighted_iops(self.load.iops[0] or 0.0, self.load.bandwidth[0] or 0.0)
        return STATES.index(self.state), self.is_named and self.state == STALLED, weighted


class Sums(NamedTuple):
    """Of one interval, per second."""

    iops: float = 0.0
    bandwidth: float = 0.0
    requests: float = 0.0  # those whose time the next one is
    wait_ms: float = 0.0
    metadata: float = 0.0


class Findings(NamedTuple):
    """What one source makes of two samples."""

    paths: list[PathReport]
    sums: list[Sums]  # which also cover what is not listed
    servers: list[ServerReport] = []  # noqa: RUF012
    executes: dict[str, PathReport] = {}  # the execute directories on it  # noqa: RUF012
    unlisted: int = 0


class SharedReport(NamedTuple):
    """The storage beyond EXECUTE."""

    paths: list[PathReport]  # the worst first
    servers: list[ServerReport]
    executes: dict[str, PathReport]
    unlisted_mounts: int  # the least used ones of very many; the totals below cover them
    iops: Means
    metadata_iops: Means
    bandwidth: Means
    latency_ms: Means
    rows: tuple[Attribute, ...]

    @property
    def state(self) -> str:
        return self.paths[0].state

    @property
    def stalled_path(self) -> str | None:
        stalls = self.paths[0].is_named and self.state == STALLED
        return self.paths[0].storage.directory if stalls else None


class Report(NamedTuple):
    sample: Sample
    directories: list[DirectoryReport]  # the default EXECUTE comes first
    jobs: list[JobReport]  # those that stand out or were read in detail, heaviest first
    has_rates: bool  # a first sample is only a baseline
    throttled_jobs: tuple[ThrottledJob, ...] = ()  # that were ever held back
    usage: dict[str, Job] = {}  # by slot; the next step changes these records  # noqa: RUF012
    shared: SharedReport | None = None  # None on a node without such storage
