"""When to make the startd update the collector at once, instead of in up to five minutes.

Every slot's ad is sent again, so we ask only while a defence is on, and only for a new
state, or for changes that the negotiator or an evicted job is waiting for.
"""

from __future__ import annotations

import math

from condor_io_hook.node.health.states import HEALTHY, TROUBLED
from condor_io_hook.node.report import Report

LEAST_GAP_S = 15
LONGEST_HISTORY_GAP_S = 400
MOST_SLOTS = 32  # in one sample. Each costs the startd a millisecond.


def is_at_rest(report: Report) -> bool:
    """Return whether nothing waits for our figures: no defence is on, and every disk is healthy."""
    settings = report.directories[0].settings
    watched = settings.any_defence or report.sample.paused_until
    if report.shared and report.shared.state in TROUBLED:
        return False
    return not watched and all(directory.state == HEALTHY for directory in report.directories)


class CollectorUpdates:
    def __init__(self, any_defence: bool) -> None:
        """`any_defence` is of the knobs: a pause must reach the collector too."""
        self._any_defence = any_defence
        self._history_due: dict[tuple[str, int, bool], tuple[float, float]] = {}
        self._asked_at = -math.inf
        self._facts: object = None
        self._least_room: list[float] = []
        self._last_room: list[float] = []

    def due_for_history(self, report: Report) -> set[str]:
        """Return the slots that should be updated alone.

        The startd hands a job its figures only with an update of its slot. So each job that has
        some gets one soon, and more at growing gaps until the startd's own take over.
        """
        if not (self._any_defence and report.has_rates):
            return set()
        # A job begins anew when it comes to stand out, or is first throttled.
        jobs = {slot: usage.first_seen for slot, usage in report.usage.items()}
        special = {job.slot: job.started for job in report.throttled_jobs}
        special.update((job.slot, job.claim.started or 0) for job in report.jobs if job.stands_out)
        clock, before = report.sample.clock, self._history_due
        self._history_due = plans = {
            job: before.get(job, (LEAST_GAP_S / 2, clock))  # the next gap, and when it is due
            for job in ((slot, at, slot in special) for slot, at in {**jobs, **special}.items())
        }
        due = [j for j, (gap, at) in plans.items() if clock >= at and gap < LONGEST_HISTORY_GAP_S]
        due = sorted(due, key=plans.__getitem__)[:MOST_SLOTS]  # first figures come first
        for job in due:
            plans[job] = 2 * plans[job][0], clock + plans[job][0]
        return {slot for slot, _, _ in due}

    def is_due(self, report: Report) -> bool:
        if not (self._any_defence or report.directories[0].settings.any_defence):
            return False
        every = [directory.decisions for directory in report.directories]
        shared = report.shared
        facts = (
            [(d.users.heavy, d.users.mixed, d.users.light, list(d.users.loads)) for d in every],
            [(d.evicted_users, d.victim, d.refusals.heavy) for d in every],
            report.sample.paused_until,
            (shared.state, shared.stalled_path) if shared and shared.state in TROUBLED else None,
            [(directory.state, directory.throttled) for directory in report.directories],
            [job.slot for job in report.jobs if job.eviction],
        )
        rooms = ((d.heavy.room, d.untried.room, d.first_wave.room, d.mixed_room) for d in every)
        room = [math.inf if jobs is None else jobs for each in rooms for jobs in each]
        # The startd reports each new claim by itself, so the collector may know the least room.
        # That was less than we ever saw if a claim's next job then counted beside its last one.
        admits = report.directories[0].settings.admit
        started = round(sum(d.rooms.just_started for d in every if d.rooms and admits))
        between = [max(0, jobs - started) for jobs in self._last_room]
        least = list(map(min, room, self._least_room, between)) or room
        opened = any(now > 2 * then for now, then in zip(room, least))
        self._least_room, self._last_room = least, room
        if (opened or facts != self._facts) and report.sample.clock - self._asked_at >= LEAST_GAP_S:
            self._asked_at, self._facts, self._least_room = report.sample.clock, facts, room
            return True
        return False
