"""What length costs. Run python -m benchmarks.long_runs with one of:

hook [SAMPLES] | report [DIRECTORY] | span | users [SAMPLES]
"""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks import resident
from benchmarks.common import conclude
from condor_io_hook.admin.report.timeline import Timeline
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor
from condor_io_hook.node.store.flight_recorder import FlightRecorder
from condor_io_hook.node.store.recording import Recorder
from tests.loads import Machine


def hook(samples="1000000"):
    first, last = resident.measure(int(samples))
    return [
        ("memory, last / first", last.memory / first.memory, "at most", 1.02),
        ("Python's blocks, last / first", last.blocks / first.blocks, "at most", 1.02),
        ("more open files", last.files - first.files, "at most", 0),
    ]


def samples_of_a_node(samples, jobs=256):
    """Light jobs that come and go, and a flood in every fourth hour."""
    machine, chance = Machine(), random.Random(1)
    machine.observe = lambda: None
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
        yield machine.sample()


def record_a_node(path, samples, jobs=256):
    with open(path, "wb") as file, contextlib.closing(Recorder(file, {})) as recorder:
        for sample in samples_of_a_node(samples, jobs):
            recorder.add(sample)


def span(jobs="256"):
    """An hour out of a full day's flight recorder, against the whole day."""
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        recorder, monitor = FlightRecorder(f"{home}/flight", 10**9, {}), Monitor()
        for sample in samples_of_a_node(8640, int(jobs)):
            recorder.add(sample, monitor)
            monitor.step(sample, Settings())
            while recorder.backlog:
                time.sleep(0.001)
        recorder.close()
        print(f"a day is {sum(f.stat().st_size for f in Path(home).glob('*/*')) / 1e6:.0f} MB")
        Path(home, "config").write_text(f"IO_HOOK_RECORD_DIR = {home}/flight\n")
        hour = [datetime.fromtimestamp(sample.time - 3600 * ago).isoformat() for ago in (7.3, 6.3)]
        command, seconds = [sys.executable, "-m", "condor_io_hook", "report", "--output"], []
        for flags in ["day.html"], ["hour.html", "--since", hour[0], "--until", hour[1]]:
            environment = {**os.environ, "CONDOR_CONFIG": f"{home}/config"}
            child = subprocess.Popen([*command, *flags], env=environment, cwd=home)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            seconds.append(usage.ru_utime + usage.ru_stime)
    print("seconds of CPU: the day {:.1f}, the hour {:.1f}".format(*seconds))
    return [("time, hour / day", seconds[1] / seconds[0], "at most", 0.2)]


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


def users(samples="200"):
    """What report spends on a sample of 1,000 jobs, when they have 1,000 users against 450."""
    seconds = []
    for count in 450, 1000:
        machine, chance, timeline = Machine(), random.Random(1), Timeline()
        for number in range(1000):
            machine.start(number, f"user{number % count}@example.org")
        seconds.append(0.0)
        for _ in range(int(samples)):
            machine.advance(10, {number: chance.uniform(1, 3) for number in range(1000)}, 0.1)
            sample, began = machine.sample(), time.process_time()
            step = machine.monitor.step(sample, machine.settings)
            timeline.add(step, step.directories[0], [])
            seconds[-1] += time.process_time() - began
        print(f"{count} users: {1000 * seconds[-1] / int(samples):.1f} ms a sample")
    return [("time, 1,000 users / 450", seconds[1] / seconds[0], "at most", 1.5)]


if __name__ == "__main__":
    part = {f.__name__: f for f in (hook, report, span, users)}.get("".join(sys.argv[1:2]))
    part = part or sys.exit(__doc__)
    conclude(part(*sys.argv[2:]))
