"""A job with a known number of operations, and a second hook whose every ad can be read."""

import json

import pytest

from tests.averages import amount
from tests.node.vm import wait_for

WRITES, READS = 2000, 3000
COUNT = f"count {WRITES} {READS}"


def watch(node, flags=""):
    """Start it with no past, and do not wait for it."""
    if "hook" in node.started:
        node.stop_background("hook")
    node.run("rm -rf /dev/shm/condor-io-hook-0; : > /run/hook.out")
    node.background("hook", f"condor-io-hook run --json --interval 2 {flags}")


def next_ads(node, count=1):
    """Wait for so many more, and return all."""
    text = node.run(f"""
        count=$(($(wc -l < /run/hook.out) + {count}))
        head -n $count < <(exec tail -n +1 -f /run/hook.out 2> /dev/null)
    """)
    return list(map(json.loads, text.splitlines()))


def await_ad(node, condition, what, seconds=120):
    """Return the latest ad, once that meets the condition."""

    def latest():
        line = node.call("tail -n 1 /run/hook.out").stdout
        return line.endswith(b"\n") and condition(ad := json.loads(line)) and ad

    return wait_for(latest, seconds, what)


def count_a_job(node, extra="", directory=lambda ad: ad, problem=""):
    """Run the job under this test's hook, check what that has counted, and return its last ad."""
    if "hook" not in node.started:
        watch(node)
    steps = f"mark /run/marks/began then await_file then {COUNT} then mark /run/marks/ended"
    node.submit(steps, extra=extra)
    node.await_file("/run/marks/began")
    next_ads(node)
    # The disks of an empty volume group show only now, and their first reading gives no figure.
    await_ad(node, lambda ad: directory(ad)["ExecuteIOPS15"] is not None, "a first figure")
    node.run("touch /run/go")
    node.await_file("/run/marks/ended")
    return check_counts([{**ad, **directory(ad)} for ad in next_ads(node, 2)], problem)


def check_counts(ads, problem=""):
    for series, expected in (
        ("ExecuteIOPSRead15", READS),
        ("ExecuteIOPSWrite15", WRITES),
        ("ExecuteIOBandwidth15", 4096 * (READS + WRITES)),
    ):
        print(f"{ads[-1]['Stack']} {series}: {amount(ads, series):.0f} of {expected}")
        assert amount(ads, series) == pytest.approx(expected, rel=0.02)
    assert (ads[-1]["ExecuteIOSource"], ads[-1]["ExecuteIOProblem"]) == ("cgroup", problem)
    return ads[-1]


def is_within(node, cgroup, limit, keys=("rios", "wios"), enough=0):
    """Whether the kernel holds a cgroup to a limit a second, until it has done `enough`.

    A limit is enforced by slices of time, so the counts may be ahead of it by a second's worth.
    """

    def count():
        clock, *words = node.run(f"cut -d' ' -f1 /proc/uptime; cat {cgroup}/io.stat").split()
        device = words[words.index(number) :] if number in words else []
        counts = dict(word.split("=") for word in device[1:7])
        return float(clock), sum(int(counts.get(key, 0)) for key in keys)

    number = node.run(f"cut -d' ' -f1 {cgroup}/io.max").split()[0]
    (began, before), enough = count(), enough or 6 * limit
    ended, after = wait_for(lambda: (now := count())[1] - before >= enough and now, 120, "its I/O")
    print(f"{after - before} in {ended - began:.1f} s under a limit of {limit}")
    return after - before <= 1.05 * limit * (ended - began + 1)
