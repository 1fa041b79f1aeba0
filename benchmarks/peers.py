"""pool --disks on a modelled pool, each of whose disks the real monitor has to learn.

python -m benchmarks.peers [--disks N] [--seed N]

Each disk lives through half an hour of one kind of load, sampled every 30 s to save time. One that
declines does so after that, and lives for two hours more. As many sound disks live as long.

Each disk was measured when the hook was installed. The pool is also judged without that.
"""

import argparse
import itertools
import random
from collections import Counter
from typing import NamedTuple

from benchmarks.common import conclude
from benchmarks.verdict_sweep import Device, Mix, between, measurement
from condor_io_hook.admin.pool.disks import ATTRIBUTES, summarize
from condor_io_hook.node.publish.ads import literal
from condor_io_hook.node.sample import Layer
from tests.stack_node import StackNode

MODELS = 10
SLOW_PART, TIMES_SLOWER = 0.04, 2
INTERVAL_S, STEPS, LATER_STEPS = 30, 60, 240
LOADS = ("idle", "light", "mixed", "floods", "never light")
SMALL_READS = Mix(1, 4096)


class Modelled(NamedTuple):
    name: str
    model: str
    device: Device  # while it is sound
    load: str
    fault: str  # "", "from the start" or "declining"


def slowed(device, times):
    return device._replace(
        read_ms=device.read_ms * times,
        write_ms=device.write_ms * times,
        bytes_per_ms=device.bytes_per_ms / times,
    )


def draw_pool(disks, models, seed, loads):
    """Models differ in number by up to four times, and their disks by 3 to 12% (one deviation)."""
    rng = random.Random(f"peers {seed}")
    kinds = [(f"Model {n}", Device.draw(rng), rng.uniform(0.03, 0.12)) for n in range(models)]
    weights = [between(rng, 1, 4) for _ in kinds]
    slow = rng.sample(range(disks), round(disks * SLOW_PART))
    faults = dict(zip(slow, itertools.cycle(["from the start", "declining"])))
    for number, (model, device, deviation) in enumerate(rng.choices(kinds, weights, k=disks)):
        own = slowed(device, rng.lognormvariate(0, deviation))
        yield Modelled(f"node{number}", model, own, rng.choice(loads), faults.get(number, ""))


def load(kind, device, length, rng):
    """Yield each step's requests in flight and their mix. Both change every minute or two."""

    def any_mix():
        return Mix(rng.choice([1, 1, 0.9, 0.5, 0.1, 0]), rng.choice([4, 4, 16, 128, 1024]) << 10)

    def flood():
        return device.at_once * between(rng, 2, 16), any_mix()

    def light():
        return between(rng, 0.05, 1), rng.choice([SMALL_READS, Mix(0.9, 4096), Mix(0.5, 16384)])

    spells = {
        "idle": lambda: (between(rng, 0.5, 5) * device.read_ms / 1000, Mix(0.5, 4096)),
        "light": light,
        "mixed": lambda: (between(rng, 0.1, 2 * device.at_once), any_mix()),
        "floods": lambda: flood() if rng.random() < 0.7 else light(),
        "never light": flood,
    }
    steps = []
    while len(steps) < length:
        steps += [spells[kind]()] * rng.randint(2, 4)
    return steps[:length]


def live(disk, seed, measured=False):
    """Return the row that the collector would give for the disk, at the end of its life."""
    rng = random.Random(f"{seed} {disk.name}")
    node = StackNode(Layer("sda", identity=disk.name, model=disk.model))
    slow = slowed(disk.device, TIMES_SLOWER)
    first = slow if disk.fault == "from the start" else disk.device
    life = [(first, STEPS)]
    if disk.fault == "declining" or rng.random() < SLOW_PART / 2:
        life.append((slow if disk.fault else disk.device, LATER_STEPS))
    if measured:
        node.extra["measured"] = {disk.name: measurement(first, rng)}
    for device, length in life:
        for queue, mix in load(disk.load, device, length, rng):
            node.advance(INTERVAL_S, {}, {"sda": list(device.requests(queue, mix, rng))})
            node.observe()
    ad = {**node.values, "Machine": disk.name, "Name": f"slot1@{disk.name}"}
    ad["MyCurrentTime"] = ad["ExecuteIOUpdateTime"]
    return [ad[name] if isinstance(ad[name], str) else literal(ad[name]) for name in ATTRIBUTES]


def outcomes(pool, rows):
    """Count the disks by their fault, their load, and "named", "unknown" or "passed"."""
    summary = summarize(rows, limit=0)
    found = {row["Machine"]: "unknown" for row in summary["UnknownDisks"]}
    found.update({row["Machine"]: "named" for row in summary["SlowDisks"]})
    return Counter(
        (disk.fault or "sound", disk.load, found.get(disk.name, "passed")) for disk in pool
    )


def count(counts, *words):
    return sum(number for key, number in counts.items() if set(words) <= set(key))


def named_parts(counts):
    """Return the part of the slow disks that is named, and that of the sound ones."""
    sound, false = count(counts, "sound"), count(counts, "sound", "named")
    return (count(counts, "named") - false) / (count(counts) - sound), false / sound


def results(title, counts):
    print(f"{title}: {count(counts, 'unknown')} unknown")
    for kind in LOADS:
        parts = (
            f"{fault} {count(counts, kind, fault, 'named')} of {count(counts, kind, fault)}"
            for fault in ("from the start", "declining", "sound")
        )
        print(f"  {kind}: {count(counts, kind, 'unknown')} unknown; named:", ", ".join(parts))
    slow, sound = named_parts(counts)
    yield f"{title}, slow disks named", slow, "at least", 0.95
    yield f"{title}, others named", sound, "at most", 0.005


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disks", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    pool = list(draw_pool(arguments.disks, MODELS, arguments.seed, LOADS))
    unmeasured = [live(disk, arguments.seed) for disk in pool]
    print(*results("never measured", outcomes(pool, unmeasured)), sep="\n")
    installed = [live(disk, arguments.seed, measured=True) for disk in pool]
    conclude(list(results("as installed", outcomes(pool, installed))))
