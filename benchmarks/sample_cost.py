"""What a sample costs, as ratios within one run: python -m benchmarks.sample_cost [--node]

This runs the hook's own loop, with its threads, its open files, this machine's proc and real
processes as starters. A sample is all that it does in one interval, with its share of saving the
state. Only the clock, a busy disk under LVM, and the cgroups are made up; those lie on a tmpfs.
Either every job's counters change between samples, or a tenth of the jobs' do: always the same
ones, or all of them in turns. The floor is to open, read and close each job's io.stat.
"""

import argparse
import contextlib
import io
import os
import pkgutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from benchmarks.common import conclude
from condor_io_hook.cli import main
from condor_io_hook.node import hook_config, live, loop
from condor_io_hook.node.read import cgroups, sampler
from condor_io_hook.node.read.storage import StorageFinder
from condor_io_hook.node.sample import Layer, Storage
from tests.fake_startd import FakeStartd
from tests.node.node import Node
from tests.trees import PARENT, Tree, io_line

ROUNDS, WARM_UP = 120, 12
# Real processes with a starter's command line. Each stops itself.
STARTERS = """
for n in $(seq 0 $(($1 - 1))); do
    (exec -a condor_starter sh -c 'kill -STOP $$' -a slot1_$n) &
done
sleep 2; echo; wait
"""
ON_LVM = {
    "filesystem": "xfs", "stack": ("dm-0", "sdf2", "sdf"), "devices": ("dm-0",), "disks": ("sdf",),
    "counted": ("253:0",), "permanent": ("253:0",), "beneath": ("8:80",), "per_job": True,
    "layers": (Layer("dm-0", ("sdf2",)), Layer("sdf2", ("sdf",)), Layer("sdf", identity="disk")),
}  # fmt: skip
PARTS = """\
live.LiveNode.sample
  read.sampler.DirectoryProbe.look
  read.cgroups.JobCgroups.read
    read.parent.ParentReader._read_children
  read.cgroups.JobCgroups.detail
  read.sampler.read_daemons
  read.sampler._read_disks
  read.slot_work.SlotWork.add_to
  read.claims.ClaimReader.add_to
monitor.NodeMonitor.step
  monitor.measure_host
  rates.storage.StorageLoad.measure
    rates.ledger.Ledger.advance
  rates.storage.StorageLoad.average
  health.verdict.Verdict.observe
  rates.jobs.JobLoads.add
  health.verdict.Verdict.judge
  monitor.NodeMonitor._jobs
publish.ads.AdWriter.format
store.state.NodeStateFile.save""".splitlines()


class Bench:
    def __init__(self, home, jobs, one_in=1, in_turns=False):
        self.home, self.one_in, self.in_turns, self.reads = home, one_in, in_turns, [0] * jobs
        self.tree = tree = Tree(home)
        self.files = []
        for slot in range(jobs):
            cgroup = f"{PARENT}/{home.replace('/', '_')}_slot1_{slot}@node.example.org.slice"
            tree.cgroup(cgroup)
            for name, text in {
                "cgroup.events": "populated 1",
                "memory.current": "1000000",
                "memory.high": "max",
                "memory.max": "2000000000",
            }.items():
                tree.write(f"sys/fs/cgroup/{cgroup}/{name}", f"{text}\n")
            self.files.append(f"{tree.root}/sys/fs/cgroup/{cgroup}/io.stat")
        tree.cgroup(os.path.dirname(PARENT))
        self.ours, self.plain = [], []

    def advance(self, step):
        def text(reads):
            numbers = "8:0", "8:80", "253:0"
            return "".join(io_line(number, reads, reads // 3) for number in numbers)

        reads, tree = self.reads, self.tree
        for slot, file in enumerate(self.files):
            if step == 1 or (slot + step * self.in_turns) % self.one_in == 0:
                reads[slot] += 1000 + slot
                Path(file).write_text(text(reads[slot]))
        total, ms = sum(reads), step * 9000
        tree.parent(text(total), stalled_us=step * 10**6)
        tree.cgroup(os.path.dirname(PARENT), text(total))
        for name in "dm-0", "sdf2", "sdf":
            tree.disk(name, total, total // 3, wait=ms, queue=ms, busy=ms)
        tree.clock += 10

    def beats(self, _interval_s, ends_within):
        """In place of the hook's own, which would sleep here."""
        for step in range(1, WARM_UP + ROUNDS + 1):
            self.advance(step)
            started = time.process_time()
            for file in self.files:
                descriptor = os.open(file, os.O_RDONLY)
                os.read(descriptor, 4096)
                os.close(descriptor)
            between = time.process_time()
            yield
            self.ours.append(time.process_time() - between)
            self.plain.append(between - started)
        ends_within(1)

    def run(self):
        """Return the cost of a sample, and that of the floor."""
        tree, jobs, real_read = self.tree, len(self.reads), sampler.read
        startd = FakeStartd(Path(self.home, "startd"))
        startd.run_jobs({f"slot1_{n}@node.example.org": ({}, {}) for n in range(jobs)})
        command = ["bash", "-c", STARTERS, "startd", str(jobs)]
        starters = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        config = startd.config(EXECUTE=self.home, BASE_CGROUP="htcondor")._replace(
            startd_pid=starters.pid, startd_cgroup=f"{os.path.dirname(PARENT)}/leaf"
        )

        def read(path, *more):
            text = real_read(path, *more)
            return text + "\n".join(tree.rows.values()) if path == "/proc/diskstats" else text

        with contextlib.ExitStack() as stack:
            stack.callback(os.killpg, starters.pid, signal.SIGKILL)
            starters.stdout.readline()
            for owner, name, stand_in in (
                (loop, "beats", self.beats),
                (loop, "hold_stop_signals", lambda: None),
                (hook_config, "stopped_within", lambda _: True),
                (hook_config, "stop_signal", lambda: "SIGTERM"),
                (loop, "under_startd", lambda: True),
                (hook_config, "read_config", lambda *_: config),
                (live.LiveNode, "state_place", lambda *_: (f"{self.home}/state", "")),
                (cgroups, "MOUNT", f"{tree.root}/sys/fs/cgroup"),
                (sampler, "read", read),
                (StorageFinder, "of_directory", lambda _, path, __: Storage(path, **ON_LVM)),
                (time, "clock_gettime", lambda _: tree.clock),
                (time, "time", lambda: 1.7e9 + tree.clock),
                (sys, "stdout", output := io.TextIOWrapper(io.BytesIO())),
            ):
                stack.enter_context(mock.patch.object(owner, name, stand_in))
            assert main.main(["run"]) == 0
        ads = output.buffer.getvalue().decode()
        assert float(ads.rpartition("\nExecuteIOPS1 = ")[2].split()[0]) > 99 * jobs / self.one_in
        assert 'ExecuteIOState = "Busy"' in ads and "JobIOPS1 = " in ads
        return _typical(self.ours), _typical(self.plain)


def _typical(seconds):
    """The median of means over 12 samples, in which every periodic cost takes its turn."""
    blocks = [seconds[at : at + 12] for at in range(WARM_UP, len(seconds), 12)]
    return statistics.median(map(statistics.mean, blocks))


def _resident_mib(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        time.sleep(8)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.terminate()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def here():
    cost, ratio = {}, {}
    for kind in (16, 1), (256, 1), (2560, 1), (256, 10), (256, 10, True):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
            cost[kind], plain = Bench(home, *kind).run()
        ratio[kind] = cost[kind] / plain
        figures = f"{cost[kind] * 1e3:.2f} ms, {ratio[kind]:.2f} x {plain * 1e3:.2f} ms"
        print(f"{kind[0]} jobs, 1 in {kind[1]} active: {figures}")
    bare = _resident_mib("-c", "import time; time.sleep(60)")
    hook = _resident_mib("-m", "condor_io_hook", "run", "--interval", "1")
    return [
        ("sample / plain loop, 256 active jobs", ratio[256, 1], "at most", 2),
        ("the same with nine in ten idle", ratio[256, 10], "at most", 1.25),
        ("the same with jobs active in turns", ratio[256, 10, True], "at most", 1.25),
        ("2560 jobs / 256 jobs", cost[2560, 1] / cost[256, 1], "at most", 11),
        ("MiB above a bare interpreter", hook - bare, "at most", 8),
    ]


def profile(*kind):
    """Time the parts by wrapping them, as a profiler would inflate those with many small calls."""
    spent = dict.fromkeys(PARTS, 0.0)

    def timed(part, function):
        def call(*arguments, **more):
            started = time.process_time()
            try:
                return function(*arguments, **more)
            finally:
                spent[part] += (time.process_time() - started) * (len(bench.ours) >= WARM_UP)

        return call

    with tempfile.TemporaryDirectory(dir="/dev/shm") as home, contextlib.ExitStack() as stack:
        for part in PARTS:
            path = f"condor_io_hook.node.{part.strip()}"
            stack.enter_context(mock.patch(path, timed(part, pkgutil.resolve_name(path))))
        bench = Bench(home, *kind)
        _, plain = bench.run()
    print(f"{kind[0]} jobs, 1 in {kind[1]} active, in plain loops of {plain * 1e3:.2f} ms:")
    for part, seconds in {"all": sum(bench.ours[WARM_UP:]), **spent}.items():
        print(f"{seconds / ROUNDS / plain:6.2f}  {part}")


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
    parser.add_argument("--profile", action="store_true", help="show where the time goes")
    arguments = parser.parse_args()
    if arguments.profile:
        profile(256, 1)
        profile(256, 10)
    else:
        conclude(on_the_node() if arguments.node else here())
