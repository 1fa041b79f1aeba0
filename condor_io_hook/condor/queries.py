"""Whole ads from the schedd and the collector, through HTCondor's tools, which can be timed out."""

from __future__ import annotations

from typing import Any, NamedTuple

from condor_io_hook.condor import ad_text
from condor_io_hook.condor.tools import Failed, Tool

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
    timeouts = dict.fromkeys(("QUERY_TIMEOUT", "Q_QUERY_TIMEOUT"), str(TIMEOUT_S))
    try:
        text = Tool(
            *command, "-long", whom=f"the {whom}", timeout_s=LONGEST_S, knobs=timeouts
        ).text()
    except Failed as error:
        if "history file" not in error.errors.lower():  # a schedd may keep none
            raise
        return []
    return [ad for ad in text.split("\n\n") if " = " in ad]
