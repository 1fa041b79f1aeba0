"""Whose job is in which slot. The startd is asked in a thread, and only when there is need."""

from __future__ import annotations

import math
import os
from typing import Any, NamedTuple

from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.common.files import read
from condor_io_hook.common.parsers import names_in
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import Config, run_helper
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.startd import ask_startd
from condor_io_hook.node.sample import Claim, Sample

ATTRIBUTES = (
    "MyType", "Name", "JobStart", "JobId", "Cpus", "GlobalJobId",
    "User", "Cmd", "UsingLotsOfDiskIOPS", "WantDocker", "IsDataSlot", "Activity",
    "WantDockerImage", "HasDocker", "SlotID", "BackfillSlot", "ExpectedIOPS", "ExpectedIOBandwidth",
    "EnteredCurrentState", "ClusterId", "ProcId", "RemoteUser",
)  # fmt: skip
RETRY_S = 30
PATIENCE_S = 90  # in a flood the startd is slow, and nothing waits for our thread
FIRST_PATIENCE_S = 3  # without an answer, the first ad would hold no job back
BLIND_S = 30  # between questions, where we cannot see starters come and go
RECHECK_S = 15  # a condition on a job can turn with the time, or with an attribute that changes
SUSPENSION_S = 55  # admission must learn of a suspended job before that loses its place
# A question costs the startd a millisecond for each slot. While no defence needs the answer, we
# leave so long between questions for each job. An overload's reason should name an owner soon.
GAP_PER_JOB_S, LONGEST_GAP_S, GAP_IN_TROUBLE_S = 0.45, 150, 25
AT_REST = 10  # the gaps are so many times longer while the disk is healthy

Ad = dict[str, Any]


def read_slots(config: Config, settings: Settings) -> tuple[dict[str, Claim], dict[str, float]]:
    """Return the claims, and the cores by SlotID.

    With -snapshot, the startd also gives each running job's own ad.
    """
    conditions = {field: text for field, text in settings.conditions().items() if text != "false"}
    named = {name for text in conditions.values() for name in names_in(text)}
    ads = ask_startd(config, sorted({*ATTRIBUTES, *named}), "-snapshot", timeout_s=PATIENCE_S)
    jobs: dict[object, list[Ad]] = {}
    for ad in ads:
        if ad.get("mytype") == "Slot.Claim":
            jobs.setdefault(f"{ad.get('clusterid')}.{ad.get('procid')}", []).append(ad)
    pairs = [
        (slot, _job_in(slot, jobs[slot["jobid"]]))
        for slot in ads
        if slot.get("mytype") in ("Machine", "Slot")
        and slot.get("isdataslot") is not True
        and type(slot.get("jobstart")) is int
        and str(slot.get("jobid")) in jobs
    ]
    answers: list[dict[str, bool]] = [{}] * len(pairs)
    if conditions and pairs:
        answers = run_helper(
            "evaluator",
            {"conditions": conditions, "pairs": pairs},
            as_condor=True,  # guard: False
        )
    claims = {slot["name"]: _claim(slot, job, true) for (slot, job), true in zip(pairs, answers)}
    return claims, _cores(ads)


def _job_in(slot: Ad, namesakes: list[Ad]) -> Ad:
    """Jobs of several schedds can have one number. An owner can set GlobalJobId, but not User."""

    def likeness(job: Ad) -> tuple[bool, bool]:
        same_user = job.get("user") == slot.get("remoteuser")  # guard: True
        return same_user, job.get("globaljobid") == slot.get("globaljobid")

    return max(namesakes, key=likeness)


def _cores(ads: list[Ad]) -> dict[str, float]:
    """A backfill slot offers the same cores a second time."""
    cores: dict[str, float] = {}
    for ad in ads:
        is_slot = ad.get("mytype") in ("Machine", "Slot") and ad.get("backfillslot") is not True
        if is_slot and type(ad.get("cpus")) in (int, float):
            slot_id = str(ad.get("slotid"))
            cores[slot_id] = cores.get(slot_id, 0) + ad["cpus"]
    return cores


def _claim(slot: Ad, job: Ad, conditions: dict[str, bool]) -> Claim:
    cpus, (iops, bandwidth) = slot.get("cpus"), _statement(job)
    claimed = slot.get("enteredcurrentstate")
    return Claim(
        user=str(job.get("user", ""))[:400],
        job_id=str(slot.get("jobid", "")),
        started=slot["jobstart"],
        cpus=cpus if type(cpus) in (int, float) else None,
        command=os.path.basename(str(job.get("cmd", "")))[:100],
        tagged=job.get("usinglotsofdiskiops") in (True, 1),
        in_container=job.get("wantdocker") is True
        or job.get("wantdockerimage") is slot.get("hasdocker") is True,
        suspended=slot.get("activity") == "Suspended",
        leaving=slot.get("activity") in ("Vacating", "Killing"),
        expected_iops=iops,
        expected_bandwidth=bandwidth,
        claimed=claimed if type(claimed) is int else None,
        **conditions,
    )


def _statement(job: Ad) -> list[float | None]:
    """As in the policy file, nonsense in either attribute makes both count for nothing.

    We cannot evaluate an expression, and take it for 0: what such jobs do is then all noted.
    """
    found = job.get("expectediops"), job.get("expectediobandwidth")
    values = [0 if str(value).startswith("/Expr(") else value for value in found]
    if all(v is None or (type(v) in (int, float) and v >= 0) for v in values):
        return [None if value is None else min(value, 1e18) for value in values]
    return [None, None]


class _Answer(NamedTuple):
    jobs: dict[str, int]  # the inodes of the job cgroups when we asked
    starters: object
    time: int
    clock: float
    claims: dict[str, Claim]
    cpus: dict[str, float]


class ClaimReader:
    def __init__(self, config: Config, settings: Settings, sparing: bool = False) -> None:
        """`sparing` says that the answers are only for watching."""
        self._config, self._settings, self._sparing = config, settings, sparing
        has_conditions = set(settings.conditions().values()) - {"true", "false"}
        self._usual_s = (
            RECHECK_S if has_conditions else SUSPENSION_S if settings.admit else math.inf
        )
        self.recheck_s = math.inf  # for a caller that needs to know sooner of jobs that leave
        self._worker: Worker[None] = Worker()
        self._answer: _Answer | None = None
        self._true_at = 0  # the last time at which the answer was known to be complete
        self._failed_at = -math.inf
        self.trouble: Trouble | None = None
        self.in_trouble = self.at_rest = False  # the disk, as the caller last saw it

    def add_to(self, sample: Sample, patience_s: float = 0) -> Sample:
        """Add what is known of the jobs, and ask again if they have changed."""
        jobs = {slot: job.inode for slot, job in sample.jobs.items()}
        pid, now = self._config.startd_pid, int(sample.time or 0)
        # A job that is fetching its input has a starter, but no cgroup yet.
        starters = read(f"/proc/{pid}/task/{pid}/children") or sample.clock // BLIND_S

        def current(answer: _Answer | None) -> bool:
            if answer is None or sample.clock - answer.clock > min(self._usual_s, self.recheck_s):
                return False
            return (answer.jobs, answer.starters) == (jobs, starters)

        is_idle = self._worker.ends_within(0)
        waiting = sample.clock - self._failed_at < RETRY_S or self._too_soon(sample.clock)
        if is_idle and not (waiting or current(self._answer)):
            question = _Answer(jobs, starters, now, sample.clock, {}, {})
            self._worker.begin(lambda: self._ask(question))
            self._worker.ends_within(patience_s if self._answer else FIRST_PATIENCE_S)
        answer = self._answer
        if (trouble := self.trouble) and pid:
            sample = sample._replace(problems=(*sample.problems, trouble))
        if answer is None:
            return sample
        self._true_at = now if current(answer) else min(now, max(self._true_at, answer.time))
        # A slot may have gone on to another job since.
        claims = {
            slot: claim
            for slot, claim in answer.claims.items()
            if answer.jobs.get(slot) in (None, jobs.get(slot))
        }
        # More jobs may have started in the very second of which we have word.
        return sample._replace(claims=claims, claims_until=self._true_at - 1, cpus=answer.cpus)

    def _too_soon(self, clock: float) -> bool:
        if not (self._sparing and self._answer):
            return False
        longest_s = GAP_IN_TROUBLE_S if self.in_trouble else LONGEST_GAP_S
        gap_s = min(longest_s, GAP_PER_JOB_S * len(self._answer.claims))
        return clock - self._answer.clock < gap_s * (AT_REST if self.at_rest else 1)

    def _ask(self, question: _Answer) -> None:
        try:
            claims, cpus = read_slots(self._config, self._settings)
            self._answer = question._replace(claims=claims, cpus=cpus)
            self.trouble = None
        except Problem as error:
            self.trouble, self._failed_at = error.as_trouble(), question.clock
