"""How full one device is: the requests in flight, divided by those that it serves at once."""

from typing import Optional

from condor_io_hook.node.health.disk import DiskLoad
from condor_io_hook.node.health.knowledge import OVERLOAD_SLOWDOWN, as_measured
from condor_io_hook.node.health.learning import FULL_SLOWDOWN, LIGHT_QUEUE
from condor_io_hook.node.rates.disks import DiskRate
from condor_io_hook.node.sample import Layer, Measured

HUNG = 10.0  # a device that hangs serves none, so it is at least so many times too full
REORDERING = 2.5  # one head gets up to so much more done by sorting a long queue


def fullness(
    disk: DiskLoad, rate: DiskRate, layer: Layer, measured: Optional[Measured]
) -> Optional[float]:
    """Of the latest interval. None while a queue may be a full disk's, or an array's half."""
    now, known = disk.latest, disk.learner.known
    if rate.hung:
        return max(HUNG, rate.in_flight / known.at_once)
    if not now.queue:
        return 0.0
    at_once = (as_measured(measured) if measured and measured.iops else known).at_once
    has_one_head = layer.rotational and known.was_full and at_once < REORDERING
    in_flight = max(1.0, 100 * now.queue / (now.busy or 100))  # while there are any
    slowdown = now.slowdown
    if slowdown is None and now.likely_slowdown >= OVERLOAD_SLOWDOWN and not known.was_full:
        slowdown = now.likely_slowdown
    if slowdown is None:
        if not known.was_full and now.queue > LIGHT_QUEUE * at_once:
            return None
    elif (served := in_flight / slowdown) > REORDERING * at_once or not known.was_full:
        # A cache takes these, or the device has yet to show its limit.
        at_once = served if slowdown >= FULL_SLOWDOWN else max(at_once, served)
    elif slowdown >= FULL_SLOWDOWN:  # it serves fewer of these than of small reads
        at_once = min(at_once, served)
    # One large request can take all the speed of a device that serves many small ones.
    by_bytes = rate.bandwidth / measured.bandwidth if measured and measured.bandwidth else 0.0
    by_time = now.busy / 100 if has_one_head else 0.0  # it has none to spare while it seeks
    return min(now.queue, max(now.queue / at_once, by_bytes * (slowdown or 1.0), by_time))
