"""A report as ClassAds, in the startd's cron protocol."""

from __future__ import annotations

from condor_io_hook.publish.attributes import (
    HISTORY,
    JOB,
    NODE,
    Expression,
    Value,
    names_of,
    values_of,
)
from condor_io_hook.publish.collector_updates import CollectorUpdates
from condor_io_hook.report import JobReport, Report
from condor_io_hook.settings.knobs import Settings
from condor_io_hook.text import printable
from condor_io_hook.verdict.top_jobs import MAX_STANDING_OUT

MAX_STRING_BYTES = 400  # every dynamic slot carries a copy to the collector
SLOT_PASSES = 512  # tagged ads times slots, in one sample


def literal(value: Value) -> str:
    if isinstance(value, float):
        # Always with a point, so that condor_adstash does not type the field as an integer.
        return f"{value:.1f}" if value >= 1000 else repr(round(value, 3))
    if value is None:
        return "undefined"  # leaving it out would keep the old value in the startd
    if isinstance(value, Expression):
        return str(value)
    if isinstance(value, tuple):
        return "{" + ",".join(map(literal, value)) + "}"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    # HTCondor's two string syntaxes disagree about backslashes, so we emit none of the text's.
    data = printable(value).replace("\\", "?").encode()
    if len(data) > MAX_STRING_BYTES:
        data = data[: MAX_STRING_BYTES - 3] + b"..."
    return '"' + data.decode(errors="ignore").replace('"', '\\"') + '"'


_JOB_NAMES = names_of(JOB, everything=False)
_RETIRE = "SlotMergeConstraint = false"  # the startd never forgets a tag: it must match nothing


class AdWriter:
    """Each tagged ad costs the startd a pass over all slots, so jobs share a fixed pool of tags."""

    def __init__(
        self, settings: Settings, inherits_tags: bool = False, sparing: bool = False
    ) -> None:
        """`inherits_tags` says that an earlier hook may have left tags with this startd.

        With `sparing`, the jobs of a large node take turns at having their values renewed.
        """
        self._sparing = sparing
        self._printed: dict[int, object] = {}  # which job's ad each tag has, the oldest first
        self._names = names_of(NODE, settings.publish_all)
        self._updates = CollectorUpdates()
        self._directory_tags = 0
        self._slots: list[str | None] = [None] * MAX_STANDING_OUT  # by tag
        self._in_use = [inherits_tags] * MAX_STANDING_OUT

    def format(self, report: Report) -> str:
        lines = self._directories(report) + self._jobs(report)
        # An update covers only the slots that its own ad reaches. And an ad that says nothing is
        # left to STARTD_CRON_AUTOPUBLISH, which could update the collector at every sample.
        update = " update:true" if self._updates.is_due(report) else " update:false"
        return "".join(f"{line}{update * line.startswith('-')}\n" for line in lines)

    def _directories(self, report: Report) -> list[str]:
        """An untagged ad for every slot, then one for the slots of each other directory."""
        lines = []
        for index, directory in enumerate(report.directories):
            values = values_of(directory, NODE)
            if index:
                slots = ", ".join(map(str, directory.storage.slots))
                lines.append(f"SlotMergeConstraint = member(TARGET.SlotID, {{{slots}}})")
            lines += [f"{name} = {literal(values[name])}" for name in self._names]
            lines.append(f"- dir{index}" if index else "-")
        for index in range(len(report.directories), self._directory_tags):
            lines += [_RETIRE, f"- dir{index}"]
        self._directory_tags = len(report.directories)
        return lines

    def _jobs(self, report: Report) -> list[str]:
        jobs = {job.slot: job for job in report.jobs if job.stands_out}
        waiting = [slot for slot in jobs if slot not in self._slots]
        for tag in list(self._printed)[: self._renewals(report)]:
            del self._printed[tag]
        lines = []
        for tag, slot in enumerate(self._slots):
            if slot is None and waiting:
                slot = self._slots[tag] = waiting.pop(0)
            if slot in jobs:
                job = jobs[slot]
                news = slot, job.first_seen, job.claim.started, job.eviction
                if self._printed.get(tag) == news:
                    continue
                self._printed[tag] = news
                lines += _job_ad(job)
            elif slot is not None:  # the ad that policy sees keeps values until they are unset
                lines += [_slot_name(slot), *(f"{name} = undefined" for name in _JOB_NAMES)]
                self._slots[tag] = None
                self._printed.pop(tag, None)
            elif self._in_use[tag]:
                lines.append(_RETIRE)
            else:
                continue
            lines.append(f"- job{tag}")
            self._in_use[tag] = slot is not None
        return lines

    def _renewals(self, report: Report) -> int:
        """Return how many jobs' ads to print although they have no news."""
        if not self._sparing:
            return MAX_STANDING_OUT
        return max(1, SLOT_PASSES // max(1, len(report.sample.jobs)))


def _slot_name(slot: str) -> str:
    return f"SlotName = {literal(slot.partition('@')[0] + '@')}"


def _job_ad(job: JobReport) -> list[str]:
    """Tie the values to the job by JobStart, so that the slot's next job never has them."""
    values = {name: literal(value) for name, value in values_of(job, JOB).items()}
    # An undefined one would erase what an earlier run of the job has left in its ad.
    history = [f"{a.name} = {literal(v)}" for a in HISTORY if (v := a.get(job)) is not None]
    if job.first_seen is None:
        return [_slot_name(job.slot), *(f"{n} = {values[n]}" for n in _JOB_NAMES), *history]
    # Without the startd's word: a later job in the slot started after we first saw this one.
    same_job = f"== {job.claim.started}" if job.claim.started else f"<= {job.first_seen}"
    return [
        f"SlotMergeConstraint = TARGET.Name == {literal(job.slot)} && TARGET.JobStart {same_job}",
        f"IOHookOne = MY.JobStart {same_job} ? 1 : undefined",  # shorter than a test in each value
        *(f"{name} = {values[name]} * IOHookOne" for name in _JOB_NAMES),
        *history,  # plain numbers: the starter copies them unevaluated
    ]
