"""Counting each operation of each job exactly once.

A job's own cgroup is always right, but it vanishes with the job. The parent remembers
jobs that have ended, but on some kernels it lags. So the jobs are summed, and the parent
adds only what it has beyond everything counted so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional, cast

from condor_io_hook.node.sample import Cgroup, Counts, IOStat, Parent, Storage

Growth = tuple[float, float, float, float]  # in the order of Counts; plain, as each job has one
NOTHING: Counts = (0, 0, 0, 0)


class Mark(NamedTuple):
    """A cgroup's last good reading."""

    inode: int
    counts: Optional[Counts]
    missed_s: float = 0.0  # for how long it could not be read after that


class Counted(NamedTuple):
    total: Optional[Growth]
    jobs: dict[str, Optional[Growth]]
    new: set[str]  # the slots whose job was not there before


def add(growths: Sequence[Growth]) -> Growth:
    reads, writes, read_bytes, write_bytes = map(sum, zip(NOTHING, *growths))
    return reads, writes, read_bytes, write_bytes


def counts_on(devices: Sequence[str], io: IOStat) -> Counts:
    found = [io[device] for device in devices if device in io]
    return cast(Counts, add(found)) if found[1:] else found[0] if found else NOTHING


@dataclass
class CgroupCounters:
    """The growth of a changing set of cgroups' counters."""

    marks: dict[str, Mark] = field(default_factory=dict)
    started: bool = False

    def advance(
        self, cgroups: dict[str, Cgroup], devices: Sequence[str], elapsed_s: float
    ) -> tuple[dict[str, Optional[Growth]], set[str]]:
        """Return what each cgroup did in the last `elapsed_s` seconds, and which are new."""
        new = set()
        marks: dict[str, Mark] = {}
        grown: dict[str, Optional[Growth]] = {}
        old, only = self.marks, devices[0] if len(devices) == 1 else None
        born = NOTHING if self.started else None  # a cgroup that is new to us began at zero
        for name, (inode, io, _) in cgroups.items():
            now = None if io is None else io.get(only, NOTHING) if only else counts_on(devices, io)
            mark = old.get(name)
            if mark is None or mark[0] != inode:
                mark = Mark(inode, born)
                new.add(name)
            _, before, missed_s = mark
            if now == before and now is not None and not missed_s:
                marks[name], grown[name] = mark, NOTHING
                continue
            if now is None or (now is NOTHING and before is not None and any(before)):
                # Never step a total back to zero.
                marks[name], grown[name] = Mark(inode, before, missed_s + elapsed_s), None
                continue
            marks[name] = Mark(inode, now)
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
            elif missed_s:  # readings were missed: take this interval's part
                part = elapsed_s / (missed_s + elapsed_s)
                grown[name] = (step[0] * part, step[1] * part, step[2] * part, step[3] * part)
            else:
                grown[name] = step
        self.marks, self.started = marks, True
        return grown, new


@dataclass
class JobCounters:
    """The I/O of the jobs in one parent cgroup on one storage."""

    jobs: CgroupCounters = field(default_factory=CgroupCounters)
    jobs_on_permanent: CgroupCounters = field(default_factory=CgroupCounters)  # with job volumes
    others: CgroupCounters = field(default_factory=CgroupCounters)
    parent: CgroupCounters = field(default_factory=CgroupCounters)
    lead: Growth = NOTHING  # how far the children's counts are ahead of the parent's

    def advance(self, parent: Parent, storage: Storage, elapsed_s: float) -> Counted:
        counted, permanent = storage.counted, storage.permanent
        if parent.shared and elapsed_s:  # it is in the samples only from its first container on
            self.jobs.started = self.jobs_on_permanent.started = True
        first, before_jobs = not self.jobs.started, self.jobs.marks
        late = [s for s in parent.found_late if s in parent.jobs and s not in before_jobs]
        for marks in (self.jobs.marks, self.jobs_on_permanent.marks) if late else ():
            marks.update((slot, Mark(parent.jobs[slot].inode, None)) for slot in late)
        jobs, new = self.jobs.advance(parent.jobs, counted, elapsed_s)
        new.update(late)
        seen = jobs
        if counted != permanent:
            below, _ = self.jobs_on_permanent.advance(parent.jobs, permanent, elapsed_s)
            # A volume's counts vanish with it, so that job's last I/O is left to the parent.
            volumes = {n for n, job in parent.jobs.items() if any(counts_on(counted, job.io or {}))}
            seen = {name: below[name] for name in volumes if jobs[name] is not None}
        left = {name: mark for name, mark in self.others.marks.items() if name not in parent.others}
        if parent.shared:  # whatever ends in it leaves its last I/O there
            others_left = any(any(mark.counts or ()) for mark in left.values())
            rest_is_ours = not others_left and not before_jobs.keys() <= parent.jobs.keys()
            self.lead = NOTHING
        else:  # the rest may be the last I/O of another startd's job
            rest_is_ours = not any("@" in name and name[:8] != "STARTER_" for name in left)
        others, _ = self.others.advance(parent.others, permanent, elapsed_s)
        own = {"": Cgroup(parent.inode, parent.io)} if parent.exists else {}
        before = self.parent.marks.get("")
        whole = self.parent.advance(own, permanent, elapsed_s)[0].get("", NOTHING)

        if first:
            self.lead = self._lead_at_start(parent, permanent)
            return Counted(None, jobs, set())
        if before is not None and (not parent.exists or before.inode != parent.inode):
            self.lead = NOTHING
        known = [growth for growth in jobs.values() if growth]
        total = add([growth for growth in known if growth is not NOTHING])
        if whole is None:
            return Counted(total if known or not jobs else None, jobs, new)
        children = total if seen is jobs else add([g for g in seen.values() if g])
        children = add([children, *(growth for growth in others.values() if growth)])
        beyond = [w - c - lead for w, c, lead in zip(whole, children, self.lead)]
        self.lead = _positive([-amount for amount in beyond])
        return Counted(add([total, _positive(beyond)]) if rest_is_ours else total, jobs, new)

    @staticmethod
    def _lead_at_start(parent: Parent, devices: Sequence[str]) -> Growth:
        if parent.io is None:
            return NOTHING
        children = [*parent.jobs.values(), *parent.others.values()]
        total = add([counts_on(devices, child.io or {}) for child in children])
        return _positive([c - p for c, p in zip(total, counts_on(devices, parent.io))])


def _positive(amounts: list[float]) -> Growth:
    reads, writes, read_bytes, write_bytes = (max(0, amount) for amount in amounts)
    return reads, writes, read_bytes, write_bytes
