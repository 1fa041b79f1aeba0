"""Where on a device to read next: at random, never twice, and where it holds data.

No filesystem is asked, since none knows where its blocks lie on a disk below LVM or an array.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

SMALL, LARGE = 4096, 1 << 20
_STRETCH = 4 * LARGE


class Lane(NamedTuple):
    """A part of every 4 MiB. Each kind of read has its own, so none uses up another's data."""

    start: int
    width: int
    spacing: int  # a disk reads ahead, so a read spoils what lies beside it
    size: int


ALONE = Lane(0, LARGE, 128 << 10, SMALL)
CROWDED = Lane(LARGE, LARGE, 16 << 10, SMALL)
STREAMED = Lane(2 * LARGE, 2 * LARGE, LARGE, LARGE)

_TRIES = 40  # to find a place that is not used yet


class Places:
    """Several threads may draw from it at once."""

    def __init__(self, device_bytes: int) -> None:
        self._end = device_bytes // _STRETCH * _STRETCH
        self._used: dict[int, object] = {}
        self._found: dict[int, bool] = {}  # by offset: whether it held data
        self._anchors = [0]  # a young filesystem has its data near the start

    def note(self, offset: int, holds_data: bool) -> None:
        self._found[offset] = holds_data
        if holds_data:
            self._anchors.append(offset)

    def _claim(self, lane: Lane, near: float) -> int | None:
        stretch, part = divmod(int(near), _STRETCH)
        within = part * lane.width // _STRETCH // lane.spacing * lane.spacing
        offset, mine = stretch * _STRETCH + lane.start + within, object()
        is_ours = 0 <= offset < self._end and self._used.setdefault(offset, mine) is mine
        return offset if is_ours else None

    def first_free(self, lane: Lane, candidates: Iterator[float]) -> int | None:
        claims = (self._claim(lane, near) for near in itertools.islice(candidates, _TRIES))
        return next((offset for offset in claims if offset is not None), None)

    def anywhere(self, lane: Lane) -> int | None:
        return self.first_free(lane, (random.random() * self._end for _ in itertools.count()))

    def searching(self) -> int | None:
        """Look anywhere, or at any distance from data that was found: that shows where it ends."""

        def candidates() -> Iterator[float]:
            while True:
                distance = LARGE * (self._end / LARGE) ** random.random()
                yield random.choice(self._anchors) + random.choice((-distance, distance))

        if random.random() < 0.5:
            return self.anywhere(CROWDED)
        return self.first_free(CROWDED, candidates())

    def data(self) -> Extents:
        """Between two places with data and none without, there is likely to be more."""
        found = sorted(self._found.items())
        return Extents(self, [(a, b) for (a, x), (b, y) in zip(found, found[1:]) if x and y])


class Extents:
    def __init__(self, places: Places, spans: list[tuple[int, int]]) -> None:
        self._places, self._spans = places, spans
        self._sums = list(itertools.accumulate(end - start for start, end in spans))
        self.bytes = self._sums[-1] if spans else 0

    def _points(self) -> Iterator[float]:
        while self._spans:
            yield random.uniform(*random.choices(self._spans, cum_weights=self._sums)[0])

    def place(self, lane: Lane) -> int | None:
        """Return None when the data is used up."""
        return self._places.first_free(lane, self._points())
