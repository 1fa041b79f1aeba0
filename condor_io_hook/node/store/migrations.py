"""From each released format to the next. A step works on plain JSON, and never changes again."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

Step = Callable[[Any], Any]


def migrated(data: Any, version: int, steps: list[Step]) -> Any:
    """The first step leads from format 1 to format 2. Raises ValueError if the data do not fit."""
    try:
        for step in steps[version - 1 :]:
            data = step(data)
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"not of format {version} ({error})") from None
    return data


_SERIES_OF_FORMAT_1 = {
    "ExecuteIOPS": "iops", "ExecuteIOPSRead": "read_iops", "ExecuteIOPSWrite": "write_iops",
    "ExecuteIOBandwidth": "bandwidth", "ExecuteIOBandwidthRead": "read_bandwidth",
    "ExecuteIOBandwidthWrite": "write_bandwidth", "ExecuteJobCpus": "job cpus",
    "ExecuteOtherCpus": "other cpus",
}  # fmt: skip


def _averages_2(old: dict[str, Any]) -> dict[str, Any]:
    def name(was: str) -> str:
        if found := re.fullmatch(r"(Execute|Host|Job)(\w+)Pressure(Full|1|)", was):
            whose = {"Execute": "jobs ", "Host": "host ", "Job": ""}[found[1]]
            return f"{whose}{found[2].lower()} {'full' if found[3] == 'Full' else 'some'}"
        return _SERIES_OF_FORMAT_1.get(was, was)

    return {"series": {name(n): [sums, old["weights"][n]] for n, sums in old["sums"].items()}}


def _smoothed_2(means: dict[str, float], weight: float) -> dict[str, Any]:
    return {"series": {name: [[mean * weight] * 3, [weight] * 3] for name, mean in means.items()}}


def _job_2(job: dict[str, Any]) -> list[Any]:
    same = (job[name] for name in ("first_seen", "age_s", "partial", "known", "seen_s"))
    return [*same, job["sums"][:3], job["sums"][3:], *job["totals"], *job["peaks"], job["work"]]


def _disk_2(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew the latency under light load for three classes of size."""
    bests = {}
    for kind, (requests, ms) in old["baselines"].items():
        size, direction = kind.split()
        step = {"small": 12, "medium": 16, "large": 19}[size]
        if requests >= 20 and ms > 0:
            bests[f"{direction} {step}"] = [2**step, ms, 1]
    recent = {name: old[name] for name in ("iops", "wait_ms", "queue", "busy")}
    recent["weighted_iops"] = old["iops"] + old["bandwidth"] / 2**17
    return {**old, "averages": _smoothed_2(recent, old["weight"]), "learned": {"bests": bests}}


def _kinds_2(old: dict[str, Any]) -> dict[str, Any]:
    beliefs = {user: [seen, 0, 1] for user, seen in old["light_users"].items()}
    beliefs.update((user, [seen, 1, 0]) for user, seen in old["heavy_users"].items())
    jobs = {
        slot: [started, kind.replace("suspect", "untried"), since]
        for slot, (started, kind, since) in old["jobs"].items()
    }
    return {"jobs": jobs, "users": {"beliefs": beliefs}}


def _directory_2(old: dict[str, Any], clock: float) -> dict[str, Any]:
    load, verdict, eviction = old["load"], old["verdict"], old["defences"]["eviction"]
    for counters in load["ledgers"].values():
        counters["jobs_on_permanent"] = counters["jobs_lasting"]
        for part in "jobs", "jobs_on_permanent", "others", "parent":
            marks = counters[part]["marks"]
            marks.update(
                (n, [inode, counts, clock - at]) for n, (inode, at, counts) in marks.items()
            )
    load.update(counters=load["ledgers"], permanent=load["lasting"], history=old["history"])
    load["averages"] = _averages_2(load["averages"])
    old["jobs"]["by_slot"] = {slot: _job_2(job) for slot, job in old["jobs"]["by_slot"].items()}
    verdict["disks"] = {name: _disk_2(disk) for name, disk in verdict["disks"].items()}
    shares = {"jobs": verdict["jobs_work"], "all": verdict["all_work"]}
    verdict["blame"] = {
        "jobs_iops": shares["jobs"], "all_iops": shares["all"], "averages": _smoothed_2(shares, 1),
        "known": verdict["jobs_known"], "lone_at": verdict["lone_at"],
    }  # fmt: skip
    if eviction["slot"]:  # format 1 kept these two numbers only in its sentence
        seconds, percent = re.findall(r"(\d+) s, and this one did (\d+)%", eviction["reason"])[0]
        job = (eviction[name] for name in ("slot", "started", "user", "chosen_at"))
        eviction["chosen"] = [*job, int(seconds), int(percent) / 100]
    return {**old, "kinds": _kinds_2(old["defences"]["census"])}


def _state_2(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "last": old["last"],
        "averages": _averages_2(old["averages"]),
        "directories": {n: _directory_2(d, old["last"][0]) for n, d in old["directories"].items()},
        "top_jobs": old["spotlight"],
        "details": {slot: _averages_2(a) for slot, a in old["spotlight"]["averages"].items()},
    }


def _learner_3(old: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept each device's curve, and took a best with a queue up to 1.5 for sure."""
    bests = {
        key: [size, ms, 1, ms] if queue <= 1.5 else [size, ms, queue]
        for key, (size, ms, queue, *_) in old["bests"].items()
        if ms
    }
    at_once = max(1, old.get("at_once", 1))
    return {"known": [bests, at_once, old.get("was_full", False), 0, at_once]}


def _group_3(old: str) -> str:
    return old and ("t" + old[1:] if old[0] == "+" else "u" + old)


def _job_3(old: list[Any], onsets: dict[str, float], clock: float) -> list[Any]:
    """Format 2 called a job untried, light or heavy, and knew its requests in flight."""
    started, kind, since, group, _, in_flight, heavy_s, *_ = old + ["", False, 0, 0][len(old) - 3 :]
    heavy, untried = kind == "heavy", kind == "untried"
    load, age_s = 1.0 if heavy else min(in_flight, 0.09), 0 if untried else max(1, clock - since)
    load_s, heavy_at = (heavy_s or age_s, clock) if heavy else (load * age_s, None)
    first = [started, since, _group_3(group), 0, 1, untried, kind == "light", False]
    onset_s = max(1, onsets.get(group, 0)) * heavy
    return [*first, load, age_s, load_s, onset_s, heavy_at, False, heavy_s * heavy]


def _running_3(kinds: dict[str, Any], clock: float) -> dict[str, Any]:
    """It knew how many of a user's latest jobs were heavy and how many light."""
    ended, by_group, onsets = {}, {}, {}
    for group, (seen, heavy, light, *rest) in kinds["users"]["beliefs"].items():
        onset_s = onsets[group] = rest[4] if len(rest) > 4 else 0
        part, count = heavy / (heavy + light or 1), min(50, max(1, round(heavy + light)))
        ended[_group_3(group)] = [[0, part, onset_s]] * count
        by_group[_group_3(group)] = [max(part, min(0.14, 0.5 / count)), onset_s, part, seen]
    jobs = {slot: _job_3(job, onsets, clock) for slot, job in kinds["jobs"].items()}
    return {"jobs": jobs, "expectations": {"ended": ended, "by_group": by_group}}


def _state_3(state: dict[str, Any]) -> dict[str, Any]:
    for directory in state["directories"].values():
        for disk in directory["verdict"]["disks"].values():
            disk["learner"] = _learner_3(disk["learned"])
        directory["defences"]["running"] = _running_3(directory["kinds"], state["last"][0])
    return state


STATE: list[Step] = [_state_2, _state_3]
RECORDING: list[Step] = []  # each takes one line after the header
