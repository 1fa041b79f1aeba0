"""The real governor's planning, on a modelled node. It samples for itself."""

import math

from condor_io_hook.governor import io_max
from condor_io_hook.governor.plan import Planner
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.sample import Governed


class Governor:
    def __init__(self, hook):
        self._hook, self._monitor, self._planner = hook, NodeMonitor(), Planner()
        self._limits = {}

    def step(self):
        hook = self._hook
        report = self._monitor.step(hook.sample(), hook.settings)
        limits = tuple(self._planner.plan(report, self._monitor, hook.settings))
        hook.extra = {"governed": Governed(hook.clock, limits, tuple(self._planner.throttled), "")}
        self._limits = {limit.target: limit.value for limit in limits}

    def forget(self, slot):
        """A limit goes with its job's cgroup."""
        self._limits.pop(slot, None)

    def most_reads(self, slot, size):
        """Return the requests a second that the kernel grants."""
        if slot not in self._limits:
            return math.inf
        values = dict(word.split("=") for word in self._limits[slot].split())
        iops = io_max.granted(int(values["riops"]), io_max.SLICES_PER_S)
        return min(iops, int(values["rbps"]) / size)
