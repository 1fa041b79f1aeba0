"""What switching a defence on does to the site's own policy. This needs the bindings."""

from __future__ import annotations

import random
import re
from typing import Any

from condor_io_hook.condor.bindings import classad, htcondor
from condor_io_hook.condor.evaluator import expand

_DECIDING = re.compile(
    r"(SLOT_TYPE_\d+_)?((START|PREEMPT|SUSPEND|CONTINUE|KILL|WANT_SUSPEND|WANT_VACATE|WANT_HOLD)"
    r"(_VANILLA)?|IS_?OWNER|RANK|MAXJOBRETIREMENTTIME|MACHINEMAXVACATETIME|CLAIM_WORKLIFE)"
)
_SWITCHES = ("IOHookRefusalOn", "IOHookEvictOn")
TRIALS = 100


def _texts(names: list[str], switch: str) -> dict[str, str]:
    for name in _SWITCHES:
        htcondor.param[name] = switch
    return {name: expand(f"$({name})") for name in names}


def _decides_otherwise(stock: str, wrapped: str) -> bool:
    """Try both on made-up ads without our attributes, which is how a node without a hook is."""
    try:
        ad = classad.ClassAd(f"[Stock = {stock}\n; Wrapped = {wrapped}\n]")
    except Exception:  # each version of the bindings has its own kinds
        return False
    ad["Same"] = classad.ExprTree("Stock =?= Wrapped")
    names = {name.lower() for name in re.findall(r"[A-Za-z_]\w*", stock)}
    names -= {"my", "target", "stock", "wrapped", "same"}
    values: list[Any] = [True, False, True, False, 0, 1, 10**9, *re.findall(r'"(\w*)"', stock)]
    choose = random.Random(0).choice
    for _ in range(TRIALS):
        ad.update({name: choose(values) for name in sorted(names)})
        ad["TARGET"] = classad.ClassAd({name: choose(values) for name in sorted(names)})
        if ad.eval("Same") is False:
            return True
    return False


def examine() -> tuple[list[str], list[str]]:
    """Return the START knobs that lack our part, and the knobs whose meaning it would change.

    With PREEMPT = A || B, the text of !$(PREEMPT) is !A || B. Wrapped, it means !(A || B).
    This changes the configuration in memory, so it comes last.
    """
    names = sorted(name.upper() for name in htcondor.param if _DECIDING.fullmatch(name.upper()))
    stock, wrapped = _texts(names, "0"), _texts(names, "1")
    unwrapped = [n for n in names if n.endswith("START") and "IOHookRefuses" not in wrapped[n]]
    changed = [
        name
        for name in names
        if stock[name] != wrapped[name] and _decides_otherwise(stock[name], wrapped[name])
    ]
    return unwrapped, changed
