"""How the jobs' tasks wait while NFS is loaded. No kernel counts NFS calls by job.

Anyone may see that a task is in the state D, and how often it has gone to sleep. Root may also
see a process's bytes, which include those of NFS.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from condor_io_hook.common.files import names, read
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.job_cgroups import cgroup_of
from condor_io_hook.node.read import counters
from condor_io_hook.node.read.cgroups import JobCgroups
from condor_io_hook.node.sample import NfsCount, Sample, Waits

LOADED_CALLS = 5  # a second; with fewer there is nobody to look for
LONGEST_PAUSE_S = 60  # the kernel sends buffered writes about every half minute
LOOKS, LOOK_GAP_S, MOST_LOOKED_AT = 20, 0.01, 128
MOST_TASKS = 4096  # of all jobs together; each job has an equal part
PATIENCE_S = 2


class _Job(NamedTuple):
    """The counters of one job."""

    inode: int
    sleeps: dict[str, int]  # by the task's directory in proc
    local: tuple[int, int, int]  # requests, and bytes read and written, on any block device
    dirty: int
    writeback: int
    clean: int  # the rest of its page cache, with the pages under writeback
    moved: tuple[int, int] | None  # bytes that its processes have read and written


class JobWaits:
    """It reads in a thread, since a task's files can block while that task waits for NFS."""

    def __init__(self) -> None:
        self._calls: tuple[float, int] | None = None  # the clock, and the calls of all mounts
        self._cgroups: dict[str, str] = {}  # by process id
        self._jobs: dict[str, _Job] = {}
        self._watches_until = self._read_at = 0.0
        self._worker: Worker[dict[str, Waits] | None] = Worker()

    def add_to(self, sample: Sample, cgroups: JobCgroups) -> Sample:
        if not sample.nfs or sample.no_job_io or not self._worker.ends_within(0):
            return sample
        calls = sum(NfsCount.calls(mount.counts) for mount in sample.nfs.values())
        before, self._calls = self._calls, (sample.clock, calls)
        if before and abs(calls - before[1]) >= LOADED_CALLS * (sample.clock - before[0]):
            self._watches_until = sample.clock + LONGEST_PAUSE_S
        elif before and sample.clock > self._watches_until:
            self._jobs = {}
            return sample
        homes = {slot: (cgroups.directories[slot], job.inode) for slot, job in sample.jobs.items()}
        self._worker.begin(lambda: self._watch(cgroups.mount, homes))
        return sample._replace(waits=self._worker.result(PATIENCE_S))

    def _watch(self, mount: str, homes: dict[str, tuple[str, int]]) -> dict[str, Waits] | None:
        processes = self._processes({path[len(mount) + 1 :]: s for s, (path, _) in homes.items()})
        most = max(1, MOST_TASKS // max(1, len(processes)))
        before, then, self._read_at = self._jobs, self._read_at, time.monotonic()
        self._jobs = {s: _read_job(*homes[s], pids[-most:], most) for s, pids in processes.items()}
        if not before:
            return None
        pairs = {
            slot: (before[slot], job)
            for slot, job in self._jobs.items()
            if slot in before and before[slot].inode == job.inode
        }
        lively = {
            task: sleeps - old.sleeps.get(task, 0)
            for old, job in pairs.values()
            for task, sleeps in job.sleeps.items()
            if sleeps != old.sleeps.get(task)
        }
        looked = _look_at(sorted(lively, key=lively.__getitem__)[-MOST_LOOKED_AT:])
        waits = {s: _waits(*pair, looked, self._read_at - then) for s, pair in pairs.items()}
        return {slot: each for slot, each in waits.items() if any(each)}

    def _processes(self, slots: dict[str, str]) -> dict[str, list[str]]:
        """Return each job's processes, the newest last. No job's cgroup is listed for that."""
        known = self._cgroups
        pids = sorted(filter(str.isdigit, names("/proc")), key=int)
        self._cgroups = {p: known[p] if p in known else cgroup_of("", p) or "" for p in pids}
        found: dict[str, list[str]] = {}
        for pid, path in self._cgroups.items():
            while path and path not in slots:
                path = path.rpartition("/")[0]
            if path:
                found.setdefault(slots[path], []).append(pid)
        return found


def _numbers(text: str | None, *keys: str) -> list[int]:
    found = (re.search(rf"^{key}:?\s+([0-9]{{1,20}})$", text or "", re.M) for key in keys)
    return [int(match[1]) if match else 0 for match in found]


def _sleeps(task: str) -> int:
    return _numbers(read(f"{task}/status", True), "voluntary_ctxt_switches")[0]


def _read_job(directory: str, inode: int, pids: list[str], most_tasks: int) -> _Job:
    tasks: list[str] = []
    for pid in reversed(pids):
        if len(tasks) < most_tasks:
            tasks += (f"/proc/{pid}/task/{tid}" for tid in names(f"/proc/{pid}/task"))
    memory = read(f"{directory}/memory.stat", True)  # first, so that io.stat has what has left it
    cached, shared, dirty, writeback = _numbers(
        memory, "file", "shmem", "file_dirty", "file_writeback"
    )
    text = read(f"{directory}/io.stat", True) or ""
    devices = (counters.parse_io_stat(text, re.findall(r"\d+:\d+", text)) or {}).values()
    reads, writes, read_bytes, write_bytes = map(sum, zip((0, 0, 0, 0), *devices))
    return _Job(
        inode=inode,
        sleeps={task: _sleeps(task) for task in tasks[:most_tasks]},
        local=(reads + writes, read_bytes, write_bytes),
        dirty=dirty,
        writeback=writeback,
        clean=cached - shared - dirty,
        moved=_moved(pids) if os.geteuid() == 0 and len(pids) < most_tasks else None,
    )


def _moved(pids: list[str]) -> tuple[int, int]:
    """A process takes over the counts of the children that it has waited for."""
    keys = "read_bytes", "write_bytes", "cancelled_write_bytes"
    each = (_numbers(read(f"/proc/{pid}/io", True), *keys) for pid in pids)
    read_bytes, write_bytes, cancelled = map(sum, zip(*each))
    return read_bytes, write_bytes - cancelled


def _look_at(tasks: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Return each task's part of the time in the state D, and its sleeps a second meanwhile.

    A shell is also in that state while it starts a program. Its children's page faults show that.
    """
    began, before = time.monotonic(), {task: _sleeps(task) for task in tasks}
    looks: dict[str, list[list[str]]] = {task: [] for task in before}
    for _ in range(LOOKS if looks else 0):
        for task, seen in looks.items():
            if len(fields := (read(f"{task}/stat", True) or "").rpartition(")")[2].split()) > 8:
                seen.append(fields)
        time.sleep(LOOK_GAP_S)
        if time.monotonic() - began > PATIENCE_S / 2:
            break
    elapsed_s = time.monotonic() - began
    return {
        task: (
            sum(fields[0] == "D" for fields in seen) / len(seen),
            max(0, _sleeps(task) - before[task]) / elapsed_s,
        )
        for task, seen in looks.items()
        if seen and seen[0][8] == seen[-1][8]
    }


def _waits(old: _Job, new: _Job, looked: dict[str, tuple[float, float]], elapsed_s: float) -> Waits:
    blocked = sleeps = 0.0
    for task in new.sleeps.keys() & looked.keys():
        part, lately = looked[task]
        is_new = task not in old.sleeps
        blocked += part
        if part:
            sleeps += lately if is_new else max(0, new.sleeps[task] - old.sleeps[task]) / elapsed_s
    requests, read_bytes, write_bytes = (max(0, b - a) for a, b in zip(old.local, new.local))
    beyond = None
    if old.moved and new.moved:
        # Written bytes count when they dirty a page, and reach io.stat only at its writeback.
        kept = max(0, new.dirty - old.dirty)
        reads, writes = (b - a for a, b in zip(old.moved, new.moved))
        beyond = (max(0, reads - read_bytes) + max(0, writes - write_bytes - kept)) / elapsed_s
    # Writeback to a quick server is mostly over between two samples, and leaves clean pages. The
    # dirty pages of a deleted file leave none.
    cleaned = min(old.dirty - new.dirty, new.clean - old.clean - read_bytes)
    return Waits(
        blocked=round(blocked, 2),
        sleeps=round(sleeps, 1),
        local_requests=round(requests / elapsed_s, 2),
        local_written=round(write_bytes / elapsed_s),
        dirty=new.dirty,
        writeback=max(new.writeback, cleaned),
        beyond_disks=beyond and round(beyond),
    )
