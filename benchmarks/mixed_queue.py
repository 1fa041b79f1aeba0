"""A queue of finite jobs, on stock and with admission: python -m benchmarks.mixed_queue

A shared account has 16 jobs, of which every fourth is heavy. Ten users have two heavy jobs each,
and one more user has 12 light ones. A heavy job takes 35 s alone, and a light one a minute.
The node with admission then forgets them, and gets them again from an access point that learns.

The negotiator gives a partitionable slot to one user in each cycle, and has a cycle a minute.
"""

import statistics
import time

from benchmarks.common import conclude, on_two_nodes
from tests.node.access_point import install_role
from tests.node.node import SLOW_DISK
from tests.node.vm import wait_for

HEAVY, LIGHT = "reads 3500", "sleep 60"


def stock(node):
    return [run("stock", node)]


def admission(node):
    node.install("IO_HOOK_ADMIT = true")
    first = run("admission", node)
    install_role(node)  # the history now has every kind
    node.forget()
    return [first, run("known kinds", node)]


def run(name, node):
    users = [f"heavy{number}" for number in range(10)]
    node.run(f"for user in {' '.join(users)}; do id $user || useradd -m $user; done")
    hold = "hold = true"
    shared = f"{hold}\nkind = $(Process) % 4\nkinds = {HEAVY},{LIGHT},{LIGHT},{LIGHT}"
    node.submit("$CHOICE(kind, kinds)", 16, extra=shared)
    for user in users:
        node.submit(HEAVY, 2, user=user, extra=hold)
    node.submit(LIGHT, 12, user="bob", extra=hold)

    node.set_disk_speed(SLOW_DISK)
    node.run("condor_userprio -resetall")  # or a second run would serve the users in another order
    started = node.now()
    node.run("condor_release -all")
    wait_for(lambda: not node.queue("ClusterId"), 1800, "an empty queue", 15)
    time.sleep(3)
    of_this_run = f"CompletionDate >= {started}"
    jobs = node.queue("Owner", "CompletionDate", constraint=of_this_run, tool="condor_history")
    assert len(jobs) == 48
    every, light = (
        max(job["CompletionDate"] for job in jobs if user in (None, job["Owner"])) - started
        for user in (None, "bob")
    )
    waits = [ms for when, ms in node.timings("root") if started <= when <= started + every]
    wait_ms = statistics.median(waits)
    print(f"{name}: all done in {every} s, the light user's in {light} s; probe {wait_ms:.1f} ms")
    lines = (
        f"{when - started:.0f} {line[18:120]}" for when, line in node.syslog() if when > started
    )
    print(*lines, sep="\n", flush=True)
    return every, light, wait_ms


if __name__ == "__main__":
    (theirs,), (ours, known) = on_two_nodes(stock, admission)
    names, targets = ("time for all", "time for the light user", "probe"), (1.05, 2, 0.5)
    results = [(n, a / b, "at most", t) for n, a, b, t in zip(names, ours, theirs, targets)]
    for name, a, b, target in zip(names, known, theirs, (1.05, 1, 0.5)):
        results.append((f"with known kinds, {name}", a / b, "at most", target))
    conclude(results)
