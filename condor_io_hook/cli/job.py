"""For a job's owner, on the access point. It needs no root, and changes nothing."""

from __future__ import annotations

import argparse
import json
from typing import Any

from condor_io_hook.cli.streams import say
from condor_io_hook.condor.queries import MOST_JOBS, Pool
from condor_io_hook.errors import BadInput
from condor_io_hook.views import job_text
from condor_io_hook.views.job_facts import IDLE, RUNNING, Facts, facts_of, job_id, status
from condor_io_hook.views.job_matching import OURS, SLOTS, Answer, match, value

MOST_KINDS = 20  # of idle jobs in one cluster; each is matched against every slot
_KIND = (
    "AutoClusterId", "Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs",
    "UsingLotsOfDiskIOPS", "MaxOwnJobsPerMachine",
)  # fmt: skip


def _why_they_wait(idle: list[Any], pool: Pool) -> dict[str, Facts]:
    slots, found = pool.slots(SLOTS) if idle else [], {}
    by_kind: dict[tuple[str, ...], Facts] = {}
    for job in idle:
        kind = tuple(str(job.get(name)) for name in _KIND)
        if kind not in by_kind and len(by_kind) < MOST_KINDS:
            answers, examples = match(job, slots)
            by_kind[kind] = {
                "RefusedForDisk": sum(answers[answer] for answer in OURS),
                "Slots": {answer.value: answers[answer] for answer in Answer},
                "Refusals": [{"Slot": name, "Refusal": text} for name, text in examples],
            }
        found[job_id(job)] = by_kind.get(kind, {})
    return found


def main(arguments: argparse.Namespace) -> int:
    pool = Pool(arguments.name, arguments.pool)
    jobs = pool.jobs(arguments.id)
    if not jobs:
        raise BadInput(f"job {arguments.id} is neither in the queue nor in the history")
    slots = []
    if any(status(job) == RUNNING for job in jobs):
        slots = pool.slots(f'regexp("^{int(arguments.id.partition(".")[0])}[.]", JobId)')
    homes = {value(slot, "GlobalJobId", str): slot for slot in slots}
    waiting = _why_they_wait([job for job in jobs if status(job) == IDLE], pool)
    unmatched = dict.fromkeys(("RefusedForDisk", "Slots", "Refusals"))
    facts = []
    for job in jobs:
        slot = homes.get(value(job, "GlobalJobId", str), {}) if status(job) == RUNNING else {}
        facts.append({**facts_of(job, slot), **unmatched, **waiting.get(job_id(job), {})})
    is_all = len(jobs) < MOST_JOBS
    document = {"Jobs": facts, "IsAll": is_all}
    say(json.dumps(document) if arguments.json else job_text.text(facts, is_all))
    return 0
