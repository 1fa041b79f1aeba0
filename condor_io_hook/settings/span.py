"""The span of time that --since and --until name."""

from __future__ import annotations

import contextlib
import datetime
import math
import re
import time
from typing import NamedTuple

from condor_io_hook.settings.parsers import long_time

DAY = datetime.timedelta(days=1)


def moment(text: str) -> float | datetime.time:
    """Read 2h, which is so long ago, or 03:00, or ISO 8601. Without a zone it is local time."""
    text = re.sub(r"[Zz]$", "+00:00", text.strip())
    with contextlib.suppress(ValueError, OverflowError):
        if re.match(r"\d?\d:", text):
            return datetime.time.fromisoformat(text if text[2] == ":" else f"0{text}")
        if re.match(r"\d{4}-", text):
            return datetime.datetime.fromisoformat(text).timestamp()
        return max(0.0, time.time() - long_time(text.removesuffix(" ago")))
    raise ValueError("is not a time such as 2h, 03:00 or 2026-01-31T03:00")


def local(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds % 2**35))


class Span(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def __str__(self) -> str:
        ends = ("from", self.since), ("until", self.until)
        return " ".join(f"{word} {local(end)}" for word, end in ends if math.isfinite(end))


def _on_days_around(clock: datetime.time, around: float) -> list[float]:
    day = datetime.date.fromtimestamp(around % 2**35)
    return [datetime.datetime.combine(day + n * DAY, clock).timestamp() for n in range(-2, 3)]


def span_of(
    since: float | datetime.time | None, until: float | datetime.time | None, now: float
) -> Span:
    """A time of day is the last such before `now`; for the end, the first after the beginning."""
    if isinstance(since, datetime.time):
        since = max(each for each in _on_days_around(since, now) if each <= now)
    if isinstance(until, datetime.time):
        after = now - DAY.total_seconds() if since is None else since
        until = min(each for each in _on_days_around(until, after) if each > after)
    return Span(-math.inf if since is None else since, math.inf if until is None else until)
