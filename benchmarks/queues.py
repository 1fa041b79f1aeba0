"""Work finished under admission against stock, in the simulation.

python -m benchmarks.queues [--hours N] [--seed N] [--cores N] [NAME...]

Work is counted in the seconds that it would have taken alone. The queues never run dry.
"""

import argparse
import random

from benchmarks.common import conclude
from benchmarks.simulation import DISKS, Pool, Work
from condor_io_hook.settings.knobs import Settings


def endless(rng, io_s=0, cpu_s=0, setup_s=0):
    while True:
        yield Work(*(seconds * rng.uniform(0.5, 1.5) for seconds in (io_s, cpu_s, setup_s)))


def mixed(rng, part, io_s, cpu_s):
    kinds = endless(rng, cpu_s=cpu_s), endless(rng, io_s)
    while True:
        yield next(kinds[rng.random() < part])


def heavy_beside_light(users, before=None, **work):
    def submit(pool, rng):
        if before:
            earlier = pool.submit("earlier", endless(rng, 3600))
            pool.run(900)
            before(pool, earlier)
            pool.work_s = pool.requests = pool.waited_ms = 0.0
        for number in range(users):
            pool.submit(f"a.user.with.a.long.name.{number}", endless(rng, **work or {"io_s": 120}))
        pool.submit("light", endless(rng, cpu_s=1200))

    return submit


def removed(pool, queue):
    pool.remove(queue)


def paused(pool, queue):
    """They resume after ten minutes, with a little work left."""
    queue.waiting.clear()
    for running in pool.jobs_of(queue):
        running.left = [600, 120, 0]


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
    "heavy after 3 min": (SPINNING, heavy_beside_light(1, io_s=120, setup_s=180), 1.0, 6),
    "5% heavy": (EITHER, one(lambda rng: mixed(rng, 0.05, 120, 1200)), 0.8, 4),
    "15% heavy": (EITHER, one(lambda rng: mixed(rng, 0.15, 120, 1200)), 0.8, 4),
    "30% heavy": (EITHER, one(lambda rng: mixed(rng, 0.3, 120, 1200)), 0.8, 4),
    "heavy, then light": (EITHER, one(heavy_then_light), 0.8, 4),
    "short light": (EITHER, one(lambda rng: endless(rng, cpu_s=15)), 0.95, 4),
    "long light": (EITHER[:1], one(lambda rng: endless(rng, cpu_s=3600)), 0.95, 4),
    "unpack and compute": (("sata-ssd", "nvme"), one(lambda rng: endless(rng, 20, 600)), 0.95, 4),
    "all heavy": (("nvme",), one(lambda rng: endless(rng, 600)), 0.88, 3.5),
}


def run(name, disk, hours, cores, seed, admit=True):
    pool = Pool(DISKS[disk], cores, Settings(admit=admit), seed)
    QUEUES[name][1](pool, random.Random(seed))
    return pool.run(round(3600 * hours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=4)
    parser.add_argument("--cores", type=int, default=96)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("names", nargs="*", default=QUEUES)
    arguments, results = parser.parse_args(), []
    size = arguments.hours, arguments.cores, arguments.seed
    for name in arguments.names:
        disks, _, least_work, most_slowdown = QUEUES[name]
        for disk in disks:
            stock, ours = (run(name, disk, *size, admit) for admit in (False, True))
            work, what = ours.work_s / stock.work_s, f"{name}, {disk}"
            print(
                f"{what}: work {work:.2f}; slowdown {ours.slowdown:.1f}, stock {stock.slowdown:.1f}"
            )
            results += [
                (f"{what}: work", work, "at least", least_work),
                (f"{what}: slowdown", ours.slowdown, "at most", most_slowdown),
            ]
    conclude(results)
