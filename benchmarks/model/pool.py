"""The negotiator and the schedd, as they share out partitionable slots."""

import collections
import itertools
import random

from benchmarks.model.jobs import Queue, User
from benchmarks.model.node import SAMPLE_S, Books, Node, Phase

NEGOTIATOR_INTERVAL, NEGOTIATOR_CYCLE_DELAY, PRIORITY_HALFLIFE = 60, 20, 86_400
LEAST_PRIORITY = 0.5


class Pool:
    """Without settings it is stock HTCondor. `site` is further configuration for its nodes."""

    def __init__(self, hardware, settings=None, seed=1, site=""):
        self.random, self.seconds = random.Random(seed), 0
        self.nodes = [
            Node(h, settings, random.Random(self.random.random()), site) for h in hardware
        ]
        self.users, self.dags, self.orders = {}, [], itertools.count()
        self.always_asked = False  # as in a large pool, where someone submits all the time
        self.learner = None
        self._asked = False
        self._cycle_s = self.random.randrange(SAMPLE_S) - NEGOTIATOR_CYCLE_DELAY

    @property
    def node(self):
        [node] = self.nodes
        return node

    @property
    def running(self):
        return [slot for node in self.nodes for slot in node.running]

    @property
    def waiting(self):
        """An endless queue counts as one job."""
        return sum(len(queue.waiting) for user in self.users.values() for queue in user.queues)

    @property
    def books(self):
        every = [node.books for node in self.nodes]
        return Books(
            work_s=sum(books.work_s for books in every),
            requests=sum(books.requests for books in every),
            slowed=sum(books.slowed for books in every),
            busy_s=sum(books.busy_s for books in every),
            busy_seconds=sum((books.busy_seconds for books in every), collections.Counter()),
        )

    @property
    def is_done(self):
        claimed = any(node.slots for node in self.nodes)
        return not (claimed or self.waiting or any(dag.unfinished for dag in self.dags))

    @property
    def finished_s(self):
        """When each user's latest job ended."""
        return {name: user.finished_s for name, user in self.users.items()}

    def submit(self, user, works=(), cores=1, **attributes):
        if user not in self.users:
            self.users[user] = User(user, self.random.random())
        queue = Queue(self.users[user], cores, attributes)
        queue.extend(works, next(self.orders))
        queue.user.queues.append(queue)
        self.ask_for_cycle()
        return queue

    def ask_for_cycle(self):
        self._asked = True

    def rewrite(self, queue, *phases):
        """Drop the queue's waiting jobs, and let its running ones go on with these phases."""
        queue.clear()
        for node in self.nodes:
            for slot in node.running:
                if slot.job.queue is queue:
                    node.rewrite(slot, *phases)

    def remove(self, queue, leaving_s=30):
        """As condor_rm: the jobs stop at once, and keep their slots for a while."""
        self.rewrite(queue, Phase(leaving_s))

    def tick(self):
        """Let one second pass."""
        for dag in self.dags:
            dag.tick()
        if self.learner:
            self.learner.tick()
        asked = self._asked or self.always_asked
        if self.seconds - self._cycle_s >= (
            NEGOTIATOR_CYCLE_DELAY if asked else NEGOTIATOR_INTERVAL
        ):
            self._negotiate()
        for user in self.users.values():
            user.core_seconds += user.cores
        for node in self.nodes:
            node.tick()
        self.seconds += 1

    def run(self, seconds):
        for _ in range(seconds):
            self.tick()
        return self

    def finish(self, most_s, each_minute=None):
        """Run until no job is left. Return when the last ended, or None if that takes too long."""
        while not self.is_done:
            if self.seconds >= most_s:
                return None
            self.run(60)
            if each_minute:
                each_minute(self)
        return max(self.finished_s.values())

    def _negotiate(self):
        """Users take turns, and each partitionable slot goes to one of them."""
        elapsed_s = self.seconds - self._cycle_s
        kept = 0.5 ** (elapsed_s / PRIORITY_HALFLIFE)
        for user in self.users.values():
            priority = kept * user.priority + (1 - kept) * user.core_seconds / elapsed_s
            user.priority, user.core_seconds = max(LEAST_PRIORITY, priority), 0
        # A cycle takes a moment, so cycles drift against the hooks' samples.
        self._asked, self._cycle_s = False, self.seconds + self.random.randrange(2)

        users = sorted(self.users.values(), key=lambda user: (user.priority, user.luck))
        offers = [node for node in self.nodes if node.collector.free_cores]
        self.random.shuffle(offers)
        offers.sort(key=lambda node: node.collector.free_cores)  # NEGOTIATOR_PRE_JOB_RANK
        while users and offers:
            users = [user for user in users if offers and self._match(user, offers)]

    def _match(self, user, offers):
        """Take one offer that the collector's ad allows, and return whether there was one."""
        for queue in user.waiting(offers[-1].collector.free_cores):
            for node in offers:
                if node.accepts(node.collector, queue):
                    offers.remove(node)
                    if node.accepts(node.view(), queue):  # else the match is lost
                        self._fill(node, queue)
                    return True
        return False

    @staticmethod
    def _fill(node, queue):
        """The startd returns the leftovers of each claim, and the schedd claims from them again."""
        user = queue.user
        while queue:
            leftovers = node.view(newest=node.claim(queue.take()))
            queues = user.waiting(leftovers.free_cores)
            queue = next((queue for queue in queues if node.accepts(leftovers, queue)), None)
