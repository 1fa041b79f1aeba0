"""Recorded workflows on a modelled pool: their time to finish with admission, against stock.

python -m benchmarks.workflows [--seeds N...] [--trace] CHECKOUT [--cases NAME...]

CHECKOUT is a copy of the WfCommons project's repository wfcommons/WfInstances. The tasks are real.
The pool is the model in benchmarks/model. Each workflow has a user of its own.
"""

import argparse
import copy
import math
import statistics
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import conclude
from benchmarks.model.dags import Dag, read_tasks
from benchmarks.model.disks import DISKS
from benchmarks.model.learner import Learner
from benchmarks.model.node import Hardware
from benchmarks.model.pool import Pool
from benchmarks.model.trace import Trace
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.condor.knobs import Settings

LONGEST_S = 48 * 3600
PATIENCE = 8  # a run is given up at so many times stock's time, and counts as endless


class Workflow(NamedTuple):
    instance: str
    cores: int = 1  # that each task asks for

    @property
    def user(self):
        return self.instance.partition("-")[0]

    def path(self, checkout):
        return Path(checkout, "pegasus", self.user, f"{self.instance}.json")


GENOME = Workflow("1000genome-chameleon-12ch-250k-001")
SMALL_GENOME = Workflow("1000genome-chameleon-8ch-100k-001")
MONTAGE = Workflow("montage-chameleon-dss-15d-001")
SMALL_MONTAGE = Workflow("montage-chameleon-dss-10d-001")
SOYKB = Workflow("soykb-chameleon-10fastq-10ch-001")
EPIGENOMICS = Workflow("epigenomics-chameleon-ilmn-4seq-50k-001")
CYCLES = Workflow("cycles-chameleon-5l-2c-9p-001")
SRASEARCH = Workflow("srasearch-chameleon-50a-001", cores=2)
FIVE = GENOME, SMALL_MONTAGE, SOYKB, EPIGENOMICS, CYCLES

# Each name, with its workflows, and each node's disk and cores. They were chosen before admission
# was fitted to any of them: add to them, but do not drop or change one that does badly.
HEAVY_BESIDE_NVME = "genome-mixed"
NEVER_OVERLOADED = "cycles-nvme", "montage-nvme"  # on stock, but for bursts of seconds
CASES = {
    HEAVY_BESIDE_NVME: ([GENOME], [("spinning", 48), ("nvme", 48)]),
    "montage-nvme": ([MONTAGE], [("nvme", 64)]),
    "genome-ssd": ([GENOME], [("sata-ssd", 64)]),
    "genome-spinning": ([SMALL_GENOME], [("spinning", 32)]),
    "montage-spinning": ([SMALL_MONTAGE], [("spinning", 48)]),
    "soykb-ssd": ([SOYKB], [("sata-ssd", 32)]),
    "epigenomics-spinning": ([EPIGENOMICS], [("spinning", 64)]),
    "cycles-nvme": ([CYCLES], [("nvme", 128)]),
    "srasearch-spinning": ([SRASEARCH], [("spinning", 64)]),
    "two-spinning": ([SMALL_GENOME, CYCLES], [("spinning", 32), ("spinning", 32)]),
    "five-ssd": (FIVE, [("sata-ssd", 128)]),
    "five-mixed": (FIVE, [("spinning", 32), ("sata-ssd", 64), ("nvme", 96)]),
}


class Outcome(NamedTuple):
    seconds: float
    users: dict  # each one's seconds
    slowdown: float  # that nine busy seconds in ten stay under


def run(name, options, seed, settings=None, most_s=LONGEST_S, kinds=None):
    workflows, nodes = CASES[name]
    hardware = [Hardware(DISKS[disk], cores, not options.unknown) for disk, cores in nodes]
    pool = Pool(hardware, settings, seed)
    if kinds:
        Learner(pool, kinds)
    for workflow in workflows:
        tasks = read_tasks(workflow.path(options.checkout))
        Dag(pool, workflow.user, tasks, workflow.cores, options.stated)
    if options.trace:
        print(f"{name}, seed {seed}, {'admission' if settings else 'stock'}")
    seconds = pool.finish(most_s, Trace() if options.trace else None)
    users = {user: at if seconds else math.inf for user, at in pool.finished_s.items()}
    return Outcome(seconds or math.inf, users, pool.books.usual_slowdown)


def median(outcomes):
    return Outcome(
        statistics.median(outcome.seconds for outcome in outcomes),
        {user: statistics.median(o.users[user] for o in outcomes) for user in outcomes[0].users},
        statistics.median(outcome.slowdown for outcome in outcomes),
    )


def compare(name, options):
    """Print one case. Return the medians of its time against stock's, and of its slowdown."""
    every_stock, every_ours, known = [], [], Kinds()
    if options.learn == "known":  # from an earlier run on other nodes, with a seed of its own
        run(name, options, 0, Settings(admit=True), kinds=known)
    for seed in options.seeds:
        kinds = copy.deepcopy(known) if options.learn else None
        every_stock.append(run(name, options, seed))
        most_s = PATIENCE * every_stock[-1].seconds
        every_ours.append(run(name, options, seed, Settings(admit=True), most_s, kinds))
    ratios = [ours.seconds / stock.seconds for ours, stock in zip(every_ours, every_stock)]
    ratio, ours, stock = statistics.median(ratios), median(every_ours), median(every_stock)
    print(
        f"{name}: {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"{ours.seconds:.0f} s, stock {stock.seconds:.0f} s; "
        f"slowdown {ours.slowdown:.1f}, stock {stock.slowdown:.1f}",
        flush=True,
    )
    for user in ours.users if len(ours.users) > 1 else ():
        print(f"    {user}: {ours.users[user]:.0f} s, stock {stock.users[user]:.0f} s")
    return ratio, ours.slowdown


def targets(found, known=False):
    """`found` has each case's time against stock's, and its slowdown."""
    ratios = {name: ratio for name, (ratio, _) in found.items()}
    slowest, worst = max(ratios, key=ratios.get), max(found, key=lambda name: found[name][1])
    mean = statistics.geometric_mean(ratios.values())
    yield f"time, geometric mean of {len(found)} cases", mean, "at most", 0.95
    if known and (calm := [name for name in NEVER_OVERLOADED if name in found]):
        yield "time, worst case with no overload", max(map(ratios.get, calm)), "at most", 1.02
    yield f"time, worst case ({slowest})", ratios[slowest], "at most", 1.2
    yield f"slowdown of nine busy seconds in ten ({worst})", found[worst][1], "at most", 4
    if "cycles-nvme" in found:
        yield "time, Cycles on NVMe", ratios["cycles-nvme"], "at most", 1.05
    if HEAVY_BESIDE_NVME in found:
        yield "time, a spinning disk beside NVMe", ratios[HEAVY_BESIDE_NVME], "at most", 0.85


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], metavar="N")
    parser.add_argument("--unknown", action="store_true", help="the nodes never saw their disks")
    parser.add_argument("--stated", action="store_true", help="each program states its load")
    parser.add_argument(
        "--learn",
        choices=("new", "known"),
        help="with the learner, which meets each workflow for the first or for the second time",
    )
    parser.add_argument("--trace", action="store_true", help="print a line a minute")
    options = parser.parse_args()
    for name in options.cases:
        for workflow in CASES[name][0]:
            if not workflow.path(options.checkout).is_file():
                parser.error(f"{workflow.path(options.checkout)} is missing")
    found = {name: compare(name, options) for name in options.cases}
    conclude(list(targets(found, options.learn == "known")))


if __name__ == "__main__":
    main()
