"""What the learner knows and would set: for learn --dry-run, and for job."""

from __future__ import annotations

import collections
from typing import Any

from condor_io_hook.access_point.learner import ads, edits
from condor_io_hook.access_point.learner.kinds import KNOWN, UNKNOWN, VARIED, Kinds, Lesson, Load
from condor_io_hook.access_point.learner.learner import Learner
from condor_io_hook.common.terminal import console, plain, table
from condor_io_hook.common.text import short
from condor_io_hook.node.publish.sentences import some

Row = dict[str, Any]  # as in the JSON
OWNERS = "OwnersOwn"
MOST_ROWS = 40
_WHY_NOT = {
    VARIED: "its jobs differ widely",
    UNKNOWN: "not measured enough yet",
    OWNERS: "stated or tagged",
}


def _row(kind: str, lesson: Lesson, load: Load | None) -> Row:
    user, _, program = kind.partition("\n")
    return {
        "User": user,
        "Program": program,
        "Status": lesson.status,
        "ExpectedIOPS": load and load.iops,
        "ExpectedIOBandwidth": load and load.bandwidth,
        "LearnedFrom": [f"{run.cluster}.{run.proc}" for run in lesson.runs],
    }


def summarize(learner: Learner, problems: list[str]) -> Row:
    """Waiting jobs of one kind share a row, unless they are to get different loads."""
    rows: dict[object, Row] = {}
    for job, count in collections.Counter(
        j for j in learner.queue.values() if j.is_waiting
    ).items():
        lesson = Lesson(OWNERS) if job.is_its_owners else learner.kinds.lesson(job.kind)
        load = edits.wanted(job, lesson)
        new = {**_row(job.kind, lesson, load), "WaitingJobs": 0, "JobsToEdit": 0}
        row = rows.setdefault((job.kind, lesson.status, load), new)
        row["WaitingJobs"] += count
        row["JobsToEdit"] += count * (load != job.told)
    kinds = sorted(rows.values(), key=lambda row: (-row["JobsToEdit"], -row["WaitingJobs"]))
    return {"Kinds": kinds, "KnownKinds": len(learner.kinds.by_key), "Problems": problems}


def show(summary: Row) -> None:
    out, rows = console(), summary["Kinds"]
    waiting, due = (sum(row[key] for row in rows) for key in ("WaitingJobs", "JobsToEdit"))
    out.print(
        f"The learner would edit {due} of {waiting} waiting jobs. "
        f"It has figures of {summary['KnownKinds']} kinds of job."
    )
    on = "is switched on; condor-io-hook doctor says whether it runs"
    out.print(f"It {on if summary['SwitchedOn'] else 'is off, so no job is changed'}.")
    cells = (
        [
            *(row[key] for key in ("User", "Program", "WaitingJobs", "JobsToEdit")),
            short(row["ExpectedIOPS"]),
            short(row["ExpectedIOBandwidth"]),
            _WHY_NOT.get(row["Status"]) or f"like {some(row['LearnedFrom'], 2)}",
        ]
        for row in rows[:MOST_ROWS]
    )
    if rows:
        out.print("", table("USER*|PROGRAM*|WAITING|TO EDIT|IOPS|B/S|WHY*", cells), sep="")
    if rows[MOST_ROWS:]:
        out.print(f"... and {len(rows) - MOST_ROWS} more; --json has all.")
    for problem in summary["Problems"]:
        out.print(plain(f"Problem: {problem}"))


def of_job(job: ads.Queued, kinds: Kinds) -> Row | None:
    """Return what the job was told, or that its kind is left to the nodes."""
    lesson = kinds.lesson(job.kind)
    if job.told:
        return _row(job.kind, lesson._replace(status=KNOWN), job.told)
    is_left = lesson.status == VARIED and not job.is_its_owners
    return _row(job.kind, lesson, None) if is_left else None


def sentence(learned: Row) -> str:
    jobs = f"your jobs of {learned['Program']}"
    if learned["LearnedFrom"]:
        jobs += f" ({some(learned['LearnedFrom'], 3)})"
    if learned["Status"] == VARIED:
        return f"The access point cannot tell its load, since {jobs} differ widely."
    iops, bandwidth = learned["ExpectedIOPS"], learned["ExpectedIOBandwidth"]
    load = "little I/O"
    if iops or bandwidth:
        load = f"{short(iops)} IOPS" + f" and {short(bandwidth, 'B/s')}" * bool(bandwidth)
        load += " while the disk does not hold it up"
    return f"It is expected to do {load}, as the access point has learned from {jobs}."
