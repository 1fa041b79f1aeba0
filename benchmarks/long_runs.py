"""What length costs: python -m benchmarks.long_runs hook [SAMPLES] | report [DIRECTORY]"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import resident
from benchmarks.common import conclude
from condor_io_hook.store.recording import Recorder
from tests.loads import Machine


def hook(samples="1000000"):
    first, last = resident.measure(int(samples))
    return [
        ("memory, last / first", last.memory / first.memory, "at most", 1.02),
        ("Python's blocks, last / first", last.blocks / first.blocks, "at most", 1.02),
        ("more open files", last.files - first.files, "at most", 0),
    ]


def record_a_node(path, samples, jobs=256):
    """Light jobs that come and go, and a flood in every fourth hour."""
    machine, chance = Machine(), random.Random(1)
    machine.observe = lambda: None
    with open(path, "wb") as file:
        recorder = Recorder(file, {})
        for step in range(samples):
            number = chance.randrange(jobs)
            if step % 6 == 0:
                machine.start(
                    number, "<b>alice</b>&co" if number < 12 else f"user{number % 9}@example.org"
                )
            heavy = 12 * (step // 360 % 4 == 1)
            rates = {
                n: chance.uniform(15, 25) if n < heavy else chance.random() / 3 for n in range(jobs)
            }
            machine.advance(10, rates, 42 if heavy else 4, outside=10)
            recorder.add(machine.sample())
        recorder.close()


def report(keep=None):
    """A day of a 256-job node against a tenth of a day."""
    costs = []
    with tempfile.TemporaryDirectory() as home:
        for samples in 864, 8640:
            path = Path(keep or home, f"{samples}.rec")
            record_a_node(path, samples)
            child = subprocess.Popen(
                [sys.executable, "-m", "condor_io_hook", "report", "--force", path]
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
            print(
                f"{samples} samples, {path.stat().st_size / 1e6:.1f} MB: "
                f"{costs[-1][0]:.1f} s of CPU, {costs[-1][1]:.0f} MiB"
            )
    (seconds, memory), (day_seconds, day_memory) = costs
    return [
        ("time, day / tenth", day_seconds / seconds, "at most", 11),
        ("memory, day / tenth", day_memory / memory, "at most", 2),
    ]


if __name__ == "__main__":
    part = {"hook": hook, "report": report}.get("".join(sys.argv[1:2])) or sys.exit(__doc__)
    conclude(part(*sys.argv[2:]))
