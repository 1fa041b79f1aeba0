"""A made-up node with a stack of devices, each of whose counters is set by what it does."""

from typing import NamedTuple

from condor_io_hook.hook import Monitor
from condor_io_hook.node.sample import Cgroup, Claim, Disk, Layer, Parent, Sample, Storage
from tests.loads import EPOCH, WATCHING, slot


class IO(NamedTuple):
    """Requests of one kind: "reads", "writes", "discards" or "flushes"."""

    per_s: float
    ms: float = 0.0
    kind: str = "reads"
    size: float = 4096


class Does(NamedTuple):
    """For a device whose other counters do not follow from its requests."""

    requests: list
    busy: float = None
    in_flight: int = None
    suspended: bool = False


class StackNode:
    def __init__(self, *layers, timed_apart=True):
        """Without `timed_apart`, the counters are those of a recording of release 1.1.0."""
        layers = layers or (Layer("sda"),)
        self.storage = Storage(
            "/e", (), "xfs", tuple(layer.name for layer in layers), (layers[0].name,),
            tuple(layer.name for layer in layers if not layer.below), ("8:0",), ("8:0",),
            per_job=True, layers=layers,
        )  # fmt: skip
        self.counters = {layer.name: dict.fromkeys(Disk._fields, 0.0) for layer in layers}
        self.jobs, self.timed_apart = {}, timed_apart
        self.monitor, self.clock, self.states = Monitor(), 100.0, []
        self.boot, self.extra = "boot", {}
        self.observe()

    def reboot(self):
        """As the hook does, take up what was known of the devices."""
        self.extra["remembered"] = self.monitor.known_devices()
        self.counters = {name: dict.fromkeys(Disk._fields, 0.0) for name in self.counters}
        self.monitor, self.clock, self.states, self.jobs = Monitor(), 100.0, [], {}
        self.boot += "+"
        self.observe()

    def run(self, seconds, jobs=(), **devices):
        """`jobs` maps slot numbers to what they send. Each device gets a list of IO, or a Does."""
        for _ in range(seconds // 10):
            self.advance(10, dict(jobs), devices)
            self.observe()
        return self.values

    def share(self, seconds, jobs, *requests):
        """So many equal jobs send these requests to the only disk."""
        each = [io._replace(per_s=io.per_s / jobs) for io in requests]
        return self.run(seconds, dict.fromkeys(range(1, jobs + 1), each), sda=list(requests))

    def advance(self, elapsed_s, jobs, devices):
        self.clock += elapsed_s
        for number, requests in jobs.items():
            counts = self.jobs.setdefault(number, [0.0] * 4)
            for io in (io for io in requests if io.kind in ("reads", "writes")):
                counts[io.kind == "writes"] += io.per_s * elapsed_s
                counts[2 + (io.kind == "writes")] += io.per_s * io.size * elapsed_s
        for name, counters in self.counters.items():
            does = devices.get(name.replace("-", "_"), [])
            does = does if isinstance(does, Does) else Does(does)
            queue = sum(io.per_s * io.ms for io in does.requests) / 1000
            for io in does.requests:
                count, ms = io.per_s * elapsed_s, io.per_s * elapsed_s * io.ms
                added = {
                    "reads": {"read_bytes": count * io.size, "wait_ms": ms},
                    "writes": {"write_bytes": count * io.size, "wait_ms": ms, "write_wait_ms": ms},
                    "discards": {"others": count, "discard_ms": ms},
                    "flushes": {"others": count, "flush_ms": ms},
                }[io.kind]
                for field, amount in {io.kind: count, **added}.items():
                    counters[field] += amount
            counters["queue_ms"] += queue * elapsed_s * 1000
            counters["busy_ms"] += (
                (min(1, queue) if does.busy is None else does.busy) * elapsed_s * 1000
            )
            counters["in_flight"] = round(queue) if does.in_flight is None else does.in_flight
            counters["suspended"] = does.suspended

    def _disk(self, counters):
        numbers = {n: int(v) % 2**32 if n.endswith("_ms") else int(v) for n, v in counters.items()}
        disk = Disk(**{**numbers, "suspended": bool(numbers["suspended"])})
        return disk if self.timed_apart else Disk(*disk[:9])

    def observe(self):
        def io(*counts):
            return {"8:0": tuple(int(sum(column)) for column in zip((0, 0, 0, 0), *counts))}

        jobs = {slot(n): Cgroup(n + 1, io(counts)) for n, counts in self.jobs.items()}
        claims = {slot(n): Claim(f"user{n}@node", f"{n}.0", EPOCH, 1, "load") for n in self.jobs}
        sample = Sample(
            self.clock, EPOCH + self.clock, self.boot, (self.storage,),
            {name: self._disk(counters) for name, counters in self.counters.items()},
            {"htcondor": Parent(1, io(*self.jobs.values()), 0, {"io some": 0}, jobs, {})},
            "", 0, {"io some": 0}, claims=claims, claims_until=int(EPOCH + self.clock) - 1,
            **self.extra,
        )  # fmt: skip
        self.report = self.monitor.step(sample, WATCHING)
        state = self.report.directories[0].state
        if self.report.has_rates and self.states[-1:] != [state]:
            self.states.append(state)

    @property
    def values(self):
        return self.report.directories[0].values
