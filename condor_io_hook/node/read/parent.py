"""Reading one parent cgroup and its children, at little cost.

Their files stay open, a job that was idle is not parsed again, and the directory is listed only
when it has changed. Nothing inside a job's cgroup is ever listed: its user can put anything there.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from os import pread

from condor_io_hook.common.files import OpenDirectory, as_text, subdirectories
from condor_io_hook.node.read import counters
from condor_io_hook.node.read.cgroup_names import CgroupNames, Whose
from condor_io_hook.node.sample import MAX_JOBS, Cgroup, IOStat, Parent

Parser = Callable[["bytes | None"], "IOStat | None"]
USUAL_BYTES = 4096
_new = tuple.__new__  # makes a named tuple in half the time of its own constructor
_PRESSURE_FILES = {resource: f"{resource}.pressure" for resource in ("io", "cpu", "memory")}


class TooManyJobs(Exception):
    pass


def read_pressure(
    directory: OpenDirectory, files: dict[str, str] = _PRESSURE_FILES
) -> dict[str, int]:
    return {
        f"{resource} {kind}": total
        for resource, file in files.items()
        for kind, total in counters.parse_pressure(as_text(directory.read(file))).items()
    }


def read_cpu_us(directory: OpenDirectory, version: int) -> int | None:
    file = "cpu.stat" if version == 2 else "cpuacct.usage"
    return counters.parse_cgroup_cpu_us(as_text(directory.read(file)))


class Child(OpenDirectory):
    def __init__(self, path: str, inode: int) -> None:
        super().__init__(path, keeps=bool(inode))
        self.inode = inode
        self.data: bytes | None = None  # of its io.stat, when that was last parsed
        self.cgroup = Cgroup(inode, None)


class ParentReader(OpenDirectory):
    """`inode` is 0 in a copied tree, whose files are ordinary ones and can be replaced."""

    def __init__(
        self, path: str, inode: int, names: CgroupNames, bases: tuple[str, ...], version: int
    ) -> None:
        super().__init__(path, keeps=bool(inode))
        self.inode, self._names, self._bases, self._version = inode, names, bases, version
        self._holds_daemons = "_for_" in os.path.basename(path)  # as with CGROUP_ALL_DAEMONS
        self._listed_at: object = None
        self._children: dict[tuple[str, int], Child] = {}
        self._parse: Parser | None = None
        self.by_kind: dict[Whose, dict[str, Child]] = {}  # by slot, or else by name
        self.directories: dict[str, str] = {}  # of the jobs, by slot

    def sample(self, status: os.stat_result, parse: Parser, is_ours: bool) -> Parent | None:
        """Return None if the directory cannot be listed. `is_ours` is false for a candidate."""
        if parse is not self._parse:
            self._parse, self._children, self._listed_at = parse, {}, None
        # The parent first: what jobs do meanwhile must not look like the I/O of an unseen job.
        io, cpu_us = parse(self.read("io.stat")), read_cpu_us(self, self._version)
        # The count of links tells of a new child, and an open file's error of one that has gone.
        state = status.st_nlink, status.st_mtime_ns
        is_listed = self._listed_at == state and self.inode and not self._holds_daemons
        if not (is_listed and self._read_children(parse)):
            self._listed_at = None
            if not self._list(is_ours):
                return None
            if self._read_children(parse):
                self._listed_at = state
        jobs, sessions, unnamed = (
            {key: child.cgroup for key, child in self.by_kind[kind].items()}
            for kind in (Whose.JOB, Whose.SESSION, Whose.UNNAMED)
        )
        others = {
            name: child.cgroup._replace(cpu_us=read_cpu_us(child, self._version))
            for name, child in self.by_kind[Whose.OTHER].items()
        }
        pressure = read_pressure(self)
        return Parent(
            self.inode, io, cpu_us, pressure, jobs, others, sessions=sessions, unnamed=unnamed
        )

    def _read_children(self, parse: Parser) -> bool:
        """Return whether each has an open file, which will tell when it goes."""
        all_open = True
        for child in self._children.values():
            try:  # the usual case of `read`, spelled out as it runs for every job
                data: bytes | None = pread(child.descriptors["io.stat"], USUAL_BYTES, 0)
            except (KeyError, OSError):
                data = None
            if data is None or len(data) == USUAL_BYTES:
                data = child.read("io.stat")
                all_open = all_open and "io.stat" in child.descriptors
            if data != child.data:
                child.data, child.cgroup = data, _new(Cgroup, (child.inode, parse(data), None))
        return all_open

    def _list(self, is_ours: bool) -> bool:
        entries = subdirectories(self.path)
        if entries is None:
            return False
        if len(entries) > MAX_JOBS:
            raise TooManyJobs
        if self._holds_daemons:
            entries = [inner for entry in entries for inner in self._past_starter(entry)]
        keys = {entry.name: (entry.path, entry.inode() if self.inode else 0) for entry in entries}
        if self.by_kind and self._children.keys() == set(keys.values()):
            return True
        old = self._children
        self._children = {key: old.get(key) or Child(*key) for key in keys.values()}
        self.by_kind = {kind: {} for kind in Whose}
        paths = {name: path for name, (path, _) in keys.items()}
        for name, (kind, slot) in self._names.sort(paths, self._holds_daemons, is_ours).items():
            self.by_kind[kind][slot or name] = self._children[keys[name]]
        self.directories = {slot: job.path for slot, job in self.by_kind[Whose.JOB].items()}
        return True

    def _past_starter(self, entry: os.DirEntry[str]) -> list[os.DirEntry[str]]:
        """Return a starter's own cgroup and the job inside its slice, or another child as it is."""
        if not entry.name.startswith("STARTER_"):
            return [entry]
        own = [inner for inner in subdirectories(entry.path) or () if inner.name[:8] == "STARTER_"]
        jobs = (subdirectories(f"{entry.path}/{base}") or () for base in self._bases)
        return own + [job for each in jobs for job in each]
