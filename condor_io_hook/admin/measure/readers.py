"""One reader for each disk, all at the same time."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from condor_io_hook.admin.measure import course
from condor_io_hook.admin.measure.course import Result
from condor_io_hook.common.children import Child, Late, ask_once
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.threads import Worker
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.sample import Layer

READING_S = 13.0
NO_ANSWER = Result.nothing("it does not answer")


def measure(disks: list[Layer], layers: Iterable[Layer], blocks: Blocks) -> dict[str, Result]:
    """A path to a disk is read through its multipath device: a passive one must be left alone."""
    several = (
        each for each in layers if blocks.attribute(each.name, "dm/uuid").startswith("mpath")
    )
    through = {path: layer.name for layer in several for path in layer.below}  # guard: {}
    devices = {through.get(disk.name, disk.name): bool(disk.rotational) for disk in disks}
    workers = {name: Worker[Result]() for name in devices}
    for name, worker in workers.items():
        worker.begin(functools.partial(_read, name, blocks.number(name), devices[name]))
    found = {name: worker.result(READING_S + 1) or NO_ANSWER for name, worker in workers.items()}
    return {
        disk.name: _of_a_path(found[through[disk.name]])
        if disk.name in through
        else found[disk.name]
        for disk in disks
    }


def _of_a_path(whole: Result) -> Result:
    latencies = {name: ms for name, ms in whole.figures.items() if name.endswith("_ms")}
    shared = dict.fromkeys(whole.figures.keys() - latencies, "it is one path of several")
    return Result(latencies, {**whole.unknown, **shared})


def _read(*order: object) -> Result:
    timeout_s = READING_S  # guard: None
    try:
        return Result(*ask_once(Child(course.__name__, "its reader"), *order, timeout_s=timeout_s))
    except Late:
        return NO_ANSWER
    except Problem as error:
        return Result.nothing(str(error))
