"""A short-lived child that evaluates the admin's expressions: knobs, and conditions on jobs."""

from __future__ import annotations

import contextlib
from typing import Any

from condor_io_hook.common import parsers
from condor_io_hook.common.children import serve
from condor_io_hook.condor.bindings import classad, htcondor
from condor_io_hook.condor.knobs import KNOBS, Knob

# As with HTCondor's own knobs, any number but 0 is true, and a count drops its fraction.
_KINDS: dict[object, Any] = {
    parsers.boolean: bool,
    parsers.count: int,
    parsers.count_or_none: int,
}


def parse_condition(text: str) -> Any:
    """Parse in the syntax of HTCondor's configuration. Returns None on a syntax error."""
    try:
        classad.ExprTree(text.replace("\\", "/"))  # refuses trailing words, unlike the next
        old = getattr(classad, "ParserType", None) or classad.Parser
        # On 23.0 the expression is borrowed. It keeps this ad alive, and nothing changes the ad.
        return classad.parseOne(f"Condition = {text}\n", old.Old).lookup("Condition")
    except Exception:  # each version of the bindings has its own kinds
        return None


def value_of(knob: str) -> str:
    """HTCondor takes any bytes, but its bindings only UTF-8."""
    try:
        return str(htcondor.param.get(knob, ""))
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def expand(text: str) -> str:
    """Replace the macros. Asked for a knob by name, the bindings would also evaluate it."""
    htcondor.param["IOHookScratch"] = f"<{text}>"  # 23.0 leaves what expands to nothing as it is
    return value_of("IOHookScratch")[1:-1]


def _plain(knob: Knob, text: str) -> str:
    """Return 300 for 5 * 60. Text that needs no evaluation, or is no use after it, is kept."""
    with contextlib.suppress(ValueError):
        knob.parse(text)
        return text
    try:
        value = classad.ClassAd(f"[Value = {text}\n]").eval("Value")
    except Exception:  # each version of the bindings has its own kinds
        return text
    if type(value) not in (bool, int, float):
        return text
    with contextlib.suppress(ValueError, OverflowError):
        plain = str(_KINDS.get(knob.parse, str)(value))
        knob.parse(plain)
        return plain
    return text


def evaluate_knobs(knobs: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the knobs with numbers and switches worked out, and the broken conditions' names."""
    knobs, unparsable = dict(knobs), []
    for knob in KNOBS:
        if not (text := knobs.get(knob.name, "").strip()):
            continue
        if knob.parse is not parsers.condition:
            knobs[knob.name] = _plain(knob, text)
            continue
        with contextlib.suppress(ValueError):  # that is reported in its own words
            if parse_condition(parsers.condition(text)) is None:
                unparsable.append(knob.name)
    return knobs, unparsable


def _ad(values: dict[str, Any]) -> Any:
    """Read an ad in the form of condor_status -json. Nested values are left out."""
    ad = classad.ClassAd()
    for name, value in values.items():
        if isinstance(value, str) and value.startswith("/Expr(") and value.endswith(")/"):
            value = parse_condition(value[6:-2])
        elif isinstance(value, list):
            value = [item for item in value if isinstance(item, (str, int, float))]
        if value is not None and not isinstance(value, dict):
            ad[name] = value
    return ad


def holds(condition: str, slot: dict[str, Any], job: dict[str, Any]) -> bool:
    """As in the policy: anything but true, or a number other than 0, is false."""
    slot_ad, job_ad = _ad(slot), _ad(job)
    slot_ad["IOHookCondition"] = parse_condition(condition)
    slot_ad["Requirements"] = classad.ExprTree("(MY.IOHookCondition && true) =?= true")
    return bool(job_ad.matches(slot_ad))


def answer(question: dict[str, Any]) -> object:
    if "knobs" in question:
        return evaluate_knobs({name: expand(text) for name, text in question["knobs"].items()})
    conditions = question["conditions"].items()
    return [{name: holds(text, *pair) for name, text in conditions} for pair in question["pairs"]]


if __name__ == "__main__":
    serve(answer)
