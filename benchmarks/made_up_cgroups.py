"""Keep a made-up cgroup for each starter, on a quick node, which has no real ones.

The jobs of the first eight slots are heavy, and a tenth of the others do a little I/O.
"""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

PARENT = Path("/sys/fs/cgroup/htcondor")
_number = os.stat("/scratch/execute").st_dev
DEVICE = f"{os.major(_number)}:{os.minor(_number)}"


def starters():
    """Return each slot's starter."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            command = Path(f"/proc/{pid}/cmdline").read_text()
            if slot := re.match(r"condor_starter\0.*\0slot1_(\d+)\0", command):
                found[int(slot[1])] = pid
    return found


def write(cgroup, reads):
    cgroup.mkdir(exist_ok=True)
    line = f"{DEVICE} rbytes={4096 * reads} wbytes=0 rios={reads} wios=0 dbytes=0 dios=0\n"
    files = {"io.stat": line * bool(reads), "cpu.stat": f"usage_usec {97 * reads}\n"}
    files["cgroup.events"] = "populated 1\nfrozen 0\n"
    pressure = f"avg10=0.00 avg60=0.00 avg300=0.00 total={1013 * reads}\n"
    for resource in "io", "cpu", "memory":
        files[f"{resource}.pressure"] = f"some {pressure}full {pressure}"
    for name, text in files.items():
        # In place, as the hook keeps the file open, and at one stroke. No text ever gets shorter.
        with open(os.open(cgroup / name, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
            file.write(text)


def main():
    known, reads, total = {}, {}, 0
    while True:
        write(PARENT, total)
        running = starters()
        for slot in {*known, *running}:
            cgroup = PARENT / f"_scratch_execute_slot1_{slot}@localhost.slice"
            if known.get(slot) != running.get(slot):
                shutil.rmtree(cgroup, ignore_errors=True)
                reads[slot] = 0
            more = 271 + slot if slot <= 8 else int(slot % 10 == 0)
            if slot in running and (more or not cgroup.exists()):
                reads[slot], total = reads[slot] + more, total + more
                write(cgroup, reads[slot])
        known = running
        time.sleep(2)


main()
