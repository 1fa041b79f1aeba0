"""A short-lived child that evaluates the admin's conditions for pairs of slot and job ads."""

from __future__ import annotations

import json
import sys
from typing import Any

from condor_io_hook.condor.bindings import classad


def parse_condition(text: str) -> Any:
    """Parse in the syntax of HTCondor's configuration. Returns None on a syntax error."""
    try:
        classad.ExprTree(text.replace("\\", "/"))  # refuses trailing words, unlike the next
        old = getattr(classad, "ParserType", None) or classad.Parser
        return classad.parseOne(f"Condition = {text}\n", old.Old).lookup("Condition")
    except Exception:  # each version of the bindings has its own kinds
        return None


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


if __name__ == "__main__":
    question = json.load(sys.stdin)
    conditions = question["conditions"].items()
    answers = [
        {name: holds(text, *pair) for name, text in conditions} for pair in question["pairs"]
    ]
    json.dump(answers, sys.stdout)
