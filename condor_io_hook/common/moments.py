"""One time, as people type it or paste it from a log, from date, or from a job ad.

Only the listed forms are read. A parser that guesses takes 03:00-04:00 for a zone, 3 for a day of
the month, and 01.02.2026 for January.
"""

from __future__ import annotations

import contextlib
import datetime
import re
import time
from collections.abc import Iterable
from typing import NamedTuple, Union

from condor_io_hook.common.parsers import long_time

NO_TIME = "is not a time such as 2h, 7d, 03:00, 2026-01-31T03:00 or '01/31/26 03:00:00'"
WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
DAYS = ("%Y-%m-%d", "%m/%d/%y", "%b %d %Y", "%d %b %Y")
DAYS_WITHOUT_YEAR = ("%m/%d", "%b %d", "%d %b")
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p")
LEAP_YEAR = 2000  # so that February 29 can be read without a year

_UNIX_TIME = r"(?:\w+ ?= ?|@)?([0-9]{9,10}(?:\.[0-9]+)?)"
_PARTS = (
    rf"(?:(?P<weekday>{'|'.join(WEEKDAYS)}),? )?"
    r"(?:(?P<day>[A-Z0-9/ -]{3,20}?)(?P<joint>[T ]))??"
    r"(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d(?:[.,]\d{1,6})?)?)(?:(?<=[.,]\d{6})\d+)?"
    r"(?: ?(?P<half>[AP]M))?"
    r"(?: ?(?P<zone>[A-Z]{1,5}|[+-]\d\d(?::?\d\d)?))?"
    r"(?P<year> \d{4})?"
)


class DayOfAnyYear(NamedTuple):
    """As in syslog, which leaves out the year."""

    month: int
    day: int
    clock: datetime.time


Moment = Union[float, datetime.time, DayOfAnyYear]


def moment(text: str) -> Moment:
    """Return Unix time, unless the day or the year is left out. Without a zone it is local time."""
    text = " ".join(text.strip().strip("\"'[]").upper().split())
    if unix := re.fullmatch(_UNIX_TIME, text):
        return float(unix[1])
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, time.time() - long_time(text.lower().removesuffix(" ago")))
    text = re.sub(r"^(\d{4}-\d\d-\d\d)$", r"\1T00", text)
    text = re.sub(r"(?<=-\d\d[T ]\d\d)$|(?<=-\d\dT\d\d)(?=[Z+-])", ":00", text)  # only the hour
    if not (parts := re.fullmatch(_PARTS, text, re.ASCII)):
        raise ValueError(NO_TIME)
    clock = _clock(parts)
    if parts["day"]:
        return _on_day(parts, clock)
    if parts["weekday"] or parts["year"]:
        raise ValueError(NO_TIME)
    return clock


def _parsed(text: str, forms: Iterable[str]) -> datetime.datetime | None:
    for form in forms:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text, form)
    return None


def _clock(parts: re.Match[str]) -> datetime.time:
    zone = parts["zone"] or ""
    is_whole = parts["joint"] == "T" or (parts["day"] and parts["seconds"])
    if zone.startswith("-") and parts.string[parts.start("zone") - 1] != " " and not is_whole:
        raise ValueError(
            "could be a span or a time with a zone: give a span as --since and --until, "
            "and a zone as in 2026-01-31T03:00-04:00"
        )
    if not (found := _parsed(parts["clock"].replace(",", ".") + (parts["half"] or ""), CLOCKS)):
        raise ValueError(NO_TIME)
    return found.time().replace(tzinfo=_zone(zone) if zone else None)


def _on_day(parts: re.Match[str], clock: datetime.time) -> float | DayOfAnyYear:
    text = parts["day"] + (parts["year"] or "")
    if day := _parsed(f"{text} in {LEAP_YEAR}", (f"{form} in %Y" for form in DAYS_WITHOUT_YEAR)):
        return DayOfAnyYear(day.month, day.day, clock)
    if not (day := _parsed(text, DAYS)) or not 1970 <= day.year < 3000:
        raise ValueError(NO_TIME)
    if parts["weekday"] not in (None, weekday := WEEKDAYS[day.weekday()]):
        raise ValueError(f"names the wrong day of the week: {day:%Y-%m-%d} is a {weekday.title()}")
    return unix_time(day, clock)


def unix_time(day: datetime.date, clock: datetime.time) -> float:
    """Refuse a local time that the change to or from summer time leaves out or repeats."""
    first, second = (datetime.datetime.combine(day, clock.replace(fold=n)) for n in (0, 1))
    if first.timestamp() != second.timestamp():
        zones = sorted(f"{each.astimezone():%z}" for each in (first, second))
        raise ValueError(f"is in the hour in which the clocks change: add {' or '.join(zones)}")
    return max(0.0, first.timestamp())


def _zone(name: str) -> datetime.tzinfo | None:
    if name in ("Z", "UTC", "GMT"):
        return datetime.timezone.utc
    if name[0] in "+-":
        if not (found := _parsed(name.ljust(5, "0"), ["%z"])):
            raise ValueError(NO_TIME)
        return found.tzinfo
    import zoneinfo

    # This machine's own zone comes first: in Chicago, CST does not mean China.
    offsets = _offsets(name, [None]) or _offsets(
        name, map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
    )
    if len(offsets) == 1:
        return _zone(offsets[0])
    if offsets:
        raise ValueError(f"has the zone {name}, which can mean {' or '.join(offsets)}: write one")
    raise ValueError(f"has the unknown zone {name}: write it as an offset such as +0100")


def _offsets(name: str, zones: Iterable[datetime.tzinfo | None]) -> list[str]:
    """Return what an abbreviation stands for in these zones, in winter or in summer."""
    seasons = [datetime.datetime(time.gmtime().tm_year, month, 15) for month in (1, 7)]
    times = (season.astimezone(zone) for zone in zones for season in seasons)
    return sorted({f"{each:%z}" for each in times if str(each.tzname()).upper() == name})
