"""What length costs: python -m benchmarks.long_runs hook [SAMPLES] | report [DIRECTORY]"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.common import conclude
from condor_io_hook.cli.run import Hook
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.model.sample import Claim
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.site import Site
from condor_io_hook.output.ads import AdWriter
from condor_io_hook.output.journal import Journal
from condor_io_hook.store.recording import Recorder
from condor_io_hook.store.state import StateFile
from tests.loads import Machine
from tests.trees import EXECUTE, PARENT, Tree, io_line, job_name


def hook(samples="1000000"):
    """The resident hook's whole loop on files. Five jobs run, and no slot or user comes twice."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        tree, settings = Tree(home), Settings(admit=True, evict=True)
        sampler, writer, journal = Sampler(Site(EXECUTE)), AdWriter(settings), Journal()
        resident, claims, seen = Hook(settings, StateFile(f"{home}/state", "")), {}, []
        parent, me = f"{tree.root}/sys/fs/cgroup/{PARENT}", psutil.Process()
        tree.parent()
        tree.flush()

        def write(path, text):
            with open(path, "w") as file:
                file.write(text)

        for step in range(1, int(samples) + 1):
            now = 1_700_001_000 + 10 * step
            if step % 20 == 1:
                newest = step // 20
                os.mkdir(f"{parent}/{job_name(newest)}")
                claims[f"slot1_{newest}@node.example.org"] = Claim(f"user{newest}", "1.0", now, 1)
                if newest >= 5:
                    tree.end_job(newest - 5)
                    del claims[f"slot1_{newest - 5}@node.example.org"]
            for slot in range(max(0, newest - 4), newest + 1):
                write(f"{parent}/{job_name(slot)}/io.stat", io_line(reads=600 * (step - 20 * slot)))
            times = 50_000 * step % 2**32
            tree.disk(
                "sdf", 3000 * step, wait=times, queue=times, busy=10_000 * step % 2**32, in_flight=5
            )
            write(f"{tree.root}/proc/diskstats", "\n".join(tree.rows.values()))
            write(f"{tree.root}/proc/uptime", f"{1000 + 10 * step} 0")
            sample = sampler.tree(str(tree.root), resident.detailed)
            report = resident.step(sample._replace(claims=dict(claims), claims_until=now))
            writer.format(report)
            journal.news(report)
            if step in (1000, int(samples)):
                assert report.directories[0].values["ExecuteIOState"] == "Overloaded"
                seen.append((me.memory_info().rss / 2**20, me.num_fds()))
                print(f"after {step} samples: {seen[-1][0]:.2f} MiB, {seen[-1][1]} open files")
    (memory, files), (memory_after, files_after) = seen
    return [
        ("memory, last / first", memory_after / memory, "at most", 1.02),
        ("more open files", files_after - files, "at most", 0),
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
