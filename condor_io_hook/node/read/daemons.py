"""The cgroup of HTCondor's own daemons, in which they transfer files and remove sandboxes."""

from __future__ import annotations

import re

from condor_io_hook.common.files import read_bytes, subdirectories
from condor_io_hook.node.read.parent import Parser
from condor_io_hook.node.sample import Cgroup, Parent

USUAL_UNIT = "system.slice/condor.service"
# Under another unit, such as a glidein's slurmd, the daemons cannot be told from its other work.
_UNIT = re.compile(r"((?:[^/]+/)*?[^/]*condor[^/]*\.service)(?:/([^/]+)|$)")


def read_daemons(
    mount: str, startd_cgroup: str | None, parents: dict[str, Parent], parse: Parser
) -> Parent | None:
    """Read the whole unit, as the daemons' own cgroup has no counters before the first job."""
    for path, parent in parents.items():
        if "_for_" in path and parent.exists:  # CGROUP_ALL_DAEMONS: each daemon has a cgroup
            own = {name: cgroup for name, cgroup in parent.others.items() if name[:5] == "START"}
            return Parent(parent.inode, None, None, {}, own, {})
    paths = [*parents, USUAL_UNIT] if startd_cgroup is None else [startd_cgroup]
    unit = next(filter(None, map(_UNIT.match, paths)), None)
    io = unit and parse(read_bytes(f"{mount}/{unit[1]}/io.stat", True))
    if unit is None or io is None:
        return None
    others = {}
    for child in subdirectories(f"{mount}/{unit[1]}") or ():
        holds_jobs = any(f"{path}/".startswith(f"{unit[1]}/{child.name}/") for path in parents)
        if holds_jobs or (startd_cgroup and child.name != unit[2]):
            data = read_bytes(f"{child.path}/io.stat", True) or b""
            inode = child.inode() if startd_cgroup else 0
            others[child.name] = Cgroup(inode, parse(data))
    return Parent(0, io, None, {}, {}, others)
