"""How much of each layer's load comes down from our filesystem, and how much from elsewhere.

A layer may send down more than it gets, such as parity, mirrors and metadata. That belongs to
whoever sent the request. Only what a device has beyond the most that the layers above it can have
sent comes from elsewhere: from another volume or partition, or from a scrub.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from condor_io_hook.node.counts import IDLE, Rate, sum_of_rates, weighted_iops
from condor_io_hook.node.rates.disks import DiskRate
from condor_io_hook.node.sample import Layer

LEAST_CHUNK = 64 << 10  # a stripe splits a large request into pieces of at least this size


def load_of(rates: Iterable[DiskRate | None]) -> Rate:
    return sum_of_rates([rate.load for rate in rates if rate])


def own_parts(layers: Sequence[Layer], rates: Mapping[str, DiskRate | None]) -> dict[str, float]:
    """Return for each layer the part of its load, from 0 to 1, that is our filesystem's."""
    above: dict[str, list[Layer]] = {}
    for layer in layers:
        for name in layer.below:
            above.setdefault(name, []).append(layer)
    parts: dict[str, float] = {}
    loads: dict[str, Rate] = {}
    known: dict[tuple[Layer, ...], tuple[float, Rate]] = {}  # the members of an array share one
    for name, *_ in layers:
        rate, uppers = rates.get(name), tuple(above.get(name, ()))
        parts[name], loads[name] = 1.0, rate.load if rate else IDLE
        if uppers:
            if uppers not in known:
                known[uppers] = _step_down(uppers, rates, parts, loads)
            parts[name], fair_share = known[uppers]
            if not any(loads[name]):  # some kernels count nothing on a partition or a volume
                loads[name] = fair_share
    return parts


def _step_down(
    uppers: tuple[Layer, ...], rates: Mapping[str, DiskRate | None], parts: dict[str, float],
    loads: dict[str, Rate],
) -> tuple[float, Rate]:  # fmt: skip
    """Return our part of the devices under these layers, and what each can have got at most."""
    sent = [loads.get(upper.name) or load_of([rates.get(upper.name)]) for upper in uppers]
    weights = [load.weighted for load in sent]
    ours = sum(weight * parts.get(upper.name, 1) for weight, upper in zip(weights, uppers))
    part = ours / sum(weights) if ours else 0.0
    reads, writes, read_bytes, write_bytes = sum_of_rates(sent)
    copies = max(upper.copies for upper in uppers)
    writes, write_bytes = writes * copies, write_bytes * copies
    below = {name for upper in uppers for name in upper.below}
    found = load_of(map(rates.get, below))
    more_bytes = max(0.0, found.bandwidth - read_bytes - write_bytes)
    more = found.iops - reads - writes
    if more > 0 and more_bytes:  # split requests alone bring no more bytes
        pieces = (read_bytes + write_bytes) / LEAST_CHUNK * (len(below) > 1)
        more = max(more - pieces, min(more, more_bytes / LEAST_CHUNK))
        part *= 1 - weighted_iops(more, more_bytes) / found.weighted
    elif more_bytes and copies == 1:  # our small requests were merged, and others' are large
        part *= 1 - weighted_iops(0, more_bytes) / found.weighted
    count = len(below)
    return part, Rate(reads / count, writes / count, read_bytes / count, write_bytes / count)
