"""Which devices behind the execute directories are measured, and in which order."""

from __future__ import annotations

import functools
import time
from collections.abc import Container, Sequence

from condor_io_hook.admin.measure import course
from condor_io_hook.admin.measure.course import Order, Result
from condor_io_hook.common.children import Child, Late, ask_once
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.threads import Worker
from condor_io_hook.node.read.blocks import MORE_REQUESTS, Blocks
from condor_io_hook.node.sample import Layer, Storage

LEAST_S = 3.0
GRACE_S = 0.5
_NO_ANSWER = "it does not answer"
DISKS_SHARE = 0.55  # of the time, where a volume comes after them
QUICKER_THAN_ITS_DISKS = 0.75


def _adds_its_own(layer: Layer, blocks: Blocks) -> bool:
    """Partitions, md arrays and plain logical volumes only pass a read on."""
    if layer.name.startswith("dm-") and not blocks.attribute(layer.name, "dm/uuid").startswith(
        "LVM-"
    ):
        return True
    return layer.copies == MORE_REQUESTS and not layer.name.startswith("md")


def _kinds(storage: Storage, blocks: Blocks) -> set[str]:
    """Return such as "CRYPT" and "mpath"."""
    return {blocks.attribute(layer.name, "dm/uuid").partition("-")[0] for layer in storage.layers}


def measure(
    storages: Sequence[Storage], wanted: Container[str], blocks: Blocks, deadline: float
) -> dict[str, Result]:
    """Measure the `wanted` disks, all at once, and then the volumes on them."""
    disks: dict[str, Order] = {}
    volumes: dict[str, Storage] = {}
    for storage in storages:
        are_paths = "mpath" in _kinds(storage, blocks)
        for layer in storage.layers:
            if (name := layer.name) in wanted:
                disks[name] = Order(
                    name, blocks.number(name), [], bool(layer.rotational), are_paths
                )
        on_top = [top for top in storage.layers if top.name in storage.devices and top.identity]
        adds = any(_adds_its_own(layer, blocks) for layer in storage.layers)
        if adds and all(disk in wanted for disk in storage.disks):
            volumes.update((top.name, storage) for top in on_top if top.below)
    now = time.monotonic()
    results = _at_once(disks, now + (deadline - now) * (DISKS_SHARE if volumes else 1))
    orders: dict[str, Order] = {}
    for name, storage in volumes.items():
        taken = {disk for order in orders.values() for disk in order.disks}
        if why := _obstacle(storage, [results[disk] for disk in storage.disks], blocks):
            results[name] = Result.nothing(why)
        elif taken & set(storage.disks):
            results[name] = Result.nothing("another volume on its disks has taken the time")
        else:
            orders[name] = Order(name, blocks.number(name), list(storage.disks), False, False)
    for name, result in _at_once(orders, deadline).items():
        quickest_ms = min(results[disk].figures["read_ms"] for disk in orders[name].disks)
        read_ms = result.figures.get("read_ms", quickest_ms)
        if read_ms < QUICKER_THAN_ITS_DISKS * quickest_ms:  # guard
            result = Result.nothing("a cache answers: it is quicker than its disks")
        results[name] = result
    return results


def _obstacle(storage: Storage, of_disks: list[Result], blocks: Blocks) -> str:
    if not all(result.figures for result in of_disks):
        return "a disk below it could not be measured"
    if "CRYPT" in _kinds(storage, blocks) and not all(result.is_full for result in of_disks):
        return "it is encrypted, so blocks that were never written look like data"
    return ""


def _at_once(orders: dict[str, Order], deadline: float) -> dict[str, Result]:
    if deadline - time.monotonic() < LEAST_S:
        return dict.fromkeys(orders, Result.nothing("too little time was left for it"))
    workers = {name: Worker[Result]() for name in orders}
    for name, order in orders.items():
        workers[name].begin(functools.partial(_read, order._replace(deadline=deadline)))
    return {
        name: worker.result(deadline + GRACE_S - time.monotonic()) or Result.nothing(_NO_ANSWER)
        for name, worker in workers.items()
    }


def _read(order: Order) -> Result:
    timeout_s = order.deadline - time.monotonic()  # guard: None
    try:
        return Result(*ask_once(Child(course.__name__, "its reader"), *order, timeout_s=timeout_s))
    except Late:
        return Result.nothing(_NO_ANSWER)
    except Problem as error:
        return Result.nothing(str(error))
