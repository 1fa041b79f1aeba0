"""What installing costs a large, busy node: python -m benchmarks.footprint [25|23.9] [--admit]

Three quick nodes run side by side: stock, release 1.3.0 from the git history, and this checkout.
Each has 256 dynamic slots in which a job ends every second, eight of them heavy, and HTCondor's
default UPDATE_INTERVAL. It needs root.
"""

import argparse
import contextlib
import time

from benchmarks.common import conclude
from tests.node.node import RELEASE_1_3_0, QuickNode

SLOTS, FILLING_S, MEASURING_S = 256, 120, 360
CONFIG = f"""
NUM_CPUS = {SLOTS}
MEMORY = {SLOTS * 1000}
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 10
SCHEDD_INTERVAL = 10
IO_HOOK_INTERVAL =
"""
# The jobs of the first eight slots are heavy, and a tenth of the others do a little I/O.
JOB = """#!/bin/sh
case $_CONDOR_SLOT in slot1_[1-8]) reads=137 ;; *0) reads=0.5 ;; esac
[ -z "$reads" ] || echo $reads > /run/made-up/readers/$$
exec sleep $(($1 - $(date +%s)))
"""


def fill(node):
    node.set_disk_speed(100)
    # Each job ends at a second of its own, whenever it started.
    first_end = node.now() + FILLING_S
    node.write("/usr/local/bin/until", JOB, "755")
    extra = f"executable = /usr/local/bin/until\nends = {first_end} + $(ProcId)"
    node.submit("$INT(ends)", SLOTS + MEASURING_S + 60, extra=extra)
    return first_end


def cpu_s(node):
    """Return the CPU time of the startd, and of the hook with its children."""
    startd = int(node.run(f"cat /proc/{node.startd_pid()}/schedstat").split()[0]) / 1e9
    hook = node.hook_pid() and node.run(f"cat /proc/{node.hook_pid()}/stat").rpartition(")")[2]
    return startd, sum(map(int, hook.split()[11:15])) / 100 if hook else 0.0


def slot_ads(node):
    """Return each slot's lines by attribute."""
    text = node.run('condor_status -direct "$(head -1 /var/log/condor/.startd_address)" -long')
    return [
        {line.split()[0].lower(): line for line in ad.splitlines()}
        for ad in text.strip().split("\n\n")
    ]


def added_bytes(stock_ads, ad):
    """Count the attributes that no stock slot has, and the growth of those that we may wrap."""
    stock = {name: line for stock_ad in stock_ads for name, line in stock_ad.items()}
    grown = sum(len(ad[name]) - len(stock[name]) for name in ("start", "maxjobretirementtime"))
    return grown + sum(len(line) + 1 for name, line in ad.items() if name not in stock)


def measure(htcondor, admit):
    with contextlib.ExitStack() as stack:
        stock, released, ours = nodes = [QuickNode(htcondor, CONFIG) for _ in range(3)]
        for node in nodes:
            stack.callback(node.stop)
        released.commit = RELEASE_1_3_0
        for node in released, ours:
            node.short_intervals = False
            node.install()
        first_end = max(map(fill, nodes))
        for node in nodes:
            node.await_running(SLOTS, seconds=FILLING_S)
        for node in (released, ours) if admit else ():  # only now, so that all nodes fill alike
            node.configure("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 999")
        time.sleep(max(0, first_end + 20 - time.time()))
        hooks, before = [node.hook_pid() for node in nodes], list(map(cpu_s, nodes))
        time.sleep(MEASURING_S)
        used = [
            [100 * (now - then) / MEASURING_S for now, then in zip(cpu_s(node), earlier)]
            for node, earlier in zip(nodes, before)
        ]
        stock_ads, released_ads, our_ads = map(slot_ads, nodes)
        assert [node.hook_pid() for node in nodes] == hooks
        for node in nodes:
            assert node.running() > SLOTS - 10
            assert len(node.queue("ProcId", tool="condor_history")) > MEASURING_S
            assert node is stock or node.direct("ExecuteIOSource") == "cgroup"
            assert node is stock or node.direct("ExecuteIOPS1") > 1000

    sizes = {kind: [] for kind in (False, True)}
    for ad in our_ads:
        sizes["jobiopsusage" in ad].append(added_bytes(stock_ads, ad))
    assert len(sizes[True]) >= 6, "too few jobs stand out"
    for name, (startd, hook) in zip(("stock", "1.3.0", "ours"), used):
        print(f"{name}: the startd takes {startd:.2f}% of a core, and the hook {hook:.2f}%")
    added, added_before = (sum(each) - used[0][0] for each in (used[2], used[1]))
    largest_before = max(added_bytes(stock_ads, ad) for ad in released_ads)
    return [
        ("KiB added to a slot ad", max(sizes[False]) / 1024, "at most", 2.5),
        ("KiB added where a job stands out", max(sizes[True]) / 1024, "at most", 2.5),
        ("that against 1.3.0", max(sizes[True]) / largest_before, "at most", 1),
        ("added percent of a core", added, "at most", 1.5),
        ("that against 1.3.0", added / added_before, "at most", 0.5),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("htcondor", nargs="?", choices=("25", "23.9"), default="25")
    parser.add_argument("--admit", action="store_true", help="with admission on: no targets")
    arguments = parser.parse_args()
    results = measure(arguments.htcondor, arguments.admit)
    if arguments.admit:
        print(*(f"{name}: {value:.3g}" for name, value, _, _ in results), sep="\n")
    else:
        conclude(results)
