"""The IO_HOOK_* knobs: their table, and reading them as admins type them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

MIN_INTERVAL_S, MAX_INTERVAL_S = 0.1, 3600.0
MAX_CONDITION = 2000

_UNIQUE_TO_A_JOB = {"globaljobid", "clusterid", "procid", "qdate"}
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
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


def duration(text: str) -> float:
    seconds = _quantity(text, _SECONDS, "a time such as 90 or 5m")
    if not 1 <= seconds <= 86400:
        raise ValueError("is not between a second and a day")
    return seconds


def count(text: str) -> int:
    number = _quantity(text, {"": 1}, "a whole number above 0")
    if not (1 <= number <= 1e6 and number.is_integer()):
        raise ValueError("is not a whole number from 1 to a million")
    return int(number)


def _limit(text: str, units: Mapping[str, float], example: str, least: int) -> float | None:
    if _bare(text) in ("none", "max", "unlimited", "off", "false"):
        return None
    number = _quantity(re.sub(r"(?i)\s*/\s*s(ec|econd)?\b", "", text), units, example)
    if not least <= number < 4e12:
        raise ValueError(
            f"is not a limit of {least} or more a second, such as {example.split()[-1]}"
        )
    return number


def iops(text: str) -> float | None:
    units = {"": 1, "iops": 1, "k": 1e3, "k iops": 1e3, "kiops": 1e3, "m": 1e6}
    limit = _limit(text, units, "a positive rate such as 500", 10)
    if limit and limit > 1e9:
        raise ValueError("is more than the kernel can count")
    return limit


def bandwidth(text: str) -> float | None:
    """MB is decimal and MiB binary. A bare M is binary, as elsewhere in HTCondor."""
    units = {"": 1.0, "b": 1.0}
    for power, letter in enumerate("kmgt", 1):
        units.update(dict.fromkeys((letter, f"{letter}i", f"{letter}ib"), 1024.0**power))
        units[f"{letter}b"] = 1000.0**power
    return _limit(text, units, "a positive number of bytes such as 50MB", 100_000)


def names_in(expression: str) -> set[str]:
    """Return every word that could be an attribute's name, in lower case."""
    return set(re.findall(r"[a-z_]\w*", _STRING.sub("", expression).lower(), re.ASCII))


def condition(text: str) -> str:
    """Return a ClassAd expression on one line. Its syntax is HTCondor's to check."""
    with contextlib.suppress(ValueError):
        return str(boolean(text)).lower()
    text = " ".join(text.splitlines()).strip()
    if len(text) > MAX_CONDITION or not text.isprintable():
        raise ValueError(f"is not plain text of at most {MAX_CONDITION} characters")
    if _STRING.fullmatch(text):
        raise ValueError("is a string: write the condition without quotes around it")
    if unique := names_in(text) & _UNIQUE_TO_A_JOB:
        raise ValueError(f"names {min(unique)}, which would give each job its own autocluster")
    return text


class Settings(NamedTuple):
    """Each field but `problems` is the knob IO_HOOK_<FIELD>."""

    interval: float = 10.0
    publish_all: bool = False
    admit: bool = False
    min_heavy_jobs: int = 1
    max_heavy_jobs: int | None = None
    trial: float = 20.0
    evict: bool = False
    evict_after: float = 180.0
    evict_pause: float = 60.0
    evict_per_hour: int = 20
    evict_hold: bool = False
    drain: bool = False
    throttle: bool = False
    max_iops: float | None = None
    max_bandwidth: float | None = None
    background: str = "false"
    exempt: str = "false"
    problems: tuple[str, ...] = ()  # one for each knob that could not be used

    @property
    def enforcing(self) -> tuple[str, ...]:
        on = {
            "admit": self.admit,
            "evict": self.evict,
            "hold": self.evict and self.evict_hold,
            "drain": self.drain,
        }
        return tuple(defence for defence in on if on[defence])

    def conditions(self) -> dict[str, str]:
        """Return the expressions that are asked of each job, by their field in a Claim."""
        return {"exempt": self.exempt, "background": self.background}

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
    Knob("admit", boolean, "Hold back heavy jobs, and start untried ones in waves."),
    Knob("min_heavy_jobs", count, "The lowest ExecuteIOJobCeiling."),
    Knob("max_heavy_jobs", count, "The highest ExecuteIOJobCeiling."),
    Knob("trial", duration, "Seconds for which a new job is watched before it counts as light."),
    Knob("evict", boolean, "Evict one culprit at a time."),
    Knob("evict_after", duration, "Seconds of overload before the first is chosen."),
    Knob("evict_pause", duration, "Seconds from one's going to the choice of the next."),
    Knob("evict_per_hour", count, "The most evictions in any hour."),
    Knob("evict_hold", boolean, "Put an evicted job on hold instead of back in the queue."),
    Knob("drain", boolean, "Start nothing while the disk is stalled or broken."),
    Knob("throttle", boolean, "Let the governor find and set limits on heavy jobs."),
    Knob("max_iops", iops, "The governor's fixed limit for all jobs together: 500, 2k."),
    Knob("max_bandwidth", bandwidth, "The same in bytes a second: 50MB, 50 MiB/s, 50M (binary)."),
    Knob(
        "background", condition, "An expression: the governor gives these jobs only what is spare."
    ),
    Knob("exempt", condition, "An expression of slot and job: no defence touches these jobs."),
)


def parse_settings(config: Mapping[str, str], unparsable: Container[str] = ()) -> Settings:
    """Read the knobs by upper-case name. A bad one keeps its default and is named.

    `unparsable` are the conditions in which HTCondor found a syntax error.
    """
    fields: dict[str, Any] = {}
    problems = []
    for knob in KNOBS:
        text = config.get(knob.name, "").strip()
        try:
            if knob.name in unparsable:
                raise ValueError("is not a ClassAd expression")
            if text:
                fields[knob.field] = knob.parse(text)
        except ValueError as error:
            problems.append(f"{knob.name} = {text[:40]} {error}")
    settings = Settings(**fields)
    if config.get("IO_HOOK_EXEMPT", "").strip() and "exempt" not in fields and settings.enforcing:
        # Going on without it would touch the very jobs that the admin wants left alone.
        problems.append("IO_HOOK_EXEMPT cannot be honoured, so every defence only watches")
        settings = settings._replace(admit=False, evict=False, drain=False)
    return settings._replace(problems=(*problems, *_contradictions(settings, config)))


def _contradictions(settings: Settings, config: Mapping[str, str]) -> list[str]:
    rollup = config.get("ADVERTISE_PSLOT_ROLLUP_INFORMATION", "")
    erased = "START" in config and "IOHookRefuses" not in config["START"]
    found = {
        "IO_HOOK_MIN_HEAVY_JOBS is above IO_HOOK_MAX_HEAVY_JOBS, which wins":
            settings.min_heavy_jobs > (settings.max_heavy_jobs or settings.min_heavy_jobs),
        "IO_HOOK_EVICT_HOLD does nothing without IO_HOOK_EVICT":
            settings.evict_hold and not settings.evict,
        "IO_HOOK_EXEMPT is true for every job, so no defence can act":
            settings.exempt == "true" and bool(settings.enforcing),
        "ADVERTISE_PSLOT_ROLLUP_INFORMATION is off, so IO_HOOK_ADMIT cannot count new jobs":
            settings.admit and rollup.lower() == "false",
        "START lacks our policy, so no job is held back: see condor-io-hook doctor":
            erased and bool(settings.enforcing),
    }  # fmt: skip
    return [problem for problem, holds in found.items() if holds]
