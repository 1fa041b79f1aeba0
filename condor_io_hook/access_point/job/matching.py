"""Why each slot does or does not take a job that waits. HTCondor's library does the matching."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

from condor_io_hook.access_point.job.clauses import evaluate, false_clause
from condor_io_hook.access_point.job.facts import Facts, hook_of, value
from condor_io_hook.common.parsers import names_in
from condor_io_hook.condor.queries import parse
from condor_io_hook.node.publish.freshness import MISSING, STALE

SLOTS = "DynamicSlot =!= true"
# The answers, which are keys in the JSON.
OURS = "Starting", "Stalled", "Evicted", "Stated", "Tagged", "Heavy", "Light", "New"
OTHERS = "MaxOwnJobsPerMachine", "Busy", "Requirements", "SitePolicy", "Willing"
OWN_LIMIT, BUSY, REQUIREMENTS, POLICY, WILLING = OTHERS
MOST_EXAMPLES = 3  # slots, for each job and answer

_REFUSES = re.compile(r"IOHookRefusesJobToProtectScratchDisk = ")
_READ_BY_ADMISSION = "User", "ExpectedIOPS", "ExpectedIOBandwidth", "UsingLotsOfDiskIOPS"
_STATES = "(max({-TARGET.ExpectedIOPS, -TARGET.ExpectedIOBandwidth}) <= 0) =?= true"
# A job that fits is held back by the number of jobs in their trial.
_CAUSE = f"""
    MY.IOHookAwaitsFirstAd =?= true ? "Starting" :
    (member("drain", ExecuteIOEnforcing) &&
        (ExecuteIOState == "Stalled" || isString(MY.SharedIOStalledPath))) =?= true ? "Stalled" :
    (member("evict", ExecuteIOEnforcing) &&
        member(TARGET.User, ExecuteIOEvictedUsers)) =?= true ? "Evicted" :
    IOHookFits =?= true ? "Light" : {_STATES} ? "Stated" :
    (TARGET.UsingLotsOfDiskIOPS == true) =?= true ? "Tagged" :
    IOHookLoad =!= undefined ? "Heavy" : "New"
"""
_LOAD = "100.0 * (IOHookLoad ?: 1) / ExecuteIOSum.Budget"
_ROOM = "100.0 * max({0, ExecuteIOSum.Room}) / ExecuteIOSum.Budget"
_STATEMENT = """IOHookLoad =?= undefined ? "Unchecked" :
    (ExecuteIOSum[strcat("+", TARGET.User)] ?: 0) > 0 ? "Understated" : "Stated"
"""
_UNPROTECTED = {STALE: "WillingWithStaleHook", MISSING: "WillingWithoutHook"}
_SOURCES = {"Tagged": "Tagged", "Heavy": "LatestJobs", "New": "Default"}


def _accepts(ad: Any, other: Any) -> bool:
    try:
        return bool(other.matches(ad))
    except Exception:  # some bindings raise, each its own kind, on an attribute that names itself
        return False


def no_answers() -> Facts:
    return {
        "RefusedForDisk": 0,
        "Slots": dict.fromkeys(OURS + OTHERS, 0),
        "Refusals": [],
        "Clauses": {},
        **dict.fromkeys(_UNPROTECTED.values(), 0),
    }


class Matching:
    """One job, and what the slots have answered so far."""

    def __init__(self, job: Any) -> None:
        self._job, text = job, job.printOld().strip()
        # It asks both sides in one evaluation, which costs two thirds of symmetricMatch's two.
        both = re.sub(r"(?im)^(Requirements = )(.*)", r"\1(\2) && TARGET.Requirements", text)
        self._past_us = parse(f"{both}\nIOHookIsIgnored = true")
        self._unlimited = None
        if "MaxOwnJobsPerMachine" in job:
            self._unlimited = parse(f"{text}\nMaxOwnJobsPerMachine = undefined")
        self._as_we_see_it = functools.cache(self._values)
        self.facts = no_answers()

    def _values(self, exempt: str) -> tuple[str, ...]:
        return tuple(str(self._job.get(n)) for n in (*_READ_BY_ADMISSION, *names_in(exempt)))

    def ask(self, slot: Any, exempt: str, answers: dict[object, str]) -> str:
        """`answers` are the slot's to jobs that only our policy could refuse."""
        if not _accepts(self._past_us, slot):
            return self._mismatch(slot)
        if (job := self._as_we_see_it(exempt)) not in answers:
            is_willing = _accepts(slot, self._job)
            answers[job] = WILLING if is_willing else evaluate(_CAUSE, slot, self._job) or "New"
        if (answer := answers[job]) in OURS and self.facts["Slots"][answer] < MOST_EXAMPLES:
            self._note_refusal(slot, answer)
        return answer

    def _mismatch(self, slot: Any) -> str:
        answer, refusing = REQUIREMENTS, ("WithinResourceLimits", slot, self._past_us)
        if not _accepts(self._job, slot):
            if self._unlimited is not None and _accepts(self._unlimited, slot):
                return OWN_LIMIT
            refusing = "Requirements", self._job, slot
        elif evaluate(*refusing) is not False:
            answer, refusing = POLICY, ("Requirements", slot, self._past_us)
        if self.facts["Slots"][answer] < MOST_EXAMPLES:
            clauses = self.facts["Clauses"].setdefault(answer, {})
            clauses[str(value(slot, "Name", str))] = false_clause(*refusing)
        return answer

    def _note_refusal(self, slot: Any, answer: str) -> None:
        load, room, source = (
            evaluate(each, slot, self._job) for each in (_LOAD, _ROOM, _STATEMENT)
        )
        source, expected = source if answer == "Stated" else _SOURCES.get(answer), None
        if type(source) is str and all(type(n) is float and abs(n) < 1e9 for n in (load, room)):
            expected = {
                "LoadPercent": round(load, 1),
                "RoomPercent": round(room, 1),
                "Source": source,
            }
        if (says := value(slot, "ExecuteIORefusal", str)) or expected:
            name = value(slot, "Name", str)
            self.facts["Refusals"].append({"Slot": name, "Refusal": says, "Expected": expected})


def match(jobs: list[Any], slots: Iterable[str]) -> list[Facts]:
    """Match each job with every slot. Only one slot's ad is held at a time."""
    matchings = list(map(Matching, jobs))
    for text in slots:
        slot = parse(_REFUSES.sub(r"\g<0>TARGET.IOHookIsIgnored =?= true ? false : ", text))
        is_free = value(slot, "State", str) == "Unclaimed" and value(slot, "Cpus", float) != 0
        exempt = str(slot.lookup("ExecuteIOExempt")) if "ExecuteIOExempt" in slot else ""
        health = hook_of(slot).health
        answers: dict[object, str] = {}
        for each in matchings:
            answer, facts = each.ask(slot, exempt, answers) if is_free else BUSY, each.facts
            facts["Slots"][answer] += 1
            facts["RefusedForDisk"] += answer in OURS
            if answer == WILLING and health in _UNPROTECTED:
                facts[_UNPROTECTED[health]] += 1
    return [each.facts for each in matchings]
