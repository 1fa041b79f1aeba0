"""The clause of a Requirements expression that is not true."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from condor_io_hook.access_point.job.facts import value
from condor_io_hook.condor.bindings import classad

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|=\?=|&&|\|\||[?()\[\]{}]""")
_SITES_START = re.compile(r"\(MY\.IOHookRefuses[^)]*\) \? (.*) : false", re.S)
DEEPEST = 8  # of names that stand for other clauses, which could form a circle


def evaluate(expression: str, my: Any, target: Any) -> Any:
    try:
        return classad.ExprTree(expression).simplify(my, target).eval()
    except Exception:  # some bindings raise, each its own kind, on an attribute that names itself
        return None


def _terms(text: str) -> list[str]:
    """Split a && (b && c) into a, b and c. Any other expression stays whole."""
    if wrapped := _SITES_START.fullmatch(text := text.strip()):
        return _terms(wrapped[1])
    depth, outermost = 0, []
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth:
            outermost.append(token)
    if any(token[0] in ("||", "?") for token in outermost):
        return [text]
    if cuts := [token.start() for token in outermost if token[0] == "&&"]:
        spans = zip([-2, *cuts], [*cuts, len(text)])
        return [term for start, end in spans for term in _terms(text[start + 2 : end])]
    is_enclosed = text.startswith("(") and outermost[0].end() == len(text)
    return _terms(text[1:-1]) if is_enclosed else [text]


def false_clause(clause: str, my: Any, target: Any) -> str:
    """Return the first, with the figures of the resources that it names."""
    for _ in range(DEEPEST):
        if (name := clause.removeprefix("MY.")) not in my:
            break
        terms = _terms(str(my.lookup(name)))
        false = next((t for t in terms if evaluate(f"({t}) && true", my, target) is not True), "")
        clause = f"{name} = {false}" if false.lower() in ("false", "undefined") else false
    names = dict.fromkeys(re.findall(r"\b(?:Request)?(?:Cpus|Memory|Disk|GPUs)\b", clause))
    found = ((name, value(ad, name, float)) for name in names for ad in (my, target))
    figures = [f"{name} = {number:.0f}" for name, number in found if number is not None]
    clause = textwrap.shorten(clause, 100, placeholder=" ...")
    return f"{clause}, with {' and '.join(figures)}" if figures else clause
