"""What jobs do, and the queues in which they wait."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from benchmarks.model.disks import SMALL
from tests.policy_node import job


class Work(NamedTuple):
    """A job computes for `setup_s`, does nothing but I/O for `io_s`, and computes for `cpu_s`.

    These are seconds when it is alone. It reads `spread_bytes` evenly during the last part.
    """

    io_s: float = 0
    cpu_s: float = 0
    setup_s: float = 0
    spread_bytes: float = 0
    request_size: int = SMALL


class Job(NamedTuple):
    order: int  # the schedd tries a user's oldest job first
    queue: "Queue"
    work: Work
    when_done: Optional[Callable[[], None]] = None
    kind: str = ""  # for a learner


class Queue:
    """One user's waiting jobs that have the same ad, and so the same autocluster."""

    def __init__(self, user, cores, attributes):
        self.user, self.cores, self.waiting = user, cores, collections.deque()
        self.attributes = {"RequestCpus": cores, "JobUniverse": 5, **attributes}
        self._later = iter(())

    @functools.cached_property
    def ad(self):
        return job(self.user.name, **self.attributes)

    def extend(self, works, order):
        """An iterator may be endless, so only its next job is made."""
        jobs = (Job(order, self, work) for work in works)
        self._later = jobs
        self.waiting.extend(itertools.islice(jobs, 1 if isinstance(works, Iterator) else None))

    def take(self):
        self.waiting.extend(itertools.islice(self._later, len(self.waiting) == 1))
        return self.waiting.popleft()

    def clear(self):
        self._later = iter(())
        self.waiting.clear()


@dataclass(eq=False)
class User:
    name: str
    luck: float  # decides between equal priorities
    queues: list = field(default_factory=list)
    priority: float = 0.5  # the cores that the user has held of late; the lowest goes first
    core_seconds: float = 0  # of claims, since the last cycle
    cores: int = 0
    finished_s: Optional[int] = None  # when the latest job ended

    def waiting(self, cores):
        """Return the queues with a job that fits in so many cores, that of the oldest first."""
        queues = [queue for queue in self.queues if queue.waiting and queue.cores <= cores]
        return sorted(queues, key=lambda queue: queue.waiting[0].order)
