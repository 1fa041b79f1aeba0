"""A modelled pool whose cores are always in demand meets five workflows and a flood.

python -m benchmarks.busy_pool [--seeds N...] [--trace] CHECKOUT

CHECKOUT is as for benchmarks.workflows. Two users' light jobs of 20 minutes never run out, and have
had the pool for half an hour. The flood is 300 jobs that each compute for 300 s and read 30 GB.
"""

import argparse
import copy
import math
import random
from pathlib import Path
from typing import NamedTuple

from benchmarks import workflows
from benchmarks.common import conclude
from benchmarks.model.disks import LARGE
from benchmarks.model.node import Books
from benchmarks.model.trace import Trace
from benchmarks.queues import endless
from benchmarks.simulation import DISKS, Dag, Hardware, Pool, Work, read_tasks
from condor_io_hook.condor.knobs import Settings

NODES = [("spinning", 32)] * 3 + [("sata-ssd", 64)] * 2 + [("nvme", 96)]
WORKFLOWS = (
    workflows.GENOME, workflows.SOYKB, workflows.SMALL_MONTAGE, workflows.EPIGENOMICS,
    workflows.SRASEARCH,
)  # fmt: skip
FLOOD = [Work(cpu_s=300, spread_bytes=30e9, request_size=LARGE)] * 300
BEFORE_S, MINUTES, OVERLOAD = 1800, 180, 5


class Outcome(NamedTuple):
    flood_minutes: float
    longest_overload: int  # minutes in a row in which one node's mean slowdown was over 5
    work: float  # as a part of all cores


def run(checkout, seed, settings, floods, trace=None):
    pool = Pool([Hardware(DISKS[disk], cores) for disk, cores in NODES], settings, seed)
    rng = random.Random(seed)
    for user in "light1", "light2":
        pool.submit(user, endless(rng, cpu_s=1200))
    work_before_s = pool.run(BEFORE_S).books.work_s
    for workflow in WORKFLOWS:
        Dag(pool, workflow.user, read_tasks(workflow.path(checkout)), workflow.cores)
    flood = pool.submit("flood", FLOOD if floods else ())
    spells, longest = dict.fromkeys(pool.nodes, 0), 0
    for _ in range(MINUTES):
        before = [copy.copy(node.books) for node in pool.nodes]
        pool.run(60)
        for node, was in zip(pool.nodes, before):
            now = node.books
            minute = Books(requests=now.requests - was.requests, slowed=now.slowed - was.slowed)
            spells[node] = spells[node] + 1 if minute.slowdown > OVERLOAD else 0
        longest = max(longest, *spells.values())
        if trace:
            trace(pool)
    is_done = floods and not (flood.waiting or flood.user.cores)
    minutes = (flood.user.finished_s - BEFORE_S) / 60 if is_done else math.inf
    all_s = 60 * MINUTES * sum(cores for _, cores in NODES)
    return Outcome(minutes, longest, (pool.books.work_s - work_before_s) / all_s)


def compare(options, seed, floods):
    stock = run(options.checkout, seed, None, floods)
    trace = Trace() if options.trace else None
    ours = run(options.checkout, seed, Settings(admit=True), floods, trace)
    name = f"seed {seed}, {'with' if floods else 'without'} the flood"
    print(f"{name}: {ours}; stock {stock}", flush=True)
    if floods:
        yield f"{name}: its time", ours.flood_minutes / stock.flood_minutes, "at most", 0.55
    yield f"{name}: longest overload", ours.longest_overload, "at most", 6
    yield f"{name}: work", ours.work / stock.work, "at least", 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5], metavar="N")
    parser.add_argument("--trace", action="store_true", help="print a line a minute")
    options = parser.parse_args()
    cases = ((seed, floods) for seed in options.seeds for floods in (True, False))
    conclude([result for case in cases for result in compare(options, *case)])
