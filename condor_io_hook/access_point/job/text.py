"""What job prints for a person."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator

from condor_io_hook.access_point.job.facts import HELD, IDLE, RUNNING, Facts
from condor_io_hook.access_point.job.matching import OURS, POLICY
from condor_io_hook.access_point.learner import lessons
from condor_io_hook.common.text import printable, short
from condor_io_hook.node.publish.freshness import MISSING, STALE, since_last_sample
from condor_io_hook.node.publish.sentences import some

WAITING = IDLE, HELD
MOST_SHOWN = 5  # of the jobs that do not wait
_WHY = {
    "Starting": "HTCondor has just started there, and jobs wait until the disk has been "
    "measured, usually for a few seconds",
    "Stalled": "a disk or mount has stopped, and the node starts nothing until it is back",
    "Evicted": "a job of yours was evicted there for its I/O, which bars you for 30 minutes",
    "Stated": "the load that it states does not fit into the room that the disk has left",
    "Tagged": "it is tagged as I/O-heavy, and the disk has as many such jobs as it can serve",
    "Heavy": "your jobs there were I/O-heavy, and the disk has as many such as it can serve",
    "Light": "many jobs have just started there, and the node must measure them first",
    "New": "the node does not know your jobs yet, and tries only a few such at a time",
    "MaxOwnJobsPerMachine": "the job's MaxOwnJobsPerMachine is reached there",
    "Busy": "in use, or not taking jobs",
    "Requirements": "the job's requirements are not met, or what it requests is not free",
    "SitePolicy": "the site's own policy refuses it",
    "Willing": "would take it; it waits for the negotiator, or behind other jobs",
}  # fmt: skip
_SOURCES = {
    "Stated": "as the job states",
    "Unchecked": "since your jobs there were heavy, and it has yet to check what this one states",
    "Understated": "since your latest jobs there did far more than they stated",
    "LatestJobs": "as your latest jobs there did",
    "Tagged": "since it is tagged as I/O-heavy",
    "Default": "as of any job that it knows nothing about",
}
_REMEDIES = {
    "Default": " If it does little I/O, submit it with +ExpectedIOPS = 0.",
    "Understated": " Raise ExpectedIOPS and ExpectedIOBandwidth to what the jobs really do.",
}


def _slots(count: int, kind: str = "") -> str:
    return f"{count} {kind}slot{'s' * (count != 1)}"


def _refusal(found: Facts) -> str:
    if not (expected := found["Expected"]):
        return f"{found['Slot']} says: {found['Refusal']}"
    return (
        f"{found['Slot']} expects it to take {expected['LoadPercent']:.0f}% of the disk, "
        f"{_SOURCES[expected['Source']]}. Half of that must be free, and "
        f"{expected['RoomPercent']:.0f}% is. It starts when running jobs end."
        + _REMEDIES.get(expected["Source"], "")
    )


def _waiting(job: Facts) -> Iterator[str]:
    if job["Slots"] is None:
        yield "The cluster has too many kinds of job to match them all: ask for this one by its ID."
        return
    counts = {answer: count for answer, count in job["Slots"].items() if count}
    if ours := job["RefusedForDisk"]:
        verb = "holds" if ours == 1 else "hold"
        yield f"{_slots(ours, 'matching ')} {verb} it back to protect the scratch disk."
        yield from (f"- {_slots(n)}: {_WHY[a]}." for a, n in counts.items() if a in OURS)
        yield from map(_refusal, job["Refusals"][:1])
    elif POLICY in counts:
        yield "No built-in defence holds it back, but the site's own START may test the disk."
    else:
        yield "No slot holds it back because of its disk."
    if others := {answer: count for answer, count in counts.items() if answer not in OURS}:
        yield "Other slots:" if ours else "condor_q -better-analyze has more on these:"
        for answer, count in others.items():
            examples = list(job["Clauses"].get(answer, {}).items())[:1]
            clause = "".join(f" On {slot} this is false: {text}" for slot, text in examples)
            yield f"- {_slots(count)}: {_WHY[answer]}.{clause}"
    elif not ours:
        yield "The pool has no slots."
    for key, what in ("WillingWithStaleHook", "is stale"), ("WillingWithoutHook", "is absent"):
        if job[key]:
            yield (
                f"On {_slots(job[key])} that would take it, the I/O hook {what}: the state of "
                "the disk there is unknown, and nothing protects it."
            )


def _why_unknown(job: Facts) -> str | None:
    """Return why nothing is known of the disk under a running job, if that is so."""
    unknown = "so the job's present I/O and the state of the disk are unknown."
    if job["Hook"] == STALE:
        age = since_last_sample(job["HookAgeSeconds"])
        return f"The I/O hook on its node is stale ({age}), {unknown}"
    if job["Hook"] == MISSING:
        return f"The I/O hook on its node is absent, {unknown}"
    if job["Hook"] is None and job["Status"] == RUNNING:
        return f"The collector has no ad of its slot, {unknown}"
    return None


def _on_average(job: Facts, load: str) -> str:
    seconds, run_s = job["MeasuredSeconds"], job["RunSeconds"]
    if not (seconds and run_s):
        return f"It did {load} on average, in the part of its run that was measured."
    if seconds >= run_s and not job["UnmeasuredBytes"]:
        return f"It did {load} on average."
    part = f"{min(seconds, run_s):.0f} s of its {run_s:.0f} s were measured"
    return f"{part}, with {load} on average. Its end was not measured."


def _its_io(job: Facts) -> Iterator[str]:
    now = job["DiskState"] is not None
    if why_unknown := _why_unknown(job):
        yield why_unknown
    if job["IOPS"] is not None:
        text = f"{short(job['IOPS'])} IOPS and {short(job['Bandwidth'], 'B/s')}"
        share = (
            job["PeakShare"] and f" At most, that was {job['PeakShare']:.0f}% of the disk's load."
        )
        yield (f"It does {text}." if now else _on_average(job, text)) + (share or "")
    elif job["NodeHasUnmeasuredJobs"]:
        yield "Its I/O is unknown: the node cannot measure all of its jobs."
    elif job["Slot"] and job["Status"] != IDLE and not why_unknown:
        yield "It has no I/O figures. A job gets them after some time, where the node has our hook."
    if job["UnmeasuredBytes"]:
        size = short(job["Bytes"], "B")
        yield f"It wrote at least {size}, as its sandbox shows. Those writes were not all measured."
    if now:
        load = f"{short(job['DiskIOPS'])} IOPS and {short(job['DiskBandwidth'], 'B/s')}"
        yield f"The disk is {job['DiskState']}, with {load} in all."
    if job["ThrottledSeconds"]:
        seconds = job["ThrottledSeconds"]
        yield f"It was throttled for {seconds:.0f} s, to leave the disk to others."
    if job["Eviction"] and job["Eviction"] != job["HoldReason"]:
        yield job["Eviction"]


def _story(job: Facts) -> tuple[str, ...]:
    where = f" on {job['Slot']}" if job["Slot"] and job["Status"] == "Running" else ""
    held = [f"Hold reason: {job['HoldReason']}"] if job["HoldReason"] else []
    waiting = _waiting(job) if job["Status"] == IDLE else ()
    told = [lessons.sentence(job["Learned"])] if job["Learned"] and job["Status"] in WAITING else []
    return (
        f"of {job['User']}: {job['Status'].lower()}{where}",
        *held,
        *waiting,
        *told,
        *_its_io(job),
    )


def text(jobs: list[Facts], is_all: bool) -> str:
    """Jobs with the same story are told once."""
    stories: dict[tuple[str, ...], list[Facts]] = {}
    for job in sorted(
        jobs, key=lambda j: (j["Status"] != IDLE, not j["Advice"], -(j["IOPS"] or 0))
    ):
        stories.setdefault(_story(job), []).append(job)
    waiting = sum(same[0]["Status"] == IDLE for same in stories.values())
    shown = list(stories.items())[: min(waiting, 4 * MOST_SHOWN) + MOST_SHOWN]
    lines, advised = [], False
    if jobs[1:]:
        counts = Counter(job["Status"].lower() for job in jobs)
        listed = ", ".join(f"{count} {status}" for status, count in counts.items())
        lines += [f"{'' if is_all else 'The first '}{len(jobs)} jobs: {listed}.", ""]
    for (head, *sentences), same in shown:
        ids = some([job["JobId"] for job in same], 3)
        lines.append(printable(f"Job{'s' * bool(same[1:])} {ids} {head}"))
        if not advised:  # a cluster's jobs are alike: once is enough
            sentences += [f"Advice: {advice}" for advice in same[0]["Advice"]]
            advised = bool(same[0]["Advice"])
        lines += [*map(_wrapped, sentences), ""]
    if more := len(jobs) - sum(len(same) for _, same in shown):
        lines.append(f"... and {more} more; --json has all.")
    return "\n".join(lines).rstrip()


def _wrapped(sentence: str) -> str:
    return textwrap.fill(
        printable(sentence), 80, initial_indent="  ", subsequent_indent="    ",
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
