"""A node in a closed loop: jobs with a fixed amount of work, a modelled disk, and our policy.

The real monitor decides, and HTCondor's library evaluates the shipped START: in the negotiator
against the collector's ad, and in the startd for each new or reused claim. The intervals are
HTCondor's defaults. benchmarks/queues.py runs it.
"""

import collections
import itertools
import random
from dataclasses import dataclass
from typing import NamedTuple

from condor_io_hook.settings.knobs import Settings
from tests.loads import slot
from tests.policy_node import Startd, job
from tests.startd import evaluate

TICK_S, SAMPLE_S = 2, 10
NEGOTIATOR_INTERVAL, UPDATE_INTERVAL, CLAIM_WORKLIFE = 60, 300, 1200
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
    "one head": DiskModel(8, 125, sharpness=30),
    "sata-ssd": DiskModel(0.125, 90_000),
    "nvme": DiskModel(0.085, 550_000),
}
TEST_NODE = DiskModel(1.9, 300, sharpness=8)  # QEMU's limit has a sharp knee


class Work(NamedTuple):
    """Seconds that a job takes alone: it computes, then does I/O, then computes again."""

    io_s: float = 0
    cpu_s: float = 0
    setup_s: float = 0


@dataclass
class Queue:
    ad: object
    waiting: collections.deque
    usage: float = 0.0


@dataclass
class Running:
    queue: Queue
    left: list  # seconds of each phase; the second one is the I/O
    claimed: int
    paused: bool = False

    @property
    def does_io(self):
        return not self.paused and self.left[0] <= 0 < self.left[1]


class Pool:
    def __init__(self, disk, cores=128, settings=None, seed=1):
        self.disk, self.random = disk, random.Random(seed)
        self.node = Startd(settings or Settings(admit=True), cores=cores)
        self.node.run(SAMPLE_S, {}, 0)
        self.queues, self.running, self.seconds = [], {}, 0
        self.collector = self.node.parent()
        self.work_s = 0.0  # done so far, in the seconds that it would have taken alone
        self.requests = self.waited_ms = 0.0

    def submit(self, user, works, **attributes):
        waiting = collections.deque(itertools.islice(works, 50_000))
        self.queues.append(Queue(job(user, **attributes), waiting))
        return self.queues[-1]

    def remove(self, queue, leaving_s=30):
        """As condor_rm: the jobs stop at once, and keep their slots for a while."""
        queue.waiting.clear()
        for running in self.jobs_of(queue):
            running.left, running.paused = [leaving_s, 0, 0], False

    def jobs_of(self, queue):
        return [running for running in self.running.values() if running.queue is queue]

    def heavy(self):
        return sum(running.does_io for running in self.running.values())

    @property
    def slowdown(self):
        """The mean latency of all requests so far, against that of a job alone."""
        return self.waited_ms / max(self.requests, 1e-9) / self.disk.latency_ms(1)

    def _negotiate(self):
        """Fair share: who has used least goes first."""
        waiting = [queue for queue in self.queues if queue.waiting]
        self.random.shuffle(waiting)
        share = max(1, (self.node.cores - len(self.running)) // max(1, len(waiting)))
        for most in share, self.node.cores:
            for queue in sorted(waiting, key=lambda queue: queue.usage):
                if queue.waiting and evaluate("START", self.collector, queue.ad) is True:
                    for number in self.node.claim(queue.ad, min(most, len(queue.waiting))):
                        self._begin(number, queue, self.seconds)
        self.collector = self.node.parent()  # the startd reports new claims by itself

    def _begin(self, number, queue, claimed):
        io_s, cpu_s, setup_s = queue.waiting.popleft()
        self.running[number] = Running(queue, [setup_s, io_s, cpu_s], claimed)

    def _finish(self, number):
        node, ended = self.node, self.running.pop(number)
        queue, claim = ended.queue, node.claims[slot(number)]
        young = self.seconds - ended.claimed < CLAIM_WORKLIFE
        reused = young and queue.waiting and evaluate("START", node.child(slot(number)), queue.ad)
        node.end(number)
        if reused:
            node.start(number, claim.user, tagged=claim.tagged)
            self._begin(number, queue, ended.claimed)
        return not reused

    def _tick(self):
        latency_ms = self.disk.latency_ms(self.heavy()) * self.random.uniform(0.95, 1.05)
        speed, rates = self.disk.latency_ms(1) / latency_ms, {}
        for number, running in self.running.items():
            running.queue.usage += TICK_S
            rates[number] = 1000 / latency_ms if running.does_io else 0
            if not running.paused:
                phase = next((at for at, left in enumerate(running.left) if left > 0), 2)
                done_s = min(running.left[phase], TICK_S * (speed if phase == 1 else 1))
                running.left[phase] -= done_s
                self.work_s += done_s
                rates[number] += LIGHT_IOPS * (phase == 2)
        self.requests += sum(rates.values())
        self.waited_ms += sum(rates.values()) * latency_ms
        self.node.advance(TICK_S, rates, latency_ms)
        self.seconds += TICK_S
        finished = [number for number, running in self.running.items() if not any(running.left)]
        return sum(map(self._finish, finished))

    def step(self):
        """Run until the hook's next sample."""
        if self.seconds % NEGOTIATOR_INTERVAL == 0:
            self._negotiate()
        freed = sum(self._tick() for _ in range(SAMPLE_S // TICK_S))
        self.node.observe()
        if freed or "update:true" in self.node.output or self.seconds % UPDATE_INTERVAL == 0:
            self.collector = self.node.parent()

    def run(self, seconds):
        for _ in range(seconds // SAMPLE_S):
            self.step()
        return self
