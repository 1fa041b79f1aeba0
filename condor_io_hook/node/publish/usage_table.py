"""Every job's totals in one ad, since an ad for each slot would wreck a large startd.

The ad holds a table as text. The startd evaluates a call of SlotEval before a slot's ad leaves it,
so the collector and the job get only their own row. 05-io-hook.conf takes the numbers from that.
"""

from __future__ import annotations

import itertools
import re

from condor_io_hook.node.rates.job import Job

MOST_BYTES = 48_000  # about 1,000 jobs. Each slot keeps a copy, and a line holds 64 KiB.
_SLOT = "splitSlotName(Name)[0]"
_PLAIN_NAME = re.compile(r"\w+", re.ASCII)


def _row(slot: str, job: Job) -> str:
    """The numbers are in the order of TOTALS."""
    numbers = f"{job.measured_s:.1f},{job.waited_s:.1f},{job.all_requests:.1f},{job.all_bytes:.1f}"
    return f" {slot} {job.first_seen} {numbers}"


def table_ad(usage: dict[str, Job], mark: float | None) -> list[str]:
    """The last row is for every other slot. Like the row of an earlier job, it gives undefined.

    With a `mark` that is new, the startd copies the table into each slot only once.
    """
    measured = ((slot, job) for slot, job in usage.items() if job.measured_s and job.first_seen)
    heaviest_first = sorted(measured, key=lambda item: -item[1].all_requests)
    named = ((slot.partition("@")[0], each) for slot, each in heaviest_first)
    rows = [_row(slot, each) for slot, each in named if _PLAIN_NAME.fullmatch(slot)]
    sizes = itertools.accumulate(map(len, rows))
    table = "".join(row for row, size in zip(rows, sizes) if size <= MOST_BYTES)
    pattern = f'strcat(" (?:", {_SLOT}, "|-) ([0-9]+) ([^ ]+)")'
    own_row = f'regexps({pattern}, "{table} - 0 0", "JobStart>\\1?undefined:{{\\2}}")'
    lines = [f"IOHookRow = SlotEval({_SLOT}, {own_row})"]
    if mark is None:
        return ["SlotMergeConstraint = TARGET.JobStart > 0", *lines]
    is_new = f"TARGET.IOHookRowMark =!= {mark:.1f}"
    return [
        f"SlotMergeConstraint = {is_new} && TARGET.JobStart > 0",
        f"IOHookRowMark = {mark:.1f}",
        *lines,
    ]
