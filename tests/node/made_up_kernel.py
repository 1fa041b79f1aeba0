"""The disk and the job cgroups of a quick node, which may change neither of this machine's.

A process that would read says so in READERS instead: a file, named after it, with its reads a
second, or 0 for as many as it gets. The disk serves one request at a time, and obeys io.max.
"""

import contextlib
import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

HOME = Path("/run/made-up")
READERS, SPEED, DISKSTATS = HOME / "readers", HOME / "iops", HOME / "diskstats"
PARENT = Path("/sys/fs/cgroup/htcondor")
TICK_S = 0.1
_number = os.stat("/scratch/execute").st_dev
DEVICE = f"{os.major(_number)}:{os.minor(_number)}"
DISK = {
    "dev": DEVICE,
    "size": 1 << 24,
    "wwid": "made-up",
    "queue/rotational": 0,
    "queue/iostats": 1,
    "queue/scheduler": "[mq-deadline] none",
    "queue/nr_requests": 256,
}


def put(path, text):
    """In place, as the hook keeps the file open, and at one stroke. No text ever gets shorter."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
        file.write(text)


def pressure(seconds):
    total = f"avg10=0.00 avg60=0.00 avg300=0.00 total={int(seconds * 1e6)}\n"
    return f"some {total}full {total}"


@dataclass
class Cgroup:
    path: Path
    reads: float = 0
    waited_s: float = 0

    def make(self):
        draft = self.path.parent.parent / ".draft"
        draft.mkdir()
        files = {
            "cgroup.events": "populated 1\n",
            "io.max": "",
            "cpu.idle": "0",
            "cpu.weight": "100",
        }
        files["cpu.stat"] = "usage_usec 0\n"
        files["cpu.pressure"] = files["memory.pressure"] = pressure(0)
        for name, text in files.items():
            put(draft / name, text)
        Cgroup(draft).add(0, 0)
        draft.rename(self.path)
        return self

    def add(self, reads, waited_s):
        self.reads, self.waited_s = self.reads + reads, self.waited_s + waited_s
        count = int(self.reads)
        line = f"{DEVICE} rbytes={4096 * count} wbytes=0 rios={count} wios=0 dbytes=0 dios=0\n"
        put(self.path / "io.stat", line if count else "")
        put(self.path / "io.pressure", pressure(self.waited_s))

    def limit(self):
        found = re.search(r"riops=(\d+)", (self.path / "io.max").read_text())
        return int(found[1]) if found else 1e9


class Disk:
    def __init__(self):
        self.reads = self.waited_ms = self.busy_ms = 0.0
        home = Path("/sys/devices/made-up/block/vdb")
        for name, value in DISK.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            put(home / name, f"{value}\n")
        for link in map(
            Path, ("/sys/block/vdb", "/sys/class/block/vdb", f"/sys/dev/block/{DEVICE}")
        ):
            link.parent.mkdir(parents=True)
            link.symlink_to(home)

    def serve(self, wishes, seconds):
        """Each reader has one request in flight at most. Return the latency, which all share."""
        alone_s = latency_s = 1 / float(SPEED.read_text())
        for _ in range(50):
            in_flight = sum(min(1, wish * latency_s) for wish in wishes)
            before_s, latency_s = latency_s, alone_s * max(1, in_flight)
            if latency_s == before_s:
                break
        self.reads += in_flight / latency_s * seconds
        self.waited_ms += 1000 * in_flight * seconds
        self.busy_ms += 1000 * min(1, in_flight) * seconds
        reads, waited, busy = int(self.reads), int(self.waited_ms), int(self.busy_ms)
        row = f"{reads} 0 {8 * reads} {waited} 0 0 0 0 {round(in_flight)} {busy} {waited}"
        put(DISKSTATS, f"{DEVICE.replace(':', ' ')} vdb {row}".ljust(200) + "\n")
        return latency_s


def status(pid):
    """Return a process's name, its state and its parent."""
    name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
    return name, *rest.split()[:2]


def job_of(pid):
    """Return the starter and the slot of a job's process, or None for any other."""
    while pid != "0":
        parent = status(pid)[2]
        if parent != "0" and status(parent)[0] == "condor_starter":
            words = Path(f"/proc/{parent}/cmdline").read_text().split("\0")
            flags = dict(zip(words, words[1:]))
            return parent, flags.get("-slot-name") or flags.get("-a") or "slot1"
        pid = parent
    return None


def users_processes(known):
    """Return the job of each process of alice's or bob's."""
    found = {}
    for entry in os.scandir("/proc"):
        with contextlib.suppress(OSError):
            if entry.name.isdigit() and entry.stat().st_uid >= 1000:
                found[entry.name] = known.get(entry.name) or job_of(entry.name)
    return found


def readers():
    for path in READERS.iterdir():
        with contextlib.suppress(OSError, ValueError):
            if status(path.name)[1] not in "TZ":
                yield path.name, float(path.read_text()) or 1e9


def favour(pid):
    """A kernel with autogroups shares the CPU out by session first, and heeds nice within each."""
    os.setpriority(os.PRIO_PROCESS, pid, -10)
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/{pid}/autogroup").write_text("-10")


def main():
    os.setsid()
    favour(os.getpid())  # a kernel's counters do not wait for the CPU
    disk, parent, cgroups, jobs = Disk(), Cgroup(PARENT).make(), {}, {}
    last = time.monotonic()
    while True:
        jobs = users_processes(jobs)
        running = set(jobs.values()) - {None}
        for job in cgroups.keys() - running:
            shutil.rmtree(cgroups.pop(job).path)
        for job in running - cgroups.keys():
            cgroups[job] = Cgroup(PARENT / f"_scratch_execute_{job[1]}@localhost.slice").make()

        wishes = [(cgroups.get(jobs.get(pid)), wish) for pid, wish in readers()]
        share = parent.limit() / max(1, sum(bool(cgroup) for cgroup, _ in wishes))
        allowed = [min(wish, c.limit(), share) if c else wish for c, wish in wishes]
        now = time.monotonic()
        seconds, last = now - last, now
        latency_s, reads, waited_s = disk.serve(allowed, seconds), 0, 0
        for (cgroup, wish), most in zip(wishes, allowed):
            if cgroup:
                rate = min(most, 1 / latency_s)
                waits = 1 if rate < wish else rate * latency_s
                cgroup.add(rate * seconds, waits * seconds)
                reads, waited_s = reads + rate * seconds, max(waited_s, waits * seconds)
        parent.add(reads, waited_s)
        time.sleep(TICK_S)


if __name__ == "__main__":
    main()
