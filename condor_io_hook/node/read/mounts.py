"""Which mount holds a path, from mountinfo alone: no filesystem is touched."""

from __future__ import annotations

import re
from typing import NamedTuple

NFS_TYPES = ("nfs", "nfs4")


class Mount(NamedTuple):
    id: str
    parent: str
    number: str  # "major:minor"
    point: str
    type: str
    source: str
    options: tuple[str, ...]  # of the mount and of its filesystem

    def option(self, name: str) -> str | None:
        prefix = name + "="
        return next((o[len(prefix) :] for o in self.options if o.startswith(prefix)), None)


def unescape(field: str) -> str:
    return re.sub(r"\\([0-3][0-7]{2})", lambda match: chr(int(match[1], 8)), field)


def parse_mountinfo(text: str | None) -> list[Mount]:
    mounts = []
    for line in (text or "").split("\n"):
        before, _, after = line.partition(" - ")
        head, tail = before.split(" "), after.rstrip("\r").split(" ")
        if len(head) >= 6 and len(tail) >= 3:
            options = tuple(map(unescape, f"{head[5]},{tail[2]}".split(",")))
            point, source = unescape(head[4]), unescape(tail[1])
            mounts.append(Mount(head[0], head[1], head[2], point, tail[0], source, options))
    return mounts


def mount_of(path: str, mounts: list[Mount]) -> Mount | None:
    """Return the visible mount that holds `path`, which has no links in it."""
    holding = [m for m in mounts if f"{path}/".startswith(m.point.rstrip("/") + "/")]
    found = None
    for mount in holding:
        # A later mount higher up hides the one found so far if both sit on the same mount.
        # The order alone proves nothing: a moved mount is listed after its own children.
        if (
            found is None
            or len(mount.point) >= len(found.point)
            or (mount.point != "/" and mount.parent in _ancestors(found, holding, mount))
        ):
            found = mount
    return found


def _ancestors(mount: Mount, among: list[Mount], unless: Mount) -> set[str]:
    """Return the ids of the mounts under `mount`; none if `unless` is one of them."""
    parents = {m.id: m.parent for m in among}
    ids: set[str] = set()
    current: str | None = mount.parent
    while current is not None and current not in ids:
        ids.add(current)
        current = parents.get(current)
    return set() if unless.id in ids else ids
