"""Which waiting jobs are to be told what."""

from __future__ import annotations

import collections
import functools
import itertools
from typing import NamedTuple

from condor_io_hook.access_point.job_ads import JobId
from condor_io_hook.access_point.learner.ads import MARK, STATEMENT, Queued
from condor_io_hook.access_point.learner.kinds import Kinds, Lesson, Load

MOST_JOBS, MOST_EDITS = 5000, 4  # in one pass. The schedd does nothing else during an edit.
MOST_CLUSTERS = 20  # in one edit
_IOPS, _BANDWIDTH = STATEMENT
# An owner may state a load between our question and our edit.
_IS_OURS = (
    f"(({_IOPS} =?= undefined && {_BANDWIDTH} =?= undefined) || "
    f'({MARK} == strcat({_IOPS}, " ", {_BANDWIDTH})) =?= true)'
)


class Edit(NamedTuple):
    load: Load | None  # None takes our figures off
    jobs: list[JobId]
    clusters: list[int]  # to edit as a whole, so that jobs which are materialised later get it too

    @property
    def constraint(self) -> str:
        """It names jobs by number, so no user's text is in it. A record is searched by a hash."""
        names = "".join(f"j{cluster}_{proc}=1;" for cluster, proc in self.jobs)
        span = f"ClusterId >= {min(self.jobs)[0]} && ClusterId <= {max(self.jobs)[0]}"
        return f'{span} && [{names}][strcat("j", ClusterId, "_", ProcId)] =?= 1 && {_IS_OURS}'

    @property
    def owners_jobs_in_clusters(self) -> str:
        """The edit of a whole cluster takes no constraint, so this must match nothing before it."""
        return f"member(ClusterId, {{{','.join(map(str, self.clusters))}}}) && !{_IS_OURS}"

    @property
    def attributes(self) -> dict[str, str]:
        if self.load is None:
            return dict.fromkeys((*STATEMENT, MARK), "undefined")
        iops, bandwidth = (f"{rate:.0f}" for rate in self.load)
        return {_IOPS: iops, _BANDWIDTH: bandwidth, MARK: f'"{iops} {bandwidth}"'}


def wanted(job: Queued, lesson: Lesson) -> Load | None:
    if job.is_its_owners or lesson.load is None:
        return None
    load = lesson.load.in_steps()
    is_steady = job.told and any(job.told) == any(load) and lesson.load.is_near(job.told)
    return job.told if is_steady else load


def changes(queue: dict[JobId, Queued], kinds: Kinds) -> dict[JobId, Load | None]:
    """Return what each job that is not yet right is to be told."""
    lesson = functools.cache(kinds.lesson)
    want = functools.cache(lambda job: wanted(job, lesson(job.kind)))
    waiting = ((job_id, job) for job_id, job in queue.items() if job.is_waiting)
    return {job_id: load for job_id, job in waiting if (load := want(job)) != job.told}


def next_edits(queue: dict[JobId, Queued], due: dict[JobId, Load | None]) -> list[Edit]:
    """Users take turns, each with the oldest jobs, so that no flood keeps the others waiting."""
    by_user = collections.defaultdict(list)
    for job_id in sorted(due):
        by_user[queue[job_id].kind.partition("\n")[0]].append(job_id)
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*by_user.values())))
    by_load: dict[Load | None, list[JobId]] = {}
    chosen = (j for j in in_turn if due[j] in by_load or len(by_load) < MOST_EDITS)
    for job_id in itertools.islice(chosen, MOST_JOBS):
        by_load.setdefault(due[job_id], []).append(job_id)
    return [_edit(queue, load, jobs) for load, jobs in by_load.items()]


def _edit(queue: dict[JobId, Queued], load: Load | None, jobs: list[JobId]) -> Edit:
    """A cluster is edited as a whole only if all its jobs are ours, and of one kind."""
    kinds = {job_id[0]: queue[job_id].kind for job_id in jobs if queue[job_id].is_materialised}
    for (cluster, _), job in queue.items() if kinds else ():
        if job.is_its_owners or job.kind != kinds.get(cluster):
            kinds.pop(cluster, None)
    whole = sorted(kinds)[:MOST_CLUSTERS]
    return Edit(load, [job_id for job_id in jobs if job_id[0] not in kinds], whole)
