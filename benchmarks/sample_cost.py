"""What a sample costs, as ratios within one run: python -m benchmarks.sample_cost [--node]

A sample is all that the resident hook does in one interval: read the counters, look at the
starters and the claims, compute, print, and its share of saving the state. Either every job's
counters change between samples, or a tenth of the jobs' do: always the same ones, or all of them
in turns. The floor is to open, read and close each job's io.stat, with os.read.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import conclude
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.site import Site
from condor_io_hook.node.loop import Hook
from condor_io_hook.node.publish.ads import AdWriter
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.read.claims import ClaimReader
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.read.slot_work import SlotWork
from condor_io_hook.node.store.state import StateFile
from tests.fake_startd import FakeStartd
from tests.node.node import Node
from tests.trees import EXECUTE, PARENT, Tree, io_line, job_name

ROUNDS = 60
# Real processes with a starter's command line. Each stops itself.
STARTERS = """
for n in $(seq 0 $(($1 - 1))); do
    (exec -a condor_starter sh -c 'kill -STOP $$' -a slot1_$n) &
done
sleep 2; echo; wait
"""


class Bench:
    """A made-up node on LVM, so that each io.stat has three lines as on a real one."""

    def __init__(self, home, jobs, one_in=1, in_turns=False):
        self.one_in, self.in_turns, self.reads = one_in, in_turns, [0] * jobs
        self.tree = tree = Tree(home)
        tree.device("dm-0", "253:0", on=["sdf2"], files={"dm/name": "data-scratch"})
        tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/data-scratch")
        for slot in range(jobs):
            tree.job(slot)
            tree.write(f"sys/fs/cgroup/{PARENT}/{job_name(slot)}/cgroup.events", "populated 1\n")
        self.files = [
            f"{tree.root}/sys/fs/cgroup/{PARENT}/{job_name(n)}/io.stat" for n in range(jobs)
        ]
        self.settings = Settings()
        self.sampler, self.writer = Sampler(Site(EXECUTE)), AdWriter(self.settings, sparing=True)
        self.sampler.only_for_ads = True
        self.hook = Hook(self.settings, StateFile(f"{home}/state", "benchmark"))
        self.log = ChangeLog()
        startd = FakeStartd(Path(home, "startd"))
        startd.run_jobs({f"slot1_{n}@node.example.org": ({}, {}) for n in range(jobs)})
        self.starters = subprocess.Popen(
            ["bash", "-c", STARTERS, "startd", str(jobs)],
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.starters.stdout.readline()
        config = startd.config()._replace(startd_pid=self.starters.pid)
        self.claims, self.slot_work = ClaimReader(config, self.settings, True), SlotWork(config)
        self.ours, self.plain = [], []

    def round(self, step):
        def io(reads):
            return "".join(
                io_line(number, reads, reads // 3) for number in ("8:0", "8:80", "253:0")
            )

        reads = self.reads
        for slot, file in enumerate(self.files):
            if step == 1 or (slot + step * self.in_turns) % self.one_in == 0:
                reads[slot] += 1000 + slot
                Path(file).write_text(io(reads[slot]))
        self.tree.parent(io(sum(reads)), stalled_us=step * 10**6)
        self.tree.disk("sdf", sum(reads), wait=step * 9000, queue=step * 9000, busy=step * 9000)
        self.tree.clock += 10
        self.tree.flush()

        started = time.process_time()
        for file in self.files:
            descriptor = os.open(file, os.O_RDONLY)
            os.read(descriptor, 4096)
            os.close(descriptor)
        between = time.process_time()
        sample = self.sampler.tree(str(self.tree.root), self.hook.detailed)
        sample = self.slot_work.add_to(sample, self.sampler, self.hook.detailed)
        report = self.hook.step(self.claims.add_to(sample, patience_s=30))
        self.writer.format(report)
        self.log.news(report)
        self.ours.append(time.process_time() - between)
        self.plain.append(between - started)
        assert (len(report.sample.claims), report.sample.transferring) == (len(reads), ())
        assert step < 2 or report.directories[0].load.iops[0] > 99 * len(reads) / self.one_in
        return report


def _typical(seconds):
    """The median of means over 12 samples, in which every periodic cost takes its turn."""
    blocks = [seconds[at : at + 12] for at in range(2, len(seconds) - 11, 12)]
    return statistics.median(map(statistics.mean, blocks))


def _resident_mib(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        time.sleep(8)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.terminate()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def here():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        kinds = (16, 1), (256, 1), (2560, 1), (256, 10), (256, 10, True)
        benches = {kind: Bench(f"{home}/{at}", *kind) for at, kind in enumerate(kinds)}
        try:
            for step in range(1, ROUNDS + 3):
                for bench in benches.values():
                    bench.round(step)
        finally:
            for bench in benches.values():
                os.killpg(bench.starters.pid, signal.SIGKILL)
    cost = {kind: _typical(bench.ours) for kind, bench in benches.items()}
    ratio = {kind: cost[kind] / _typical(bench.plain) for kind, bench in benches.items()}
    for kind, seconds in cost.items():
        print(f"{kind[0]} jobs, 1 in {kind[1]} active: {seconds * 1e3:.2f} ms, {ratio[kind]:.2f} x")
    bare = _resident_mib("-c", "import time; time.sleep(60)")
    hook = _resident_mib("-m", "condor_io_hook", "run", "--interval", "1")
    return [
        ("sample / plain loop, 256 active jobs", ratio[256, 1], "at most", 2),
        ("the same with nine in ten idle", ratio[256, 10], "at most", 1.25),
        ("the same with jobs active in turns", ratio[256, 10, True], "at most", 1.25),
        ("2560 jobs / 256 jobs", cost[2560, 1] / cost[256, 1], "at most", 11),
        ("MiB above a bare interpreter", hook - bare, "at most", 10),
    ]


FILL = r"""
cd /sys/fs/cgroup/system.slice/condor.service
for n in $(seq 100 355); do
    job=htcondor/_scratch_execute_slot1_$n@localhost.slice
    mkdir $job
    (echo $BASHPID > $job/cgroup.procs
     dd if=/scratch/data of=/dev/null bs=4k count=2 iflag=direct status=none
     exec sleep 3000) >/dev/null 2>&1 &
done
until [ $(cat htcondor/*/io.stat | grep -c rbytes) -ge 512 ]; do sleep 2; done
"""


def on_the_node(samples=20, interval=3):
    """The startd's own hook against systemd-cgtop, on 256 real cgroups."""
    node = Node()
    try:
        node.install(f"IO_HOOK_INTERVAL = {interval}")
        node.submit("sleep 3000")
        node.await_running(1)
        node.run(FILL, timeout=600)
        node.background("cgtop", f"systemd-cgtop -b -n 0 -d {interval} --depth 4")
        time.sleep(20)
        cgtop = node.run("systemctl show -P MainPID cgtop").strip()

        def cpu_and_rounds():
            stats = node.run(f"cat /proc/{node.hook_pid()}/stat /proc/{cgtop}/stat").splitlines()
            ticks = [sum(map(int, stat.split()[13:17])) for stat in stats]
            return *ticks, int(node.run("grep -c '^/ ' /run/cgtop.out")), time.monotonic()

        before = cpu_and_rounds()
        time.sleep(samples * interval)
        ours, theirs, rounds, seconds = (b - a for a, b in zip(before, cpu_and_rounds()))
    finally:
        node.stop()
    ours, theirs = ours * 10 / (seconds / interval), theirs * 10 / rounds
    print(f"per sample: hook {ours:.0f} ms, systemd-cgtop {theirs:.0f} ms")
    return [("hook / systemd-cgtop", ours / theirs, "at most", 0.5)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--node", action="store_true", help="measure on the test node")
    conclude(on_the_node() if parser.parse_args().node else here())
