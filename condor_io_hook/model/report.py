"""What the model says after one sample."""

from __future__ import annotations

from typing import NamedTuple, Optional, Union

from condor_io_hook.model.averages import WINDOWS, Means
from condor_io_hook.model.load import Interval
from condor_io_hook.model.sample import Claim, Detail, Sample, Storage


class Expression(str):
    """A ClassAd expression, to be printed without quotes."""


Value = Union[bool, int, float, str, tuple[str, ...], None]
Values = dict[str, Value]  # by attribute name
# The clock, and the disks' IOPS, bandwidth, latency and queue in one interval.
Point = tuple[float, Optional[float], Optional[float], Optional[float], Optional[float]]


class DirectoryReport(NamedTuple):
    storage: Storage
    values: Values
    history: list[Point]
    interval: Interval
    would_throttle: bool = False  # whether a governor would act now, where none is told to


class JobReport(NamedTuple):
    slot: str
    values: Values  # by the names of attributes.JOB and attributes.HISTORY
    stands_out: bool
    first_seen: int | None  # Unix time; None in a copied tree
    claim: Claim
    detail: Detail | None
    cpus_used: float | None


class Report(NamedTuple):
    sample: Sample
    directories: list[DirectoryReport]  # the default EXECUTE comes first
    jobs: list[JobReport]  # those that stand out or were read in detail, heaviest first
    has_rates: bool  # a first sample is only a baseline


def by_window(series: dict[str, Means]) -> Values:
    """Spell series out as attributes: ExecuteIOPS becomes ExecuteIOPS1, 5 and 15."""
    return {
        f"{name}{window}": mean
        for name, means in series.items()
        for window, mean in zip(WINDOWS, means)
    }
