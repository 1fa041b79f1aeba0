"""Whole ads from the schedd and the collector, through HTCondor's tools, which can be timed out."""

from __future__ import annotations

import os
import subprocess
from typing import Any, NamedTuple

from condor_io_hook.common.errors import Problem
from condor_io_hook.condor import ad_text

TIMEOUT_S = 15  # of silence; a large answer may take longer
LONGEST_S = 180
MOST_JOBS = 2000


class Pool(NamedTuple):
    schedd: str | None = None
    collector: str | None = None

    def jobs(self, job_id: str) -> list[Any]:
        """Return a job or a cluster's jobs: those in the queue, and then those that have left."""
        where = [*_flag("-name", self.schedd), *_flag("-pool", self.collector), job_id]
        ads = _ads("schedd", "condor_q", "-allusers", *where, "-limit", str(MOST_JOBS))
        if left := (1 if "." in job_id else MOST_JOBS) - len(ads):
            ads += _ads("schedd's history", "condor_history", *where, "-limit", str(left))
        latest = {(ad.get("ClusterId"), ad.get("ProcId")): ad for ad in reversed(ads)}
        return sorted(latest.values(), key=lambda ad: int(ad.get("ProcId", 0)))

    def slots(self, constraint: str) -> list[Any]:
        return list(map(ad_text.parse, self.slot_texts(constraint)))

    def slot_texts(self, constraint: str) -> list[str]:
        pool = _flag("-pool", self.collector)
        return _texts("collector", "condor_status", *pool, "-constraint", constraint)


def _flag(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def _ads(whom: str, *command: str) -> list[Any]:
    return list(map(ad_text.parse, _texts(whom, *command)))


def _texts(whom: str, *command: str) -> list[str]:
    timeouts = {f"_CONDOR_{knob}": str(TIMEOUT_S) for knob in ("QUERY_TIMEOUT", "Q_QUERY_TIMEOUT")}
    try:
        done = subprocess.run(
            [*command, "-long"], stdin=subprocess.DEVNULL, capture_output=True, timeout=LONGEST_S,
            env={**os.environ, **timeouts}, encoding="utf-8", errors="replace",
        )  # fmt: skip
    except FileNotFoundError:
        raise Problem(f"job needs HTCondor's {command[0]}, which is not in PATH") from None
    except subprocess.TimeoutExpired:
        raise Problem(f"the {whom} did not answer within {LONGEST_S} s") from None
    if done.returncode and "history file" not in done.stderr.lower():  # a schedd may keep none
        raise Problem(f"the {whom} does not answer: " + " ".join(done.stderr.split())[:200])
    return [ad for ad in done.stdout.split("\n\n") if " = " in ad]
