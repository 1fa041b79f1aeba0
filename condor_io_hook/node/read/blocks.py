"""Block devices as sysfs shows them: partitions, and what each is built on."""

from __future__ import annotations

import os
import re

from condor_io_hook.common.files import names, read, read_line
from condor_io_hook.node.read.counters import SECTOR_BYTES
from condor_io_hook.node.read.probe import without_waiting

_MD_COPIES = {"raid10": 2, "raid4": 4, "raid5": 4, "raid6": 6}  # operations for a small write
# Layers that write more than they are given: VDO, LVM's RAID, thin pools, caches, snapshots and
# dm-integrity. Only root can read a device-mapper table, so we go by their names and UUIDs.
_WRITES_MORE = re.compile(r"(?i)vdo|-vpool|-tpool|integrity|_dif\b")
_UNDER_ONE_THAT_WRITES_MORE = re.compile(r"_([rm]image_\d|[tv]data|w?corig|imeta)|-(real|cow)\b")
MORE_REQUESTS = 8


class Blocks:
    """The block devices under one root, by kernel name."""

    def __init__(self, root: str, numbers: dict[str, str]) -> None:
        self._root = root
        self._numbers = dict(numbers)
        self._paths: dict[str, str] = {}
        for number in names(f"{root}/sys/dev/block"):
            path = os.path.realpath(f"{root}/sys/dev/block/{number}")
            self._paths[os.path.basename(path)] = path
            self._numbers[os.path.basename(path)] = number

    def _path(self, name: str) -> str:
        return self._paths.get(name) or os.path.realpath(f"{self._root}/sys/class/block/{name}")

    def attribute(self, name: str, attribute: str) -> str:
        return read_line(f"{self._path(name)}/{attribute}")

    def has(self, name: str, attribute: str) -> bool:
        return os.path.lexists(f"{self._path(name)}/{attribute}")

    def queue(self, name: str, *attributes: str) -> list[str]:
        """Whoever sets one of these holds their lock until the disk has finished its requests."""
        home = f"{self._path(name)}/queue"
        found = without_waiting(home, lambda: [read_line(f"{home}/{each}") for each in attributes])
        return found or [""] * len(attributes)

    def udev(self, name: str) -> dict[str, str]:
        """Return the properties that udev found when the device last changed."""
        text = read(f"{self._root}/run/udev/data/b{self.number(name)}")
        return dict(re.findall(r"^E:(\w+)=(.*)$", text or "", re.M))

    def scsi_serial(self, name: str) -> str:
        """The kernel keeps a copy of this page. Its first four bytes are a header."""
        page = os.fsencode(read(f"{self._path(name)}/device/vpd_pg80") or "")
        return page[4:].decode(errors="replace")

    def virtio_serial(self, name: str) -> str:
        """Each read of the kernel's own file is a request to the disk, so only a copy is read."""
        kept = self.udev(name).get("ID_SERIAL", "") if name.startswith("vd") else ""
        is_copy = self._root and not self._path(name).startswith("/sys/")
        return kept or (self.attribute(name, "serial") if is_copy else "")

    def disks(self) -> list[str]:
        """Return the whole devices that are no volume, array or loop device."""
        rest = (n for n in self._numbers if not re.match(r"dm-|md|loop|nvme\d+c", n))
        return [name for name in rest if self.whole(name) == name]

    def number(self, name: str) -> str:
        return self._numbers.get(name) or self.attribute(name, "dev")

    def by_number(self, number: str) -> str | None:
        return next((name for name, known in self._numbers.items() if known == number), None)

    def by_source(self, source: str) -> str | None:
        """Return the device that a mount's source, such as /dev/mapper/data-scratch, names."""
        if not source.startswith("/dev/"):
            return None
        name = os.path.basename(os.path.realpath(self._root + source))
        if name in self._numbers:
            return name
        folder = os.path.basename(os.path.dirname(source))
        lvm_name = "-".join(part.replace("-", "--") for part in (folder, name))
        return self.mapped().get(name if folder == "mapper" else lvm_name)

    def mapped(self) -> dict[str, str]:
        """Return the device-mapper devices by their own names."""
        return {self.attribute(n, "dm/name"): n for n in self._numbers if n.startswith("dm-")}

    def loops(self) -> dict[str, str]:
        """Return the loop devices by backing file."""
        return {self.backing_file(n): n for n in self._numbers if n.startswith("loop")}

    def backing_file(self, name: str) -> str:
        return self.attribute(name, "loop/backing_file").removesuffix(" (deleted)")

    def has_backing_file_here(self, name: str) -> bool | None:
        """Return whether we find a loop device's file at its path. None if we cannot tell."""
        file, sectors = self.attribute(name, "loop/backing_file"), self.attribute(name, "size")
        is_deleted = file != self.backing_file(name)

        def look() -> bool | None:
            try:
                if is_deleted:
                    os.stat(self._root + os.path.dirname(file))
                    return None
                return os.stat(self._root + file).st_size >= SECTOR_BYTES * int(sectors or 0)
            except PermissionError:  # so the beginning of the path is here
                return True
            except (OSError, ValueError):
                return None if self._root else False  # a copied tree has only proc and sys

        return without_waiting(file, look)

    def whole(self, name: str) -> str:
        """Return the device of which `name` is a partition, or `name` itself."""
        path = self._path(name)
        above = os.path.basename(os.path.dirname(path))
        return above if above in self._numbers or os.path.exists(f"{path}/partition") else name

    def below(self, name: str) -> list[str]:
        """Return what a whole device is built on."""
        return [n for n in names(f"{self._path(name)}/slaves") if not re.match(r"nvme\d+c", n)]

    def copies(self, name: str) -> int:
        """Return how many operations one write becomes in the layer below."""
        level = self.attribute(name, "md/level")
        return len(self.below(name)) if level == "raid1" else _MD_COPIES.get(level, 1)

    def has_parity(self, name: str) -> bool:
        """Such an array's own thread sends the requests down, so no cgroup has them there."""
        return self.attribute(name, "md/level") in ("raid4", "raid5", "raid6")

    def most_requests(self, name: str) -> int:
        """Return how many requests one write can become, parity and metadata included."""
        below = self.below(name)
        if level := self.attribute(name, "md/level"):  # parity may be made from the whole stripe
            return max(self.copies(name), len(below) if level in _MD_COPIES else 1)
        if name.startswith(("md", "loop", "bcache")):
            return MORE_REQUESTS
        own = f"{self.attribute(name, 'dm/name')} {self.attribute(name, 'dm/uuid')}"
        parts = " ".join(self.attribute(part, "dm/name") for part in below)
        more = _WRITES_MORE.search(own) or _UNDER_ONE_THAT_WRITES_MORE.search(parts)
        return MORE_REQUESTS if more else 1

    def label(self, name: str) -> str:
        detail = (
            self.attribute(name, "dm/name")
            or self.attribute(name, "md/level")
            or self.backing_file(name)
        )
        return f"{name} ({detail})" if detail else name

    def btrfs_members(self, name: str) -> tuple[list[str], int]:
        """Return all devices of the btrfs that has `name`, and how many copies its data has."""
        for filesystem in names(f"{self._root}/sys/fs/btrfs"):
            path = f"{self._root}/sys/fs/btrfs/{filesystem}"
            members = names(f"{path}/devices")
            if name in members:
                copies = {"dup": 2, "raid1": 2, "raid10": 2, "raid1c3": 3, "raid1c4": 4}
                profiles = names(f"{path}/allocation/data")
                return members, max((copies.get(p, 1) for p in profiles), default=1)
        return [name], 1
