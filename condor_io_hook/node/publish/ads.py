"""A report as ClassAds, in the startd's cron protocol."""

from __future__ import annotations

import math
import re

from condor_io_hook.common.text import printable
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.attribute import Expression, Value, names_of, values_of
from condor_io_hook.node.health.top_jobs import MAX_STANDING_OUT
from condor_io_hook.node.publish.attributes import HISTORY, JOB, JOB_THROTTLED, NODE, UPDATE_TIME
from condor_io_hook.node.publish.collector_updates import CollectorUpdates, is_at_rest
from condor_io_hook.node.publish.history_updates import HistoryUpdates
from condor_io_hook.node.publish.optional_names import OPTIONAL
from condor_io_hook.node.publish.usage_table import table_ad
from condor_io_hook.node.report import JobReport, Report, ThrottledJob

MAX_STRING_BYTES = 400  # every dynamic slot carries a copy to the collector
SLOT_PASSES = 512  # tagged ads times slots, in one sample
LARGE_NODE = 128  # jobs
TABLE_GAP_S = 55  # the jobs get it only with an update, as a rule every five minutes
THROTTLED_TAGS, SLOTS_PER_TAG = 4, 1000  # for throttled jobs that do not stand out


def literal(value: Value) -> str:
    if isinstance(value, float):
        # Always with a point, so that condor_adstash does not type the field as an integer.
        return f"{value:.1f}" if value >= 1000 else repr(round(value, 3))
    if value is None:
        return "undefined"  # leaving it out would keep the old value in the startd
    if isinstance(value, Expression):
        return str(value)
    if isinstance(value, tuple):
        return "{" + ",".join(map(_name, value)) + "}"
    if isinstance(value, dict):
        return "[" + ";".join(f"{_key(name)}={literal(each)}" for name, each in value.items()) + "]"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    # HTCondor's two string syntaxes disagree about backslashes, so we emit none of the text's.
    data = printable(value).replace("\\", "?").encode()
    if len(data) > MAX_STRING_BYTES:
        data = data[: MAX_STRING_BYTES - 3] + b"..."
    return '"' + data.decode(errors="ignore").replace('"', '\\"') + '"'


def _name(name: str, quote: str = '"') -> str:
    """A list's names are compared with the job's, so AD\\bob must stay as it is.

    The startd reads our lines in the old syntax, in which a backslash escapes only a quote.
    """
    return quote + re.sub(r"\\$", "?", printable(name)).replace(quote, f"\\{quote}") + quote


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _name(name, "'")


_JOB_NAMES = names_of(JOB, everything=False)
_NAME_AND_START = 'strcat(TARGET.Name, " ", TARGET.JobStart)'
_UPDATE = " update:true"
# The startd never forgets a tag, and tries it on every slot. A name costs less than a constraint.
_RETIRE = 'SlotName = "@"'


class AdWriter:
    """Each tagged ad costs the startd a pass over all slots, so jobs share a fixed pool of tags."""

    def __init__(self, settings: Settings, under_startd: bool = False) -> None:
        """A startd may have tags and values from an earlier hook.

        To spare it, the jobs of a large node take turns at having their values renewed. While
        that node is at rest, each sample renews either the node's values or one job's.
        """
        self._sparing, self._everything = under_startd, settings.publish_all
        self._jobs_turn = False
        self._printed_at: int | None = None  # the time in the last untagged ad
        self._printed: dict[int, object] = {}  # which job's ad each tag has, the oldest first
        self._updates, self._history = CollectorUpdates(settings), HistoryUpdates(settings)
        self._names = (
            {*names_of(NODE, True), *OPTIONAL} if under_startd else set()
        )  # in the last ads
        # A retired tag would cost every startd a pass for ever, so inherited ones are left. They
        # name their jobs by JobStart, and so reach no other.
        self._throttled_ads = [[_RETIRE]] * THROTTLED_TAGS
        self._directory_tags = 0
        self._slots: list[str | None] = [None] * MAX_STANDING_OUT  # by tag
        self._in_use = [under_startd] * MAX_STANDING_OUT
        self._by_name: dict[int, JobReport] = {}  # the tags that reach any job in their slot
        self._table_at = -math.inf
        self._guard = [] if under_startd else [_RETIRE]

    def format(self, report: Report) -> str:
        for_history = self._history.due(report)
        is_large = self._sparing and len(report.sample.jobs) > LARGE_NODE
        rests = is_large and is_at_rest(report)
        is_due = self._updates.is_due(report)
        jobs_turn = rests and self._jobs_turn and not is_due
        lines = [] if jobs_turn else self._directories(report, once=is_large and not is_due)
        renewals = int(jobs_turn) if rests else self._renewals(report)
        self._jobs_turn = rests and not jobs_turn
        lines += self._jobs(report, for_history, renewals, by_name=rests)
        lines += self._guard_of_named_ads()
        lines += self._throttled_jobs(report, for_history)
        lines += self._totals(report, for_history, is_large, is_due)
        # An update covers only the slots that its own ad reaches. And an ad that says nothing is
        # left to STARTD_CRON_AUTOPUBLISH, which could update the collector at every sample.
        update = _UPDATE if is_due else " update:false"
        return "".join(
            [
                f"{line}{update}\n" if line[0] == "-" and ":" not in line else f"{line}\n"
                for line in lines
            ]
        )

    def _directories(self, report: Report, once: bool) -> list[str]:
        """An untagged ad for every slot, then one for the slots of each other directory.

        The startd copies each ad into each slot again and again: every 5 s, and with every other
        ad. With `once` it passes over the slots that have it, and so would a request for an update.
        """
        every = [directory.named(self._everything) for directory in report.directories]
        unset = dict.fromkeys(name for values in every for name in values)  # for the others
        every = [{**unset, **values} for values in every] if every[1:] else every
        if report.shared:
            every[0].update(values_of(report.shared, report.shared.rows, self._everything))
        lines = [f"{name} = {literal(value)}" for name, value in every[0].items()]
        gone, self._names = self._names.difference(every[0]), set(every[0])
        if (
            gone
        ):  # the ad that policy sees keeps a value until it is unset; the collector's does not
            lines += [*(f"{name} = undefined" for name in sorted(gone)), "- update:false", *lines]
        time, self._printed_at = self._printed_at, report.directories[0].time
        if once and time != self._printed_at:
            lines.append(f"SlotMergeConstraint = TARGET.{UPDATE_TIME.name} =!= {self._printed_at}")
        lines.append("-")
        for index, directory in enumerate(report.directories[1:], 1):
            slots = ", ".join(map(str, directory.storage.slots))
            lines.append(f"SlotMergeConstraint = member(TARGET.SlotID, {{{slots}}})")
            lines += [f"{name} = {literal(value)}" for name, value in every[index].items()]
            lines.append(f"- dir{index}")
        for index in range(len(report.directories), self._directory_tags):
            lines += [_RETIRE, f"- dir{index}"]
        self._directory_tags = len(report.directories)
        return lines

    def _jobs(
        self, report: Report, for_history: set[str], renewals: int, by_name: bool
    ) -> list[str]:
        """The startd tries each tag on each slot every 5 s. A name costs it less than a test."""
        jobs = {job.slot: job for job in report.jobs if job.stands_out}
        waiting = [slot for slot in jobs if slot not in self._slots]
        for tag in list(self._printed)[:renewals]:
            del self._printed[tag]
        lines = []
        for tag, slot in enumerate(self._slots):
            if slot is None and waiting:
                slot = self._slots[tag] = waiting.pop(0)
            if slot in jobs:
                job = jobs[slot]
                news = slot, job.first_seen, job.claim.started, job.eviction, job.culprit_s or 0
                if self._printed.get(tag) == news and slot not in for_history:
                    continue
                self._printed[tag] = news
                self._by_name.pop(tag, None)
                if by_name and job.first_seen and not job.eviction:
                    self._by_name[tag] = job
                lines += _job_ad(job, tag in self._by_name)
            elif slot is not None:  # the ad that policy sees keeps values until they are unset
                lines += [_slot_name(slot), *(f"{name} = undefined" for name in _JOB_NAMES)]
                self._slots[tag] = None
                self._printed.pop(tag, None)
                self._by_name.pop(tag, None)
            elif self._in_use[tag]:
                lines.append(_RETIRE)
            else:
                continue
            lines.append(f"- job{tag}{_UPDATE * (slot in for_history)}")
            self._in_use[tag] = slot is not None
        return lines

    def _guard_of_named_ads(self) -> list[str]:
        """One ad, which is merged after them, takes their history back from a slot's next job."""
        jobs, guard = [self._by_name[tag] for tag in sorted(self._by_name)], [_RETIRE]
        if jobs:
            others = (
                f"TARGET.Name == {literal(job.slot)} ? (TARGET.JobStart {_same_job(job)}) =!= true"
                for job in jobs
            )
            names = sorted({a.name for a in HISTORY for job in jobs if a.get(job) is not None})
            guard = [f"SlotMergeConstraint = {' : '.join(others)} : false"]
            guard += [f"{name} = undefined" for name in names]
        is_news, self._guard = guard != self._guard, guard
        return [*guard, "- guard"] * is_news

    def _throttled_jobs(self, report: Report, for_history: set[str]) -> list[str]:
        """Jobs with about the same time share an ad, which gives them the least of their times."""
        without_tags = tuple(job for job in report.throttled_jobs if job.slot not in self._slots)
        lines, groups = [], _alike(without_tags)
        for tag, group in enumerate(groups + [()] * (THROTTLED_TAGS - len(groups))):
            jobs = literal(tuple(f"{job.slot} {job.started}" for job in group[:SLOTS_PER_TAG]))
            ad = [_RETIRE]
            if group:
                ad = [
                    f"SlotMergeConstraint = member({_NAME_AND_START}, {jobs})",
                    f"{JOB_THROTTLED.name} = {literal(round(group[0].seconds, 0))}",
                ]
            update = any(job.slot in for_history for job in group)
            if update or ad != self._throttled_ads[tag]:
                self._throttled_ads[tag] = ad
                lines += [*ad, f"- throttled{tag}{_UPDATE * update}"]
        return lines

    def _totals(
        self, report: Report, for_history: set[str], is_large: bool, is_due: bool
    ) -> list[str]:
        """The last table can stay when its jobs have gone: it gives later ones nothing."""
        lines, clock = [], report.sample.clock
        can_wait = is_large and not (is_due or for_history)
        if report.usage and not (can_wait and clock - self._table_at < TABLE_GAP_S):
            lines, self._table_at = (
                [*table_ad(report.usage, clock if is_large else None), "- totals"],
                clock,
            )
        if slots := tuple(sorted(for_history.difference(self._slots))):
            lines += [f"SlotMergeConstraint = member(TARGET.Name, {literal(slots)})"]
            lines += [f"- due{_UPDATE}"]
        return lines

    def _renewals(self, report: Report) -> int:
        """Return how many jobs' ads to print although they have no news."""
        if not self._sparing:
            return MAX_STANDING_OUT
        return max(1, SLOT_PASSES // max(1, len(report.sample.jobs)))


def _alike(jobs: tuple[ThrottledJob, ...]) -> list[tuple[ThrottledJob, ...]]:
    """Divide the jobs, which are in the order of their times, at the largest steps."""
    steps = {at: jobs[at].seconds / jobs[at - 1].seconds for at in range(1, len(jobs))}
    largest = sorted((at for at in steps if steps[at] > 1.02), key=lambda at: -steps[at])
    cuts = [0, *sorted(largest[: THROTTLED_TAGS - 1]), len(jobs)]
    return [jobs[start:end] for start, end in zip(cuts, cuts[1:]) if start < end]


def _slot_name(slot: str) -> str:
    return f"SlotName = {literal(slot.partition('@')[0] + '@')}"


def _same_job(job: JobReport) -> str:
    """Without the startd's word: a later job in the slot started after we first saw this one."""
    return f"== {job.claim.started}" if job.claim.started else f"<= {job.first_seen}"


def _job_ad(job: JobReport, by_name: bool) -> list[str]:
    """Tie the values to the job by JobStart, so that the slot's next job never has them."""
    values = {name: literal(value) for name, value in values_of(job, JOB).items()}
    # An undefined one would erase what an earlier run of the job has left in its ad.
    history = [f"{a.name} = {literal(v)}" for a in HISTORY if (v := a.get(job)) is not None]
    if job.first_seen is None:
        return [_slot_name(job.slot), *(f"{n} = {values[n]}" for n in _JOB_NAMES), *history]
    same_job = _same_job(job)
    only_it = f"TARGET.Name == {literal(job.slot)} && TARGET.JobStart {same_job}"
    return [
        _slot_name(job.slot) if by_name else f"SlotMergeConstraint = {only_it}",
        f"IOHookOne = MY.JobStart {same_job} ? 1 : undefined",  # shorter than a test in each value
        *(f"{name} = {values[name]} * IOHookOne" for name in _JOB_NAMES),
        *history,  # plain numbers: the starter copies them unevaluated
    ]
