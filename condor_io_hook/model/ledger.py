"""Counting each operation of each job exactly once.

A job's own cgroup is always right, but it vanishes with the job. The parent remembers
jobs that have ended, but on some kernels it lags. So the jobs are summed, and the parent
adds only what it has beyond everything counted so far.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.model.sample import Cgroup, Counts, IOStat, Parent, Storage

Growth = tuple[float, float, float, float]  # in the order of Counts
Mark = tuple[int, float, Optional[Counts]]  # a cgroup's inode, and its last good reading's time
NOTHING: Counts = (0, 0, 0, 0)


class Counted(NamedTuple):
    total: Optional[Growth]
    jobs: dict[str, Optional[Growth]]
    new: set[str]  # the slots whose job was not there before


def add(growths: list[Growth]) -> Growth:
    reads, writes, read_bytes, write_bytes = map(sum, zip(NOTHING, *growths))
    return reads, writes, read_bytes, write_bytes


def _on(devices: Container[str], io: IOStat) -> Counts:
    total = NOTHING
    for device, new in io.items():
        if device in devices:
            if total is NOTHING:
                total = new
            else:
                total = (total[0] + new[0], total[1] + new[1], total[2] + new[2], total[3] + new[3])
    return total


@dataclass
class Meter:
    """The growth of a changing set of cgroups' counters."""

    marks: dict[str, Mark] = field(default_factory=dict)
    started: bool = False

    def advance(
        self, cgroups: dict[str, Cgroup], devices: Container[str], clock: float, elapsed_s: float
    ) -> tuple[dict[str, Optional[Growth]], set[str]]:
        """Return what each cgroup did in the last `elapsed_s` seconds, and which are new."""
        new = set()
        marks: dict[str, Mark] = {}
        grown: dict[str, Optional[Growth]] = {}
        old, since = self.marks, clock - elapsed_s
        born = NOTHING if self.started else None  # a cgroup that is new to us began at zero
        for name, (inode, io, _) in cgroups.items():
            mark = old.get(name)
            if mark is None or mark[0] != inode:
                mark = (inode, since, born)
                new.add(name)
            _, then, before = mark
            now = None if io is None else _on(devices, io)
            if now is None or (now is NOTHING and before is not None and any(before)):
                marks[name], grown[name] = mark, None  # never step a total back to zero
                continue
            marks[name] = (inode, clock, now)
            if before is None:
                grown[name] = None
                continue
            step: Growth = (
                now[0] - before[0], now[1] - before[1], now[2] - before[2], now[3] - before[3],
            )  # fmt: skip
            if min(step) < 0:
                # In a copied tree this is the only sign that a new job has the old name.
                grown[name] = None if inode else now
                new.add(name)
            elif since - then > 1e-6:  # readings were missed: take this interval's part
                part = elapsed_s / (clock - then)
                grown[name] = (step[0] * part, step[1] * part, step[2] * part, step[3] * part)
            else:
                grown[name] = step
        self.marks, self.started = marks, True
        return grown, new


@dataclass
class Ledger:
    """The I/O of the jobs in one parent cgroup on one storage."""

    jobs: Meter = field(default_factory=Meter)
    jobs_lasting: Meter = field(default_factory=Meter)  # used only with job volumes
    others: Meter = field(default_factory=Meter)
    parent: Meter = field(default_factory=Meter)
    lead: Growth = NOTHING  # how far the children's counts are ahead of the parent's

    def advance(self, parent: Parent, storage: Storage, clock: float, elapsed_s: float) -> Counted:
        first = not self.jobs.started
        counted, lasting = set(storage.counted), set(storage.lasting)
        jobs, new = self.jobs.advance(parent.jobs, counted, clock, elapsed_s)
        seen = jobs
        if counted != lasting:
            below, _ = self.jobs_lasting.advance(parent.jobs, lasting, clock, elapsed_s)
            # A volume's counts vanish with it, so that job's last I/O is left to the parent.
            volumes = {n for n, job in parent.jobs.items() if any(_on(counted, job.io or {}))}
            seen = {name: below[name] for name in volumes if jobs[name] is not None}
        strangers_left = any("@" in n and n not in parent.others for n in self.others.marks)
        others, _ = self.others.advance(parent.others, lasting, clock, elapsed_s)
        own = {"": Cgroup(parent.inode, parent.io)} if parent.exists else {}
        before = self.parent.marks.get("")
        whole = self.parent.advance(own, lasting, clock, elapsed_s)[0].get("", NOTHING)

        if first:
            self.lead = self._lead_at_start(parent, lasting)
            return Counted(None, jobs, set())
        if before is not None and (not parent.exists or before[0] != parent.inode):
            self.lead = NOTHING
        known = [growth for growth in jobs.values() if growth]
        total = add(known)
        if whole is None:
            return Counted(total if known or not jobs else None, jobs, new)
        children = total if seen is jobs else add([g for g in seen.values() if g])
        children = add([children, *(growth for growth in others.values() if growth)])
        beyond = [w - c - lead for w, c, lead in zip(whole, children, self.lead)]
        self.lead = _positive([-amount for amount in beyond])
        if strangers_left:  # what is beyond may be the last I/O of another startd's job
            return Counted(total, jobs, new)
        return Counted(add([total, _positive(beyond)]), jobs, new)

    @staticmethod
    def _lead_at_start(parent: Parent, devices: set[str]) -> Growth:
        if parent.io is None:
            return NOTHING
        children = [*parent.jobs.values(), *parent.others.values()]
        total = add([_on(devices, child.io or {}) for child in children])
        return _positive([c - p for c, p in zip(total, _on(devices, parent.io))])


def _positive(amounts: list[float]) -> Growth:
    reads, writes, read_bytes, write_bytes = (max(0, amount) for amount in amounts)
    return reads, writes, read_bytes, write_bytes
