"""A week of a 256-core node: python -m benchmarks.simulation [--days N] [--seed N] [--node]

The real model and the shipped START expression run against a queueing model of the disk,
with HTCondor's default update and negotiation intervals. --node checks that model against
the test node instead.
"""

import argparse
import random
import statistics
import time
from typing import NamedTuple

from benchmarks.common import conclude
from condor_io_hook.settings.knobs import Settings
from tests.node.node import Node
from tests.policy_node import Startd, job
from tests.startd import evaluate

STEP_S, NEGOTIATOR_INTERVAL, UPDATE_INTERVAL = 10, 60, 300
LIGHT_IOPS = 0.05


class DiskModel(NamedTuple):
    """A closed queue: each heavy job has one request in flight.

    Throughput rises with the jobs at first, and bends to the disk's best at the knee.
    """

    alone_ms: float
    best_iops: float
    sharpness: float = 2

    def latency_ms(self, requests):
        knee = self.best_iops * self.alone_ms / 1000
        return self.alone_ms * (1 + (requests / knee) ** self.sharpness) ** (1 / self.sharpness)


DISKS = {
    "spinning": DiskModel(7, 170),
    "sata-ssd": DiskModel(0.125, 90_000),
    "nvme": DiskModel(0.085, 550_000),
}
TEST_NODE = DiskModel(1.9, 300, sharpness=8)  # QEMU's limit has a sharp knee


class Pool:
    """Users' queues, a negotiator that sees only the collector's ad, and one node."""

    def __init__(self, disk, seed=1, cores=256, settings=None):
        self.disk, self.random = disk, random.Random(seed)
        self.node = Startd(settings or Settings(admit=True), cores=cores)
        self.node.run(STEP_S, {}, 0)
        self.queues, self.running, self.seconds = [], {}, 0
        self.collector, self.iops = self.node.parent(), 0.0

    def submit(self, ad, count, heavy, hours=(1, 6)):
        self.queues.append({"ad": ad, "idle": count, "heavy": heavy, "hours": hours})
        return self.queues[-1]

    def heavy(self):
        return sum(heavy for heavy, _ in self.running.values())

    def step(self):
        node, changed = self.node, False
        if self.seconds % NEGOTIATOR_INTERVAL == 0:
            for queue in self.queues:
                if queue["idle"] and evaluate("START", self.collector, queue["ad"]) is True:
                    for number in node.claim(queue["ad"], queue["idle"]):
                        ends = self.seconds + 3600 * self.random.uniform(*queue["hours"])
                        self.running[number], changed = (queue["heavy"], ends), True
                        queue["idle"] -= 1
        if changed:  # the startd reports new and ended claims by itself
            self.collector = node.parent()
        latency_ms = self.disk.latency_ms(self.heavy()) * self.random.uniform(0.95, 1.05)
        rates = {n: 1000 / latency_ms if h else LIGHT_IOPS for n, (h, _) in self.running.items()}
        self.iops = sum(rates.values())
        node.advance(STEP_S, rates, latency_ms)
        self.seconds += STEP_S
        ended = [number for number, (_, ends) in self.running.items() if ends <= self.seconds]
        for number in ended:
            node.end(number)
            del self.running[number]
        node.observe()
        if ended or "update:true" in node.output or self.seconds % UPDATE_INTERVAL == 0:
            self.collector = node.parent()

    def run(self, seconds):
        for _ in range(seconds // STEP_S):
            self.step()


def minutes_to_fill(disk, seed=1):
    pool = Pool(disk, seed)
    queue = pool.submit(job("bob"), 256, heavy=False)
    while queue["idle"] and pool.seconds < 3600:
        pool.step()
    return pool.seconds / 60


def flood(disk, days, seed=1):
    """Heavy jobs always wait, tagged and not. Twice a day a new user brings 60 light ones."""
    pool, used, overloaded, waits = Pool(disk, seed), [], [], []
    pool.submit(job("alice"), 10**9, heavy=True)
    pool.submit(job("carol", UsingLotsOfDiskIOPS=True), 10**9, heavy=True)
    light = None
    while pool.seconds < days * 86400:
        if pool.seconds % 43200 == 3600:
            light, since = pool.submit(job(f"user{pool.seconds}"), 60, heavy=False), pool.seconds
        pool.step()
        if light and not light["idle"]:
            waits.append((pool.seconds - since) / 60)
            light = None
        used.append(pool.iops / disk.best_iops)
        overloaded.append(pool.node.values["ExecuteIOState"] == "Overloaded")
    assert light is None, "light jobs are still waiting"
    return statistics.mean(used), statistics.mean(overloaded), max(waits), pool.heavy()


def simulate(days, seed):
    results = []
    for name, disk in DISKS.items():
        used, overloaded, wait, heavy = flood(disk, days, seed)
        print(
            f"{name}: {used:.1%} of its best throughput, overloaded {overloaded:.1%} of the time, "
            f"{heavy} heavy jobs at the end; 60 light jobs all ran within {wait:.0f} min"
        )
        results.append((f"{name}: minutes to fill", minutes_to_fill(disk, seed), "at most", 10))
    return [*results, ("nvme: part of its best throughput", used, "at least", 0.9)]


def against_the_node():
    node, results = Node(), []
    try:
        for readers in 1, 2, 4, 16:
            fio = "fio --name=r --filename=/scratch/data --rw=randread --direct=1 --thread"
            node.background(f"r{readers}", f"{fio} --numjobs={readers} --time_based --runtime=60")
            time.sleep(8)
            table = node.run("iostat -dxy vdb 10 1 | grep -E '^(Device|vdb)'").splitlines()
            node.run(f"systemctl stop r{readers}")
            real = dict(zip(*map(str.split, table)))
            latency_ms = TEST_NODE.latency_ms(readers)
            for name, model in ("r/s", 1000 * readers / latency_ms), ("r_await", latency_ms):
                print(f"{readers} readers, {name}: node {real[name]}, model {model:.1f}")
                results.append(
                    (f"{readers} {name} error", abs(model / float(real[name]) - 1), "at most", 0.2)
                )
    finally:
        node.stop()
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--node", action="store_true")
    arguments = parser.parse_args()
    conclude(against_the_node() if arguments.node else simulate(arguments.days, arguments.seed))
