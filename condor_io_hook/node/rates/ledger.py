"""Counting each operation of each job exactly once.

A job's own cgroup is always right, but it vanishes with the job. The parent remembers
jobs that have ended, but on some kernels it lags. So the jobs are summed, and the parent
adds only what it has beyond everything counted so far.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional, TypeVar

from condor_io_hook.node.counts import NOTHING, Counts, sum_of_counts
from condor_io_hook.node.rates.job import Job, Mark
from condor_io_hook.node.sample import Cgroup, IOStat, Parent, Storage

M = TypeVar("M", bound=Mark)

LAGGING_REQUESTS = 100  # fewer may have come between our readings of a parent and of its children
_new = tuple.__new__  # makes a named tuple in half the time of its own constructor


def counts_on(devices: Sequence[str], io: IOStat) -> Counts:
    found = [io[device] for device in devices if device in io]
    return sum_of_counts(found) if found else NOTHING


class Growth(NamedTuple):
    """Of a set of cgroups in one interval, by name."""

    counts: dict[str, Optional[Counts]]  # NOTHING itself for one that was idle; None is unknown
    new: set[str]
    changed: dict[str, tuple[IOStat, IOStat]]  # both readings, with all their devices

    def total(self) -> Counts:
        return sum_of_counts(
            [each for each in self.counts.values() if each and each is not NOTHING]
        )


class Counted(NamedTuple):
    total: Optional[Counts]
    jobs: Growth
    sessions: Growth
    others: Growth
    own: Growth  # the parent's, under the name ""
    misses_ended_jobs: bool = False  # the parent lags, so it cannot add them


@dataclass
class Ledger:
    """The I/O of the jobs in one parent cgroup on one storage."""

    jobs: dict[str, Job] = field(default_factory=dict)
    sessions: dict[str, Mark] = field(default_factory=dict)
    unnamed: dict[str, Mark] = field(default_factory=dict)
    others: dict[str, Mark] = field(default_factory=dict)
    own: dict[str, Mark] = field(default_factory=dict)
    started: bool = False
    lead: Counts = NOTHING  # how far the children's counts are ahead of the parent's

    def forget_readings(self) -> None:
        """The next sample is then only a baseline. The jobs keep their totals."""
        self.sessions, self.unnamed, self.others, self.own, self.started = {}, {}, {}, {}, False
        for job in self.jobs.values():
            job.io, job.missed_s = None, 0.0
            job.forget_averages()

    def follow_restarts(
        self, parent: Parent, still_runs: Callable[[str, Optional[int]], bool]
    ) -> None:
        """A job that has checkpointed itself goes on in a new cgroup, which counts from zero."""
        for slot, job in self.jobs.items():
            cgroup = parent.jobs.get(slot)
            if cgroup and cgroup.inode != job.inode and still_runs(slot, job.first_seen):
                job.inode, job.io, job.missed_s = cgroup.inode, {}, 0.0

    def advance(self, parent: Parent, storage: Storage, elapsed_s: float) -> Counted:
        was = Ledger(**vars(self))
        # A shared parent is in the samples only from its first container on.
        started = was.started or (parent.shared and elapsed_s > 0)
        follow = _Follower(was, started, parent, storage.counted_copies, elapsed_s)
        itself = {"": Cgroup(parent.inode, parent.io)} if parent.exists else {}
        self.jobs, jobs = follow(Job, was.jobs, parent.jobs, storage.counted)
        self.sessions, sessions = follow(Mark, was.sessions, parent.sessions, storage.counted)
        self.unnamed, unnamed = follow(Mark, was.unnamed, parent.unnamed, storage.counted)
        self.others, others = follow(Mark, was.others, parent.others, storage.permanent)
        self.own, own = follow(Mark, was.own, itself, storage.permanent)
        self.started = True
        if not started:
            self.lead = _lead_at_start(parent, storage)
            return Counted(
                None, jobs._replace(new=jobs.new & was.jobs.keys()), sessions, others, own
            )

        ours = jobs, sessions, unnamed
        total = sum_of_counts(each.total() for each in ours if each.counts)
        whole = own.counts.get("", NOTHING)
        if whole is None or not was.started:
            is_known = not jobs.counts or any(jobs.counts.values())
            return Counted(total if is_known else None, jobs, sessions, others, own)
        if parent.shared or own.new or not parent.exists:
            self.lead = NOTHING
        children = total
        if storage.counted != storage.permanent:
            children = sum_of_counts(_below_volumes(each, storage) for each in ours)
        expected = sum_of_counts([children, others.total(), self.lead])
        # A parent that catches up brings the ended jobs of all the time for which it has lagged.
        lagged, self.lead = _is_far(self.lead), expected.beyond(whole)
        has_ended = not was.jobs.keys() <= self.jobs.keys() or not jobs.new.isdisjoint(was.jobs)
        if _rest_is_ours(was, parent, has_ended) and not lagged:
            total = sum_of_counts([total, whole.beyond(expected)])
        return Counted(total, jobs, sessions, others, own, has_ended and _is_far(self.lead))


def _is_far(lead: Counts) -> bool:
    return lead.reads + lead.writes >= LAGGING_REQUESTS


def _rest_is_ours(was: Ledger, parent: Parent, has_ended: bool) -> bool:
    """Whatever ends in a parent leaves its last I/O there."""
    left = {name: mark for name, mark in was.others.items() if name not in parent.others}
    if parent.shared:
        return has_ended and not any(mark.io for mark in left.values())
    return not any("@" in name and not name.startswith("STARTER_") for name in left)


def _below_volumes(growth: Growth, storage: Storage) -> Counts:
    """A volume's counts vanish with it, so that job's last I/O is left to the parent."""
    return sum_of_counts(
        counts_on(storage.permanent, now).beyond(counts_on(storage.permanent, before))
        for before, now in growth.changed.values()
        if any(counts_on(storage.counted, now))
    )


def _lead_at_start(parent: Parent, storage: Storage) -> Counts:
    if parent.io is None:
        return NOTHING
    kinds = parent.jobs, parent.sessions, parent.unnamed, parent.others
    each = (counts_on(storage.permanent, c.io or {}) for kind in kinds for c in kind.values())
    lead = sum_of_counts(each).beyond(counts_on(storage.permanent, parent.io))
    return lead.without_copies(storage.counted_copies)


class _Follower:
    """Takes the marks of one kind of cgroup on to the next reading."""

    def __init__(
        self, was: Ledger, started: bool, parent: Parent, copies: int, elapsed_s: float
    ) -> None:
        self._was, self._started, self._parent = was, started, parent
        self._copies, self._elapsed_s = copies, elapsed_s
        self._by_inode: Optional[dict[int, Optional[IOStat]]] = None

    def __call__(
        self, kind: type[M], old: dict[str, M], cgroups: dict[str, Cgroup], devices: Sequence[str]
    ) -> tuple[dict[str, M], Growth]:
        marks: dict[str, M] = {}
        growth = grown, new, changed = Growth({}, set(), {})
        only, copies = devices[0] if len(devices) == 1 else None, self._copies
        for name, (inode, io, _) in cgroups.items():
            mark = old.get(name)
            if mark is None or mark.inode != inode:
                mark = kind(inode, self._first_reading(name, inode))
                new.add(name)
            marks[name], last = mark, mark.io
            if io == last and io is not None and not mark.missed_s:
                grown[name] = NOTHING
                continue
            if io is None or last is None:
                grown[name] = None
                if io is None:
                    mark.missed_s += self._elapsed_s
                else:
                    mark.io, mark.missed_s = io, 0.0
                continue
            now = io.get(only, NOTHING) if only else counts_on(devices, io)
            before = last.get(only, NOTHING) if only else counts_on(devices, last)
            if now is NOTHING and any(before):  # never step a total back to zero
                grown[name] = None
                mark.missed_s += self._elapsed_s
                continue
            (a, b, c, d), (a0, b0, c0, d0) = now, before
            if a < a0 or b < b0 or c < c0 or d < d0:
                # In a copied tree this is the only sign that a new job has the old name.
                marks[name] = kind(inode, io)
                grown[name] = None if inode else Counts(*now).without_copies(copies)
                new.add(name)
                continue
            step = _new(Counts, (a - a0, b - b0, c - c0, d - d0))
            if copies != 1:
                step = step.without_copies(copies)
            if mark.missed_s:  # take this interval's part
                step = step.times(self._elapsed_s / (mark.missed_s + self._elapsed_s))
                mark.missed_s = 0.0
            else:
                changed[name] = last, io
            mark.io, grown[name] = io, step
        return marks, growth

    def _first_reading(self, name: str, inode: int) -> Optional[IOStat]:
        """A cgroup that is new to us began at zero, unless we have seen it in another role."""
        was = self._was
        if not self._started or (name in self._parent.found_late and name not in was.jobs):
            return None
        if self._by_inode is None:
            # A container that we had yet to recognise has not been counted so far.
            others = {} if self._parent.shared else was.others
            kinds = was.jobs, was.sessions, was.unnamed, others
            self._by_inode = {m.inode: m.io for marks in kinds for m in marks.values() if m.inode}
        return self._by_inode.get(inode, {})
