"""What a storage's disk is and can do, for those who compare it with others."""

from typing import NamedTuple, Optional

from condor_io_hook.node.health.knowledge import SMALL, scaled
from condor_io_hook.node.sample import Known, Storage


class Device(NamedTuple):
    """Of the disk that is slowest at small reads. None is unknown."""

    name: str = ""
    model: str = ""
    best_ms: Optional[float] = None  # for one small read alone, as it once was
    decline: Optional[float] = None  # how many times longer that takes by now
    overloaded_percent: Optional[float] = None  # of the whole storage, over about a day


def slowest_disk(storage: Storage, known: dict[str, Known]) -> Device:
    devices = []
    for layer in (layer for layer in storage.known_layers if layer.name in storage.disks):
        device = Device(layer.name, layer.model)
        if best := known.get(layer.name, Known()).small_read:
            best_ms = scaled(best.record_ms, best.size, SMALL)
            device = device._replace(best_ms=best_ms, decline=best.decline)
        devices.append(device)
    return max(devices, key=lambda d: (d.best_ms or 0) * (d.decline or 1), default=Device())
