"""A flood of a new kind of job in a modelled pool: python -m benchmarks.new_flood [NODES]

Each of 100 nodes has 16 cores and a spinning disk. A DAG of 3,000 heavy jobs comes, from a new user
or from one whose light jobs have just run on every node. The
figure is the jobs that start on a disk which has three heavy ones already, in 20 minutes.
"""

import sys

from benchmarks.model.dags import Dag, Task
from benchmarks.model.disks import DISKS
from benchmarks.model.jobs import Work
from benchmarks.model.learner import Learner
from benchmarks.model.node import Hardware
from benchmarks.model.pool import Pool
from condor_io_hook.condor.knobs import Settings

CORES, ROOM = 16, 3


def past_the_budget(nodes, learns, after_light_jobs):
    pool, seen, late = (
        Pool([Hardware(DISKS["spinning"], CORES)] * nodes, Settings(admit=True)),
        set(),
        0,
    )
    if learns:
        Learner(pool)
    if after_light_jobs:
        Dag(pool, "alice", {n: Task("plot", Work(cpu_s=60), 1, ()) for n in range(CORES * nodes)})
        pool.finish(3600)
    Dag(pool, "alice", {n: Task("align", Work(io_s=300), 1, ()) for n in range(30 * nodes)})
    for _ in range(1200):
        pool.tick()
        for node in pool.nodes:
            new = {slot.job.order for slot in node.running} - seen
            late += min(len(new), max(0, len(node.running) - ROOM))
            seen |= new
    return late, len(seen)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    for known, case in (False, "a new user"), (True, "after the user's light jobs"):
        for learning, how in (False, "nodes alone"), (True, "with the learner"):
            print(
                "{}, {}: {} of {} starts".format(
                    case, how, *past_the_budget(count, learning, known)
                )
            )
