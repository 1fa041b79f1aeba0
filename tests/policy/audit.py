"""The counters of cost against the simulation's own books."""

import collections
import random

from benchmarks.queues import endless, mixed
from benchmarks.simulation import DISKS, Hardware, Pool
from condor_io_hook.condor.knobs import Settings
from tests.governed_node import STEP_S, GovernedNode, greedy


class AuditedPool(Pool):
    """It also evicts, and notes at every tick what is really so."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.truth = collections.Counter()

    def tick(self):
        node = self.node
        if self.waiting:  # stock would have used every core
            self.truth["idle_cores"] += node.free_cores
        self.truth["overloaded"] += node.load.slowdown > 3
        for slot in node.running if node.hook.values["ExecuteIOVictim"] else ():
            if node.holds("PREEMPT", slot):
                self.truth["evicted_cores"] += self.seconds - slot.started_s
                node.evict(slot)
        super().tick()


def run(settings, works, disk="spinning", cores=48, seconds=3600):
    pool = AuditedPool([Hardware(DISKS[disk], cores)], settings, 1)
    pool.submit("pilot", works)
    pool.run(seconds)
    return pool.node.hook.monitor.directories["/e"].defences.costs.total, pool.truth


def throttled(jobs, seconds=1200):
    """Return the hook's count, and the time in which a limit really held jobs below their wish."""
    node, truth = GovernedNode(throttle=True), 0
    node.play(60, {1: 50})
    for _ in range(seconds // STEP_S):
        truth += STEP_S * sum(node.cap(number) < 300 for number in range(1, jobs + 1))
        node.play(STEP_S, {**greedy(jobs), jobs + 1: 1})
    return node.monitor.directories["/e"].defences.costs.total.throttled_jobs, truth


def comparisons(seconds, disks):
    """Yield each figure's name, its count and the truth."""
    rng, admit = random.Random(1), Settings(admit=True)
    for disk in disks:
        size = {"disk": disk, "seconds": seconds}
        cost, admitted = run(admit, endless(rng, 300), **size)
        yield f"idle, all heavy, {disk}", cost.idle_cores, admitted["idle_cores"]
        cost, truth = run(admit, mixed(rng, 0.3, 120, 600), **size)
        yield f"idle, mixed, {disk}", cost.idle_cores, truth["idle_cores"]
        cost, truth = run(Settings(protect="watch"), endless(rng, 300), **size)
        yield f"overloaded, {disk}", cost.overloaded, truth["overloaded"]
        yield f"would idle, {disk}", cost.would_idle_cores, admitted["idle_cores"]
        cost, truth = run(Settings(evict=True), endless(rng, 7200), **size)
        yield f"evicted, {disk}", cost.evicted_cores, truth["evicted_cores"]
    for jobs in 6, 16:
        yield f"throttled, {jobs} jobs", *throttled(jobs, seconds // 3)
