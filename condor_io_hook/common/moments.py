"""One time, as people type it or paste it from a log, from date, or from a job ad."""

from __future__ import annotations

import contextlib
import datetime
import re
import time
from collections.abc import Iterable
from typing import NamedTuple, Union

from condor_io_hook.common.parsers import long_time

NO_TIME = "is not a time such as 2h, 7d, 03:00, 2026-01-31T03:00 or '01/31/26 03:00:00'"
_UNIX_TIME = r"(?:\w+ ?= ?|@)?([0-9]{9,10}(?:\.[0-9]+)?)"
_CLOCK_OR_DATE = r"\d:\d\d|^\d{4}-\d\d-\d\d"
# dateutil would guess at a date that may have the day first, and would turn UTC+3 round.
_UNCLEAR = r"^(?!(0?\d|1[0-2])/\d\d?(/\d\d)? |\d{4}-)\d+[./-]|(UTC|GMT)[+-]| - "
_SPAN = r"(?:^|(?<=\d ))\d\d?:\d\d-\d|^\d\d?:\d\d:\d\d-\d"
# What a text leaves out differs between its two readings. Both years have a February 29.
_DEFAULTS = datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3)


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
    if re.search(_SPAN, text):
        raise ValueError(
            "could be a span or a time with a zone: give a span as --since and --until, "
            "and a zone as in 2026-01-31T03:00-04:00"
        )
    if re.search(_UNCLEAR, text) or not re.search(_CLOCK_OR_DATE, text):
        raise ValueError(NO_TIME)
    found, other = (_parsed(text, default) for default in _DEFAULTS)
    given = [getattr(found, part) == getattr(other, part) for part in ("year", "month", "day")]
    if not any(given) and not text[0].isalpha():
        return found.timetz()
    if given == [False, True, True]:
        return DayOfAnyYear(found.month, found.day, found.timetz())
    if not (all(given) and 1970 <= found.year < 3000):
        raise ValueError(NO_TIME)
    if re.match(r"MON|TUE|WED|THU|FRI|SAT|SUN", text) and text[:3] != f"{found:%a}".upper():
        raise ValueError(f"names the wrong day of the week: {found:%Y-%m-%d is a %a}")
    return unix_time(found.date(), found.timetz())


class _UnclearZone(Exception):
    pass


def _parsed(text: str, default: datetime.datetime) -> datetime.datetime:
    from dateutil import parser

    try:
        return parser.parse(text, default=default, tzinfos=_zone)
    except _UnclearZone as error:
        raise ValueError(str(error)) from None
    except (ValueError, ArithmeticError):
        raise ValueError(NO_TIME) from None


def unix_time(day: datetime.date, clock: datetime.time) -> float:
    """Refuse a local time that the change to or from summer time leaves out or repeats."""
    first, second = (datetime.datetime.combine(day, clock.replace(fold=n)) for n in (0, 1))
    if first.timestamp() != second.timestamp():
        zones = sorted(f"{each.astimezone():%z}" for each in (first, second))
        raise ValueError(f"is in the hour in which the clocks change: add {' or '.join(zones)}")
    return max(0.0, first.timestamp())


def _zone(name: str | None, offset_s: int | None) -> datetime.tzinfo | None:
    """dateutil would take an abbreviation that it does not know for local time."""
    if offset_s is not None:
        return datetime.timezone(datetime.timedelta(seconds=offset_s))
    if name is None:
        return None
    import zoneinfo

    # This machine's own zone comes first: in Chicago, CST does not mean China.
    offsets = _offsets(name, [None]) or _offsets(
        name, map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
    )
    if len(offsets) == 1:
        return datetime.datetime.strptime(offsets[0], "%z").tzinfo
    if offsets:
        raise _UnclearZone(f"has the zone {name}, which can mean {' or '.join(offsets)}: write one")
    raise _UnclearZone(f"has the unknown zone {name}: write it as an offset such as +0100")


def _offsets(name: str, zones: Iterable[datetime.tzinfo | None]) -> list[str]:
    """Return what an abbreviation stands for in these zones, in winter or in summer."""
    seasons = [datetime.datetime(time.gmtime().tm_year, month, 15) for month in (1, 7)]
    times = (season.astimezone(zone) for zone in zones for season in seasons)
    return sorted({f"{each:%z}" for each in times if str(each.tzname()).upper() == name})
