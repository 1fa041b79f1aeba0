"""The verdict on modelled devices, which know their true slowdown.

python -m benchmarks.verdict_sweep [--devices N] [--seed N]
"""

import argparse
import math
import random
from collections import Counter
from typing import NamedTuple

from benchmarks.common import conclude
from tests.stack_node import IO, StackNode

STEPS = 120  # twenty minutes
SHAPES = ("ramp", "jump", "waves", "mix")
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
        return Mix(rng.choice([1, 1, 0.9, 0.5, 0.1, 0]), rng.choice([4, 4, 16, 128, 1024]) << 10)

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


def run(device, shape, rng, counts):
    """Count the samples at which the truth has been clear for two minutes, and the verdicts."""
    node, truths, queues = StackNode(timed_apart=rng.random() < 0.75), [], []
    for queue, mix in load(shape, device, rng):
        state = node.share(10, 4, *device.requests(queue, mix, rng))["ExecuteIOState"]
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


def sweep(devices, seed, shapes=SHAPES):
    counts = Counter()
    for number in range(devices):
        for shape in shapes:
            rng = random.Random(f"{seed} {number}")
            device = Device.draw(rng)
            run(device, shape, random.Random(f"{seed} {number} {shape}"), counts)
    return counts


def overloaded_part(counts, *words):
    found = {key: count for key, count in counts.items() if set(words) <= set(key)}
    return sum(count for key, count in found.items() if key[-1]) / max(1, sum(found.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    counts = sweep(arguments.devices, arguments.seed)
    steady = sweep(arguments.devices, arguments.seed, ["constant"])
    for what, found, words in (
        ("over 4, once the load had been under 2", counts, ("over 4", "varied", "seen")),
        ("over 4, varied but never under 2", counts, ("over 4", "varied", "unseen")),
        ("under 2, varied", counts, ("under 2", "varied")),
        ("over 4, constant load", steady, ("over 4",)),
        ("under 2, constant load", steady, ("under 2",)),
    ):
        print(f"{what}: {overloaded_part(found, *words):.1%} read Overloaded")
    conclude(
        [
            ("over 4, varied", overloaded_part(counts, "over 4", "varied"), "at least", 0.95),
            ("under 2", overloaded_part(counts, "under 2"), "at most", 0.01),
        ]
    )
