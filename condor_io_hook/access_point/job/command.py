"""For a job's owner, on the access point. It needs no root, and changes nothing."""

from __future__ import annotations

import argparse
import json
from typing import Any

from rich.progress import Progress

from condor_io_hook.access_point.job import text as job_text
from condor_io_hook.access_point.job.facts import (
    IDLE,
    RUNNING,
    Facts,
    advice_for,
    facts_of,
    job_id,
    plain,
    status,
    value,
)
from condor_io_hook.access_point.job.matching import SLOTS, match, no_answers
from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.learner import ads, lessons
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.access_point.learner.kinds_file import KindsFile
from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.progress import progress_bar, step
from condor_io_hook.common.streams import say
from condor_io_hook.condor.bindings import htcondor
from condor_io_hook.condor.knobs import KIND
from condor_io_hook.condor.queries import MOST_JOBS, Pool, parse
from condor_io_hook.condor.schedd import knob_in_files

MOST_KINDS = 20  # of idle jobs in one cluster; each is matched against every slot
_KIND = (
    "AutoClusterId", "Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs",
    "UsingLotsOfDiskIOPS", "MaxOwnJobsPerMachine", "ExpectedIOPS", "ExpectedIOBandwidth",
)  # fmt: skip


def _why_they_wait(idle: list[Any], pool: Pool, progress: Progress) -> dict[str, Facts]:
    kinds: dict[tuple[str, ...], list[Any]] = {}
    for job in idle:
        kinds.setdefault(tuple(str(job.get(name)) for name in _KIND), []).append(job)
    matched = list(kinds.values())[:MOST_KINDS]
    with step(progress, "Matching the slots"):
        found = match([jobs[0] for jobs in matched], pool.slots(SLOTS) if idle else ())
    return {job_id(job): facts for jobs, facts in zip(matched, found) for job in jobs}


def _examine(wanted: str, pool: Pool, progress: Progress) -> list[Facts]:
    with step(progress, "Asking the schedd"):
        jobs = pool.jobs(wanted)
    if not jobs:
        raise BadInput(f"job {wanted} is neither in the queue nor in the history")
    homes = {}
    if any(status(job) == RUNNING for job in jobs):
        for slot in map(parse, pool.slots(f'regexp("^{int(wanted.partition(".")[0])}[.]", JobId)')):
            homes[value(slot, "Name", str), value(slot, "JobId", str)] = slot
    waiting = _why_they_wait([job for job in jobs if status(job) == IDLE], pool, progress)
    unmatched = dict.fromkeys(no_answers())
    # What a learner knows is in a file on its own access point.
    kinds = Kinds() if pool.schedd else KindsFile(str(htcondor.param.get("SPOOL", ""))).load()
    naming, found = Naming(knob_in_files(KIND) if kinds.by_key else ""), []
    for job in jobs:
        slot = homes.get((value(job, "RemoteHost", str), job_id(job)), {})
        facts = {**facts_of(job, slot), **waiting.get(job_id(job), unmatched)}
        ad = plain(job, (*naming.attributes, *ads.IN_THE_QUEUE))
        learned = lessons.of_job(ads.queued(ad, naming.kind(ad)), kinds)
        found.append({**facts, "Advice": advice_for(job, facts, pool), "Learned": learned})
    return found


def main(arguments: argparse.Namespace) -> int:
    with progress_bar() as progress:
        facts = _examine(arguments.id, Pool(arguments.name, arguments.pool), progress)
    is_all = len(facts) < MOST_JOBS
    document = {"Jobs": facts, "IsAll": is_all}
    say(json.dumps(document, allow_nan=False) if arguments.json else job_text.text(facts, is_all))
    return 0
