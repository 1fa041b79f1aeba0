"""What one slot expects of a job that waits, by that slot's own expressions."""

from __future__ import annotations

from typing import Any

from condor_io_hook.condor import ad_text
from condor_io_hook.condor.ad_text import AdText
from condor_io_hook.condor.bindings import classad

_QUESTIONS = {
    "LoadPercent": "100.0 * IOHookLoad / ExecuteIOSum.Budget",
    "RoomPercent": "100.0 * max({0, ExecuteIOSum.Room}) / ExecuteIOSum.Budget",
    "Source": """
        IOHookKind == "s" ? (IOHookLoad == IOHookLearned && IOHookLearned >= 0.15) =?= true ?
            "Understated" :
            IOHookLearned =?= undefined && IOHookLoad < 0.15 ? "Unchecked" : "Stated" :
        IOHookLearned =!= undefined ? "LatestJobs" : IOHookKind == "t" ? "Tagged" :
        member(RemoteUser, ExecuteIOHeavyUsers) =?= true ? "LatestJobs" : "Default"
    """,
}
_SOURCES = {
    "Stated": "as the job states",
    "Unchecked": "since it has yet to check what your jobs state",
    "Understated": "since your latest jobs there did far more than they stated",
    "LatestJobs": "as your latest jobs there did",
    "Tagged": "since it is tagged as I/O-heavy",
    "Default": "as of any job that it knows nothing about",
}


def expectation(job: Any, slot: AdText) -> dict[str, Any] | None:
    """Return None for a slot that has no sum."""
    if slot.get("executeiosum", "undefined") == "undefined":
        return None
    ours = (name for name in slot if name.startswith(("iohook", "executeio")))
    ad = ad_text.parse(ad_text.join(slot, ours))
    # The slot's expressions look for the job's attributes in their own ad first.
    for name in "ExpectedIOPS", "ExpectedIOBandwidth", "UsingLotsOfDiskIOPS", "User":
        if name in job and type(found := job.eval(name)) in (bool, int, float, str):
            ad["RemoteUser" if name == "User" else name] = found
    for name, text in _QUESTIONS.items():
        ad[name] = classad.ExprTree(text)
    load, room, source = map(ad.eval, _QUESTIONS)
    if source not in _SOURCES or not all(type(n) is float and abs(n) < 1e9 for n in (load, room)):
        return None
    return {"LoadPercent": round(load, 1), "RoomPercent": round(room, 1), "Source": source}


def sentence(slot: str, expected: dict[str, Any]) -> str:
    advice = "It starts when running jobs end."
    if expected["Source"] in ("LatestJobs", "Default"):
        advice += " If it does little I/O, submit it with +ExpectedIOPS = 0."
    elif expected["Source"] == "Understated":
        advice += " Raise ExpectedIOPS and ExpectedIOBandwidth to what the jobs really do."
    return (
        f"{slot} expects it to take {expected['LoadPercent']:.0f}% of the disk, "
        f"{_SOURCES[expected['Source']]}, and has {expected['RoomPercent']:.0f}% free. {advice}"
    )
