"""Why each slot does or does not take a job that waits. HTCondor's library does the matching."""

from __future__ import annotations

import enum
from collections import Counter
from typing import Any, NamedTuple

from condor_io_hook.condor.bindings import classad
from condor_io_hook.publish import attributes as rows
from condor_io_hook.verdict.states import STALLED

SLOTS = "DynamicSlot =!= true"


class Answer(enum.Enum):
    """The values are keys in the JSON."""

    STALLED = "Stalled"
    EVICTED = "Evicted"
    TAGGED = "Tagged"
    HEAVY = "Heavy"
    MIXED = "Mixed"
    LIGHT = "Light"
    NEW = "New"
    OWN_LIMIT = "MaxOwnJobsPerMachine"
    BUSY = "Busy"
    REQUIREMENTS = "Requirements"
    POLICY = "SitePolicy"
    WILLING = "Willing"


OURS = tuple(Answer)[:7]
# The first that is true of a slot which refuses the job is the cause, as in the policy file.
_CAUSES = {
    Answer.STALLED: f'member("drain", {rows.ENFORCING.name}) && {rows.STATE.name} == "{STALLED}"',
    Answer.EVICTED: f'member("evict", {rows.ENFORCING.name}) && '
    f"member(TARGET.User, {rows.EVICTED_USERS.name})",
    Answer.TAGGED: 'IOHookExpects == "heavy" && IOHookTagged',
    Answer.MIXED: 'IOHookExpects == "mixed"',
    Answer.LIGHT: 'IOHookExpects == "light"',
    Answer.NEW: 'IOHookExpects == "new"',
}


class Matching(NamedTuple):
    answers: Counter[Answer]
    examples: list[tuple[str, str]]  # a few slots that refuse it because of us, and their sentence


def value(ad: Any, name: str, kind: Any) -> Any:
    """Return an attribute, or None if it is of another type. Anyone can put anything in an ad."""
    found = ad.eval(name) if name in ad else None
    return found if type(found) in (kind, int if kind is float else kind) else None


def _takes(ad: Any, other: Any, **changed: str) -> bool:
    """Return whether the Requirements of `ad` are true of `other`, with some attributes changed."""
    before = {name: ad.lookup(name) for name in changed if name in ad}
    for name, text in changed.items():
        ad[name] = classad.ExprTree(text)
    takes = bool(other.matches(ad))
    for name in changed:
        ad[name] = before.get(name, classad.ExprTree("undefined"))
    return takes


def _answer(job: Any, slot: Any) -> Answer:
    if value(slot, "State", str) != "Unclaimed" or value(slot, "Cpus", float) == 0:
        return Answer.BUSY
    if not _takes(job, slot):
        own_limit = _takes(job, slot, MaxOwnJobsPerMachine="undefined")
        return Answer.OWN_LIMIT if own_limit else Answer.REQUIREMENTS
    if _takes(slot, job):
        return Answer.WILLING
    if not _takes(slot, job, IOHookRefuses="false"):
        return Answer.POLICY
    causes = (c for c, text in _CAUSES.items() if _takes(slot, job, Requirements=text))
    return next(causes, Answer.HEAVY)


def match(job: Any, slots: list[Any]) -> Matching:
    answers = [_answer(job, slot) for slot in slots]
    refusing = (slot for slot, answer in zip(slots, answers) if answer in OURS)
    said = ((str(value(s, "Name", str)), value(s, rows.REFUSAL.name, str)) for s in refusing)
    return Matching(Counter(answers), [(name, text) for name, text in said if text][:3])
