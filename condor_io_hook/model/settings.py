"""The IO_HOOK_* knobs: their table, and reading them as admins type them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

MIN_INTERVAL_S, MAX_INTERVAL_S = 0.1, 3600.0

_QUANTITY = re.compile(r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,2})?)\s*(.*)")
_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    "ms": 0.001,
}


def _bare(text: str) -> str:
    return text.strip().strip("\"'").strip().lower()


def _quantity(text: str, units: Mapping[str, float], example: str) -> float:
    match = _QUANTITY.fullmatch(_bare(text))
    if not match or match[2] not in units:
        raise ValueError(f"is not {example}")
    return float(match[1]) * units[match[2]]


def boolean(text: str) -> bool:
    word = _bare(text)
    if word not in ("true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0"):
        raise ValueError("is neither true nor false")
    return word in ("true", "t", "yes", "y", "on", "1")


def interval(text: str) -> float:
    seconds = _quantity(text, _SECONDS, "a time such as 10 or 30s")
    if not MIN_INTERVAL_S <= seconds <= MAX_INTERVAL_S:
        raise ValueError(f"is not between {MIN_INTERVAL_S} and {MAX_INTERVAL_S:g} seconds")
    return seconds


class Settings(NamedTuple):
    """Each field but `problems` is the knob IO_HOOK_<FIELD>."""

    interval: float = 10.0
    publish_all: bool = False
    problems: tuple[str, ...] = ()  # one for each knob that could not be used

    @property
    def stale_after_s(self) -> int:
        return max(60, round(6 * self.interval))


class Knob(NamedTuple):
    field: str
    parse: Callable[[str], Any]
    meaning: str

    @property
    def name(self) -> str:
        return "IO_HOOK_" + self.field.upper()


KNOBS = (
    Knob("interval", interval, "Seconds between samples, from 0.1 to 3600."),
    Knob("publish_all", boolean, "Put every attribute of the JSON into the ad."),
)


def parse_settings(config: Mapping[str, str]) -> Settings:
    """Read the knobs by upper-case name. A bad one keeps its default and is named."""
    fields: dict[str, Any] = {}
    problems = []
    for knob in KNOBS:
        text = config.get(knob.name, "").strip()
        try:
            if text:
                fields[knob.field] = knob.parse(text)
        except ValueError as error:
            problems.append(f"{knob.name} = {text[:40]} {error}")
    return Settings(**fields, problems=tuple(problems))
