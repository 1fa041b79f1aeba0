"""The learner's view of the queue, and what it makes of the ads that it is given."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from condor_io_hook.access_point.learner import ads, edits
from condor_io_hook.access_point.learner.ads import Ad, JobId, Queued
from condor_io_hook.access_point.learner.edits import Edit
from condor_io_hook.access_point.learner.kinds import Kinds, Load

MOST_WATCHED = 2000  # clusters, whose running jobs we ask the collector about


class Learner:
    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds
        self.queue: dict[JobId, Queued] = {}
        self._hosts: dict[JobId, str] = {}  # the slot of each running job
        self._due: dict[JobId, Load | None] = {}
        self._due_after: int | None = None  # so many changes of the kinds

    def see_queue(self, jobs: Iterable[Ad], is_all: bool) -> None:
        alike: dict[Queued, Queued] = {}  # so that a large queue takes little memory
        queue, hosts = {}, {}
        for ad in jobs:
            job_id, job = ads.job_id(ad), ads.queued(ad)
            queue[job_id] = alike.setdefault(job, job)
            if not job.is_waiting:
                hosts[job_id] = ads.text(ad, "RemoteHost")
        if is_all or any(self.queue.get(job_id) != job for job_id, job in queue.items()):
            self._due_after = None
        if is_all:
            self.queue, self._hosts = {}, {}
        self.queue.update(queue)
        self._hosts.update(hosts)

    def see_owners(self, jobs: Iterable[Ad]) -> None:
        """The schedd says that these are not ours to edit, whatever we make of their ads."""
        for ad in jobs:
            self.queue[ads.job_id(ad)] = ads.queued(ad)._replace(is_its_owners=True, told=None)
        self._due_after = None

    def see_history(self, jobs: Iterable[Ad]) -> None:
        for ad in jobs:
            for known in self.queue, self._hosts, self._due:
                known.pop(ads.job_id(ad), None)
            if run := ads.run_in_history(ad):
                self.kinds.add(ads.kind_of(ad), run)
        self.kinds.trim()

    def watched_clusters(self) -> list[int]:
        """Return those with a running job of a kind of which others wait. Users take turns."""
        waiting = {job.kind for job in set(self.queue.values()) if job.is_waiting}
        by_user: dict[str, dict[int, None]] = {}
        for job_id in self._hosts:
            if (kind := self.queue[job_id].kind) in waiting:
                by_user.setdefault(kind.partition("\n")[0], {})[job_id[0]] = None
        in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_user.values())))
        return list(itertools.islice(in_turn, MOST_WATCHED))

    def see_slots(self, slots: Iterable[Ad]) -> None:
        """Other schedds have jobs with the same numbers, so the slot must be that of our job."""
        by_host = {(host, "{}.{}".format(*job_id)): job_id for job_id, host in self._hosts.items()}
        for ad in slots:
            job_id = by_host.get((ads.text(ad, "Name"), ads.text(ad, "JobId")))
            if job_id and (run := ads.run_of(job_id, ad, ads.number(ad, "JobStart"), False)):
                self.kinds.add(self.queue[job_id].kind, run)
        self.kinds.trim()

    def due(self) -> dict[JobId, Load | None]:
        if self._due_after != self.kinds.changes:
            self._due, self._due_after = edits.changes(self.queue, self.kinds), self.kinds.changes
        return self._due

    def next_edits(self) -> list[Edit]:
        return edits.next_edits(self.queue, self.due())

    def plan_to_undo(self) -> int:
        """Return for how many jobs."""
        self._due = dict.fromkeys(job_id for job_id, job in self.queue.items() if job.told)
        self._due_after = self.kinds.changes
        return len(self._due)

    def note_done(self, edit: Edit) -> None:
        for job_id in self._jobs_of(edit):
            self.queue[job_id] = self.queue[job_id]._replace(told=edit.load)
            self._due.pop(job_id, None)

    def note_failed(self, edit: Edit) -> None:
        """These jobs are left alone until the queue shows them again."""
        for job_id in self._jobs_of(edit):
            for known in self.queue, self._hosts, self._due:
                known.pop(job_id, None)

    def _jobs_of(self, edit: Edit) -> list[JobId]:
        return (
            [*edit.jobs, *(j for j in self.queue if j[0] in edit.clusters)]
            if edit.clusters
            else edit.jobs
        )
