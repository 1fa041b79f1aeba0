"""Finding the cgroups that hold one startd's jobs, and reading a job's in detail."""

from __future__ import annotations

import os
import re
from collections.abc import Container

from condor_io_hook.common.files import OpenDirectory, as_text, read, subdirectories
from condor_io_hook.condor.job_cgroups import ANY_JOB, cgroup_of
from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import counters
from condor_io_hook.node.read.cgroup_names import CgroupNames, Whose
from condor_io_hook.node.read.mounts import Mount, mount_of
from condor_io_hook.node.read.parent import (
    Child,
    ParentReader,
    Parser,
    TooManyJobs,
    read_cpu_us,
    read_pressure,
)
from condor_io_hook.node.sample import MAX_JOBS, Detail, Parent

MOUNT = "/sys/fs/cgroup"
SEARCH_DEPTH = 4
_NOT_YET = Parent(0, {}, 0, {}, {}, {}, exists=False)


class JobCgroups:
    """The cgroups of one startd's jobs under one root."""

    def __init__(self, root: str, site: Site, mounts: list[Mount], names: CgroupNames) -> None:
        self._root = root
        self._site = site
        self._too_many = False
        self.mount = root + MOUNT
        self.version = _version(self.mount, mounts)
        point = MOUNT
        if self.version == 1:
            cpu = (m.point for m in mounts if m.type == "cgroup" and "cpuacct" in m.options)
            point = next(cpu, f"{MOUNT}/cpuacct")
            self.mount = root + point
        mount = mount_of(point, mounts)
        self._is_read_only = bool(mount and mount.point == point and "ro" in mount.options)
        self._names = names
        self.directories: dict[str, str] = {}  # of the jobs in the latest reading, by slot
        self._readers: dict[str, ParentReader] = {}  # by path
        # Of the jobs that were read in detail, in this reading and in the one before.
        self._detailed: dict[tuple[str, int], OpenDirectory] = {}
        self._detailed_before: dict[tuple[str, int], OpenDirectory] = {}

    def read(self, parse: Parser, known: Container[str]) -> dict[str, Parent]:
        """Return the parents by path. `known` are those of the sample before."""
        if not self._site.cgroup_bases or not os.path.isdir(self.mount):
            return {}
        self._too_many = False
        self._detailed_before, self._detailed = self._detailed, {}
        expected = self._expected()
        found = {path: self._parent(path, parse, True) for path in expected}
        if self._site.startd_cgroup is None and not any(p and p.jobs for p in found.values()):
            elsewhere = self._search(expected[0], known)
            found.update(
                (path, self._parent(path, parse, path in known or path in expected))
                for path in elsewhere
            )
        parents = _ours({path: parent for path, parent in found.items() if parent}, known)
        self._readers = {p: self._readers[p] for p, each in found.items() if each and each.exists}
        self.directories = {}
        for path in (path for path, parent in parents.items() if parent.exists):
            self.directories.update(self._readers[path].directories)
        return parents

    def why_no_job_io(self, parents: dict[str, Parent]) -> str:
        if not self._site.cgroup_bases:
            return "BASE_CGROUP is empty, so jobs have no cgroups"
        if self.version == 1:
            return "cgroup v1 does not count the I/O of jobs"
        if self._too_many:
            return f"there are over {MAX_JOBS} job cgroups, which is our limit"
        if not parents:
            return "the jobs' cgroups cannot be read"
        if self._is_read_only and not any(parent.exists for parent in parents.values()):
            return f"{MOUNT} is read-only, so jobs have no cgroups"
        if any(job.io is not None for parent in parents.values() for job in parent.jobs.values()):
            return ""
        controllers = read(f"{self.mount}/cgroup.controllers", True)
        if controllers is not None and "io" not in controllers.split():
            return "the kernel has no io controller"
        for path, parent in parents.items():
            if parent.jobs and not os.path.lexists(f"{self.mount}/{path}/io.stat"):
                return f"the io controller is off in {path}"
        return ""

    def _expected(self) -> list[str]:
        """Since 23.8 the base is beside the startd's own cgroup; before, at the top."""
        own = self._site.startd_cgroup
        if own is None:
            own = cgroup_of(self._root, "self") or ""
        bases = [base.strip("/") for base in self._site.cgroup_bases]
        beside = [os.path.join(os.path.dirname(own), base) for base in bases]
        # With CGROUP_ALL_DAEMONS, the startd's slice holds one cgroup for each starter.
        own_slice = [os.path.dirname(own)] if re.search(r"_for_[^/]*\.scope$", own) else []
        return list(dict.fromkeys(own_slice + beside + bases))

    def _search(self, first_guess: str, known: Container[str]) -> list[str]:
        """Look for parents when the startd's cgroup is unknown, as in a copied tree."""
        bases = {os.path.basename(base.strip("/")) for base in self._site.cgroup_bases}
        found, level = [], [""]
        for _ in range(SEARCH_DEPTH + 1):
            deeper = []
            for path in level:
                children = [e.name for e in subdirectories(f"{self.mount}/{path}") or ()]
                holds_jobs = any(map(self._names.in_our_directory.fullmatch, children))
                if holds_jobs or os.path.basename(path) in bases or path in known:
                    found.append(path)
                elif path != "user.slice":
                    deeper += [os.path.join(path, c) for c in children if not ANY_JOB.match(c)]
            level = sorted(deeper)
        unit = os.path.dirname(first_guess)
        if unit.endswith(".service"):  # ours has a parent of its own: the rest are other startds
            return [path for path in found if os.path.dirname(path) == unit] or found
        return found

    def _parent(self, path: str, parse: Parser, is_ours: bool) -> Parent | None:
        directory = f"{self.mount}/{path}"
        try:
            status = os.stat(directory)
            inode, reader = 0 if self._root else status.st_ino, self._readers.get(path)
            if reader is None or reader.inode != inode:
                reader = self._readers[path] = ParentReader(
                    directory, inode, self._names, self._site.cgroup_bases, self.version
                )
            parent = reader.sample(status, parse, is_ours)
            return parent if parent or os.path.lexists(directory) else _NOT_YET
        except FileNotFoundError:
            return _NOT_YET
        except TooManyJobs:
            self._too_many = True
        except OSError:
            pass
        return None

    def session(self, slot: str) -> Child | None:
        """Return the cgroup of the slot's condor_ssh_to_job sessions, if it has had one."""
        found = (reader.by_kind[Whose.SESSION].get(slot) for reader in self._readers.values())
        return next(filter(None, found), None)

    def is_populated(self, slot: str) -> bool:
        directory = self.directories.get(slot)
        return bool(directory) and "populated 1" in (read(f"{directory}/cgroup.events", True) or "")

    def _opened(self, slot: str, inode: int) -> OpenDirectory:
        key = self.directories[slot], inode
        known = self._detailed.get(key) or self._detailed_before.get(key)
        return self._detailed.setdefault(key, known or OpenDirectory(key[0], keeps=bool(inode)))

    def waits(self, slot: str, inode: int) -> Detail:
        directory = self._opened(slot, inode)
        cpu_us, stalled_us = read_cpu_us(directory, self.version), read_pressure(directory)
        if (session := self.session(slot)) and cpu_us is not None:
            cpu_us += read_cpu_us(session, self.version) or 0
            more = read_pressure(session)
            stalled_us = {key: total + more.get(key, 0) for key, total in stalled_us.items()}
        return Detail(inode, cpu_us, stalled_us)

    def detail(self, slot: str, inode: int, without_cpu_limit: bool) -> Detail:
        directory = self._opened(slot, inode)
        current, *limits = (
            counters.parse_bytes(as_text(directory.read(name)))
            for name in ("memory.current", "memory.high", "memory.max")
        )
        limit = min((limit for limit in limits if limit is not None), default=None)
        cpu_max = None if without_cpu_limit else as_text(directory.read("cpu.max"))
        detail = Detail(
            *self.waits(slot, inode)[:3], current, limit, counters.parse_cpu_limit(cpu_max)
        )
        if not detail.at_memory_limit:
            return detail
        reread = counters.parse_reread_bytes(as_text(directory.read("memory.stat")))
        return detail._replace(reread_bytes=reread)


def _version(directory: str, mounts: list[Mount]) -> int:
    """As for HTCondor, the top decides. A VPN client may mount a v1 controller inside v2."""
    top = mount_of(MOUNT, mounts)
    has_v1 = any(m.type == "cgroup" and m.point.startswith(f"{MOUNT}/") for m in mounts)
    is_v2 = top is not None and top.type == "cgroup2"
    return 1 if (has_v1 and not is_v2) or os.path.isdir(f"{directory}/blkio") else 2


def _ours(parents: dict[str, Parent], known: Container[str]) -> dict[str, Parent]:
    """Drop the candidates that belong to another startd."""
    any_jobs = any(parent.jobs for parent in parents.values())
    kept = {}
    for path, parent in parents.items():
        foreign = any(map(ANY_JOB.match, parent.others))
        name = os.path.basename(path)
        twin = any(
            other.exists and os.path.basename(p) == name and (other.jobs or p in kept)
            for p, other in parents.items()
            if p != path
        )
        if parent.jobs or not parent.exists or not (twin or (foreign and path not in known)):
            kept[path] = parent
    return kept if kept or any_jobs else dict.fromkeys(list(parents)[:1], _NOT_YET)
