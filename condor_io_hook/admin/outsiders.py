"""The processes outside HTCondor that compete with its jobs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from condor_io_hook.common.files import read


class Outsider(NamedTuple):
    pid: int
    user: str
    name: str
    cpus: float
    bandwidth: float | None  # on any disk; only root may see other users'


class Outsiders:
    """Rates between one call of `heaviest` and the next."""

    def __init__(self) -> None:
        self._last: dict[psutil.Process, tuple[float, int | None]] = {}
        self._clock = time.monotonic()

    def heaviest(self, parents: Iterable[str], most: int) -> list[Outsider]:
        """`parents` are the cgroups that hold jobs."""
        markers = [f":/{path}{end}" for path in parents for end in "/\n"]
        last, self._last = self._last, {}
        then, self._clock = self._clock, time.monotonic()
        elapsed_s = self._clock - then
        found = []
        for process in psutil.process_iter(["name", "username", "cpu_times", "io_counters"]):
            cpu, io = process.info["cpu_times"], process.info["io_counters"]
            name = process.info["name"] or ""
            if cpu is None or name.startswith("condor_") or process.pid == os.getpid():
                continue
            now = self._last[process] = cpu.user + cpu.system, io and io.read_bytes + io.write_bytes
            before = last.get(process, now)
            if now == before:
                continue
            cgroups = read(f"/proc/{process.pid}/cgroup") or ""
            if not any(marker in cgroups for marker in markers):
                moved = (
                    None
                    if now[1] is None or before[1] is None
                    else (now[1] - before[1]) / elapsed_s
                )
                cpus = (now[0] - before[0]) / elapsed_s
                found.append(
                    Outsider(process.pid, process.info["username"] or "", name, cpus, moved)
                )
        # A core weighs as much as a megabyte a second: a disk's troubles come first here.
        return sorted(found, key=lambda p: -(p.cpus + (p.bandwidth or 0) / 1e6))[:most]
