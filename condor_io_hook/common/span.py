"""The span of time that --since and --until name."""

from __future__ import annotations

import contextlib
import datetime
import math
from collections.abc import Iterable
from typing import NamedTuple

from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.moments import DayOfAnyYear, Moment, unix_time
from condor_io_hook.common.moments import moment as moment
from condor_io_hook.common.text import local

DAY = datetime.timedelta(days=1)
JUST_BEFORE_S = 3600


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def __str__(self) -> str:
        ends = ("from", self.since), ("until", self.until)
        return " ".join(f"{word} {local(end)}" for word, end in ends if math.isfinite(end))


def _day_of(seconds: float) -> datetime.date:
    return datetime.date.fromtimestamp(seconds % 2**35)


def _around(clock: datetime.time, at: float) -> tuple[float, float]:
    """Return the last such time of day up to `at`, and the first after it."""
    days = [_day_of(at) + n * DAY for n in range(-2, 3)]
    clocks = clock, clock.replace(fold=1)  # an hour comes twice when summer time ends
    times = [datetime.datetime.combine(day, each).timestamp() for day in days for each in clocks]
    before = max((each for each in times if each <= at), default=at)
    return before, min((each for each in times if each > at), default=at)


def _with_year(end: Moment | None, near: float) -> float | datetime.time | None:
    if not isinstance(end, DayOfAnyYear):
        return end
    today, days = _day_of(near), []
    for year in range(today.year - 4, today.year + 5):
        with contextlib.suppress(ValueError):  # February 29
            days.append(datetime.date(year, end.month, end.day))
    day = min(days, key=lambda day: abs(day - today))
    try:
        return unix_time(day, end.clock)
    except ValueError as error:
        raise BadInput(f"{day} {end.clock} {error}") from None


def span_of(since: Moment | None, until: Moment | None, now: float) -> Span:
    """A time of day is the last such before `now`; for the end, the first after the beginning."""
    since, until = _with_year(since, now), _with_year(until, now)
    if isinstance(since, datetime.time):
        since = _around(since, now)[0]
    if isinstance(until, datetime.time):
        until = _around(until, now)[0] if since is None else _around(until, since)[1]
    return Span(-math.inf if since is None else since, math.inf if until is None else until)


def span_in_recording(
    since: Moment | None, until: Moment | None, first: float, times: Iterable[float] | None
) -> Span:
    """A time of day is the first such in the recording, or else the one that is meant beside it.

    `times` are those of all samples, and are read only as far as needed. A pipe has none.
    """
    since, until = _with_year(since, first), _with_year(until, first)
    if isinstance(since, datetime.time):
        before, after = _around(since, first)
        reaches_it = span_of(before, until, first).until >= first
        if reaches_it and first - before <= JUST_BEFORE_S:
            since = before
        elif (last := _last_up_to(after, first, times)) >= after:
            since = after
        elif isinstance(until, datetime.time) and reaches_it:
            since = before
        else:
            same_day = times is not None and _day_of(before) == _day_of(first)
            since = before if same_day or first - before < after - last else after
    elif since is None and isinstance(until, datetime.time):
        before, after = _around(until, first)
        last = _last_up_to(after, first, times)
        until = before if times is not None and first - before < after - last else after
    return span_of(since, until, first)


def _last_up_to(enough: float, first: float, times: Iterable[float] | None) -> float:
    last = first
    for last in times or ():
        if last >= enough:
            break
    return last
