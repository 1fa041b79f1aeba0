"""Samples of a made-up node under a described load, without files."""

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor
from condor_io_hook.node.counts import Counts
from condor_io_hook.node.sample import Cgroup, Claim, Disk, Parent, Sample, Storage

STORAGE = Storage(
    "/e", filesystem="xfs", stack=("sda",), devices=("sda",), disks=("sda",),
    counted=("8:0",), permanent=("8:0",), per_job=True,
)  # fmt: skip
EPOCH = 1_700_000_000
WATCHING = Settings(protect="watch")


def slot(number):
    return f"slot1_{number}@node"


class Machine:
    """Turns rates into the kernel's counters, and runs the real model on them."""

    def __init__(self, settings=None):
        self.settings = settings or Settings()
        self.monitor, self.storage = Monitor(), STORAGE
        self.clock, self.inodes = 100.0, 1
        self.disk = [0.0] * 7
        self.jobs, self.claims, self.whole = {}, {}, [0.0] * 4
        self.in_flight = 0
        self.extra = {}
        self.states = []
        self.observe()

    def start(self, number, user="alice@node", **claim):
        self.inodes += 1
        self.jobs[slot(number)] = self.inodes, [0.0] * 4
        self.claims[slot(number)] = Claim(
            user, f"{self.inodes}.0", self.now, 1, "load", claimed=self.now
        )._replace(**claim)

    def end(self, number):
        del self.jobs[slot(number)], self.claims[slot(number)]

    @property
    def now(self):
        return int(EPOCH + self.clock)

    def advance(self, elapsed_s, jobs, latency_ms, outside=0, size=4096, writes=False):
        """`jobs` maps slot numbers to IOPS; a job that is not running yet is started."""
        column = int(writes)
        for number, iops in jobs.items():
            if slot(number) not in self.jobs:
                self.start(number)
            for counts in self.jobs[slot(number)][1], self.whole:
                counts[column] += iops * elapsed_s
                counts[column + 2] += iops * elapsed_s * size
        iops = sum(jobs.values()) + outside
        queue = iops * latency_ms / 1000
        self.disk[column] += iops * elapsed_s
        self.disk[column + 2] += iops * elapsed_s * size
        for index, part in (4, queue), (5, min(1, queue)), (6, queue):
            self.disk[index] += part * elapsed_s * 1000
        self.in_flight = round(queue)
        self.clock += elapsed_s

    def sample(self):
        def io(counts):
            return {"8:0": Counts(*map(int, counts))}

        jobs = {name: Cgroup(inode, io(counts)) for name, (inode, counts) in self.jobs.items()}
        parent = Parent(1, io(self.whole), 0, {"io some": 0}, jobs, {})
        disk = Disk(
            *(int(n) % 2**32 if i > 3 else int(n) for i, n in enumerate(self.disk)), self.in_flight
        )
        return Sample(
            self.clock, EPOCH + self.clock, "boot", (self.storage,), {"sda": disk},
            {"htcondor": parent}, "", 0, {"io some": 0}, claims=dict(self.claims),
            claims_until=self.now - 1, **self.extra,
        )  # fmt: skip

    def observe(self):
        self.report = self.monitor.step(self.sample(), self.settings)
        self.values = self.report.directories[0].values
        if self.report.has_rates and self.states[-1:] != [self.values["ExecuteIOState"]]:
            self.states.append(self.values["ExecuteIOState"])
        return self.values

    def run(self, seconds, jobs, latency_ms, **more):
        for _ in range(seconds // 10):
            self.advance(10, jobs, latency_ms, **more)
            self.observe()
        return self.values

    def hang(self, seconds):
        for _ in range(seconds // 10):
            self.clock, self.in_flight = self.clock + 10, 3
            self.observe()
        return self.values


def readers(count, total_iops):
    """Jobs that each keep one request in flight: the arguments for `Machine.run`."""
    return dict.fromkeys(range(1, count + 1), total_iops / count), 1000 * count / total_iops
