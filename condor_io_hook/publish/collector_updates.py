"""When to make the startd update the collector at once, instead of in up to five minutes.

Every slot's ad is sent again, so we ask only while a defence is on, and only for a new
state, or for changes that the negotiator or an evicted job is waiting for.
"""

from __future__ import annotations

import math

from condor_io_hook.report import Report
from condor_io_hook.verdict.states import HEALTHY

LEAST_GAP_S = 15
LONGEST_HISTORY_GAP_S = 400


def is_at_rest(report: Report) -> bool:
    """Return whether nothing waits for our figures: no defence is on, and every disk is healthy."""
    settings = report.directories[0].settings
    watched = settings.any_defence or report.sample.paused_until
    return not watched and all(directory.state == HEALTHY for directory in report.directories)


class CollectorUpdates:
    def __init__(self, any_defence: bool) -> None:
        """`any_defence` is of the knobs: a pause must reach the collector too."""
        self._any_defence = any_defence
        self._history_due: dict[tuple[str, int | None], tuple[float, float]] = {}
        self._asked_at = -math.inf
        self._facts: object = None
        self._least_room: list[float] = []

    def due_for_history(self, report: Report) -> set[str]:
        """Return the slots that should be updated alone.

        The startd hands a job its figures only with an update of its slot. So each job that has
        some gets one soon, and more at growing gaps until the startd's own take over.
        """
        if not (self._any_defence and report.has_rates):
            return set()
        jobs = [(job.slot, job.claim.started) for job in report.jobs if job.stands_out]
        jobs += [(job.slot, job.started) for job in report.throttled_jobs]
        clock, before, self._history_due, due = report.sample.clock, self._history_due, {}, set()
        for job in jobs:
            at, gap_s = before.get(job, (clock, LEAST_GAP_S / 2))
            if clock >= at and gap_s < LONGEST_HISTORY_GAP_S:
                due.add(job[0])
                at, gap_s = clock + gap_s, 2 * gap_s
            self._history_due[job] = at, gap_s
        return due

    def is_due(self, report: Report) -> bool:
        if not (self._any_defence or report.directories[0].settings.any_defence):
            return False
        every = [directory.decisions for directory in report.directories]
        facts = (
            [(d.users.heavy, d.users.mixed, d.users.light, list(d.users.loads)) for d in every],
            [(d.evicted_users, d.victim, d.refusals.heavy) for d in every],
            report.sample.paused_until,
            [(directory.state, directory.throttled) for directory in report.directories],
            [job.slot for job in report.jobs if job.eviction],
        )
        rooms = ((d.heavy.room, d.untried.room, d.first_wave.room, d.mixed_room) for d in every)
        room = [math.inf if jobs is None else jobs for each in rooms for jobs in each]
        # The startd reports each new claim by itself, so the collector may know the least room.
        least = list(map(min, room, self._least_room)) or room
        opened = any(now > 2 * then for now, then in zip(room, least))
        self._least_room = least
        if (opened or facts != self._facts) and report.sample.clock - self._asked_at >= LEAST_GAP_S:
            self._asked_at, self._facts, self._least_room = report.sample.clock, facts, room
            return True
        return False
