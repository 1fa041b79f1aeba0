"""Why each slot does or does not take a job that waits. HTCondor's library does the matching."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from condor_io_hook.access_point.job import expectation as job_expectation
from condor_io_hook.condor import ad_text
from condor_io_hook.condor.ad_text import AdText
from condor_io_hook.condor.matcher import Jobs, Matcher
from condor_io_hook.defences import attributes as of_defences
from condor_io_hook.node.health.states import STALLED
from condor_io_hook.node.publish import attributes as rows
from condor_io_hook.node.publish.freshness import LARGEST, TIMES, hook_at
from condor_io_hook.node.publish.shared_attributes import STALLED_PATH

SLOTS = "DynamicSlot =!= true"
_REASONS = of_defences.REFUSAL.name.lower(), "executeiosum"


class Answer(enum.Enum):
    """The values are keys in the JSON."""

    STARTING = "Starting"
    STALLED = "Stalled"
    EVICTED = "Evicted"
    STATED = "Stated"
    TAGGED = "Tagged"
    HEAVY = "Heavy"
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
    Answer.STALLED: f'member("drain", {of_defences.ENFORCING.name}) && '
    f'({rows.STATE.name} =?= "{STALLED}" || isString(MY.{STALLED_PATH.name}))',
    Answer.EVICTED: f'member("evict", {of_defences.ENFORCING.name}) && '
    f"member(TARGET.User, {of_defences.EVICTED_USERS.name})",
    Answer.LIGHT: "IOHookFits",  # so it is the number of jobs in their trial that holds it back
    Answer.STATED: job_expectation.STATES,
    Answer.TAGGED: job_expectation.IS_TAGGED,
    Answer.HEAVY: "IOHookLoad =!= undefined",
}
_IS_FREE = 'MY.State =?= "Unclaimed" && (MY.Cpus == 0) =!= true'
_NO_OWN_LIMIT = {"maxownjobspermachine": "undefined"}
_NO_REFUSAL = {"iohookrefusesjobtoprotectscratchdisk": "false"}
_EXAMPLES = 3


class Refusal(NamedTuple):
    slot: str
    sentence: str
    expected: dict[str, Any] | None


class Matching(NamedTuple):
    answers: Counter[Answer]
    examples: list[Refusal]  # of a few slots that refuse it because of us
    willing: Counter[str | None]  # the slots that would take it, by the health of their hook


def value(ad: Any, name: str, kind: Any) -> Any:
    """Return an attribute, or None if it is of another type. Anyone can put anything in an ad."""
    try:
        found: Any = ad.eval(name) if name in ad else None
    except Exception:  # some bindings raise, each its own kind, on an attribute that names itself
        return None
    if kind is float:
        return found if type(found) in (int, float) and abs(found) < LARGEST else None
    return found if type(found) is kind else None


class _Judge:
    """Ads are changed only as text: on 23.0, setting an attribute frees its old expression."""

    def __init__(self, jobs: list[AdText], slots: list[AdText]) -> None:
        self._as_is = Matcher(jobs, slots)
        self._without_own_limit = Matcher([{**job, **_NO_OWN_LIMIT} for job in jobs], slots)
        self._without_us = Matcher(jobs, [{**slot, **_NO_REFUSAL} for slot in slots])

    def answers(self, slot: AdText) -> Iterator[tuple[Answer, Jobs]]:
        """Yield each answer with the jobs that get it. Every job gets one."""
        as_is, everyone = self._as_is, self._as_is.everyone
        if not as_is.true_for(slot, everyone, _IS_FREE):
            yield Answer.BUSY, everyone
            return
        wanting = as_is.wanting(slot)
        if others := everyone & ~wanting:
            limited = others & self._without_own_limit.wanting(slot)
            yield Answer.OWN_LIMIT, limited
            yield Answer.REQUIREMENTS, others & ~limited
        willing = as_is.true_for(slot, wanting)
        yield Answer.WILLING, willing
        if refused := wanting & ~willing:
            by_us = self._without_us.true_for({**slot, **_NO_REFUSAL}, refused)
            yield Answer.POLICY, refused & ~by_us
            for cause, text in _CAUSES.items():
                found = as_is.true_for(slot, by_us, text)
                by_us &= ~found
                yield cause, found
            yield Answer.NEW, by_us


def match_all(
    jobs: list[Any],
    slot_texts: list[str],
    track: Callable[[list[AdText]], Iterable[AdText]] = iter,
) -> list[Matching]:
    """Match each job with every slot. `track` may show the progress through the slots."""
    slots = list(map(ad_text.split, slot_texts))
    judge = _Judge([ad_text.split(job.printOld()) for job in jobs], slots)
    matchings = [Matching(Counter(), [], Counter()) for _ in jobs]
    pairs = list(zip(jobs, matchings))
    for slot in track(slots):
        health = hook_at(*(slot.get(name.lower(), "") for name in TIMES)).health
        explains = any(slot.get(name, "undefined") not in ("undefined", '""') for name in _REASONS)
        for answer, which in judge.answers(slot):
            for job, found in (each for n, each in enumerate(pairs) if which >> n & 1):
                found.answers[answer] += 1
                if answer is Answer.WILLING:
                    found.willing[health] += 1
                elif explains and len(found.examples) < _EXAMPLES and answer in OURS:
                    found.examples.extend(_example(job, slot, answer))
    return matchings


def _example(job: Any, slot: AdText, answer: Answer) -> list[Refusal]:
    ad = ad_text.parse(ad_text.join(slot, ("name", of_defences.REFUSAL.name.lower())))
    sentence = value(ad, of_defences.REFUSAL.name, str)
    name = str(value(ad, "Name", str))
    by_the_sum = answer not in (Answer.STALLED, Answer.EVICTED, Answer.LIGHT)
    expected = job_expectation.expectation(job, slot) if by_the_sum else None
    if expected and not sentence:  # the startd has counted jobs that the hook has yet to see
        sentence = job_expectation.sentence(name, expected)
    return [Refusal(name, sentence, expected)] if sentence else []


def match(job: Any, slots: list[Any]) -> Matching:
    return match_all([job], [slot.printOld() for slot in slots])[0]
