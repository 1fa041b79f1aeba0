"""For a job's owner, on the access point. It needs no root, and changes nothing."""

from __future__ import annotations

import argparse
import functools
import json
from collections import Counter
from typing import Any

from rich.progress import Progress

from condor_io_hook.access_point.job import text as job_text
from condor_io_hook.access_point.job.facts import IDLE, RUNNING, Facts, facts_of, job_id, status
from condor_io_hook.access_point.job.matching import OURS, SLOTS, Answer, Matching, match_all, value
from condor_io_hook.access_point.learner import ads, lessons
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.access_point.learner.kinds_file import KindsFile
from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.progress import progress_bar, step
from condor_io_hook.common.streams import say
from condor_io_hook.condor.bindings import htcondor
from condor_io_hook.condor.queries import MOST_JOBS, Pool
from condor_io_hook.node.publish.freshness import MISSING, STALE

MOST_KINDS = 20  # of idle jobs in one cluster; each is matched against every slot
_KIND = (
    "AutoClusterId", "Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs",
    "UsingLotsOfDiskIOPS", "MaxOwnJobsPerMachine", "ExpectedIOPS", "ExpectedIOBandwidth",
)  # fmt: skip


def _why_they_wait(idle: list[Any], pool: Pool, progress: Progress) -> dict[str, Facts]:
    if not idle:
        return {}
    kinds: dict[tuple[str, ...], list[Any]] = {}
    for job in idle:
        kinds.setdefault(tuple(str(job.get(name)) for name in _KIND), []).append(job)
    matched = list(kinds.values())[:MOST_KINDS]
    with step(progress, "Asking the collector"):
        slots = pool.slot_texts(SLOTS)
    track = functools.partial(progress.track, description=f"Matching {len(slots)} slots")
    matchings = match_all([jobs[0] for jobs in matched], slots, track)
    return {
        job_id(job): facts
        for jobs, facts in zip(matched, map(_as_facts, matchings))
        for job in jobs
    }


def _as_facts(found: Matching) -> Facts:
    return {
        "RefusedForDisk": sum(found.answers[answer] for answer in OURS),
        "Slots": {answer.value: found.answers[answer] for answer in Answer},
        "Refusals": [dict(zip(("Slot", "Refusal", "Expected"), each)) for each in found.examples],
        "WillingWithStaleHook": found.willing[STALE],
        "WillingWithoutHook": found.willing[MISSING],
    }


def _examine(wanted: str, pool: Pool, progress: Progress) -> list[Facts]:
    with step(progress, "Asking the schedd"):
        jobs = pool.jobs(wanted)
    if not jobs:
        raise BadInput(f"job {wanted} is neither in the queue nor in the history")
    slots = []
    if any(status(job) == RUNNING for job in jobs):
        with step(progress, "Asking the collector"):
            slots = pool.slots(f'regexp("^{int(wanted.partition(".")[0])}[.]", JobId)')
    homes = {value(slot, "GlobalJobId", str): slot for slot in slots}
    waiting = _why_they_wait([job for job in jobs if status(job) == IDLE], pool, progress)
    unmatched = dict.fromkeys(_as_facts(Matching(Counter(), [], Counter())))
    facts, learned = [], _lessons(jobs, pool)
    for job in jobs:
        slot = homes.get(value(job, "GlobalJobId", str), {}) if status(job) == RUNNING else {}
        facts.append({**facts_of(job, slot), **unmatched, **waiting.get(job_id(job), {})})
        facts[-1]["Learned"] = learned[job_id(job)]
    return facts


def _lessons(jobs: list[Any], pool: Pool) -> dict[str, Facts | None]:
    """What a learner knows is in a file on its own access point."""
    kinds = KindsFile(str(htcondor.param.get("SPOOL", ""))).load() if not pool.schedd else Kinds()
    return {job_id(job): lessons.of_job(_plain(job), kinds) for job in jobs}


def _plain(job: Any) -> dict[str, Any]:
    found = {name.lower(): job[name] for name in ads.IN_THE_QUEUE if name in job}
    return {name: each for name, each in found.items() if type(each) in (bool, int, float, str)}


def main(arguments: argparse.Namespace) -> int:
    with progress_bar() as progress:
        facts = _examine(arguments.id, Pool(arguments.name, arguments.pool), progress)
    is_all = len(facts) < MOST_JOBS
    document = {"Jobs": facts, "IsAll": is_all}
    say(json.dumps(document, allow_nan=False) if arguments.json else job_text.text(facts, is_all))
    return 0
