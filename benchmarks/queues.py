"""Work finished under admission against stock, on the pool of benchmarks/model.

python -m benchmarks.queues [--hours N] [--seed N] [--cores N] [--unknown] [--governor] [NAME...]

Work is counted in the seconds that it would have taken alone. The queues never run dry, except
for "mixed queue", which is benchmarks/mixed_queue.py on a model of its node.
"""

import argparse
import math
import random
import statistics

from benchmarks.common import conclude
from benchmarks.model.disks import DISKS, TEST_NODE
from benchmarks.model.jobs import Work
from benchmarks.model.node import Books, Hardware, Phase, phases_of
from benchmarks.model.pool import Pool
from benchmarks.model.trace import Trace
from condor_io_hook.condor.knobs import Settings


def endless(rng, io_s=0, cpu_s=0, setup_s=0):
    """The jobs are the same, however those of other queues are taken in between."""
    own = random.Random(rng.random())
    while True:
        yield Work(*(seconds * own.uniform(0.5, 1.5) for seconds in (io_s, cpu_s, setup_s)))


def mixed(rng, part, io_s, cpu_s):
    own = random.Random(rng.random())
    kinds = endless(own, cpu_s=cpu_s), endless(own, io_s)
    while True:
        yield next(kinds[own.random() < part])


def heavy_beside_light(users, before=None, **work):
    def submit(pool, rng):
        if before:
            earlier = pool.submit("earlier", endless(rng, 3600))
            pool.run(900)
            before(pool, earlier)
            pool.node.books = Books()
        for number in range(users):
            pool.submit(f"a.user.with.a.long.name.{number}", endless(rng, **work or {"io_s": 120}))
        pool.submit("light", endless(rng, cpu_s=1200))

    return submit


def removed(pool, queue):
    pool.remove(queue)


def paused(pool, queue):
    """They resume after ten minutes, with a little work left."""
    pool.rewrite(queue, Phase(600), *phases_of(Work(120), pool.node.disk))


def one(works):
    return lambda pool, rng: pool.submit("pilot", works(rng))


def heavy_then_light(rng):
    yield from (Work(60) for _ in range(6))
    yield from endless(rng, cpu_s=900)


# Each name, with its disks, its queue, the least work against stock and the most slowdown.
SPINNING, EITHER = ("spinning", "one head"), ("spinning", "one head", "sata-ssd")
QUEUES = {
    "1 heavy user": (SPINNING, heavy_beside_light(1), 1.5, 3.5),
    "14 heavy users": (SPINNING, heavy_beside_light(14), 1.5, 6),
    "50 heavy users": (SPINNING, heavy_beside_light(50, io_s=60), 1.5, 6),
    "after a removal": (SPINNING, heavy_beside_light(1, removed), 1.5, 3.5),
    "after a pause": (SPINNING, heavy_beside_light(1, paused), 1.5, 3.5),
    "heavy for 6 s": (SPINNING, heavy_beside_light(1, io_s=6), 1.0, 3.5),
    "heavy after 3 min": (SPINNING, heavy_beside_light(1, io_s=120, setup_s=180), 1.0, math.inf),
    "slow to begin": (SPINNING, heavy_beside_light(1, io_s=600, setup_s=35), 1.5, 3.5),
    "5% heavy": (EITHER, one(lambda rng: mixed(rng, 0.05, 120, 1200)), 0.8, 4),
    "15% heavy": (EITHER, one(lambda rng: mixed(rng, 0.15, 120, 1200)), 0.8, 4),
    "30% heavy": (EITHER, one(lambda rng: mixed(rng, 0.3, 120, 1200)), 0.8, 4),
    "heavy, then light": (EITHER, one(heavy_then_light), 0.8, 4),
    "short light": (EITHER, one(lambda rng: endless(rng, cpu_s=15)), 0.95, 4),
    "long light": (EITHER[:1], one(lambda rng: endless(rng, cpu_s=3600)), 0.95, 4),
    "unpack and compute": (("sata-ssd", "nvme"), one(lambda rng: endless(rng, 20, 600)), 0.95, 4),
    "all heavy": (("nvme",), one(lambda rng: endless(rng, 600)), 0.88, 3.5),
}


MIXED_QUEUE = "mixed queue"


def run(name, disk, hours, cores, seed, admit=True, known=True, trace=False, governor=False):
    """Return the books of the run."""
    settings = Settings(admit=admit, throttle=governor) if admit or governor else None
    pool = Pool([Hardware(DISKS[disk], cores, known)], settings, seed)
    QUEUES[name][1](pool, random.Random(seed))
    pool.finish(pool.seconds + round(3600 * hours), Trace() if trace else None)
    return pool.books


def mixed_queue(seed, admit=True, known=True, trace=False):
    """Return the seconds for all jobs and for the light user's, and the slowdown."""
    hardware = Hardware(TEST_NODE._replace(best_iops=100), 16, known)
    pool = Pool([hardware], Settings(admit=True) if admit else None, seed)
    pool.node.add_probe(10)
    heavy, light = Work(io_s=35), Work(cpu_s=60)
    pool.submit("alice", [heavy, light, light, light] * 4)
    for number in range(10):
        pool.submit(f"heavy{number}", [heavy] * 2)
    pool.submit("bob", [light] * 12)
    if not (seconds := pool.finish(3 * 3600, Trace() if trace else None)):
        raise SystemExit(f"{MIXED_QUEUE}: jobs are left after three hours")
    return seconds, pool.finished_s["bob"], pool.books.slowdown


def compare_mixed_queue(options):
    """The light user's place among equal priorities is luck, so this takes nine seeds."""
    seeds, medians = range(options.seed, options.seed + (1 if options.trace else 9)), []
    for admit in False, True:
        runs = [mixed_queue(seed, admit, not options.unknown, options.trace) for seed in seeds]
        every, light, slowdown = zip(*runs)
        medians.append([statistics.median(each) for each in (every, light, slowdown)])
        print(
            f"{MIXED_QUEUE}, {'admission' if admit else 'stock'}: all done in {medians[-1][0]} s, "
            f"the light user's in {medians[-1][1]} s ({min(light)} to {max(light)}); "
            f"slowdown {medians[-1][2]:.1f}"
        )
    names, targets = ("time for all", "time for the light user", "slowdown"), (1.05, 2, 0.5)
    for name, stock, ours, target in zip(names, *medians, targets):
        yield f"{MIXED_QUEUE}: {name}", ours / stock, "at most", target


def compare(name, options):
    disks, _, least_work, most_slowdown = QUEUES[name]
    size = options.hours, options.cores, options.seed
    for disk in disks:
        stock = run(name, disk, *size, admit=False)
        ours = run(name, disk, *size, True, not options.unknown, options.trace, options.governor)
        work, what = ours.work_s / stock.work_s, f"{name}, {disk}"
        print(
            f"{what}: work {work:.2f} ({ours.work_s:.0f} s); slowdown {ours.slowdown:.1f}, "
            f"stock {stock.slowdown:.1f}; nine busy seconds in ten {ours.usual_slowdown:.1f}",
            flush=True,
        )
        yield f"{what}: work", work, "at least", least_work
        yield (
            f"{what}: slowdown",
            ours.slowdown,
            "at most",
            3.5 if options.governor else most_slowdown,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=3)
    parser.add_argument("--cores", type=int, default=96)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unknown", action="store_true", help="the node never saw its disk")
    parser.add_argument("--governor", action="store_true", help="it throttles beside admission")
    parser.add_argument("--trace", action="store_true", help="print a line a minute")
    parser.add_argument("names", nargs="*", default=[*QUEUES, MIXED_QUEUE])
    options, results = parser.parse_args(), []
    if unknown := set(options.names) - {*QUEUES, MIXED_QUEUE}:
        parser.error(f"no queue is called {min(unknown)!r}: try one of {[*QUEUES, MIXED_QUEUE]}")
    for name in options.names:
        results += compare_mixed_queue(options) if name == MIXED_QUEUE else compare(name, options)
    conclude(results)


if __name__ == "__main__":
    main()
