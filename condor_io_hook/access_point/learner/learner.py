"""The learner's view of the queue, and what it makes of the ads that it is given."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from condor_io_hook.access_point.job_ads import Ad, JobId, Naming, job_id, text
from condor_io_hook.access_point.learner import ads, edits
from condor_io_hook.access_point.learner.ads import Queued
from condor_io_hook.access_point.learner.edits import Edit
from condor_io_hook.access_point.learner.kinds import Kinds, Load

MOST_WATCHED = 2000  # clusters, whose running jobs we ask the collector about


class Learner:
    def __init__(self, kinds: Kinds, naming: Naming) -> None:
        self.kinds, self.naming = kinds, naming
        self.queue: dict[JobId, Queued] = {}
        self._hosts: dict[JobId, str] = {}  # the slot of each running job
        self._due: dict[JobId, Load | None] = {}
        self._due_after: int | None = None  # so many changes of the kinds

    def see_queue(self, jobs: Iterable[Ad], is_all: bool) -> None:
        alike: dict[Queued, Queued] = {}  # so that a large queue takes little memory
        queue, hosts = {}, {}
        for ad in jobs:
            at, job = job_id(ad), ads.queued(ad, self.naming.kind(ad))
            queue[at] = alike.setdefault(job, job)
            if not job.is_waiting:
                hosts[at] = text(ad, "RemoteHost")
        if is_all or any(self.queue.get(at) != job for at, job in queue.items()):
            self._due_after = None
        if is_all:
            self.queue, self._hosts = {}, {}
        self.queue.update(queue)
        self._hosts.update(hosts)

    def see_owners(self, jobs: Iterable[Ad]) -> None:
        """The schedd says that these are not ours to edit, whatever we make of their ads."""
        for ad in jobs:
            job = ads.queued(ad, self.naming.kind(ad))
            self.queue[job_id(ad)] = job._replace(is_its_owners=True, told=None)
        self._due_after = None

    def see_history(self, jobs: Iterable[Ad]) -> JobId | None:
        """The job that left the queue last comes first, and is returned. No ad is kept."""
        ended = [(job_id(ad), self.naming.kind(ad), ads.run_of(job_id(ad), ad)) for ad in jobs]
        for at, kind, run in reversed(ended):
            for known in self.queue, self._hosts, self._due:
                known.pop(at, None)
            if run:
                self.kinds.add(kind, run)
        self.kinds.trim()
        return ended[0][0] if ended else None

    def watched_clusters(self) -> list[int]:
        """Return those with a running job of a kind of which others wait. Users take turns."""
        waiting = {job.kind for job in set(self.queue.values()) if job.is_waiting}
        by_user: dict[str, dict[int, None]] = {}
        for at in self._hosts:
            if (kind := self.queue[at].kind) in waiting:
                by_user.setdefault(kind.partition("\n")[0], {})[at[0]] = None
        in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_user.values())))
        return list(itertools.islice(in_turn, MOST_WATCHED))

    def see_slots(self, slots: Iterable[Ad]) -> None:
        """Other schedds have jobs with the same numbers, so the slot must be that of our job."""
        by_host = {(host, "{}.{}".format(*at)): at for at, host in self._hosts.items()}
        for ad in slots:
            at = by_host.get((text(ad, "Name"), text(ad, "JobId")))
            if at and (run := ads.run_of(at, ad)):
                self.kinds.add(self.queue[at].kind, run)
        self.kinds.trim()

    def due(self) -> dict[JobId, Load | None]:
        if self._due_after != self.kinds.changes:
            self._due, self._due_after = edits.changes(self.queue, self.kinds), self.kinds.changes
        return self._due

    def next_edits(self) -> list[Edit]:
        return edits.next_edits(self.queue, self.due())

    def plan_to_undo(self) -> int:
        """Return for how many jobs."""
        self._due = dict.fromkeys(at for at, job in self.queue.items() if job.told)
        self._due_after = self.kinds.changes
        return len(self._due)

    def note_done(self, edit: Edit) -> None:
        for at in self._jobs_of(edit):
            self.queue[at] = self.queue[at]._replace(told=edit.load)
            self._due.pop(at, None)

    def note_failed(self, edit: Edit) -> None:
        """These jobs are left alone until the queue shows them again."""
        for at in self._jobs_of(edit):
            for known in self.queue, self._hosts, self._due:
                known.pop(at, None)

    def _jobs_of(self, edit: Edit) -> list[JobId]:
        return (
            [*edit.jobs, *(j for j in self.queue if j[0] in edit.clusters)]
            if edit.clusters
            else edit.jobs
        )
