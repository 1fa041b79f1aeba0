"""What is known of the disks themselves."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, Finding
from condor_io_hook.node.health.disk import NOTABLE_DECLINE
from condor_io_hook.node.report import DirectoryReport
from condor_io_hook.node.sample import Measured


def knowledge(directory: DirectoryReport, measured: dict[str, Measured]) -> Iterator[Finding]:
    device = directory.device
    disks = [layer for layer in directory.storage.layers if not layer.below]
    if nameless := [disk.name for disk in disks if not disk.identity]:
        text = (
            f"{', '.join(nameless)}: with no WWID, serial number or UUID, a disk is not yet known "
            "after each reboot"
        )
        fix = "give the virtual disk a serial number of its own, and let udev run on this node"
        yield Finding(NOTE, "disk", text, fix)
    unmeasured = ", ".join(
        disk.name
        for disk in disks
        if disk.identity and not measured.get(disk.identity, Measured(0)).read_ms
    )
    if unmeasured:
        missed = "a decline" if device.best_ms else "an overload or a decline"
        text = f"{unmeasured} is not yet known by measurement, so {missed} can go unnoticed"
        fix = "as root, while the disk is idle: condor-io-hook measure"
        if directory.settings.measure:
            fix = f"wait until it is idle; journalctl -t condor-io-measure has each try. Or {fix}"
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
