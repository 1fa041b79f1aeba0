"""The real learner, on a modelled access point. Its jobs are those of the DAGs."""

import re

from condor_io_hook.access_point.learner import ads, edits
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.access_point.learner.passes import FIGURES_S, LEAST_PAUSE_S
from condor_io_hook.node.publish.attributes import TOTALS
from tests.loads import slot as slot_name


class Learner:
    """It joins the pool. `kinds` is what it has learned in an earlier one."""

    def __init__(self, pool, kinds=None):
        self._pool, self.kinds = pool, kinds or Kinds()
        self._epoch = max(
            (r.started for k in self.kinds.by_key.values() for r in k.runs), default=1
        )
        self._figures = {}  # of each running job, as of its slot's latest update
        self._news = {}  # runs that the next reading of the history and the collector will find
        self._told = {}  # by kind: what its waiting jobs have
        pool.learner = self
        for node in pool.nodes:
            node.on_update, node.on_end = self._updated, self._ended

    def _updated(self, node, everyone):
        """A job gets its figures only when its slot is updated."""
        alone = node.hook.output.partition("- totals")[2]
        tops = node.hook.writer._slots
        named = {tops[int(n)] for n in re.findall(r"- job(\d) update:true", node.hook.output)}
        for slot in node.running:
            name = slot_name(slot.number)
            usage = node.hook.report.usage.get(name)
            is_its_own = (
                usage and usage.measured_s and usage.first_seen > slot.attributes["JobStart"]
            )
            if is_its_own and (everyone or name in named or f'"{name}"' in alone):
                self._figures[slot] = {row.name.lower(): row.get(usage) for row in TOTALS}
                self._note(slot, has_ended=False)

    def _ended(self, slot):
        if slot in self._figures:
            self._note(slot, has_ended=True)
            del self._figures[slot]

    def _note(self, slot, has_ended):
        started, job = self._epoch + slot.started_s, (self._epoch + slot.job.order, 0)
        ad = self._figures[slot] | {"jobcurrentstartdate": started}
        if has_ended:
            run_s = self._pool.seconds - slot.started_s
            ad |= {"jobstatus": 4, "exitcode": 0, "committedtime": run_s}
        if run := ads.run_of(job, ad):
            self._news[job] = slot.job.kind, run

    def tick(self):
        pool = self._pool
        if pool.seconds % LEAST_PAUSE_S:
            return
        if pool.seconds % FIGURES_S < LEAST_PAUSE_S:
            for kind, run in self._news.values():
                self.kinds.add(kind, run)
            self._news = {}
        for dag in pool.dags:
            for kind in dag.waiting_kinds():
                job = ads.Queued(kind, True, False, self._told.get(kind), False)
                load = self._told[kind] = edits.wanted(job, self.kinds.lesson(kind))
                dag.tell(kind, dict(zip(ads.STATEMENT, load or ())))
