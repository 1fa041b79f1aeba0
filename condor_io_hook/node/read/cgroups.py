"""Finding one startd's job cgroups and reading them.

Nothing inside a job's cgroup is ever listed: its user can put anything there.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container
from typing import Optional

from condor_io_hook.common.files import as_text, read, read_each, subdirectories
from condor_io_hook.condor.job_cgroups import ANY_JOB, cgroup_of
from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import counters
from condor_io_hook.node.read.mounts import Mount
from condor_io_hook.node.sample import MAX_JOBS, Cgroup, Detail, Parent

SEARCH_DEPTH = 4
_NOT_YET = Parent(0, {}, 0, {}, {}, {}, exists=False)


def read_pressure(path_format: str) -> dict[str, int]:
    """Read the three pressure files whose paths have the resource in place of %s."""
    head, _, tail = path_format.rpartition("%s")
    return {
        f"{resource} {kind}": total
        for resource in ("io", "cpu", "memory")
        for kind, total in counters.parse_pressure(read(head + resource + tail, True)).items()
    }


def job_pattern(site: Site, directories: list[str]) -> re.Pattern[str]:
    """Match the names that the starter gives this startd's job cgroups; group 1 is the slot."""
    paths = "|".join(re.escape(d.rstrip("/").replace("/", "_")) for d in directories)
    prefix = "|".join(map(re.escape, site.slot_prefixes)) or "[A-Za-z][A-Za-z0-9.-]*?"
    if site.startd_name is None:
        host = ".+?"
    elif site.startd_name:
        host = re.escape(site.startd_name.partition("@")[0]) + "(?:[@.].+?)?"
    else:
        host = "[^@]+?"
    slot = rf"(?i:{prefix})\d+(?:_\d+)?@{host}"
    return re.compile(rf"(?:condor)?(?:{paths})_+({slot})(?:\.slice)?", re.S)


# A child of a parent cgroup: its slot, the path of its io.stat, and that file's last bytes and
# their meaning. A plain tuple, as each job has one.
_Seen = tuple[Optional[str], bytes, Optional[bytes], Cgroup]


class JobCgroups:
    """The cgroups of one startd's jobs under one root."""

    def __init__(self, root: str, site: Site, mounts: list[Mount], directories: list[str]) -> None:
        self._root = root
        self._site = site
        self._too_many = False
        self._pattern = job_pattern(site, directories)
        self.mount = f"{root}/sys/fs/cgroup"
        old = [m for m in mounts if m.type == "cgroup" and m.point.startswith("/sys/fs/cgroup/")]
        self.version = 1 if old or os.path.isdir(f"{self.mount}/blkio") else 2
        if self.version == 1:
            cpu = next((m.point for m in old if "cpuacct" in m.options), "/sys/fs/cgroup/cpuacct")
            self.mount = root + cpu
        self._cpu_file = "cpu.stat" if self.version == 2 else "cpuacct.usage"
        self.directories: dict[str, str] = {}  # of the jobs in the latest reading, by slot
        self._seen: dict[str, dict[str, _Seen]] = {}  # by parent and path
        self._wanted: Container[str] = ()

    def read(self, wanted: Container[str], known: Container[str]) -> dict[str, Parent]:
        """Return the parents by path. `known` are those of the sample before."""
        if not self._site.cgroup_bases or not os.path.isdir(self.mount):
            return {}
        self.directories, self._too_many = {}, False
        if wanted != self._wanted:
            self._seen, self._wanted = {}, wanted
        expected = self._expected()
        parents = {path: self._parent(path, wanted) for path in expected}
        if self._site.startd_cgroup is None and not any(p and p.jobs for p in parents.values()):
            found = self._search(expected[0], known)
            parents.update((path, self._parent(path, wanted)) for path in found)
        return _ours({path: parent for path, parent in parents.items() if parent}, known)

    def why_no_job_io(self, parents: dict[str, Parent]) -> str:
        if not self._site.cgroup_bases:
            return "BASE_CGROUP is empty, so jobs have no cgroups"
        if self.version == 1:
            return "cgroup v1 does not count the I/O of jobs"
        if self._too_many:
            return f"there are over {MAX_JOBS} job cgroups, which is our limit"
        if not parents:
            return "the jobs' cgroups cannot be read"
        controllers = read(f"{self.mount}/cgroup.controllers")
        if controllers is not None and "io" not in controllers.split():
            return "the kernel has no io controller"
        for path, parent in parents.items():
            unread = parent.jobs and all(job.io is None for job in parent.jobs.values())
            if unread and not os.path.lexists(f"{self.mount}/{path}/io.stat"):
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
                holds_jobs = any(map(self._pattern.fullmatch, children))
                if holds_jobs or os.path.basename(path) in bases or path in known:
                    found.append(path)
                elif path != "user.slice":
                    deeper += [os.path.join(path, c) for c in children if not ANY_JOB.match(c)]
            level = sorted(deeper)
        unit = os.path.dirname(first_guess)
        if unit.endswith(".service"):  # ours has a parent of its own: the rest are other startds
            return [path for path in found if os.path.dirname(path) == unit] or found
        return found

    def _parent(self, path: str, wanted: Container[str]) -> Parent | None:
        directory = f"{self.mount}/{path}"
        try:
            inode = 0 if self._root else os.stat(directory).st_ino
        except FileNotFoundError:
            return _NOT_YET
        except OSError:
            return None
        # The parent first: what jobs do meanwhile must not look like the I/O of an unseen job.
        io = counters.parse_io_stat(read(f"{directory}/io.stat"), wanted)
        cpu_us = self._cpu_us(directory)
        children = subdirectories(directory)
        if children is None:
            return None if os.path.lexists(directory) else _NOT_YET
        if len(children) > MAX_JOBS:
            self._too_many = True
            return None
        if "_for_" in os.path.basename(path):
            children = [inner for child in children for inner in self._past_starter(child)]
        jobs, others = self._children(directory, children)
        return Parent(inode, io, cpu_us, read_pressure(f"{directory}/%s.pressure"), jobs, others)

    def _children(
        self, directory: str, children: list[os.DirEntry[str]]
    ) -> tuple[dict[str, Cgroup], dict[str, Cgroup]]:
        """Return the jobs and the others. This runs at every sample, and most jobs were idle."""
        before, now, live = self._seen.get(directory, {}), {}, not self._root
        jobs: dict[str, Cgroup] = {}
        others: dict[str, Cgroup] = {}
        known = [before.get(child.path) or self._first_seen(directory, child) for child in children]
        for child, seen, data in zip(children, known, read_each(directory, [s[1] for s in known])):
            slot, file, old_data, cgroup = seen
            inode = child.inode() if live else 0
            if data != old_data or inode != cgroup[0]:
                cgroup = Cgroup(inode, counters.parse_io_stat(as_text(data), self._wanted))
                seen = slot, file, data, cgroup
            now[child.path] = seen
            # An upgrade of HTCondor can leave a slot's cgroup of the older layout behind.
            if slot and (slot not in jobs or child.name.endswith(".slice")):
                jobs[slot], self.directories[slot] = cgroup, child.path
            else:
                others[child.name] = cgroup._replace(cpu_us=self._cpu_us(child.path))
        self._seen[directory] = now
        return jobs, others

    def _first_seen(self, directory: str, child: os.DirEntry[str]) -> _Seen:
        match = self._pattern.fullmatch(child.name)
        file = os.fsencode(f"{child.path[len(directory) + 1 :]}/io.stat")
        return match and match[1], file, None, Cgroup(-1, None)

    def _past_starter(self, child: os.DirEntry[str]) -> list[os.DirEntry[str]]:
        """Return a starter's own cgroup and the job inside its slice, or another child as it is."""
        if not child.name.startswith("STARTER_"):
            return [child]
        bases = self._site.cgroup_bases
        own = [inner for inner in subdirectories(child.path) or () if inner.name[:8] == "STARTER_"]
        return own + [job for base in bases for job in subdirectories(f"{child.path}/{base}") or ()]

    def is_populated(self, slot: str) -> bool:
        directory = self.directories.get(slot)
        return bool(directory) and "populated 1" in (read(f"{directory}/cgroup.events", True) or "")

    def waits(self, slot: str, inode: int) -> Detail:
        directory = self.directories[slot]
        return Detail(inode, self._cpu_us(directory), read_pressure(f"{directory}/%s.pressure"))

    def detail(self, slot: str, inode: int, without_cpu_limit: bool) -> Detail:
        directory = self.directories[slot]
        current, *limits = (
            counters.parse_bytes(read(f"{directory}/memory.{name}", True))
            for name in ("current", "high", "max")
        )
        limit = min((limit for limit in limits if limit is not None), default=None)
        cpu_max = None if without_cpu_limit else read(f"{directory}/cpu.max", True)
        detail = Detail(
            *self.waits(slot, inode)[:3], current, limit, counters.parse_cpu_limit(cpu_max)
        )
        if not detail.at_memory_limit:
            return detail
        reread = counters.parse_reread_bytes(read(f"{directory}/memory.stat", True))
        return detail._replace(reread_bytes=reread)

    def _cpu_us(self, directory: str) -> int | None:
        return counters.parse_cgroup_cpu_us(read(f"{directory}/{self._cpu_file}", True))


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
