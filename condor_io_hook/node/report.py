"""What one step of the monitor finds. Its names and its sentences come from publish/."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.attribute import Attribute, Values, values_of
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.health.device import Device
from condor_io_hook.node.health.states import STALLED, STATES
from condor_io_hook.node.health.verdict import Cause
from condor_io_hook.node.rates.averages import Means
from condor_io_hook.node.rates.details import DetailFigures
from condor_io_hook.node.rates.host import HostFigures
from condor_io_hook.node.rates.interval import Interval
from condor_io_hook.node.rates.job import Job, JobFigures
from condor_io_hook.node.rates.storage import Point, StorageFigures
from condor_io_hook.node.sample import Claim, Detail, NfsMount, Sample, Storage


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
    likely: tuple[JobOnStorage, ...] = ()  # on NFS: the jobs that load its server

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
    name: str
    assessment: Assessment
    jobs: tuple[JobOnStorage, ...]


class PathReport(NamedTuple):
    """A named path or an NFS mount. On NFS, its verdict and its jobs are those of its server."""

    assessment: Assessment
    is_named: bool
    jobs: tuple[JobOnStorage, ...]
    mount: NfsMount | None = None

    @property
    def storage(self) -> Storage:
        return self.assessment.storage

    @property
    def server(self) -> str:
        return self.mount.server if self.mount else ""

    def rank(self) -> tuple[int, bool, float]:
        state, load = self.assessment.state, self.assessment.load
        weighted = weighted_iops(load.iops[0] or 0.0, load.bandwidth[0] or 0.0)
        return STATES.index(state), self.is_named and state == STALLED, weighted


class SharedReport(NamedTuple):
    """The storage beyond EXECUTE."""

    paths: list[PathReport]  # the worst first
    servers: list[ServerReport]
    unlisted_mounts: int  # the least used ones of very many; the totals below cover them
    iops: Means
    metadata_iops: Means
    bandwidth: Means
    latency_ms: Means
    rows: tuple[Attribute, ...]

    @property
    def state(self) -> str:
        return self.paths[0].assessment.state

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
