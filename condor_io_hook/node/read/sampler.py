"""Taking a Sample of a live node or of a copied tree."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from condor_io_hook.common.errors import BadInput, Trouble
from condor_io_hook.common.files import OpenDirectory, read, read_bytes, read_line
from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import counters, udev
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.cgroup_names import CgroupNames
from condor_io_hook.node.read.cgroups import JobCgroups
from condor_io_hook.node.read.daemons import read_daemons
from condor_io_hook.node.read.ext4 import Ext4Errors
from condor_io_hook.node.read.mounts import NFS_TYPES, Mount, parse_mountinfo
from condor_io_hook.node.read.parent import read_pressure
from condor_io_hook.node.read.probe import Answer, DirectoryProbe
from condor_io_hook.node.read.storage import StorageFinder, fault_in_options
from condor_io_hook.node.sample import MAX_DIRECTORIES, Disk, Parent, Sample, Storage

if TYPE_CHECKING:
    from condor_io_hook.node.read.mountstats import NfsReader
    from condor_io_hook.node.read.named_paths import NamedPaths

_HOST_PRESSURE = {resource: resource for resource in ("io", "cpu", "memory")}
RESOLVE_EVERY_S = 120  # catches a reloaded device-mapper table where udev tells us nothing
NO_INODES = "has no inode left, so no job can create a file"


class Sampler:
    """Samples one startd's node. The stack is walked again only when something has changed."""

    cgroups: JobCgroups
    _finder: StorageFinder
    only_for_ads = False  # they have no use for a job's CPU limit

    def __init__(self, site: Site) -> None:
        self._site = site
        self._slots: dict[str, list[int]] = {site.execute: []}
        for slot, directory in site.slot_execute:
            if directory != site.execute:
                self._slots.setdefault(directory, []).append(slot)
        self._probes = [DirectoryProbe(directory) for directory in self._slots]
        self._nfs: NfsReader | None = None  # like the next, only where there is such storage
        self._named: NamedPaths | None = None
        if site.watch:
            from condor_io_hook.node.read import named_paths

            self._named = named_paths.NamedPaths(site.watch)
        self._pressure = OpenDirectory("/proc/pressure")
        self.parse_io_stat = counters.io_stat_parser(())
        self._parser_of: object = None
        self._watched: tuple[Storage, ...] = ()
        self._boot: str | None = None
        self._ext4: list[Ext4Errors] = []  # these three by directory, like the probes
        self._faults: list[str] = []
        self._filesystems: list[tuple[Mount | None, str]] = []
        self._seen: object = None
        self._cgroups_of: object = None
        self._names: CgroupNames | None = None
        self._named_after: list[str] = []
        self._storages: tuple[Storage, ...] = ()
        self._parents: set[str] = set()
        self._counts: tuple[dict[str, Disk], dict[str, object]] = {}, {}  # disks' and jobs'
        self._still: set[str] = set()
        self._under_volumes: tuple[str, ...] = ()

    def missing_directory(self) -> str:
        """Return why the default directory cannot be watched, or ""."""
        return DirectoryProbe.look(self._probes[:1])[0].problem

    def live(self, detailed: Collection[str] | None = None) -> Sample:
        """`detailed` are the slots whose jobs are read in detail; None is all of them."""
        answers, named = (
            DirectoryProbe.look(self._probes),
            self._named.look() if self._named else [],
        )
        return self._sample("", time.clock_gettime(time.CLOCK_BOOTTIME), answers, named, detailed)

    def tree(self, root: str, detailed: Collection[str] | None = None) -> Sample:
        clock = counters.parse_uptime(read(f"{root}/proc/uptime"))
        if clock is None:
            raise BadInput(f"{root} is not a copied tree: it has no readable proc/uptime")
        answers = [Answer(os.path.normpath(directory)) for directory in self._slots]
        named = [Answer(os.path.normpath(path)) for path in self._site.watch]
        return self._sample(os.path.abspath(root), clock, answers, named, detailed)

    def _sample(
        self,
        root: str,
        clock: float,
        answers: list[Answer],
        named: list[Answer],
        detailed: Collection[str] | None,
    ) -> Sample:
        diskstats = read(f"{root}/proc/diskstats")
        mountinfo = read(f"{root}/proc/self/mountinfo")
        proc_stat = read(f"{root}/proc/stat")
        numbers = counters.parse_device_numbers(diskstats)
        booted = counters.parse_boot_time(proc_stat)
        boot = read_line(f"{root}/proc/sys/kernel/random/boot_id")
        if boot != self._boot:
            self._boot, self._ext4 = boot, [Ext4Errors() for _ in self._slots]
        changed_at = None if root else udev.last_change()
        seen = root, mountinfo, numbers, answers, named, changed_at, clock // RESOLVE_EVERY_S
        if seen != self._seen:
            self._seen, self._faults = seen, []
            self._look_around(root, mountinfo, numbers, answers)
            if self._named:
                self._watched = tuple(self._named.storages(self._finder, named, live=not root))
        faults = [self._fault(at, root, answer, booted, clock) for at, answer in enumerate(answers)]
        if faults != self._faults:
            self._faults = faults
            self._resolve(answers, faults)
            if not root:  # that took a while, and all counters must be of one moment
                clock = time.clock_gettime(time.CLOCK_BOOTTIME)
                diskstats, proc_stat = read("/proc/diskstats"), read("/proc/stat")

        try:
            (nfs, connections), problem = self._nfs.read(root) if self._nfs else ({}, {}), None
        except BadInput as too_large:
            fix = "let the automounter expire unused mounts sooner"
            nfs, connections, problem = {}, {}, Trouble(f"{too_large}, so NFS is not watched", fix)
        storages = self._storages
        if self._parser_of != (every := storages + self._watched):
            self._parser_of, self.parse_io_stat = every, counters.io_stat_parser(every)
        parents = self.cgroups.read(self.parse_io_stat, self._parents)
        pressure = OpenDirectory(f"{root}/proc/pressure", keeps=False) if root else self._pressure
        self._parents = {path for path, parent in parents.items() if parent.exists}
        disks = _read_disks(root, diskstats, every)
        self._notice_still_disks(disks, parents)
        copied_at = None if booted is None else booted + clock
        return Sample(
            clock=clock,
            time=copied_at if root else time.time(),
            boot=boot,
            storages=storages,
            disks=disks,
            parents=parents,
            no_job_io=self.cgroups.why_no_job_io(parents),
            cpu_us=counters.parse_host_cpu_us(proc_stat),
            stalled_us=read_pressure(pressure, _HOST_PRESSURE),
            details={
                slot: self.cgroups.detail(slot, parent.jobs[slot].inode, self.only_for_ads)
                for parent in parents.values()
                for slot in (parent.jobs if detailed is None else detailed)
                if slot in parent.jobs
            },
            daemons=read_daemons(
                self.cgroups.mount, self._site.startd_cgroup, parents, self.parse_io_stat
            ),
            problems=(problem,) if problem else (),
            watched=self._watched,
            nfs=nfs,
            connections=connections,
        )

    def _notice_still_disks(self, disks: dict[str, Disk], parents: dict[str, Parent]) -> None:
        """Look again when a disk begins to stand still under jobs' I/O: its counts may be off."""
        (rows, sent), still = self._counts, set()
        self._counts = disks, {}
        for storage in self._storages:
            now = [(p.io or {}).get(number) for p in parents.values() for number in storage.counted]
            self._counts[1][storage.directory] = now
            is_still = all(disks.get(name) == rows.get(name) for name in storage.disks)
            if is_still and (
                storage.directory in self._still or now != sent.get(storage.directory)
            ):
                still.add(storage.directory)
        if still - self._still:
            self._seen = None
        self._still = still

    def _look_around(
        self, root: str, mountinfo: str | None, numbers: dict[str, str], answers: list[Answer]
    ) -> None:
        site = self._site
        mounts = parse_mountinfo(mountinfo)
        zfs_members = (lambda pool: []) if root else udev.zfs_members
        reads_nfs = site.reads_nfs and os.path.exists(f"{root}/proc/self/mountstats")
        self._finder = StorageFinder(
            mounts, Blocks(root, numbers), zfs_members, reads_nfs, site.volume_file
        )
        if reads_nfs and any(mount.type in NFS_TYPES for mount in mounts):
            from condor_io_hook.node.read import mountstats

            self._nfs = self._nfs or mountstats.NfsReader()
            self._nfs.follow(mounts)
        else:
            self._nfs = None
        self._filesystems = [self._finder.filesystem(answer.real_path) for answer in answers]
        names = [*self._slots, *site.execute_aliases, *(answer.real_path for answer in answers)]
        if self._names is None or self._named_after != names:  # it remembers what it has seen
            self._named_after, self._names = names, CgroupNames(site, names)
        of_cgroups = [mount for mount in mounts if mount.type.startswith("cgroup")]
        if self._cgroups_of != (root, of_cgroups, names):  # it keeps each job's file open
            self._cgroups_of = root, of_cgroups, names
            self.cgroups = JobCgroups(root, site, mounts, self._names)

    def _fault(self, at: int, root: str, answer: Answer, booted: int | None, clock: float) -> str:
        """Return why the filesystem of one directory cannot serve jobs, or ""."""
        (mount, ext4_device), ext4 = self._filesystems[at], self._ext4[at]
        stopped = ""
        if mount and ext4_device and not answer.problem:
            stopped = ext4.fault(root, ext4_device, mount, booted, clock)
        else:
            ext4.forget()
        self._probes[at].has_had_errors = ext4.count > 0
        if answer.fault or answer.problem or not mount:
            return answer.fault
        # A FUSE program reports whatever numbers it likes.
        no_inodes = answer.out_of_inodes and not mount.type.startswith("fuse")
        return fault_in_options(mount) or stopped or NO_INODES * no_inodes

    def _resolve(self, answers: list[Answer], faults: list[str]) -> None:
        site, finder = self._site, self._finder
        if site.volume_group != "":
            volumes = finder.of_job_volumes(
                site.execute, site.volume_group, site.volume_file, self._under_volumes
            )
            if volumes is None and site.volume_group:
                problem = f"the disks of volume group {site.volume_group} show with its first job"
                volumes = Storage(site.execute, per_job=True, problem=problem)
            if volumes:
                self._under_volumes = volumes.devices
                # The starter still makes each volume's mount point in an execute directory.
                others = (
                    f"works, but {d} {fault}" for d, fault in zip(self._slots, faults) if fault
                )
                self._storages = (volumes._replace(fault=faults[0] or next(others, "")),)
                return

        storages: list[Storage] = []
        for (directory, slots), answer, fault in zip(self._slots.items(), answers, faults):
            storage = finder.of_directory(directory, answer.real_path)
            if answer.problem:  # a missing directory must not pass for the disk of its parent
                storage = Storage(directory, problem=answer.problem)
            storage = storage._replace(slots=tuple(slots), fault=fault)
            _add(storages, storage)
        if len(storages) > MAX_DIRECTORIES:
            rest = storages[MAX_DIRECTORIES - 1 :]
            problem = (
                f"execute directories are on over {MAX_DIRECTORIES} filesystems, which is our limit"
            )
            beyond = tuple(slot for storage in rest for slot in storage.slots)
            storages[MAX_DIRECTORIES - 1 :] = [Storage(rest[0].directory, beyond, problem=problem)]
        self._storages = tuple(storages)


def _read_disks(root: str, diskstats: str | None, storages: tuple[Storage, ...]) -> dict[str, Disk]:
    rows = {layer.name for storage in storages for layer in storage.layers}
    mapped = [name for name in rows if name.startswith("dm-")]
    flags = (read_bytes(f"{root}/sys/class/block/{name}/dm/suspended", True) for name in mapped)
    suspended = {name for name, flag in zip(mapped, flags) if flag == b"1\n"}
    disks = counters.parse_diskstats(diskstats, rows)
    return {n: row._replace(suspended=True) if n in suspended else row for n, row in disks.items()}


def _add(storages: list[Storage], new: Storage) -> None:
    """Directories on one filesystem share their figures, and so one ad."""
    for index, known in enumerate(storages):
        is_same = known._replace(directory=new.directory, slots=new.slots) == new
        if is_same and (new.devices or new.nfs):
            storages[index] = known._replace(slots=known.slots + new.slots if index else ())
            return
    storages.append(new)
