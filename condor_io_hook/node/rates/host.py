"""Pressure and CPU use, of all jobs together and of the whole machine."""

from __future__ import annotations

from typing import NamedTuple

from condor_io_hook.node.rates.averages import Averages, Means
from condor_io_hook.node.rates.disks import part_of_time, pressure
from condor_io_hook.node.sample import Detail, Parent, Sample

PRESSURE_KEYS = ("io some", "cpu some", "memory some", "io full", "memory full")


class HostFigures(NamedTuple):
    jobs_pressure: dict[str, Means]  # percent, by PRESSURE_KEYS
    host_pressure: dict[str, Means]
    job_cpus: Means
    other_cpus: Means


def measure_host(averages: Averages, before: Sample | None, after: Sample) -> HostFigures:
    elapsed_s = after.clock - before.clock if before else 0.0
    latest: dict[str, float | None] = {}
    for key in PRESSURE_KEYS:
        latest[f"jobs {key}"] = before and jobs_pressure(before, after, key)
        latest[f"host {key}"] = before and pressure(
            before.stalled_us.get(key), after.stalled_us.get(key), elapsed_s
        )
    jobs = latest["job cpus"] = before and job_cpus(before, after)
    host = before and part_of_time(before.cpu_us, after.cpu_us, elapsed_s)
    latest["other cpus"] = None if jobs is None or host is None else max(0.0, host - jobs)
    means = averages.add(latest, elapsed_s)
    of_jobs, of_host = ({k: means[f"{who} {k}"] for k in PRESSURE_KEYS} for who in ("jobs", "host"))
    return HostFigures(of_jobs, of_host, means["job cpus"], means["other cpus"])


def _pairs(before: Sample, after: Sample) -> list[tuple[Parent | None, Parent]]:
    """Pair each parent that exists with its past; None where it was made in between."""
    pairs = [
        (old if old.exists and old.inode == new.inode else None, new)
        for path, new in after.parents.items()
        if new.exists and not new.shared and (old := before.parents.get(path))
    ]
    # In a parent that other programs share, each container stands for itself.
    for path, parent in after.parents.items():
        earlier = before.parents[path].containers if path in before.parents else {}
        for slot, now in parent.containers.items():
            then = earlier.get(slot)
            if then and then.inode == now.inode:
                pairs.append((_alone(then), _alone(now)))
            elif slot not in parent.found_late:
                pairs.append((None, _alone(now)))
    return pairs


def _alone(container: Detail) -> Parent:
    return Parent(container.inode, None, container.cpu_us or 0, container.stalled_us, {}, {})


def _parents_known(before: Sample, after: Sample) -> bool:
    existing = [path for path, p in after.parents.items() if p.exists and not p.shared]
    if after.unmeasured and not after.jobs:
        return False
    return bool(after.parents) and all(path in before.parents for path in existing)


def jobs_pressure(before: Sample, after: Sample, key: str) -> float | None:
    """Pressures of several parents do not add up, so the worst one stands for all."""
    pairs = _pairs(before, after)
    if not _parents_known(before, after):
        return None
    if not pairs:  # no job has run yet: nothing waits, if the kernel measures waiting at all
        return 0.0 if key in after.stalled_us and not after.no_job_io else None
    elapsed_s = after.clock - before.clock
    values = [
        pressure(old.stalled_us.get(key) if old else 0, new.stalled_us.get(key), elapsed_s)
        for old, new in pairs
    ]
    return max((value for value in values if value is not None), default=None)


def job_cpus(before: Sample, after: Sample) -> float | None:
    if not _parents_known(before, after):
        return None
    elapsed_s = after.clock - before.clock
    total = 0.0
    for old, new in _pairs(before, after):
        cores = part_of_time(old.cpu_us if old else 0, new.cpu_us, elapsed_s)
        if cores is None:
            return None
        for name, other in new.others.items():
            was = old.others.get(name) if old else None
            used_us = was.cpu_us if was and was.inode == other.inode else 0
            cores -= part_of_time(used_us, other.cpu_us, elapsed_s) or 0.0
        total += max(0.0, cores)
    return total
