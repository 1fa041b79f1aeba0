"""One pass of the learner: what it asks of whom and how often, and its edits."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator

from condor_io_hook.access_point.job_ads import NOT_ON_A_NODE, TOTALS
from condor_io_hook.access_point.learner import ads
from condor_io_hook.access_point.learner.edits import MOST_JOBS, Edit
from condor_io_hook.access_point.learner.learner import Learner
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.schedd import SCHEDD_PATIENCE_S, Schedd

LEAST_PAUSE_S, LONGEST_PAUSE_S = 3, 60
PAUSE_FOR_WORK = 10  # seconds of pause, for each one that a daemon has worked for us
WHOLE_QUEUE_S, FIGURES_S, AFTER_A_FAILURE_S = 900, 10, 60
MOST_HISTORY = 20_000  # jobs, in one reading
SLACK_S = 2

ON_A_NODE = " && ".join(f"JobUniverse =!= {universe}" for universe in NOT_ON_A_NODE)
IN_THE_QUEUE = f"JobStatus =!= 3 && JobStatus =!= 4 && {ON_A_NODE}"
TAGGED_SINCE = f'{ads.TAG} =?= true && JobStatus != 2 && {ads.MARK} != ""'  # we have told it


class Passes:
    """Each source is asked when it is due. One that fails keeps none of the others from us."""

    def __init__(self, schedd: Schedd, learner: Learner) -> None:
        self._schedd, self.learner = schedd, learner
        self._due_at = dict.fromkeys(("whole queue", "history", "collector"), -math.inf)
        self._last_cluster = self._asked_at = 0
        self._last_ended = "ClusterId < 0"  # a job's ID, or a condition that no job meets
        self._of_a_job = *learner.naming.attributes, *ads.IN_THE_QUEUE
        self.problems: dict[str, str] = {}
        self._schedds_work_s, self._read_much = 0.0, False

    def look(self) -> None:
        self._schedds_work_s = 0.0
        if self._is_due("history"):
            with self._asking("history", FIGURES_S):
                self._read_history()
        with self._asking("queue"):
            self._read_queue()
        if self._is_due("collector"):
            with self._asking("collector", FIGURES_S):
                if clusters := self.learner.watched_clusters():
                    slots = self._schedd.slots_of(clusters, TOTALS[0], ads.IN_A_SLOT)
                    self.learner.see_slots(slots)

    def edit(self) -> None:
        """To read a large queue whole is work enough for the schedd in one pass."""
        if "queue" in self.problems or self._read_much or not (due := self.learner.next_edits()):
            return
        with self._asking("edits"):
            for edit in due:
                try:
                    self._apply(edit)
                except Problem:
                    self.learner.note_failed(edit)
                    self._due_at["whole queue"] = time.monotonic() + AFTER_A_FAILURE_S
                    raise

    def undo(self) -> int:
        """Take off all that we have set. Return from how many jobs."""
        self._read_queue()
        count = self.learner.plan_to_undo()
        while due := self.learner.next_edits():
            if not all(map(self._apply, due)):
                self.learner.plan_to_undo()
        return count

    def _apply(self, edit: Edit) -> bool:
        """Return false if an owner has come between, so that it must be planned anew."""
        if edit.clusters:
            theirs = list(self._schedd.jobs(edit.owners_jobs_in_clusters, self._of_a_job))
            if theirs:
                self.learner.see_owners(theirs)
                return False
            self._schedd.edit(list(map(str, edit.clusters)), edit.attributes)
        if edit.jobs:
            self._schedd.edit(["-constraint", edit.constraint], edit.attributes)
        self.learner.note_done(edit)
        return True

    @property
    def pause_s(self) -> float:
        return min(LONGEST_PAUSE_S, max(LEAST_PAUSE_S, PAUSE_FOR_WORK * self._schedds_work_s))

    def _is_due(self, source: str) -> bool:
        return time.monotonic() >= self._due_at[source]

    @contextlib.contextmanager
    def _asking(self, source: str, gap_s: float = 0) -> Iterator[None]:
        """A source without a gap of its own is the schedd."""
        began = time.monotonic()
        try:
            yield
            self.problems.pop(source, None)
        except Problem as error:
            self.problems[source] = str(error)
        now = time.monotonic()
        self._due_at[source] = now + max(gap_s, PAUSE_FOR_WORK * (now - began))
        self._schedds_work_s += 0 if gap_s else now - began

    def _read_history(self) -> None:
        flags = "-limit", str(MOST_HISTORY), "-since", self._last_ended
        names = *self.learner.naming.attributes, *ads.IN_THE_HISTORY
        jobs = self._schedd.history(names, *flags, patience_s=SCHEDD_PATIENCE_S)
        if latest := self.learner.see_history(jobs):
            self._last_ended = "{}.{}".format(*latest)

    def _read_queue(self) -> None:
        """Between readings of the whole queue, only the jobs that are new or have changed come."""
        is_all, now, since = self._is_due("whole queue"), int(time.time()), self._asked_at - SLACK_S
        news = (
            f"(ClusterId > {self._last_cluster} || EnteredCurrentStatus >= {since} || "
            f"JobMaterializeDate >= {since} || {TAGGED_SINCE}) && {IN_THE_QUEUE}"
        )
        jobs = self._schedd.jobs(IN_THE_QUEUE if is_all else news, self._of_a_job)
        self.learner.see_queue(jobs, is_all)
        self._asked_at, self._last_cluster = now, max(self.learner.queue, default=(0, 0))[0]
        self._read_much = is_all and len(self.learner.queue) > MOST_JOBS
        if is_all:
            self._due_at["whole queue"] = time.monotonic() + WHOLE_QUEUE_S
            self.problems.pop("edits", None)
