"""The cgroups of Docker jobs, which lie among other programs' cgroups."""

from __future__ import annotations

import os
from collections.abc import Iterable

from condor_io_hook.common.files import read_bytes, subdirectories
from condor_io_hook.condor.job_cgroups import ANY_JOB, cgroup_of
from condor_io_hook.node.read.cgroups import JobCgroups
from condor_io_hook.node.read.parent import Parser
from condor_io_hook.node.sample import Cgroup, Parent


def container_cgroup(container_id: str, pid: int) -> str | None:
    """Return the cgroup that is named after the container, whatever Docker's driver and parent.

    A job can make cgroups of any name inside its own, so none of those is believed.
    """
    names = (cgroup_of("", str(pid)) or "").split("/")
    for depth, name in enumerate(names, 1):
        if ANY_JOB.match(name) or name == "..":  # guard
            break
        if len(container_id) == 64 and container_id in name:  # guard
            return "/".join(names[:depth])
    return None


def with_containers(
    parents: dict[str, Parent], paths: dict[str, str], earlier: Iterable[str],
    cgroups: JobCgroups, parse: Parser,
) -> dict[str, Parent]:  # fmt: skip
    """Add the containers at `paths`, which are by slot, and their parents.

    The parents of the `earlier` ones are read too: they have the last I/O of those that ended.
    """
    found = {  # the slot's last job may have left its cgroup behind
        path: parent._replace(jobs={s: job for s, job in parent.jobs.items() if s not in paths})
        for path, parent in parents.items()
    }
    for home in sorted(set(map(os.path.dirname, (*paths.values(), *earlier)))):
        parent = found.get(home) or _shared_parent(cgroups.mount, home, parse)
        jobs, others, details = dict(parent.jobs), dict(parent.others), {}
        unnamed = dict(parent.unnamed)
        for slot, path in paths.items():
            above, name = os.path.split(path)
            if above == home and (job := others.pop(name, None) or unnamed.pop(name, None)):
                jobs[slot], cgroups.directories[slot] = job, f"{cgroups.mount}/{path}"
                if parent.shared:
                    details[slot] = cgroups.waits(slot, job.inode)
        found[home] = parent._replace(jobs=jobs, others=others, unnamed=unnamed, containers=details)
    return found


def _shared_parent(mount: str, path: str, parse: Parser) -> Parent:
    def cgroup(directory: str, inode: int) -> Cgroup:
        return Cgroup(inode, parse(read_bytes(f"{directory}/io.stat", True)))

    own = cgroup(f"{mount}/{path}", 0).io if path else None  # the root has the whole device's
    children = {c.name: cgroup(c.path, c.inode()) for c in subdirectories(f"{mount}/{path}") or ()}
    return Parent(1, own, None, {}, {}, children, shared=True)
