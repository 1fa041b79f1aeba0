"""Recordings of real runs, and what the verdict must do in each of their phases."""

import json

from condor_io_hook.node.health.states import STATES
from tests import DATA
from tests.trees import cli


def replayed(name, *flags):
    """Return the ads of a recording that tests/node/recordings.py has made."""
    status, out, errors = cli("replay", "--json", *flags, DATA / f"{name}.rec")
    assert (status, errors) == (0, "")
    return [json.loads(line) for line in out.splitlines()]


def facts_of(name):
    return json.loads((DATA / f"{name}.json").read_text())


def by_phase(ads, phases):
    """Return the ads of each kind of phase."""
    return {
        kind: [ad for ad in ads if start < ad["ExecuteIOUpdateTime"] <= end]
        for (start, kind), (end, _) in zip(phases, phases[1:])
    }


def changes_of(ads):
    return [
        (ad["ExecuteIOUpdateTime"], ad["ExecuteIOState"])
        for before, ad in zip([{}, *ads], ads)
        if ad["ExecuteIOState"] != before.get("ExecuteIOState")
    ]


def check_phases(phases, changes):
    """`phases` are (start, kind); `changes` are (time, state). Returns each phase's delay."""
    delays = []
    for (start, kind), (end, _) in zip(phases, phases[1:]):
        entered = [(when - start, state) for when, state in changes if start <= when < end]
        before = [state for when, state in changes if when < start][-1:]
        seen = before + [state for _, state in entered]
        ranks = [STATES.index(state) for state in seen]
        what = f"{kind} at {start}: {before} then {entered}"
        assert len(set(seen)) == len(seen), f"it flaps in {what}"
        if kind == "starting":
            continue
        if kind == "one job":
            assert "Overloaded" not in seen, what
            assert seen[-1] == "Busy", what
            continue
        wanted, limit_s = {
            "idle": ("Healthy", 180),
            "readers": ("Overloaded", 60),
            "writers": ("Overloaded", 60),
            "hung": ("Stalled", 60),
        }[kind]
        assert seen[-1] == wanted, what
        assert ranks == sorted(ranks, reverse=kind == "idle"), f"it flaps in {what}"
        delays.append((kind, round(entered[-1][0]) if entered else 0))
        assert delays[-1][1] <= limit_s, what
    return delays


def check_steps(steps, changes):
    """`steps` are (start, queue depth, fio's latency) of a rising load.

    It must read Overloaded in the very step in which fio's latency has first tripled.
    """
    assert [state for _, state in changes] == ["Healthy", "Busy", "Overloaded"], changes
    overloaded = max(depth for start, depth, _ in steps if start <= changes[-1][0] - 10)
    sweep = [(depth, ms) for _, depth, ms in steps if depth]
    best_ms = min(ms for _, ms in sweep)
    assert overloaded == min(depth for depth, ms in sweep if ms >= 3 * best_ms)
