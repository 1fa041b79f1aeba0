"""Why each slot does or does not take a job that waits. HTCondor's library does the matching."""

from __future__ import annotations

import enum
import functools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from condor_io_hook.condor import ad_text
from condor_io_hook.condor.ad_text import AdText
from condor_io_hook.condor.bindings import classad
from condor_io_hook.publish import attributes as rows
from condor_io_hook.verdict.states import STALLED
from condor_io_hook.views.freshness import LARGEST, TIMES, hook_at

SLOTS = "DynamicSlot =!= true"


class Answer(enum.Enum):
    """The values are keys in the JSON."""

    STARTING = "Starting"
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


OURS = tuple(Answer)[:8]
# The first that is true of a slot which refuses the job is the cause, as in the policy file.
_CAUSES = {
    Answer.STARTING: "MY.IOHookAwaitsFirstAd",
    Answer.STALLED: f'member("drain", {rows.ENFORCING.name}) && {rows.STATE.name} == "{STALLED}"',
    Answer.EVICTED: f'member("evict", {rows.ENFORCING.name}) && '
    f"member(TARGET.User, {rows.EVICTED_USERS.name})",
    Answer.TAGGED: 'IOHookExpects == "heavy" && IOHookTagged',
    Answer.MIXED: 'IOHookExpects == "mixed"',
    Answer.LIGHT: 'IOHookExpects == "light"',
    Answer.NEW: 'IOHookExpects == "new"',
}
_REFUSES = "IOHookRefuses"
_EXAMPLES = 3


class Matching(NamedTuple):
    answers: Counter[Answer]
    examples: list[tuple[str, str]]  # a few slots that refuse it because of us, and their sentence
    willing: Counter[str | None]  # the slots that would take it, by the health of their hook


def value(ad: Any, name: str, kind: Any) -> Any:
    """Return an attribute, or None if it is of another type. Anyone can put anything in an ad."""
    found = ad.eval(name) if name in ad else None
    if kind is float:
        return found if type(found) in (int, float) and abs(found) < LARGEST else None
    return found if type(found) is kind else None


class _Job:
    """Each variant is an ad of its own. On 23.0, setting an attribute frees its old expression."""

    def __init__(self, ad: Any, text: AdText, read_by_policy: list[str]) -> None:
        self.ad, self.as_policy_sees_it = ad, ad_text.join(text, read_by_policy)
        self.unlimited = None
        if "maxownjobspermachine" in text:
            unlimited = {**text, "maxownjobspermachine": "undefined"}
            self.unlimited = ad_text.parse(ad_text.join(unlimited, unlimited))


def _cause(job: _Job, slot: Any) -> Answer | None:
    """Return why our policy refuses the job, if it does. This overwrites the Requirements."""

    def is_true(text: str) -> bool:
        slot["Requirements"] = _expression(text)
        return bool(job.ad.matches(slot))

    if not is_true(f"MY.{_REFUSES} =?= true"):
        return None
    return next((cause for cause, text in _CAUSES.items() if is_true(text)), Answer.HEAVY)


@functools.cache
def _expression(text: str) -> Any:
    return classad.ExprTree(text)


def _answer(job: _Job, slot: Any, cause: Answer | None) -> Answer:
    if not slot.matches(job.ad):
        own_limit = job.unlimited is not None and slot.matches(job.unlimited)
        return Answer.OWN_LIMIT if own_limit else Answer.REQUIREMENTS
    slot[_REFUSES] = cause is not None
    if job.ad.matches(slot):
        return Answer.WILLING
    slot[_REFUSES] = False
    return cause if cause and job.ad.matches(slot) else Answer.POLICY


def _answers(jobs: list[_Job], slot_text: str) -> list[Answer]:
    """Our policy is most of the work, so it is evaluated once for jobs that look alike to it."""
    slot = ad_text.parse(slot_text)
    if value(slot, "State", str) != "Unclaimed" or value(slot, "Cpus", float) == 0:
        return [Answer.BUSY] * len(jobs)
    scratch = ad_text.parse(slot_text)
    alike = {job.as_policy_sees_it: job for job in jobs}
    causes = {seen: _cause(job, scratch) for seen, job in alike.items()}
    return [_answer(job, slot, causes[job.as_policy_sees_it]) for job in jobs]


def match_all(
    ads: list[Any],
    slot_texts: list[str],
    track: Callable[[list[AdText]], Iterable[AdText]] = iter,
) -> list[Matching]:
    """Match each job with every slot. Slots that differ in nothing that counts are matched once.

    `track` is given the slots, and may show the progress through them.
    """
    slots = list(map(ad_text.split, slot_texts))
    texts = [ad_text.split(ad.printOld()) for ad in ads]
    policy = " ".join((_REFUSES, *_CAUSES.values()))
    read_by_policy = ad_text.reachable(policy, slots + texts)
    read = ad_text.reachable(f"Requirements State Cpus {policy}", slots + texts)
    jobs = [_Job(ad, text, read_by_policy) for ad, text in zip(ads, texts)]
    answers_of = functools.cache(functools.partial(_answers, jobs))
    matchings = [Matching(Counter(), [], Counter()) for _ in jobs]
    for slot in track(slots):
        health = hook_at(*(slot.get(name.lower(), "") for name in TIMES)).health
        has_sentence = slot.get(rows.REFUSAL.name.lower(), "undefined") not in ("undefined", '""')
        for found, answer in zip(matchings, answers_of(ad_text.join(slot, read))):
            found.answers[answer] += 1
            if answer is Answer.WILLING:
                found.willing[health] += 1
            elif len(found.examples) < _EXAMPLES and has_sentence and answer in OURS:
                found.examples.extend(_example(slot))
    return matchings


def _example(slot: AdText) -> list[tuple[str, str]]:
    ad = ad_text.parse(ad_text.join(slot, ("name", rows.REFUSAL.name.lower())))
    sentence = value(ad, rows.REFUSAL.name, str)
    return [(str(value(ad, "Name", str)), sentence)] if sentence else []


def match(job: Any, slots: list[Any]) -> Matching:
    return match_all([job], [slot.printOld() for slot in slots])[0]
