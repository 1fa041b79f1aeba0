"""A made-up node whose jobs obey the planner's limits."""

import math
import statistics

from benchmarks.simulation import TEST_NODE
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.governor.plan import Planner
from condor_io_hook.node.sample import Governed
from tests.loads import Machine, slot

STEP_S = 4


class GovernedNode(Machine):
    """Jobs that each keep one request in flight, unless io.max holds them back."""

    def __init__(self, disk=TEST_NODE, **settings):
        super().__init__(Settings(**settings))
        self.model, self.planner, self.limits, self.log = disk, Planner(), [], []
        self.depths = {}  # of the jobs that keep more than one in flight
        self.slices_per_s, self.size = 10, 4096

    def cap(self, number):
        values = [limit.value for limit in self.limits if limit[1:3] == (slot(number), "io.max")]
        if not values:
            return 10**9
        read_bytes, _, iops, _ = (int(word.partition("=")[2]) for word in values[0].split())
        step = self.slices_per_s
        granted = iops if iops < 10 else iops // step * step or step / math.ceil(step / iops)
        return min(granted, read_bytes / self.size)

    def play(self, seconds, demands):
        """`demands` are the most IOPS that each job wants."""
        for _ in range(seconds // STEP_S):
            most = {number: min(demand, self.cap(number)) for number, demand in demands.items()}
            low, high = self.model.alone_ms, 10**5
            for _ in range(40):  # the latency at which the disk and the jobs agree
                latency_ms = (low * high) ** 0.5
                rates = {
                    number: min(iops, 1000 * self.depths.get(number, 1) / latency_ms)
                    for number, iops in most.items()
                }
                agreed = self.model.latency_ms(sum(rates.values()) * latency_ms / 1000)
                low, high = (latency_ms, high) if agreed > latency_ms else (low, latency_ms)
            self.advance(STEP_S, rates, latency_ms, size=self.size)
            self.observe()
            self.limits = self.planner.plan(self.report, self.monitor, self.settings)
            status = Governed(self.clock, tuple(self.limits), tuple(self.planner.throttled), "")
            self.extra = {"governed": status}
            self.log.append((latency_ms, sum(rates.values())))

    def lately(self, seconds):
        """Return the median latency and the mean IOPS."""
        latencies, iops = zip(*self.log[-seconds // STEP_S :])
        return statistics.median(latencies), statistics.mean(iops)


def greedy(count):
    return dict.fromkeys(range(1, count + 1), 10**9)
