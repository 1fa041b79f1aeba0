"""A row of a table of attributes, and the values that a table finds in a report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Union

from condor_io_hook.node.rates.averages import WINDOWS


class Expression(str):
    """A ClassAd expression, to be printed without quotes."""


Value = Union[bool, int, float, str, tuple[str, ...], dict[str, Union[float, str]], None]
Values = dict[str, Value]  # by attribute name


class Attribute(NamedTuple):
    """One attribute, or a series of them with the window in minutes after the name."""

    name: str
    type: str
    unit: str
    meaning: str
    windows: tuple[int, ...] | None = None  # those in the ad by default; None if no series
    get: Callable[[Any], Any] = id  # from its report: the value, or a series' Means
    rare: bool = False  # it is left out of the ad while it is 0, empty or undefined

    def names(self, everything: bool) -> list[str]:
        if self.windows is None:
            return [self.name]
        return [f"{self.name}{window}" for window in (WINDOWS if everything else self.windows)]


def values_of(report: object, rows: tuple[Attribute, ...], everything: bool = True) -> Values:
    """Return the values by name. Without `everything`, only those that the default ad has."""
    values: Values = {}
    for name, _, _, _, windows, get, is_rare in rows:
        if windows is None:
            if (value := get(report)) or everything or not is_rare:
                values[name] = value
        elif windows or everything:
            for window, mean in zip(WINDOWS if everything else windows, get(report)):
                values[f"{name}{window}"] = mean
    return values


def names_of(rows: tuple[Attribute, ...], everything: bool) -> list[str]:
    return [name for row in rows for name in row.names(everything)]


def single(name: str, kind: str, get: Callable[[Any], Value], meaning: str) -> Attribute:
    """`kind` is the type, and after a space the unit if there is one."""
    return Attribute(name, *kind.partition(" ")[::2], meaning, None, get)


def rare(name: str, kind: str, get: Callable[[Any], Value], meaning: str) -> Attribute:
    return single(name, kind, get, f"{meaning} Only in the ad while set.")._replace(rare=True)
