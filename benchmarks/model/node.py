"""An execute node: one partitionable slot, its claims, and the disk that their jobs share."""

import collections
import heapq
import math
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from benchmarks.model.disks import SMALL, DiskModel, Load, Reader, solve
from benchmarks.model.governor import Governor
from benchmarks.model.hook import Hook
from benchmarks.model.jobs import Job
from benchmarks.model.policy import Policy, View, holds
from condor_io_hook.governor.loop import STEP_S
from tests.loads import slot as slot_name

SAMPLE_S, UPDATE_INTERVAL, CLAIM_WORKLIFE = 10, 300, 1200
GAP_S = 1  # from a new claim, or from the end of a job, to the activation
LIGHT_IOPS = 0.05  # of a job that only computes
BUSY = 0.5  # a second is a busy one if the disk has a request for this part of it


class Hardware(NamedTuple):
    disk: DiskModel
    cores: int
    known: bool = True  # as after the command measure; else the hook has never seen the disk


class Phase(NamedTuple):
    """A time without I/O to speak of, or a number of requests."""

    seconds: float = 0
    light: bool = False
    requests: float = 0
    reader: Optional[Reader] = None


@dataclass(eq=False)
class Slot:
    number: int
    cores: int
    claimed_s: int
    job: Job  # that runs, or is about to
    attributes: dict = field(default_factory=dict)  # replaced and never changed: views share it
    started_s: Optional[int] = None
    phases: list = field(default_factory=list)  # that are still to come
    phase: Phase = field(default_factory=Phase)
    wakes_s: Optional[int] = None
    left: float = 0  # requests of this phase
    rate: float = 0
    counters: Optional[list] = None


@dataclass
class Books:
    """What really happened."""

    work_s: float = 0  # done so far, in the seconds that it would have taken alone
    requests: float = 0
    slowed: float = 0  # the sum of all requests' slowdowns
    busy_s: float = 0
    busy_seconds: collections.Counter = field(default_factory=collections.Counter)  # by slowdown

    @property
    def slowdown(self):
        """The mean of all requests, against that of a job alone."""
        return self.slowed / self.requests if self.requests else 1.0

    @property
    def usual_slowdown(self):
        """That which nine busy seconds in ten stay under."""
        left = 0.9 * sum(self.busy_seconds.values())
        for slowdown, seconds in sorted(self.busy_seconds.items()):
            if (left := left - seconds) <= 0:
                return slowdown
        return 1.0


def phases_of(work, disk):
    alone_s = disk.latency_ms(1, work.request_size) / 1000
    phases = [Phase(work.setup_s)] if work.setup_s else []
    if work.io_s:
        reader = Reader(work.request_size, alone_s, 0)
        phases.append(Phase(requests=work.io_s / alone_s, reader=reader))
    if requests := work.spread_bytes / work.request_size:
        reader = Reader(work.request_size, alone_s, work.cpu_s / requests)
        phases.append(Phase(requests=requests, reader=reader))
    elif work.cpu_s or not phases:
        phases.append(Phase(work.cpu_s, light=True))
    return phases


class Node:
    """Without settings it is stock HTCondor: it has no hook, and takes every job that fits."""

    def __init__(self, hardware, settings, rng, site=""):
        self.disk, self.cores, self.random = hardware.disk, hardware.cores, rng
        self.hook = self.policy = self.governor = None
        if settings:
            self.hook = Hook(settings, *hardware)
            self.policy = Policy(settings, self.cores, site)
            self.governor = Governor(self.hook) if settings.throttle else None
        self.slots, self.free_cores, self.seconds = {}, self.cores, 0
        self.books, self.load = Books(), Load()
        self._numbers = list(range(1, self.cores + 1))  # a heap: the lowest free one is taken
        self._due = collections.defaultdict(list)  # slots, by the second in which they wake
        self._readers, self._computing = {}, set()
        self._noise, self._counted_s, self._solved_until_s = 1.0, 0, 0
        self._update_s = UPDATE_INTERVAL
        self._outside = []
        self.on_update = self.on_end = lambda *_: None  # for a learner
        self.collector = self.view()

    @property
    def running(self):
        return [slot for slot in self.slots.values() if slot.started_s is not None]

    @property
    def readers(self):
        return len(self._readers)

    def view(self, newest=None):
        """Just after a claim, the `newest` child has no job in the rollup."""
        if not self.hook:
            return View(0, {}, self.free_cores, ())
        children = tuple(
            self._bare(slot) if slot is newest else slot.attributes for slot in self.slots.values()
        )
        return View(self.hook.now, self.hook.lines, self.free_cores, children)

    def accepts(self, view, queue):
        """Return whether the partitionable slot, as it was in this view, takes such a job."""
        if queue.cores > view.free_cores:
            return False
        return not self.policy or holds("START", self.policy.parent(view), queue.ad)

    def holds(self, name, slot):
        """Evaluate one of the startd's expressions on a dynamic slot, against its job."""
        ad = self.policy.child(self.hook.lines, self.hook.now, len(self.slots), slot.attributes)
        return holds(name, ad, slot.job.queue.ad)

    def claim(self, job):
        slot = Slot(heapq.heappop(self._numbers), job.queue.cores, self.seconds, job)
        self.slots[slot.number] = slot
        self.free_cores -= slot.cores
        job.queue.user.cores += slot.cores
        self._describe(slot, "Idle")
        self._wake(slot, GAP_S)
        self._update_s = min(self._update_s, self.seconds + GAP_S)
        return slot

    def add_probe(self, per_second):
        """Let a program outside HTCondor make small reads, one at a time."""
        self._count()
        self._outside.append(Reader(SMALL, self.disk.latency_ms(1) / 1000, 0, per_second))
        self._solved_until_s = 0

    def rewrite(self, slot, *phases):
        """Let a running job go on with these phases in place of its own."""
        self._count()
        slot.phases = list(phases)
        self._next_phase(slot)

    def evict(self, slot):
        """The job goes back to its queue, and the claim ends."""
        self._count()
        self._stop(slot)
        slot.job.queue.waiting.append(slot.job)
        self._release(slot)

    def tick(self):
        """Let one second pass."""
        if self.seconds >= self._solved_until_s:
            self._solve()
        self.seconds += 1
        self.books.work_s += len(self._computing)
        if self.hook:
            self.hook.clock += 1
        due = self._due.pop(self.seconds, [])
        is_sampled = self.seconds % SAMPLE_S == 0
        if is_sampled or self.seconds >= self._solved_until_s:
            self._count()
            for slot in [slot for slot in self._readers if slot.left < 1e-6]:
                self._next_phase(slot)
        for slot in due:
            if slot.wakes_s == self.seconds:
                (self._activate if slot.started_s is None else self._next_phase)(slot)
        if is_sampled:
            self._noise, self._solved_until_s = self.random.uniform(0.95, 1.05), 0
            if self.hook:
                self._sample()
        if self.governor and self.seconds % STEP_S == 0:
            self._count()
            self.governor.step()
            self._solved_until_s = 0
        if self.seconds >= self._update_s:
            self.collector, self._update_s = self.view(), self.seconds + UPDATE_INTERVAL
        if is_sampled and self.hook:
            self.on_update(self, self.hook.asks_for_update or self.seconds % UPDATE_INTERVAL == 0)

    def _solve(self):
        """The rates hold until a job starts to read, or is within a second of its last request."""
        self._count()
        readers = [self._held(slot, reader) for slot, reader in self._readers.items()]
        self.load, seconds = solve(self.disk, readers + self._outside, self._noise), math.inf
        for slot, reader in zip(self._readers, readers):
            slot.rate = min(slot.left, reader.rate(self.load.slowdown))
            seconds = min(seconds, slot.left // slot.rate)
        self._solved_until_s = self.seconds + seconds

    def _held(self, slot, reader):
        most = slot.left if slot.left * (reader.think_s + reader.alone_s) < 1 else math.inf
        if self.governor:
            most = min(most, self.governor.most_reads(slot_name(slot.number), reader.size))
        return reader._replace(most=most) if most < math.inf else reader

    def _count(self):
        """Bring the readers, the books and the kernel's counters up to the present."""
        seconds, self._counted_s = self.seconds - self._counted_s, self.seconds
        if not (seconds and self.load.queue):
            return
        books, hook, (slowdown, _, busy) = self.books, self.hook, self.load
        for slot, reader in self._readers.items():
            requests = slot.rate * seconds
            slot.left -= requests
            books.requests += requests
            books.slowed += requests * slowdown
            books.work_s += requests * (reader.think_s + reader.alone_s)
            if hook:
                hook.count(
                    slot.counters, requests, reader.size, requests * slowdown * reader.alone_s
                )
        for reader in self._outside if hook else ():
            requests = reader.rate(slowdown) * seconds
            hook.count(None, requests, reader.size, requests * slowdown * reader.alone_s)
        books.busy_s += busy * seconds
        if busy >= BUSY:
            books.busy_seconds[round(slowdown, 2)] += seconds
        if hook:
            hook.count_busy(busy * seconds)

    def _sample(self):
        hook, load = self.hook, self.load
        latency_s = self.disk.latency_ms(1) * load.slowdown / 1000
        for slot in self._computing:
            if slot.phase.light:
                requests = LIGHT_IOPS * min(SAMPLE_S, self.seconds - slot.started_s)
                hook.count(slot.counters, requests, SMALL, requests * latency_s)
                hook.count_busy(requests * latency_s * (1 - load.busy) / load.slowdown)
        hook.in_flight = round(load.queue)
        hook.observe()
        if hook.asks_for_update:
            self._update_s = self.seconds

    def _wake(self, slot, after_s):
        slot.wakes_s = self.seconds + after_s
        self._due[slot.wakes_s].append(slot)

    def _leave_phase(self, slot):
        slot.wakes_s = None
        self._computing.discard(slot)
        if self._readers.pop(slot, None):
            self._solved_until_s = 0

    def _next_phase(self, slot):
        self._leave_phase(slot)
        if not slot.phases:
            self._finish(slot)
            return
        phase = slot.phase = slot.phases.pop(0)
        if phase.reader:
            self._count()
            slot.left, self._readers[slot], self._solved_until_s = phase.requests, phase.reader, 0
        else:
            self._computing.add(slot)
            self._wake(slot, max(1, round(phase.seconds)))

    def _activate(self, slot):
        if self.policy and not self.holds("START", slot):
            slot.job.queue.waiting.appendleft(slot.job)
            self._release(slot)
            return
        slot.started_s, slot.phases = self.seconds, phases_of(slot.job.work, self.disk)
        if self.hook:
            claimed = slot.attributes["EnteredCurrentState"]
            slot.counters = self.hook.begin(slot.number, slot.job.queue, claimed)
        self._describe(slot, "Busy")
        self._next_phase(slot)

    def _stop(self, slot):
        self._leave_phase(slot)
        slot.started_s = None
        if self.hook:
            self.hook.end(slot.number)
        if self.governor:
            self.governor.forget(slot_name(slot.number))

    def _finish(self, slot):
        """The schedd reuses a young claim for the user's oldest job that fits."""
        self.on_end(slot)
        self._stop(slot)
        user = slot.job.queue.user
        user.finished_s = self.seconds
        if slot.job.when_done:
            slot.job.when_done()
        if self.seconds - slot.claimed_s < CLAIM_WORKLIFE and (queues := user.waiting(slot.cores)):
            self._describe(slot, "Idle")  # with the attributes of the job that has ended
            slot.job = queues[0].take()
            self._wake(slot, GAP_S)
        else:
            self._release(slot)

    def _release(self, slot):
        del self.slots[slot.number]
        heapq.heappush(self._numbers, slot.number)
        self.free_cores += slot.cores
        slot.job.queue.user.cores -= slot.cores
        self._update_s = self.seconds

    def _bare(self, slot):
        entered = self.hook.now - self.seconds + slot.claimed_s
        return {
            "Name": slot_name(slot.number),
            "DSlotId": slot.number,
            "DynamicSlot": True,
            "Cpus": slot.cores,
            "State": "Unclaimed",
            "Activity": "Idle",
            "EnteredCurrentState": entered,
            "EnteredCurrentActivity": entered,
        }

    def _describe(self, slot, activity):
        if not self.hook:
            return
        queue, now = slot.job.queue, self.hook.now
        copied = queue.attributes.keys() & {"JobUniverse", *self.policy.job_attributes}
        slot.attributes = {
            **self._bare(slot),
            **{name: queue.attributes[name] for name in copied},
            **({"JobStart": now} if activity == "Busy" else {}),
            "RemoteUser": f"{queue.user.name}@node",
            "State": "Claimed",
            "Activity": activity,
            "EnteredCurrentActivity": now,
        }
