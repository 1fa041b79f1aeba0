"""What the verdict must do in each phase of a run, on a live node and in its recording."""

from condor_io_hook.node.health.states import STATES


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

    Returns the depth at which it read Overloaded, and that at which fio's latency had tripled.
    """
    assert [state for _, state in changes] == ["Healthy", "Busy", "Overloaded"], changes
    overloaded = max(depth for start, depth, _ in steps if start <= changes[-1][0] - 10)
    sweep = [(depth, ms) for _, depth, ms in steps if depth]
    limit_ms = 3 * min(ms for _, ms in sweep)
    (low, low_ms), (high, high_ms) = next(p for p in zip(sweep, sweep[1:]) if p[1][1] >= limit_ms)
    tripled = low + (high - low) * (limit_ms - low_ms) / (high_ms - low_ms)
    assert tripled / 2 <= overloaded <= 2 * tripled, (overloaded, tripled)
    return overloaded, round(tripled, 1)
