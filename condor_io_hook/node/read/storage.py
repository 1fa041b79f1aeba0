"""From an execute directory down to its physical disks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.identity import described
from condor_io_hook.node.read.mounts import NFS_TYPES, Mount, mount_of
from condor_io_hook.node.sample import Layer, Storage

# Other filesystems charge buffered writes to the root cgroup, so a job's would read 0.
CGROUP_WRITEBACK = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs"}
MAX_DEVICES = 4096

# Device-mapper's name of a job's volume: group, slot, a serial number, and encryption on top.
_JOB_VOLUME = re.compile(r"((?:[^-]|--)+)-([A-Za-z]\w*?\d+(?:_\d+)?)(\+\d+_\d+)?(-enc)?")


class StorageFinder:
    """Resolves directories against one moment's mounts and devices."""

    def __init__(
        self,
        mounts: list[Mount],
        blocks: Blocks,
        zfs_members: Callable[[str], list[str]],
        reads_nfs: bool = False,
        own_loop_file: str = "",
    ) -> None:
        """`own_loop_file` is HTCondor's, and so in our mount namespace."""
        self._own_loop_file = own_loop_file
        self._reads_nfs = reads_nfs
        self._mounts = mounts
        self._blocks = blocks
        self._zfs_members = zfs_members

    def of_directory(self, directory: str, real_path: str) -> Storage:
        mount = self._mount(real_path)
        if mount is None:
            return Storage(directory, problem=f"no mount in mountinfo holds {directory}")
        storage = Storage(directory, filesystem=mount.type)
        if self._reads_nfs and mount.type in NFS_TYPES:
            problem = (
                f"{mount.type} does not count calls by job, or tell how full its server is: "
                "figures are the whole mount's"
            )
            return storage._replace(nfs=mount.number, problem=problem)
        devices, copies = self._devices(mount)
        if not devices:
            why = "not on a local disk"
            if mount.type == "zfs" or mount.source.startswith("/dev/"):
                why = f"whose disks {'udev' if mount.type == 'zfs' else 'sysfs'} does not list"
            return storage._replace(problem=f"{directory} is on {mount.type}, {why}")
        storage = self._built_on(storage, devices, copies)
        if loops := [disk for disk in storage.disks if self._blocks.backing_file(disk)]:
            problem = f"no local disk is known to hold the file of {loops[0]}: figures are its own"
            storage = storage._replace(problem=problem)
        if mount.type in CGROUP_WRITEBACK and "data=journal" not in mount.options:
            return storage
        problem = f"this {mount.type} does not charge writes to jobs: figures are the device's"
        return storage._replace(per_job=False, problem=problem)

    def of_job_volumes(
        self, directory: str, group: str | None, loop_file: str, known: tuple[str, ...]
    ) -> Storage | None:
        """Describe STARTD_ENFORCE_DISK_LIMITS, or return None where no group is found.

        A thick volume group leaves no trace in sysfs while it has no volume, so `known`
        gives the devices on which it was seen before.
        """
        blocks = self._blocks
        volumes: dict[str, str] = {}
        layers, labels = [], []
        beneath = {name for name in known if blocks.number(name)}
        for name, device in sorted(blocks.mapped().items()):
            match = _JOB_VOLUME.fullmatch(name)
            if group is None:
                ours = match is not None and (match[2].startswith("slot") or bool(match[3]))
            else:
                ours = match is not None and match[1] == group.replace("-", "--")
            if match and ours:
                volumes[name.removesuffix("-enc")] = device
                layers.append(Layer(device, tuple(blocks.below(device))))
                labels.append(f"{device} ({name})")
                beneath.update(() if match[4] else layers[-1].below)
            elif group and re.fullmatch(re.escape(group.replace("-", "--")) + "-.*-tpool", name):
                beneath.add(device)
        if not beneath and loop_file and loop_file in blocks.loops():
            beneath.add(blocks.loops()[loop_file])
        if not beneath:
            return None
        storage = self._built_on(Storage(directory, filesystem="job volumes"), sorted(beneath), 1)
        return storage._replace(
            counted=self._numbers(volumes.values()),
            layers=(*storage.layers, *layers),
            volumes=tuple(labels),
            beneath=storage.beneath or storage.permanent,
        )

    def filesystem(self, real_path: str) -> tuple[Mount | None, str]:
        """Return the mount that takes writes to a directory, and its device if it is an ext4."""
        mount = self._mount(real_path)
        is_ext4 = mount is not None and mount.type in ("ext2", "ext3", "ext4")
        return mount, (mount and is_ext4 and self._blocks.by_number(mount.number)) or ""

    def _mount(self, path: str) -> Mount | None:
        """Return the mount that takes writes to `path`, looking through overlays."""
        mounts = self._mounts
        while (mount := mount_of(path, mounts)) and mount.type == "overlay":
            mounts = [other for other in mounts if other is not mount]
            path = mount.option("upperdir") or ""
            if not path.startswith("/") or mount_of(path, mounts) is None:
                break  # as in a container, which cannot see its upper directory
        return mount

    def _devices(self, mount: Mount) -> tuple[list[str], int]:
        if mount.type == "zfs":
            return self._zfs_members(mount.source.partition("/")[0]), 1
        blocks = self._blocks
        # bcachefs names all its devices, and xfs those that hold its log or its large files.
        first, *others = re.split(r":(?=/dev/)", mount.source)
        others += filter(None, map(mount.option, ("logdev", "rtdev")))
        is_named = mount.number.startswith("0:") or mount.type == "bcachefs"
        found = [blocks.by_source(first) if is_named else blocks.by_number(mount.number)]
        found += map(blocks.by_source, others)
        devices = list(dict.fromkeys(filter(None, found)))
        if None in found:  # some of its disks must not pass for all
            return [], 1
        return blocks.btrfs_members(devices[0]) if mount.type == "btrfs" else (devices, 1)

    def _numbers(self, devices: Iterable[str]) -> tuple[str, ...]:
        """io.stat and io.max know whole devices only."""
        return tuple(sorted({self._blocks.number(self._blocks.whole(d)) for d in devices}))

    def _built_on(self, storage: Storage, devices: list[str], copies: int) -> Storage:
        blocks = self._blocks
        layers = list(devices)
        found = []
        disk_copies = copies
        for name in layers:  # grows as we go, breadth first
            if len(layers) > MAX_DEVICES:
                return storage._replace(problem=f"more than {MAX_DEVICES} devices in the stack")
            whole = blocks.whole(name)
            below = [whole] if whole != name else blocks.below(name) or self._under_loop(name)
            disk_copies = max(disk_copies, copies * blocks.copies(name))
            found.append(Layer(name, tuple(below), blocks.most_requests(name)))
            layers.extend(device for device in below if device not in layers)
        disks = sorted(layer.name for layer in found if not layer.below)
        arrays = list(filter(blocks.has_parity, layers))
        beneath = self._numbers(arrays or disks)
        return storage._replace(
            stack=tuple(map(blocks.label, layers)),
            devices=tuple(devices),
            layers=described(found, blocks),
            disks=tuple(disks),
            counted=self._numbers(devices),
            permanent=self._numbers(devices),
            counted_copies=copies,
            disk_copies=disk_copies,
            per_job=True,
            beneath=() if beneath == self._numbers(devices) else beneath,
            beneath_copies=copies if arrays else disk_copies,
        )

    def _under_loop(self, name: str) -> list[str]:
        """The kernel gives the file's path as its maker saw it, perhaps in a container."""
        file = self._blocks.backing_file(name)
        mount = self._mount(file) if file else None
        devices = [d for d in self._devices(mount)[0] if d != name] if mount else []
        if not (mount and devices) or file == self._own_loop_file:
            return devices
        is_here = self._blocks.has_backing_file_here(name)
        # Any foreign path seems to lie on the root filesystem, so that takes proof.
        return devices if is_here or (is_here is None and mount.point != "/") else []


def fault_in_options(mount: Mount) -> str:
    if "shutdown" in mount.options:
        return "has shut down"
    return "is read-only" if {"ro", "emergency_ro"} & set(mount.options) else ""
