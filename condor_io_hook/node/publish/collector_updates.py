"""When to make the startd update the collector at once, instead of in up to five minutes.

Every slot's ad is sent again, so we ask only where the collector's copy would mislead.
"""

from __future__ import annotations

import math

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.health.states import HEALTHY, TROUBLED
from condor_io_hook.node.report import Report

DEFENCES_GAP_S = 15
# A figure has moved a long way if it differs by this factor, and by more than its amount below.
LONG_WAY = 1.5
LEAST_LOAD, LEAST_IOPS, LEAST_BANDWIDTH = 0.25, 50, 5e6


def is_at_rest(report: Report) -> bool:
    """Return whether nothing waits for our figures: no defence is on, and every disk is healthy."""
    settings = report.directories[0].settings
    watched = settings.any_defence or report.sample.paused_until
    if report.shared and report.shared.state in TROUBLED:
        return False
    return not watched and all(directory.state == HEALTHY for directory in report.directories)


class CollectorUpdates:
    def __init__(self, settings: Settings) -> None:
        """`settings` are those of the knobs: a pause must reach the collector too."""
        self._any_defence = settings.any_defence
        self._gap_s = settings.update_gap or math.inf
        self._asked_at: float | None = None
        self._facts: object = None
        self._ranges: list[tuple[float, float]] = []  # of each figure since then

    def is_due(self, report: Report) -> bool:
        defends = self._any_defence or report.directories[0].settings.any_defence
        facts, figures = _facts(report, defends), _figures(report)
        # The startd also updates by itself, so the collector may have any value since we asked.
        ranges = self._ranges if len(self._ranges) == len(figures) else [(n, n) for n, _ in figures]
        self._ranges = [(min(low, n), max(high, n)) for (low, high), (n, _) in zip(ranges, figures)]
        has_moved = any(
            _is_far(low, now, least) or _is_far(now, high, least)
            for (low, high), (now, least) in zip(self._ranges, figures)
        )
        gap_s = self._gap_s
        if defends and facts != self._facts:
            gap_s = min(gap_s, DEFENCES_GAP_S)
        clock = report.sample.clock
        is_allowed = gap_s < math.inf if self._asked_at is None else clock - self._asked_at >= gap_s
        if not (is_allowed and (has_moved or facts != self._facts)):
            return False
        self._asked_at, self._facts, self._ranges = clock, facts, [(n, n) for n, _ in figures]
        return True


def _facts(report: Report, defends: bool) -> object:
    """Return what the collector must hear of whenever it changes."""
    shared = report.shared
    facts: list[object] = [
        (shared.state, shared.stalled_path) if shared and shared.state in TROUBLED else None
    ]
    for directory in report.directories:
        facts += directory.state, directory.interval.source
        if defends and directory.decided:
            facts += directory.throttled, directory.paused_until, directory.decided.urgencies
    return facts


def _figures(report: Report) -> list[tuple[float, float]]:
    """Return those on which sites build their policy, each with its least change that matters."""
    return [
        (means[0] or 0.0, least)
        for directory in report.directories
        for means, least in (
            (directory.fullness, LEAST_LOAD),
            (directory.load.iops, LEAST_IOPS),
            (directory.load.bandwidth, LEAST_BANDWIDTH),
        )
    ]


def _is_far(low: float, high: float, least: float) -> bool:
    return high > max(LONG_WAY * low, low + least)
