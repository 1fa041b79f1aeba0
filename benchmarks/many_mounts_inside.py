"""The part of many_mounts that runs on the node. It prints milliseconds of CPU as JSON."""

import ctypes
import glob
import json
import os
import statistics
import subprocess
import sys
import time

from condor_io_hook import AdWriter, Sampler, Settings, Site, StateFile
from condor_io_hook.node.loop import Hook
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.read.waits import JobWaits

MOUNTS, ROUNDS = 500, 12
POINTS = [f"/mnt/home/user{number}" for number in range(MOUNTS)]


def cpu_ms(function):
    began = time.process_time()
    function()
    return 1000 * (time.process_time() - began)


def read_plainly(path="/proc/self/mountstats"):
    file = os.open(path, os.O_RDONLY)
    while os.read(file, 1 << 16):
        pass
    os.close(file)


def measure(busy):
    """Return the mean of a sample, with its share of saving the state, and that of the floor."""
    settings, sampler, log = Settings(), Sampler(Site("/scratch/execute")), ChangeLog()
    hook, writer = Hook(settings, StateFile("/run/state", str(busy))), AdWriter(settings)

    def sample():
        report = hook.step(sampler.live())
        return writer.format(report), log.news(report)

    samples, floors = [], []
    for _ in range(2 + ROUNDS):
        for point in POINTS[:busy]:
            os.statvfs(point)
        samples.append(cpu_ms(sample))
        floors.append(cpu_ms(read_plainly))
    return statistics.mean(samples[2:]) + cpu_ms(hook.save) / 6, statistics.mean(floors[2:])


def watching():
    """Return the number of tasks, the mean of watching them in a sample, and that of the floor."""
    sampler, waits, samples, floors = Sampler(Site("/scratch/execute")), JobWaits(), [], []
    pids = subprocess.check_output(["pgrep", "-u", "alice", "-x", "load"], text=True).split()
    for _ in range(2 + ROUNDS):
        time.sleep(3)
        sample, began = sampler.live(), time.process_time()
        found = waits.add_to(sample, sampler.cgroups).waits
        samples.append(1000 * (time.process_time() - began))
        tasks = [task for pid in pids for task in glob.glob(f"/proc/{pid}/task/*/status")]
        floors.append(cpu_ms(lambda tasks=tasks: list(map(read_plainly, tasks))))
    assert found
    return len(tasks), statistics.mean(samples[2:]), statistics.mean(floors[2:])


if sys.argv[1:] == ["watching"]:
    print(json.dumps(watching()))
elif __name__ == "__main__":
    without_ms, _ = measure(0)
    for point in POINTS:
        os.makedirs(point, exist_ok=True)
        options = f"vers={sys.argv[1]},addr=127.0.0.1,nosharecache,nolock,proto=tcp"
        words = [word.encode() for word in ("127.0.0.1:/srv/export", point, "nfs", options)]
        assert ctypes.CDLL(None).mount(*words[:3], 0, words[3]) == 0
    assert len(Sampler(Site()).live().nfs) == MOUNTS
    found = {busy: measure(busy) for busy in (0, 10, MOUNTS)}
    print(json.dumps({busy: (ms - without_ms, floor) for busy, (ms, floor) in found.items()}))
