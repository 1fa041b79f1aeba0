"""Recorded workflows in WfFormat 1.5, and the DAGMan that submits their tasks."""

import collections
import functools
import json
import math
import statistics
from typing import NamedTuple

from benchmarks.model.disks import DISKS, LARGE
from benchmarks.model.jobs import Job, Work

RECORDED_ON = DISKS["sata-ssd"]
LEAST_COMPUTING = 0.1  # of a task's recorded time
SCAN_INTERVAL, SUBMITS_PER_INTERVAL, MAX_JOBS_IDLE = 5, 100, 1000  # DAGMan's defaults


class Task(NamedTuple):
    program: str
    work: Work
    cores: int
    parents: tuple


@functools.cache
def read_tasks(path):
    """Return the tasks by id. Each reads its input and output once, while it computes."""
    with open(path, encoding="utf-8") as file:
        workflow = json.load(file)["workflow"]
    sizes = {file["id"]: file["sizeInBytes"] for file in workflow["specification"]["files"]}
    runs = {run["id"]: run for run in workflow["execution"]["tasks"]}
    tasks = {}
    for task in workflow["specification"]["tasks"]:
        run = runs[task["id"]]
        size = sum(sizes[name] for name in (*task["inputFiles"], *task["outputFiles"]))
        recorded_s = run["runtimeInSeconds"]
        cpu_s = max(recorded_s - _reading_s(size), LEAST_COMPUTING * recorded_s)
        tasks[task["id"]] = Task(
            program=run.get("command", {}).get("program", task["name"]),
            work=Work(cpu_s=cpu_s, spread_bytes=size, request_size=LARGE),
            cores=math.ceil(run.get("coreCount") or 1),
            parents=tuple(task["parents"]),
        )
    return tasks


def _reading_s(size):
    return size / LARGE * RECORDED_ON.latency_ms(1, LARGE) / 1000


def stated_loads(tasks):
    """Return for each program what its user might state: the median, to a power of two."""
    rates = collections.defaultdict(list)
    for task in tasks.values():
        size = task.work.spread_bytes
        rates[task.program].append(size / LARGE / max(0.1, task.work.cpu_s))
    medians = {program: statistics.median(each) for program, each in rates.items()}
    steps = {
        name: 2 ** round(math.log2(iops)) if iops >= 1 else 0 for name, iops in medians.items()
    }
    return {
        program: {"ExpectedIOPS": iops, "ExpectedIOBandwidth": iops * LARGE}
        for program, iops in steps.items()
    }


class Dag:
    """It joins the pool. Each task asks for at least `cores`, and with `stated` states its load."""

    def __init__(self, pool, user, tasks, cores=1, stated=False):
        self._pool, self._user, self._tasks, self.unfinished = pool, user, tasks, len(tasks)
        self._cores, self._loads = cores, stated_loads(tasks) if stated else {}
        self._queues, self._children = {}, collections.defaultdict(list)
        for name, task in tasks.items():
            for parent in task.parents:
                self._children[parent].append(name)
        self._awaited = {name: len(task.parents) for name, task in tasks.items()}
        first = [name for name, task in tasks.items() if not task.parents]
        pool.random.shuffle(first)
        self._ready = collections.deque(first)
        pool.submit(user)
        pool.dags.append(self)

    def _queue(self, kind, cores, attributes):
        """Only a learner needs the kinds to wait apart."""
        key = kind if self._pool.learner else "", cores, tuple(attributes.items())
        if key not in self._queues:
            self._queues[key] = self._pool.submit(self._user, cores=cores, **attributes)
        return self._queues[key]

    def tick(self):
        pool = self._pool
        if pool.seconds % SCAN_INTERVAL or not self._ready:
            return
        idle = sum(len(queue.waiting) for queue in self._queues.values())
        for _ in range(min(len(self._ready), SUBMITS_PER_INTERVAL, MAX_JOBS_IDLE - idle)):
            name = self._ready.popleft()
            task = self._tasks[name]
            kind, when_done = f"{self._user}\n{task.program}", functools.partial(self._done, name)
            stated = self._loads.get(task.program, {})
            queue = self._queue(kind, max(self._cores, task.cores), stated)
            queue.waiting.append(Job(next(pool.orders), queue, task.work, when_done, kind))
            pool.ask_for_cycle()

    def waiting_kinds(self):
        return dict.fromkeys(kind for (kind, _, _), queue in self._queues.items() if queue.waiting)

    def tell(self, kind, attributes):
        """Edit the waiting jobs of a kind."""
        wrong = [
            queue
            for (of, _, has), queue in self._queues.items()
            if of == kind and queue.waiting and dict(has) != attributes
        ]
        for old in wrong:
            new = self._queue(kind, old.cores, attributes)
            jobs = [*new.waiting, *(job._replace(queue=new) for job in old.waiting)]
            new.waiting = collections.deque(sorted(jobs, key=lambda job: job.order))
            old.clear()

    def _done(self, name):
        self.unfinished -= 1
        for child in self._children[name]:
            self._awaited[child] -= 1
            if not self._awaited[child]:
                self._ready.append(child)
