"""What the model says after one sample."""

from __future__ import annotations

from typing import NamedTuple, Union

from condor_io_hook.model.averages import WINDOWS, Means
from condor_io_hook.model.sample import Sample, Storage

Value = Union[bool, int, float, str, None]
Values = dict[str, Value]  # by attribute name


class DirectoryReport(NamedTuple):
    storage: Storage
    values: Values


class Report(NamedTuple):
    sample: Sample
    directories: list[DirectoryReport]  # the default EXECUTE comes first
    has_rates: bool  # a first sample is only a baseline


def by_window(series: dict[str, Means]) -> Values:
    """Spell series out as attributes: ExecuteIOPS becomes ExecuteIOPS1, 5 and 15."""
    return {
        f"{name}{window}": mean
        for name, means in series.items()
        for window, mean in zip(WINDOWS, means)
    }
