"""The verdict on modelled devices, which know their true slowdown.

python -m benchmarks.verdict_sweep [--devices N] [--seed N] [PAST...]

The node is rebooted before each load. PAST says what it has had before that:

    light     a minute of light load with each kind and size of request
    ordinary  three hours of random loads, drawn like those of the test
    measured  only the command measure, which reads: this is the default installation
    none      nothing: the disk could not be measured, and was never seen

As many sound volumes with limited IOPS are idle, have one reader, and are flooded for three hours.
"""

import argparse
import copy
import math
import random
from collections import Counter
from typing import NamedTuple

from benchmarks.common import conclude
from condor_io_hook.node.sample import Layer, Measured
from tests.stack_node import IO, StackNode

STEPS = 120  # twenty minutes
SHAPES = ("ramp", "jump", "waves", "mix")
SIZES = (4, 4, 16, 128, 1024)  # KiB
PASTS = ("light", "ordinary", "measured", "none")
VARIED = 2  # the load has varied once its longest queue is twice its shortest


def between(rng, low, high):
    return low * (high / low) ** rng.random()


class Mix(NamedTuple):
    reads: float  # their part of the requests
    size: int


class Device(NamedTuple):
    at_once: int
    read_ms: float
    write_ms: float  # far less where a cache takes them
    bytes_per_ms: float  # for each request
    sharpness: float  # of the knee: 1 is very soft
    seeks: float  # throughput falls with the queue to this power; below 0, sorting helps

    @classmethod
    def draw(cls, rng):
        read_ms = between(rng, 0.02, 20)
        write_ms = read_ms * (between(rng, 0.02, 0.2) if rng.random() < 0.3 else between(rng, 1, 3))
        seeks = rng.choice([-0.1, 0.15, 0.3]) if rng.random() < 0.3 else 0
        bytes_per_ms = between(rng, 32e3, 1e6) / read_ms
        sharpness = rng.choice([1.5, 2, 4, 50])
        return cls(round(between(rng, 1, 256)), read_ms, write_ms, bytes_per_ms, sharpness, seeks)

    def slowdown(self, queue):
        def stretch(requests):
            full = requests / self.at_once
            return (1 + full**self.sharpness) ** (1 / self.sharpness) * max(1, full) ** self.seeks

        return stretch(max(1, queue)) / stretch(1)

    def requests(self, queue, mix, rng):
        """Return the reads and writes with which so many requests stay in flight."""
        stretch = self.slowdown(queue) * rng.lognormvariate(0, 0.05)
        read_ms, write_ms = (
            stretch * (ms + mix.size / self.bytes_per_ms) for ms in (self.read_ms, self.write_ms)
        )
        iops = 1000 * queue / (mix.reads * read_ms + (1 - mix.reads) * write_ms)
        reads = IO(iops * mix.reads, read_ms, "reads", mix.size)
        return reads, IO(iops - reads.per_s, write_ms, "writes", mix.size)


def load(shape, device, rng):
    """Yield each step's queue and mix. A load begins anywhere, so often it is never light."""

    def level():
        return max(0.3, device.at_once * between(rng, 0.05, 16))

    def mix():
        return Mix(rng.choice([1, 1, 0.9, 0.5, 0.1, 0]), rng.choice(SIZES) << 10)

    first, second, period, now = level(), level(), rng.randint(9, 40), mix()
    for step in range(STEPS):
        if shape == "ramp":
            queue = first * (second / first) ** (step / STEPS)
        elif shape == "waves":
            queue = first * (second / first) ** ((1 - math.cos(math.pi * step / period)) / 2)
        else:
            if step and step % period == 0 and shape != "constant":
                changed = shape == "mix" and rng.random() < 0.6
                first, now = (
                    first if changed and rng.random() < 0.5 else level(),
                    mix() if changed else now,
                )
            queue = first
        yield queue, now


def state_after_a_sample(node, requests):
    each = [io._replace(per_s=io.per_s / 4) for io in requests]
    node.advance(10, dict.fromkeys(range(1, 5), each), {"sda": list(requests)})
    node.observe()
    return node.report.directories[0].state


def measurement(device, rng):
    """As the command measure would have it. Its threads make up to 40,000 reads a second."""
    small, large = (device.requests(1, Mix(1, size), rng)[0] for size in (4096, 1 << 20))
    crowds = (device.requests(depth, Mix(1, 4096), rng)[0] for depth in (64, 256))
    full = (crowd.per_s for crowd in crowds if crowd.ms >= 3 * small.ms and crowd.per_s <= 40_000)
    return Measured(1, small.ms, next(full, None), large.ms)


class Volume(NamedTuple):
    """A sound one. It answers a stray request sooner than its limits let it go on."""

    ms: float
    most_iops: float
    most_bandwidth: float

    @classmethod
    def draw(cls, rng):
        return cls(between(rng, 0.1, 2), between(rng, 100, 16_000), between(rng, 40e6, 1e9))

    def requests(self, queue, mix, rng):
        most = min(self.most_iops, self.most_bandwidth / mix.size)
        ms = max(self.ms + mix.size / 1e6, 1000 * queue / most) * rng.lognormvariate(0, 0.05)
        iops = 1000 * queue / ms
        reads = IO(iops * mix.reads, ms, "reads", mix.size)
        return reads, IO(iops - reads.per_s, ms, "writes", mix.size)


def ads_of_a_volume(volume, past, rng, flood_s=10_800):
    """Yield one a minute."""
    node = node_with(past, volume, rng)
    flood = between(rng, 8, 128), Mix(rng.choice([1, 0.5, 0]), rng.choice(SIZES) << 10)
    for seconds, queue, mix in (
        (300, 0.01, Mix(0.5, 4096)), (300, 0.01, flood[1]), (600, 1, Mix(1, 4096)),
        (flood_s, *flood),
    ):  # fmt: skip
        for _ in range(seconds // 60):
            yield node.share(60, 4, *volume.requests(queue, mix, rng))


def says_declined(ad):
    return bool(ad["ExecuteDeviceDecline"] or "become slow" in ad["ExecuteIOReason"])


def node_with(past, device, rng):
    node = StackNode(Layer("sda", identity="serial 1"))
    if past == "light":
        for mix in (Mix(reads, size << 10) for size in set(SIZES) for reads in (1, 0)):
            node.share(60, 4, *device.requests(rng.uniform(0.3, 1), mix, rng))
    for _ in range(9 if past == "ordinary" else 0):
        for queue, mix in load(rng.choice(SHAPES), device, rng):
            state_after_a_sample(node, device.requests(queue, mix, rng))
    if past == "measured":
        node.extra["measured"] = {"serial 1": measurement(device, rng)}
    return node


def run(node, device, shape, rng, counts):
    """Count the samples at which the truth has been clear for two minutes, and the verdicts."""
    # A quarter of the disks that were never seen have the counters of a recording of 1.1.0.
    node.timed_apart = rng.random() < 0.75 or bool(node.monitor.known or node.extra)
    node.reboot()
    truths, queues = [], []
    for queue, mix in load(shape, device, rng):
        state = state_after_a_sample(node, device.requests(queue, mix, rng))
        truths.append(device.slowdown(queue))
        queues.append(max(1, queue))
        if len(truths) < 12:
            continue
        varied = "varied" if max(queues) >= VARIED * min(queues) else "steady"
        if min(truths[-12:]) > 4:
            light = "seen" if min(truths) < 2 else "unseen"
            counts["over 4", varied, light, state == "Overloaded"] += 1
        elif max(truths[-12:]) < 2:
            counts["under 2", varied, "seen", state == "Overloaded"] += 1


def sweep(devices, seed, shapes=SHAPES, past="none"):
    counts = Counter()
    for number in range(devices):
        rng = random.Random(f"{seed} {number}")
        device = Device.draw(rng)
        node = node_with(past, device, rng)
        for shape in shapes:
            rng = random.Random(f"{seed} {number} {shape}")
            run(copy.deepcopy(node), device, shape, rng, counts)
    return counts


def overloaded_part(counts, *words):
    found = {key: count for key, count in counts.items() if set(words) <= set(key)}
    return sum(count for key, count in found.items() if key[-1]) / max(1, sum(found.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("pasts", metavar="PAST", nargs="*", default=PASTS)
    arguments, results = parser.parse_args(), []
    for past in arguments.pasts:
        counts = sweep(arguments.devices, arguments.seed, [*SHAPES, "constant"], past)
        for kind in "varied", "steady":
            found, false = (overloaded_part(counts, truth, kind) for truth in ("over 4", "under 2"))
            print(f"{past}, {kind} load: {found:.1%} of overloads found, {false:.2%} false alarms")
            if past != "none":
                results.append((f"{past}, {kind}: found", found, "at least", 0.98))
                results.append((f"{past}, {kind}: false alarms", false, "at most", 0.005))
        if past in ("measured", "none"):
            rng = random.Random(f"volumes {arguments.seed}")
            lives = (ads_of_a_volume(Volume.draw(rng), past, rng) for _ in range(arguments.devices))
            declined = sum(any(map(says_declined, ads)) for ads in lives)
            results.append((f"{past}: sound volumes said to have declined", declined, "at most", 0))
    conclude(results)
