"""From each released format to the next. A step works on plain JSON, and never changes again."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import chain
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


def _mark_4(old: list[Any], devices: list[str]) -> list[Any]:
    """Format 3 kept only the sum over the devices. A job's own volume is not known from that."""
    inode, counts, *missed_s = old
    io = None if counts is None or not devices else {devices[0]: counts} if any(counts) else {}
    return [inode, io, *(missed_s or [0])]


def _job_4(mark: list[Any], load: list[Any], tally: list[Any] | None) -> list[Any]:
    """Format 3 had three records of a job. Older ones had fewer fields in them, and no tally."""
    load = [*load, *[0, 0, 0, [0, 0]][len(load) - 12 :]]
    first_seen, age_s, partial, known, seen_s, iops, bandwidth, requests, size, *rest = load
    peak_iops, peak_bandwidth, weighted, peak_share, throttled_s, short_s, beside = rest
    _, unsure_s, seconds, waited_s, all_requests, all_bytes = tally or [
        0,
        0,
        seen_s,
        0,
        requests,
        size,
    ]
    averages = [seen_s, iops, bandwidth, beside, weighted, peak_iops, peak_bandwidth]
    totals = [seen_s, requests, size, all_requests - requests, all_bytes - size, seconds, unsure_s]
    others = [waited_s, throttled_s, peak_share, short_s]
    return [*mark, first_seen, age_s, partial, known, *averages, *totals, *others]


def _ledger_4(old: dict[str, Any], storage: list[Any], copies: int) -> dict[str, Any]:
    counted, permanent = storage[6:8]
    devices = {
        "jobs": counted if counted == permanent else [],
        "others": permanent,
        "parent": permanent,
    }
    jobs, others, own = (
        {name: _mark_4(mark, each) for name, mark in old[part]["marks"].items()}
        for part, each in devices.items()
    )
    reads, writes, read_bytes, write_bytes = old["lead"]
    lead = [reads, writes / copies, read_bytes, write_bytes / copies]
    return {
        "jobs": jobs,
        "others": others,
        "own": own,
        "started": old["jobs"]["started"],
        "lead": lead,
    }


def _watched_4(old: dict[str, Any], storage: list[Any] | None) -> None:
    load, loads = old["load"], old["jobs"]["by_slot"]
    disks = old["verdict"]["disks"]
    load["identities"] = {name: disk.get("identity", "") for name, disk in disks.items()}
    counters, daemons = load.pop("counters"), load.pop("daemons", None)
    if storage is None:  # an NFS server
        return
    tallies, copies = old.get("tallies", {}).get("by_slot", {}), storage[8]
    beyond = load.get("neighbours", {}).get("marks", {})
    load["ledgers"] = {path: _ledger_4(each, storage, copies) for path, each in counters.items()}
    if daemons:
        load["daemons"] = _ledger_4(daemons, [*storage[:6], storage[7], storage[7]], copies)
    for path, ledger in load["ledgers"].items():
        for part, prefix in ("jobs", ""), ("others", f"{path}/"), ("own", f"{path}/"):
            for name, mark in ledger[part].items():
                if mark[1] is not None and (more := beyond.get(prefix + name)) and more[1]:
                    (beneath, *_), below = storage[15:17]
                    mark[1][beneath] = _beneath_4(mark[1], more[1], copies, below)
        ledger["jobs"] = {
            slot: _job_4(mark, loads[slot], tallies.get(slot)) if slot in loads else mark
            for slot, mark in ledger["jobs"].items()
        }


def _beneath_4(io: dict[str, Any], beyond: list[Any], copies: int, below: int) -> list[Any]:
    """Format 3 kept what a cgroup had on the disks beyond its own volume, without copies."""
    own = next(iter(io.values()), [0, 0, 0, 0])
    return [
        (count / copies + more) * below if is_written else count + more
        for count, more, is_written in zip(own, beyond, (False, True, False, True))
    ]


def _state_4(state: dict[str, Any]) -> dict[str, Any]:
    state["pace_s"] = 0  # only a hook has written it, at the pace of its knobs
    last = state["last"] or [0, None, "", []]
    shared = state.get("shared")
    storages = {storage[0]: storage for storage in last[3]}
    for name, directory in state["directories"].items():
        _watched_4(directory, storages[name])
        costs = directory.get("costs", {})
        directory["overloaded_s"] = costs.get("total", [0])[0]
        directory["defences"] = {"defences": directory["defences"], "costs": costs}
    if not (shared and (shared["paths"] or shared["servers"])):
        return {**state, "shared": None}
    watched = {storage[0]: storage for storage in last[21]}
    for name, path in shared["paths"].items():
        _watched_4(path, watched[name])
    for server in shared["servers"].values():
        _watched_4(server, None)
    for mount in shared["mounts"].values():
        del mount["daemons"]
    return {**state, "shared": {**shared, "counters": state["nfs"]}}


def _recording_2(line: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a job's sessions among the other cgroups, and took them for a job after it."""
    for parent in line.get("parents", {}).values():
        jobs, others, sessions = parent[4], parent[5], {}
        for name in [name for name in others if name[0] == "_" and not name.endswith(".slice")]:
            if slot := next((slot for slot in jobs if name.endswith(f"_{slot}")), None):
                sessions[slot] = others.pop(name)
        if sessions:
            parent += [*[True, False, {}, []][len(parent) - 6 :], sessions]
    return line


def _state_5(state: dict[str, Any]) -> dict[str, Any]:
    """Until format 4, a sample's problem was only its text."""
    if state["last"] and len(state["last"]) > 9:
        state["last"][9] = [[text] for text in state["last"][9]]
    return state


def _recording_3(line: dict[str, Any]) -> dict[str, Any]:
    if "problems" in line:
        line["problems"] = [[text] for text in line["problems"]]
    return line


def _mounts_6(mounts: dict[str, Any]) -> dict[str, Any]:
    """Until then a server's name stood for its connection, and no errors were counted."""
    return {
        number: [export, points, export.partition(":/")[0], age_s, ms, [*chain(*kinds), 0, 0]]
        for number, (export, points, age_s, ms, *kinds) in mounts.items()
    }


def _load_6(load: dict[str, Any], device: str) -> dict[str, Any]:
    """A mount and a server had the series of a disk."""
    series = load["averages"]["series"]
    names = {f"{device} wait_ms": "latency_ms", f"{device} queue": "queue"}
    return {"series": {names.get(name, name): each for name, each in series.items()}}


def _server_6(verdict: dict[str, Any]) -> dict[str, Any]:
    (disk,) = verdict["disks"].values()
    bests = {key: best[3] for key, best in disk["learner"]["known"][0].items() if best[3]}
    return {**verdict, "hung_s": disk["hung_s"], "bests": bests}


def _state_6(state: dict[str, Any]) -> dict[str, Any]:
    last, old = state["last"], state.get("shared")
    if last and len(last) > 22:
        last[22] = _mounts_6(last[22])
    if old:
        keys = {f"{m[0]} {m[1][0]}": f"{number} {m[0]}" for number, m in last[22].items()}
        old["nfs"] = {
            **{name: old[name] for name in ("counters", "ranks", "suspects")},
            "servers": {name: _server_6(each["verdict"]) for name, each in old["servers"].items()},
            "server_loads": {n: _load_6(each["load"], n) for n, each in old["servers"].items()},
            "mount_loads": {keys[n]: _load_6(each, "mount") for n, each in old["mounts"].items()},
        }
    return state


def _recording_4(line: dict[str, Any]) -> dict[str, Any]:
    if "nfs" in line:
        line["nfs"] = _mounts_6(line["nfs"])
    if "nfs_servers" in line:
        line["connections"] = line.pop("nfs_servers")
    return line


def _account_7(group: str) -> str:
    return {"u": group[1:], "s": f"+{group[1:]}"}.get(group[:1], "")


def _job_7(old: list[Any]) -> list[Any]:
    started, since, group, stated, expected, untried, _, is_a_try, *measured = old
    stated = 1.0 if group[:1] == "t" else stated
    first = [since, started, 0, untried, _account_7(group), stated, max(0.0, expected - stated)]
    return [*first, untried, is_a_try, *measured[:3], False, *measured[4:6]]


def _defences_7(old: dict[str, Any]) -> None:
    """Until then a user's tagged jobs were learned too, and 50 jobs of each kind were kept."""
    running, accounts = old["running"], {}
    for group, (*_, seen) in running["expectations"]["by_group"].items():
        ended = reversed(running["expectations"]["ended"].get(group, [])[:20])
        loads = {f"ended {number}": outcome[1] for number, outcome in enumerate(ended)}
        accounts[_account_7(group)] = {"used_at": seen, "loads": loads}
    running["users"] = {"accounts": {name: each for name, each in accounts.items() if name}}
    running["jobs"] = {slot: _job_7(job) for slot, job in running["jobs"].items()}
    for evicted in old["eviction"]["recent"]:
        evicted.append(not old["eviction"]["enforced"])


def _state_7(state: dict[str, Any]) -> dict[str, Any]:
    for directory in state["directories"].values():
        if directory.get("defences"):
            _defences_7(directory["defences"]["defences"])
    return state


STATE: list[Step] = [_state_2, _state_3, _state_4, _state_5, _state_6, _state_7]
RECORDING: list[Step] = [_recording_2, _recording_3, _recording_4]  # each takes one line
