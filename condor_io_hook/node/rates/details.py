"""What a job uses of the CPU, and what it waits for."""

import math
from typing import NamedTuple, Optional

from condor_io_hook.node.rates.averages import Averages
from condor_io_hook.node.rates.disks import part_of_time, pressure
from condor_io_hook.node.sample import Detail


class DetailFigures(NamedTuple):
    """Over a minute: the cores that a job uses, and the percent of the time that it waits."""

    cpus: Optional[float]
    io_pressure: Optional[float]
    cpu_pressure: Optional[float]
    memory_pressure: Optional[float]
    rereads: Optional[float] = None  # bytes a second, at its memory limit


def measure_detail(
    known: Averages, before: Optional[Detail], after: Optional[Detail], elapsed_s: float
) -> DetailFigures:
    unread = Detail(-1, None, {})
    old, new = before or unread, after or unread
    if old.inode != new.inode or (new.cpu_us or math.inf) < (old.cpu_us or 0):  # another job
        known.series, old = {}, old if old.inode == new.inode else unread
    latest = {"cpus": part_of_time(old.cpu_us, new.cpu_us, elapsed_s)}
    for key in "io some", "cpu some", "memory some":
        latest[key] = pressure(old.stalled_us.get(key), new.stalled_us.get(key), elapsed_s)
    reread = part_of_time(old.reread_bytes, new.reread_bytes, elapsed_s)
    latest["rereads"] = reread and reread * 1e6
    return DetailFigures(*(means[0] for means in known.add(latest, elapsed_s).values()))
