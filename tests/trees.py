"""Made-up copies of a node's proc and sys, and running the program on them."""

import contextlib
import io
import json
import os
import shutil
from pathlib import Path

from condor_io_hook.cli.main import main

EXECUTE = "/scratch/execute"
PARENT = "system.slice/condor.service/htcondor"
BOOTED = 1_700_000_000


def cli(*arguments):
    """Run the command line in this process; return its status, output and errors."""
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return status, out.buffer.getvalue().decode(), err.getvalue()


def io_line(number="8:80", reads=0, writes=0, size=4096):
    return (
        f"{number} rbytes={reads * size} wbytes={writes * size} rios={reads} wios={writes}"
        " dbytes=0 dios=0\n"
    )


def pressure_text(some, full=0):
    averages = "avg10=0.00 avg60=0.00 avg300=0.00"
    return f"some {averages} total={some}\nfull {averages} total={full}\n"


def job_name(slot):
    return f"_scratch_execute_slot1_{slot}@node.example.org.slice"


class Tree:
    """A node under construction. `snap` copies it as it is now, and lets time pass.

    It starts with xfs on sdf2 at /scratch, cgroup v2, and no job.
    """

    def __init__(self, home):
        self.home = Path(home)
        self.root = self.home / "now"
        self.copies = []
        self.clock = 1000.0
        self.rows, self.numbers, self.paths = {}, {}, {}
        self.mounts = ["20 1 0:25 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw"]
        self.device("sda", "8:0")
        self.device("sdf", "8:80")
        self.device("sdf2", "8:82", partition_of="sdf")
        self.mount("/", "8:0", "ext4", "/dev/sda")
        self.mount("/scratch", "8:82", "xfs", "/dev/sdf2")
        self.write("proc/self/cgroup", "0::/system.slice/condor.service/leaf\n")
        self.write("proc/sys/kernel/random/boot_id", "first-boot\n")
        self.write("sys/fs/cgroup/cgroup.controllers", "cpu io memory pids\n")
        self.host_cpu(0)
        for resource in "io", "cpu", "memory":
            self.write(f"proc/pressure/{resource}", pressure_text(0))

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else os.fsencode(text))

    def remove(self, path):
        target = self.root / path
        shutil.rmtree(target) if target.is_dir() else target.unlink()

    def link(self, path, target):
        link = self.root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target, link.parent))

    def device(self, name, number, partition_of=None, on=(), under="pci0/block", files=None):
        path = f"{self.paths[partition_of] if partition_of else 'sys/devices/' + under}/{name}"
        self.paths[name], self.numbers[name] = path, number
        for file, text in {"dev": number, **(files or {})}.items():
            self.write(f"{path}/{file}", text + "\n")
        if partition_of:
            self.write(f"{path}/partition", "1\n")
        for lower in on:
            self.link(f"{path}/slaves/{lower}", self.paths[lower])
        self.link(f"sys/dev/block/{number}", path)
        self.link(f"sys/class/block/{name}", path)
        self.disk(name)

    def disk(self, name, reads=0, writes=0, size=4096, wait=0, busy=0, queue=0, in_flight=0):
        """Set a diskstats row. Times are in milliseconds."""
        sectors = size // 512
        columns = [reads, 0, reads * sectors, wait, writes, 0, writes * sectors, 0]
        columns += [in_flight, busy, queue, 0, 0, 0, 0, 0, 0]
        number = self.numbers.get(name, "0:0").replace(":", " ")
        self.rows[name] = f"{number} {name} {' '.join(map(str, columns))}"

    def mount(self, point, number, kind, source, options="rw", parent=1):
        self.mounts.append(
            f"{20 + len(self.mounts)} {parent} {number} / {point} rw shared:1 - {kind} {source}"
            f" {options}"
        )

    def host_cpu(self, seconds):
        self.write("proc/stat", f"cpu  {int(seconds * 100)} 0 0 999 77 0 0 5 0 0\nbtime {BOOTED}\n")

    def cgroup(self, path, io="", cpu_s=0, stalled_us=0):
        base = f"sys/fs/cgroup/{path}"
        self.write(f"{base}/cpu.stat", f"usage_usec {int(cpu_s * 1e6)}\nuser_usec 0\n")
        for resource in "io", "cpu", "memory":
            self.write(f"{base}/{resource}.pressure", pressure_text(stalled_us, stalled_us // 2))
        if io is not None:
            self.write(f"{base}/io.stat", io)

    def job(self, slot, io="", **more):
        self.cgroup(f"{PARENT}/{job_name(slot)}", io, **more)

    def end_job(self, slot):
        self.remove(f"sys/fs/cgroup/{PARENT}/{job_name(slot)}")

    def parent(self, io="", **more):
        self.cgroup(PARENT, io, **more)

    def only_job(self, io):
        self.job(1, io)
        self.parent(io)

    def flush(self):
        self.write("proc/uptime", f"{self.clock:.2f} 0.00\n")
        self.write("proc/diskstats", "\n".join(self.rows.values()) + "\n")
        self.write("proc/self/mountinfo", "\n".join(self.mounts) + "\n")

    def snap(self, then_s=10):
        self.flush()
        self.copies.append(self.home / f"copy{len(self.copies)}")
        shutil.copytree(self.root, self.copies[-1], symlinks=True)
        self.clock += then_s

    def replay(self, *flags):
        status, out, err = cli("replay", "--execute", EXECUTE, *flags, *self.copies)
        assert (status, err) == (0, "")
        return out

    def ads(self, *flags):
        return [json.loads(line) for line in self.replay("--json", *flags).splitlines()]

    def last(self):
        """Take one more copy, and return the last ad."""
        self.snap()
        return self.ads()[-1]
