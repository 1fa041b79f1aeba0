"""What one slot expects of a job that waits, by that slot's own expressions."""

from __future__ import annotations

from typing import Any

from condor_io_hook.condor import ad_text
from condor_io_hook.condor.ad_text import AdText
from condor_io_hook.condor.bindings import classad

STATES = "(max({-TARGET.ExpectedIOPS, -TARGET.ExpectedIOBandwidth}) <= 0) =?= true"
IS_TAGGED = "(TARGET.UsingLotsOfDiskIOPS == true) =?= true"
_QUESTIONS = {
    "LoadPercent": "100.0 * (IOHookLoad ?: 1) / ExecuteIOSum.Budget",
    "RoomPercent": "100.0 * max({0, ExecuteIOSum.Room}) / ExecuteIOSum.Budget",
    "Source": f"""
        IOHookLoad =?= undefined ? ({STATES} ? "Unchecked" : "Default") :
        {STATES} ? ((ExecuteIOSum[strcat("+", TARGET.User)] ?: 0) > 0 ? "Understated" : "Stated") :
        {IS_TAGGED} ? "Tagged" : "LatestJobs"
    """,
}
_SOURCES = {
    "Stated": "as the job states",
    "Unchecked": "since your jobs there were heavy, and it has yet to check what this one states",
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
    names = "ExpectedIOPS", "ExpectedIOBandwidth", "UsingLotsOfDiskIOPS", "User"
    found = {name: job.eval(name) for name in names if name in job}
    plain = {name: each for name, each in found.items() if type(each) in (bool, int, float, str)}
    ad["TARGET"] = classad.ClassAd(plain)
    for name, text in _QUESTIONS.items():
        ad[name] = classad.ExprTree(text)
    load, room, source = map(ad.eval, _QUESTIONS)
    if source not in _SOURCES or not all(type(n) is float and abs(n) < 1e9 for n in (load, room)):
        return None
    return {"LoadPercent": round(load, 1), "RoomPercent": round(room, 1), "Source": source}


def sentence(slot: str, expected: dict[str, Any]) -> str:
    advice = "It starts when running jobs end."
    if expected["Source"] == "Default":
        advice += " If it does little I/O, submit it with +ExpectedIOPS = 0."
    elif expected["Source"] == "Understated":
        advice += " Raise ExpectedIOPS and ExpectedIOBandwidth to what the jobs really do."
    return (
        f"{slot} expects it to take {expected['LoadPercent']:.0f}% of the disk, "
        f"{_SOURCES[expected['Source']]}. Half of that must be free, and "
        f"{expected['RoomPercent']:.0f}% is. {advice}"
    )
