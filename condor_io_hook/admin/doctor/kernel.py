"""The device, the cgroups, the accounting and PSI."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

import psutil

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.admin.doctor.shared import server_fix
from condor_io_hook.common.files import read, read_line
from condor_io_hook.common.text import short
from condor_io_hook.condor.site import Site
from condor_io_hook.node.health.states import OVERLOADED, STALLED
from condor_io_hook.node.publish.sentences import reason
from condor_io_hook.node.read.ext4 import STOPPED
from condor_io_hook.node.read.sampler import NO_INODES
from condor_io_hook.node.report import DirectoryReport
from condor_io_hook.node.sample import Sample

_STATE_FIXES = {
    OVERLOADED: "see who causes it with: condor-io-hook top",
    STALLED: "read dmesg for the disk's or the filesystem's errors, and drain the node for repair",
}
_FAULT_FIXES = {
    NO_INODES: "find the many small files with du --inodes -x, and remove them",
    STOPPED: "drain the node, unmount the filesystem, and run e2fsck",
}
_TRANSFER_LIMITS = (
    "on the access point, lower MAX_CONCURRENT_UPLOADS (jobs' input) or MAX_CONCURRENT_DOWNLOADS "
    "(their output), or set FILE_TRANSFER_DISK_LOAD_THROTTLE; here, IO_HOOK_ADMIT slows new starts"
)


def _state_fix(directory: DirectoryReport) -> str:
    storage, state = directory.storage, directory.state
    if storage.fault in _FAULT_FIXES:
        return _FAULT_FIXES[storage.fault]
    if directory.server and directory.server.state in _STATE_FIXES:
        return server_fix(directory.server)
    if state == STALLED and any("-tpool" in label for label in storage.stack):
        return f"see with lvs whether the thin pool is full; otherwise {_STATE_FIXES[state]}"
    if state == OVERLOADED and directory.cause.daemons_cause_it:
        return _TRANSFER_LIMITS
    return _STATE_FIXES.get(state, "")


def device(directory: DirectoryReport) -> Iterator[Finding]:
    storage, state = directory.storage, directory.state
    if storage.stack:
        stack = " > ".join((storage.filesystem, *storage.stack))
        yield Finding(OK, "device", f"{storage.directory} is on {stack}")
    if storage.problem:
        fix = "put EXECUTE on a local ext4, xfs or btrfs filesystem to get every figure"
        if not storage.filesystem:
            fix = "check that the directory or volume group exists, and that condor may enter it"
        has_figures = storage.stack or storage.per_job or storage.nfs
        yield Finding(NOTE if has_figures else PROBLEM, "device", storage.problem, fix)
    for disk in directory.interval.uncounting:
        text = f"{disk} keeps no counts, so its load and its state are unknown"
        fix = (
            f"echo 1 > /sys/block/{disk}/queue/iostats, and remove the udev rule that sets it to 0"
        )
        yield Finding(PROBLEM, "device", text, fix)
    if directory.interval.misses_ended_jobs:
        text = "this kernel loses the counts of ended jobs, so the load of short ones is unknown"
        yield Finding(
            PROBLEM, "accounting", text, "update the kernel: Linux has the fix from 6.9.4 on"
        )
    if storage.stack or storage.fault or storage.nfs:
        level = PROBLEM if state in _STATE_FIXES else OK
        yield Finding(level, "state", f"{state}: {reason(directory)}", _state_fix(directory))
    if storage.stack and state != STALLED:
        space = psutil.disk_usage(storage.directory)
        if space.percent >= 98:
            text = f"{storage.directory} is full: {short(space.free, 'B')} are free"
            yield Finding(PROBLEM, "space", text, "free space there, or set RESERVED_DISK")


def cgroups(sample: Sample, site: Site, version: int, job_starts: list[int]) -> Iterator[Finding]:
    found = len(sample.jobs)
    # The startd answers after the sample, and a busy one has started more jobs by then.
    jobs_running = sum(start < int(sample.time or 0) for start in job_starts)
    jobs_running -= len(sample.transferring or ()) + len(sample.unmeasured)
    if not site.cgroup_bases:
        fix = "set BASE_CGROUP = htcondor and run condor_reconfig; jobs that start after it count"
        yield Finding(PROBLEM, "cgroups", sample.no_job_io, fix)
    elif version == 1:
        fix = "boot with systemd.unified_cgroup_hierarchy=1 to get figures for each job"
        yield Finding(NOTE, "cgroups", sample.no_job_io, fix)
    elif sample.no_job_io:
        fix = (
            "start HTCondor as root with /sys/fs/cgroup writable, give its systemd unit "
            "Delegate=true, and boot without cgroup_disable=io"
        )
        yield Finding(PROBLEM, "accounting", sample.no_job_io, fix)
    elif jobs_running > 0 and not found:
        text = f"{jobs_running} jobs run, but none has a cgroup in {' or '.join(sample.parents)}"
        fix = "look for cgroup errors in the StarterLog"
        yield Finding(PROBLEM, "cgroups", text, fix)
    elif paths := [path for path, parent in sample.parents.items() if parent.exists]:
        yield Finding(OK, "cgroups", f"{found} jobs in {', '.join(paths)}, with I/O accounting")
    else:
        yield Finding(OK, "cgroups", "cgroup v2 has the io controller; no job has run yet")


def pressure(sample: Sample) -> Iterator[Finding]:
    if sample.stalled_us:
        yield Finding(OK, "psi", "the kernel measures pressure")
        return
    build = read(f"/boot/config-{os.uname().release}")
    fix = (
        "add psi=1 to the kernel's command line and reboot (EL9: grubby --update-kernel=ALL "
        "--args=psi=1; Debian: GRUB_CMDLINE_LINUX in /etc/default/grub, then update-grub)"
    )
    if switch := re.search(r"(?<!\S)psi=(0|n\w*|off)(?!\S)", read_line("/proc/cmdline")):
        text, fix = f"the node was booted with {switch[0]}", f"remove {switch[0]}, {fix}"
    elif build and "CONFIG_PSI=y" not in build:
        text, fix = "this kernel is built without PSI", "use a kernel with CONFIG_PSI=y"
    else:
        text = "PSI is off, as it is by default on EL9"
    yield Finding(
        NOTE, "psi", f"there are no pressure figures, which no defence needs: {text}", fix
    )
