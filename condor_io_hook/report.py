"""What one step of the monitor finds. It has no ClassAd names and no sentences: see publish/."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from condor_io_hook.measure.averages import Means
    from condor_io_hook.measure.host import HostFigures
    from condor_io_hook.measure.jobs import DetailFigures, JobFigures
    from condor_io_hook.measure.storage import Interval, Point, StorageFigures
    from condor_io_hook.policy.costs import Cost
    from condor_io_hook.policy.defences import Decisions
    from condor_io_hook.policy.eviction import Choice
    from condor_io_hook.policy.usage import Usage
    from condor_io_hook.sample import Claim, Detail, Sample, Storage
    from condor_io_hook.settings.knobs import Settings
    from condor_io_hook.verdict.device import Device
    from condor_io_hook.verdict.storage import Cause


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

    @property
    def is_extra(self) -> bool:
        """Whether only figures are missing that no defence needs, as on a stock EL9 kernel."""
        return self in (Lack.PRESSURE, Lack.JOBS_PRESSURE)


class Shortcoming(NamedTuple):
    lack: Lack
    detail: str = ""  # a name, or what a reader or the kernel said


class DirectoryReport(NamedTuple):
    storage: Storage
    time: int | None
    settings: Settings
    interval: Interval
    history: list[Point]
    load: StorageFigures
    host: HostFigures
    state: str
    slowdown: Means
    cause: Cause
    device: Device
    throttled: bool
    would_throttle: bool  # whether a governor would act now, where none is told to
    decisions: Decisions
    problems: list[Shortcoming]
    cost: Cost  # of this interval
    transferring: list[str]  # slots
    unmeasured: list[str]
    paused_until: int | None
    short_of_memory: tuple[JobReport, ...] = ()

    @property
    def values(self) -> dict[str, Any]:
        """The attributes by ClassAd name, for programs. Our own code reads the fields."""
        from condor_io_hook.publish.attributes import NODE, values_of

        return values_of(self, NODE)


class JobReport(NamedTuple):
    slot: str
    stands_out: bool
    first_seen: int | None  # Unix time; None in a copied tree
    claim: Claim
    detail: Detail | None
    load: JobFigures
    share: float | None  # percent of the disks' load
    waits: DetailFigures
    eviction: Choice | None
    short_of_memory: bool = False

    @property
    def cpus_used(self) -> float | None:
        return self.waits.cpus

    @property
    def values(self) -> dict[str, Any]:
        from condor_io_hook.publish.attributes import HISTORY, JOB, values_of

        return values_of(self, JOB + HISTORY)


class ThrottledJob(NamedTuple):
    seconds: float
    slot: str
    started: int


class Report(NamedTuple):
    sample: Sample
    directories: list[DirectoryReport]  # the default EXECUTE comes first
    jobs: list[JobReport]  # those that stand out or were read in detail, heaviest first
    has_rates: bool  # a first sample is only a baseline
    throttled_jobs: tuple[ThrottledJob, ...] = ()  # that were held back, and do not stand out
    usage: dict[str, Usage] = {}  # of every job, by slot  # noqa: RUF012
