"""The real monitor and writer, fed with a modelled node's counters."""

from benchmarks.model.disks import LARGE
from condor_io_hook.node import sample
from condor_io_hook.node.publish.ads import AdWriter
from tests.loads import EPOCH, STORAGE, Machine, slot
from tests.startd import untagged_ads

STATED = {"expected_iops": "ExpectedIOPS", "expected_bandwidth": "ExpectedIOBandwidth"}


def measured(disk):
    """Return what the command measure would find."""
    bandwidth = 16_000 * LARGE / disk.latency_ms(16, LARGE)
    return sample.Measured(
        EPOCH, disk.latency_ms(1), disk.best_iops, disk.latency_ms(1, LARGE), bandwidth
    )


class Hook(Machine):
    def __init__(self, settings, disk, cores, known):
        self.writer = AdWriter(settings, under_startd=True)
        self.lines = {}  # of the untagged ads, by name. The startd keeps one that is left out.
        layer = sample.Layer("sda", identity="scratch", rotational=disk.alone_ms > 4)
        self._facts = {
            "cpus": {"1": cores},
            "storages": (STORAGE._replace(layers=(layer,)),),
            "measured": {layer.identity: measured(disk)} if known else {},
        }
        super().__init__(settings)
        self.run(10, {}, 0)

    def sample(self):
        return super().sample()._replace(**self._facts)

    def observe(self):
        values = super().observe()
        self.output = self.writer.format(self.report)
        for ad, update in untagged_ads(self.output):
            self.asks_for_update = update
            self.lines = {**self.lines, **{line.partition(" ")[0]: line for line in ad.split("\n")}}
        return values

    def begin(self, number, queue, claimed):
        """Return the counters of the new job's cgroup."""
        attributes = queue.attributes
        self.start(number, f"{queue.user.name}@node")
        stated = {
            field: float(attributes[name])
            for field, name in STATED.items()
            if type(attributes.get(name)) in (int, float)
        }
        self.claims[slot(number)] = self.claims[slot(number)]._replace(
            cpus=queue.cores,
            tagged=attributes.get("UsingLotsOfDiskIOPS") is True,
            claimed=claimed,
            **stated,
        )
        return self.jobs[slot(number)][1]

    def count(self, counters, requests, size, wait_s):
        """Charge reads to the disk, and those of a job also to its cgroup and their parent."""
        for counts in (counters, self.whole, self.disk) if counters else (self.disk,):
            counts[0] += requests
            counts[2] += requests * size
        self.disk[4] += 1000 * wait_s
        self.disk[6] += 1000 * wait_s

    def count_busy(self, seconds):
        self.disk[5] += 1000 * seconds
