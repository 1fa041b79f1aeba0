"""Whose job is in which slot. The startd is asked in a thread, and only when jobs change."""

from __future__ import annotations

import math
import os
import threading
from typing import Any

from condor_io_hook.condor.config import Config
from condor_io_hook.condor.startd import ask_startd
from condor_io_hook.errors import Problem
from condor_io_hook.model.sample import Claim, Sample

ATTRIBUTES = ("MyType", "Name", "JobStart", "JobId", "Cpus", "GlobalJobId", "User", "Cmd")
RETRY_S = 60  # for jobs of which the startd said nothing


def read_claims(config: Config) -> dict[str, Claim]:
    """With -snapshot, the startd also gives each running job's own ad."""
    ads = ask_startd(config, ATTRIBUTES, "-snapshot")
    jobs = {ad.get("globaljobid"): ad for ad in ads if ad.get("mytype") == "Slot.Claim"}
    slots = [ad for ad in ads if ad.get("mytype") in ("Machine", "Slot") and "jobstart" in ad]
    return {slot["name"]: _claim(slot, jobs.get(slot.get("globaljobid"), {})) for slot in slots}


def _claim(slot: dict[str, Any], job: dict[str, Any]) -> Claim:
    started, cpus = slot.get("jobstart"), slot.get("cpus")
    return Claim(
        user=str(job.get("user", ""))[:200],
        job_id=str(slot.get("jobid", "")),
        started=started if type(started) is int else None,
        cpus=cpus if type(cpus) in (int, float) else None,
        command=os.path.basename(str(job.get("cmd", "")))[:100],
    )


class ClaimReader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._thread: threading.Thread | None = None
        self._asked: dict[str, int] = {}
        self._asked_at = -math.inf
        self._known: dict[str, tuple[int, Claim]] = {}  # with the inode of the job's cgroup
        self.problem = ""

    def of(self, sample: Sample, patience_s: float = 0) -> dict[str, Claim]:
        """Return what is known of the sample's jobs, and ask about the rest."""
        jobs = {slot: job.inode for p in sample.parents.values() for slot, job in p.jobs.items()}
        if not (self._thread and self._thread.is_alive()):
            due = sample.clock - self._asked_at >= RETRY_S and len(self._current(jobs)) < len(jobs)
            if due or not jobs.items() <= self._asked.items():
                self._asked, self._asked_at = jobs, sample.clock
                self._thread = threading.Thread(target=self._ask, args=(jobs,), daemon=True)
                self._thread.start()
        if self._thread:
            self._thread.join(patience_s)
        return self._current(jobs)

    def _current(self, jobs: dict[str, int]) -> dict[str, Claim]:
        known = self._known.items()
        return {slot: claim for slot, (inode, claim) in known if jobs.get(slot) == inode}

    def _ask(self, jobs: dict[str, int]) -> None:
        try:
            claims = read_claims(self._config)
        except Problem as error:
            self.problem = str(error)
            return
        self.problem = ""
        self._known = {
            slot: (inode, claims[slot]) for slot, inode in jobs.items() if slot in claims
        }
