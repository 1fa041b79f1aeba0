"""What is known of the disks themselves."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, Finding
from condor_io_hook.node.publish.sentences import NOTABLE_DECLINE
from condor_io_hook.node.report import DirectoryReport
from condor_io_hook.node.sample import Known


def knowledge(directory: DirectoryReport, known: dict[str, Known]) -> Iterator[Finding]:
    device = directory.device
    disks = [layer for layer in directory.storage.layers if not layer.below]
    if nameless := [disk.name for disk in disks if not disk.identity]:
        text = (
            f"{', '.join(nameless)}: with no WWID, serial number or UUID, a disk is not yet known "
            "after each reboot"
        )
        fix = "give the virtual disk a serial number of its own, and let udev run on this node"
        yield Finding(NOTE, "disk", text, fix)
    unknown = [
        disk.name
        for disk in disks
        if disk.identity and not known.get(disk.identity, Known()).small_read
    ]
    if unknown:
        text = (
            f"the best latency of {', '.join(unknown)} is not yet known, so an overload can go "
            "unnoticed until the hook has seen a light load"
        )
        fix = "as root, while the disk is idle: condor-io-hook measure"
        yield Finding(NOTE, "disk", text, fix)
    if device.best_ms is None:
        return
    text = f"{device.name} reads a small block in {device.best_ms:.3g} ms at best"
    if device.decline and device.decline >= NOTABLE_DECLINE:
        fix = (
            "look for the cause with smartctl and dmesg, and replace a failing disk. If this speed "
            "is its new normal, run as root: condor-io-hook measure --accept"
        )
        yield Finding(
            NOTE, "disk", f"{text}, but by now takes {device.decline:.1f} times that", fix
        )
    else:
        yield Finding(OK, "disk", text)
