"""Which slots the startd is to update alone, for the sake of their jobs' history.

It hands a job its figures only with an update of its slot, by default every five minutes. So we ask
for one whenever a job's figures have grown by about half within less time than that.
"""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.counts import weighted_iops
from condor_io_hook.node.report import Report

STARTDS_OWN_S = 300
LEAST_WORK = 100  # weighted requests
MOST_SLOTS_PER_S = 3.2  # each costs the startd a millisecond


class _Figures(NamedTuple):
    clock: float = -math.inf
    work: float = 0.0  # weighted requests
    seconds: float = 0.0  # that were measured
    is_special: bool = False  # it has attributes beyond its totals


class HistoryUpdates:
    def __init__(self, settings: Settings) -> None:
        """With a defence on, a quiet job's time counts too: the learner must see it."""
        self._of_quiet_jobs = settings.any_defence
        self._gap_s = settings.update_gap or math.inf
        if settings.any_defence:
            self._gap_s = settings.interval
        self._slack_s = settings.interval / 2
        self._asked_at = -math.inf
        self._sent: dict[tuple[str, int | None], _Figures] = {}

    def due(self, report: Report) -> set[str]:
        clock = report.sample.clock
        if self._gap_s == math.inf or clock - self._asked_at < self._gap_s - self._slack_s:
            return set()
        special = {job.slot for job in report.throttled_jobs}
        special.update(job.slot for job in report.jobs if job.stands_out)
        before, self._sent, due = self._sent, {}, {}
        for slot, job in report.usage.items():
            work = weighted_iops(job.all_requests, job.all_bytes)
            if not (job.measured_s and (self._of_quiet_jobs or work >= LEAST_WORK)):
                continue
            key, now = (
                (slot, job.first_seen),
                _Figures(clock, work, job.measured_s, slot in special),
            )
            sent = self._sent[key] = before.get(key, _Figures())
            if self._is_news(sent, now, _growth(key)):
                due[key] = now
            elif clock - sent.clock >= STARTDS_OWN_S:
                self._sent[key] = now
        chosen = sorted(due, key=lambda key: (self._sent[key].seconds, -due[key].work))
        del chosen[math.ceil(MOST_SLOTS_PER_S * self._gap_s) :]
        self._sent.update((key, due[key]) for key in chosen)
        self._asked_at = clock if chosen else self._asked_at
        return {slot for slot, _ in chosen}

    def _is_news(self, sent: _Figures, now: _Figures, growth: float) -> bool:
        if now.work >= growth * sent.work + LEAST_WORK or now.is_special > sent.is_special:
            return True
        return self._of_quiet_jobs and now.seconds >= growth * sent.seconds


def _growth(job: object) -> float:
    """It differs from job to job, so that some of a kind get an update just before their end."""
    return 1.3 + zlib.crc32(repr(job).encode()) % 50 / 100
