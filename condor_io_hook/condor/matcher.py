"""A few jobs against thousands of slots, one clause of their Requirements at a time.

No two slots are alike, but to a clause such as TARGET.Arch == "X86_64" nearly all are. So
HTCondor's library evaluates each clause once for each set of values that the clause can read.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from condor_io_hook.condor import ad_text
from condor_io_hook.condor.ad_text import AdText

Jobs = int  # a set of jobs: bit N stands for the Nth

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|=\?=|&&|\|\||[?()\[\]{}]""")
_WORD = re.compile(r"[a-z_]\w*")
_COMPUTED_NAME = re.compile(r"\beval\s*\(|\b(?:my|target)\s*\[")
_DEEPEST = 8  # of names that stand for other clauses, which could form a circle


@functools.cache
def _terms(text: str) -> tuple[str, ...]:
    """Split a && (b && c) into a, b and c. Any other expression stays whole."""
    text, depth, cuts, first_closed = text.strip(), 0, [], None
    if "\\" in text:  # where such a string ends is for the library to say
        return (text,)
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth:
            continue
        if token[0] in ("||", "?"):
            return (text,)
        if token[0] == "&&":
            cuts.append(token.start())
        first_closed = first_closed or token.end()
    if cuts:
        spans = zip([-2, *cuts], [*cuts, len(text)])
        return tuple(term for start, end in spans for term in _terms(text[start + 2 : end]))
    return _terms(text[1:-1]) if text.startswith("(") and first_closed == len(text) else (text,)


def _clauses(expression: str, ad: AdText, depth: int = 0) -> Iterator[str]:
    """Yield clauses which are all true exactly if the expression is."""
    for term in _terms(expression):
        if depth < _DEEPEST and (name := term.lower().removeprefix("my.")) in ad:
            yield from _clauses(ad[name], ad, depth + 1)
        else:
            yield term


def _accepts(ad: Any, other: Any) -> bool:
    try:
        return bool(other.matches(ad))
    except Exception:  # some bindings raise, each its own kind, on an attribute that names itself
        return False


class _Clause:
    """One clause of a slot's, or of some jobs', with the answers that it has given."""

    def __init__(self, text: str, names: list[str], jobs: dict[Jobs, AdText], of_job: bool) -> None:
        requirements = f"Requirements = ({text}) && true\n"
        self._names, self._of_job = names, of_job
        self._slots_line = "" if of_job else requirements
        alike: dict[str, Jobs] = {}
        for bit, job in jobs.items():
            seen = ad_text.join(job, names) + (requirements if of_job else "")
            alike[seen] = alike.get(seen, 0) | bit
        self._jobs: list[tuple[Any, Jobs]] = [(ad_text.parse(t), bits) for t, bits in alike.items()]
        self._failing: dict[tuple[str | None, ...], Jobs] = {}

    def failing(self, slot: AdText) -> Jobs:
        values = tuple(map(slot.get, self._names))
        if values not in self._failing:
            ad = ad_text.parse(ad_text.join(slot, self._names) + self._slots_line)
            self._failing[values] = sum(
                bits
                for job, bits in self._jobs
                if not (_accepts(job, ad) if self._of_job else _accepts(ad, job))
            )
        return self._failing[values]


class Matcher:
    def __init__(self, jobs: Sequence[AdText], slots: Sequence[AdText]) -> None:
        """It can be asked only about these slots."""
        self._jobs = {1 << number: job for number, job in enumerate(jobs)}
        self._ads = [*jobs, *slots]
        self._known: set[str] = set().union(*self._ads)
        self._read_by: dict[str, set[str]] = {}
        self._of_slots: dict[str, _Clause] = {}
        self.everyone: Jobs = sum(self._jobs)
        holders: dict[str, dict[Jobs, AdText]] = {}
        for bit, job in self._jobs.items():
            for text in _clauses("MY.Requirements", job):
                holders.setdefault(text, {})[bit] = job
        self._of_jobs = [
            _Clause(text, self._reachable(text), some, of_job=True)
            for text, some in holders.items()
        ]

    def wanting(self, slot: AdText) -> Jobs:
        """Return the jobs whose Requirements are true of the slot."""
        jobs = self.everyone
        for clause in self._of_jobs:
            jobs = jobs and jobs & ~clause.failing(slot)
        return jobs

    def true_for(self, slot: AdText, among: Jobs, expression: str = "MY.Requirements") -> Jobs:
        """Return those of the jobs for which an expression in the slot's ad is true."""
        for text in _clauses(expression, slot) if among else ():
            if text not in self._of_slots:
                names = self._reachable(text)
                self._of_slots[text] = _Clause(text, names, self._jobs, of_job=False)
            among = among and among & ~self._of_slots[text].failing(slot)
        return among

    def _named_in(self, text: str) -> set[str]:
        """Every word counts as a name, even in a string: one too many does no harm."""
        text = text.lower()
        return self._known.intersection(
            self._known if _COMPUTED_NAME.search(text) else _WORD.findall(text)
        )

    def _reachable(self, expression: str) -> list[str]:
        """Return the names of all attributes that the expression might read."""
        names: set[str] = set()
        new = self._named_in(expression)
        while new:
            names |= new
            for name in new - self._read_by.keys():
                texts = {ad[name] for ad in self._ads if name in ad}
                self._read_by[name] = self._named_in("\n".join(texts))
            new = set().union(*(self._read_by[name] for name in new)) - names
        return sorted(names)
