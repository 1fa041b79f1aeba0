"""Made-up NFS servers: as the text of mountstats in a tree, and as a model that gives samples."""

import itertools

from condor_io_hook import Monitor, Sample, parse_settings
from condor_io_hook.node.publish.json_lines import as_document
from condor_io_hook.node.sample import (
    Cgroup,
    Claim,
    NfsConnection,
    NfsCount,
    NfsMount,
    Parent,
    Storage,
)

OPERATIONS = "NULL", "GETATTR", "LOOKUP", "READ", "WRITE", "CREATE", "COMMIT", "SEQUENCE"
CONNECTIONS = {
    "tcp": "tcp {port} 1 1 0 11 {sent} {answered} 0 900 0 16 5 {pending}",
    "udp": "udp {port} 1 {sent} {answered} 0 900 0 16 5 {pending}",
    "rdma": "rdma 0 0 1 0 11 {sent} {answered} 0 900 0" + " 3" * 17,
}


class Export:
    """One filesystem of a tree. `tree.snap` does not know it: call `write_mountstats` before."""

    def __init__(
        self, tree, *points, source="fs1:/data", number="0:51", proto="tcp", columns=9,
        options="vers=4.2,addr=10.0.0.1",
    ):  # fmt: skip
        self.port, self.pnfs = 832, "not configured"
        self.source, self.points, self.proto, self.columns = source, points, proto, columns
        self.counts = {name: [0] * 9 for name in OPERATIONS}
        self.mounted_at, self.unanswered, self.connections, self.pending = 0.0, 0, 1, 7
        for point in points:
            tree.mount(point, number, "nfs4", source, f"rw,proto={proto},{options}")

    def call(self, name, count, size=0, ms=1.0, queued_ms=0.0, errors=0):
        times = [round(count * each) for each in (queued_ms, ms, ms + queued_ms)]
        more = [count, count, 0, count * size // 2, count * size // 2 or count, *times, errors]
        self.counts[name] = [a + b for a, b in zip(self.counts[name], more)]

    def text(self, clock):
        answered = sum(counts[0] for counts in self.counts.values())
        counts = {"sent": answered + self.unanswered, "answered": answered, "pending": self.pending}
        lines = [
            "\topts:\trw,vers=4.2",
            f"\tage:\t{clock - self.mounted_at:.0f}",
            f"\tnfsv4:\tbm0=0xfdffbfff,acl=0x3,sessions,pnfs={self.pnfs}",
            "\tevents:\t" + "1 " * 27,
            "\tRPC iostats version: 1.1  p/v: 100003/4 (nfs)",
            *["\txprt:\t" + CONNECTIONS[self.proto].format(port=self.port, **counts)]
            * self.connections,
            "\tper-op statistics",
            *(
                f"\t{n:>12}: {' '.join(map(str, c[: self.columns]))}"
                for n, c in self.counts.items()
            ),
        ]
        head = "device {} mounted on {} with fstype nfs4 statvers=1.1\n"
        return "".join(head.format(self.source, p) + "\n".join(lines) + "\n\n" for p in self.points)


def write_mountstats(tree, *exports):
    others = "device /dev/sda mounted on / with fstype ext4\n"
    tree.write("proc/self/mountstats", others + "".join(e.text(tree.clock) for e in exports))


class Server:
    """It serves `at_once` calls at a time. Each caller sends its next call when one is answered."""

    KINDS = "reads", "writes", "lookups", "changes", "slow_calls"

    def __init__(self, distance_ms=0.2, at_once=8, **knobs):
        self.distance_ms, self.at_once = distance_ms, at_once
        self.settings, self.monitor = parse_settings(knobs), Monitor()
        self.clock, self.in_flight, self.met = 1000.0, 0, 0
        self.counts = dict.fromkeys(self.KINDS, (0, 0, 0, 0, 0))
        self.waits, self.watched, self.reports = None, (), []
        self.execute = Storage("/e")
        self.samples = []
        self._step()

    def run(
        self, seconds, callers, service_ms, kind="reads", size=4096, others=0, queued_ms=0.0, part=1
    ):
        """`others` are calls that other clients keep in flight. Return the states.

        Our callers work for a `part` of each interval.
        """
        full_ms = (callers + others) * service_ms / self.at_once
        trip_ms = max(self.distance_ms + service_ms, full_ms)
        count = round(10_000 * part * callers / (trip_ms + queued_ms))
        times = (round(count * ms) for ms in (queued_ms, trip_ms, queued_ms + trip_ms))
        more = count, count * size, *times
        self.in_flight = int(callers)
        for _ in range(seconds // 10):
            self.counts[kind] = tuple(map(sum, zip(self.counts[kind], more)))
            self.met += round(count * max(0, callers * trip_ms / (trip_ms + queued_ms) - 1))
            self._step()
        return [report.shared.state for report in self.reports[-(seconds // 10) :]]

    def hang(self, seconds, in_flight=3):
        self.in_flight = in_flight
        return [self._step().shared.state for _ in range(seconds // 10)]

    def _step(self):
        self.clock += 10
        counts = *itertools.chain(*self.counts.values()), 0, 0
        mount = NfsMount("fs1:/data", ("/data",), "link", int(self.clock), self.distance_ms, counts)
        calls = NfsCount.calls(counts)
        slots = [f"slot1_{n}@node" for n in range(1, 17)]
        jobs = {slot: Cgroup(n, {}) for n, slot in enumerate(slots, 1)}
        time = 1_700_000_000 + self.clock
        sample = Sample(
            self.clock, time, "boot", (self.execute,), {}, {"p": Parent(1, {}, 0, {}, jobs, {})},
            "", 0, {}, claims_until=int(time), watched=self.watched, waits=self.waits,
            claims={s: Claim(f"user{n}@x", f"{n}.0", 1) for n, s in enumerate(slots, 1)},
            nfs={"0:51": mount},
            connections={"link": NfsConnection(calls, calls, self.in_flight, self.met)},
        )  # fmt: skip
        self.samples.append(sample)
        self.reports.append(self.monitor.step(sample, self.settings))
        return self.reports[-1]

    @property
    def ad(self):
        return as_document(self.reports[-1])
