"""measure and ExecuteIOLoad against fio: python -m benchmarks.against_fio measure|load [DISK...]

Each disk gets a test node of its own, on a host that must run nothing else.
"""

import json
import sys
import time

from benchmarks.common import conclude
from tests.node import disks
from tests.node.node import Node

KNEE = 1.2  # a disk is just full where twice the requests in flight get no more done than this
COPY = "cp --reflink=never /scratch/full /scratch/copy; sync; echo 1 > /proc/sys/vm/drop_caches"
UNPACK = "mkdir -p /scratch/x; tar -xf /run/small.tar -C /scratch/x; rm -r /scratch/x"


def fio(node, flags):
    command = f"{disks.RANDOM_READS} --readonly --runtime=5 --output-format=json"
    text = node.run(f"{command.replace('--filename=/scratch/data', '')} {flags}")
    return json.loads(text)["jobs"][0]["read"]


def measure(node, disk):
    """Both read anywhere on the disk, which is nearly empty, as on a new node."""
    node.unpack()
    node.call("condor-io-hook measure --execute /proc")  # warms up the emulator
    node.run("sync; xfs_freeze -f /scratch; xfs_freeze -u /scratch")
    began = time.monotonic()
    # Under emulation, reading HTCondor's configuration would take half of the command's time.
    found = json.loads(node.call("condor-io-hook measure --json --execute /scratch").stdout)
    results = [(f"{disk}: seconds", time.monotonic() - began, "at most", 15)]
    ours, whole = found["Devices"][0], "--filename=/dev/vdb"
    theirs = {
        "ReadLatency": fio(node, whole)["lat_ns"]["mean"] / 1e6,
        "IOPS": fio(node, f"{whole} --iodepth=64")["iops"],
        "LargeReadLatency": fio(node, f"{whole} --bs=1M")["lat_ns"]["mean"] / 1e6,
        "Bandwidth": fio(node, f"{whole} --bs=1M --iodepth=24")["bw_bytes"],
    }
    print(disk, ours, theirs)
    for name, figure in theirs.items():  # one that is absent is wrong by all of it
        results.append(
            (f"{disk}: error of {name}", abs((ours[name] or 0) / figure - 1), "at most", 0.25)
        )
    return results


def under(node, script):
    """Return what a new hook makes of this work, which is repeated while it looks."""
    node.write("/run/work", f"while :; do {script}; done")
    node.background("work", "sh /run/work")
    ad = json.loads(node.run("sleep 3; condor-io-hook run --once --json --interval 30"))
    node.run("systemctl stop work; rm -rf /scratch/copy /scratch/x; sync")
    figures = [ad[name] for name in ("ExecuteIOLoad1", "ExecuteDeviceBusy1", "ExecuteDeviceIOPS1")]
    print(script, figures)
    return figures


def load(node, disk):
    node.run("systemctl stop condor")  # the emulated CPU is needed for the load
    node.unpack()
    node.run(disks.FILL.format("/scratch/full", "100M" if disk == "fast" else "600M"), timeout=400)
    print(node.run("condor-io-hook measure"))
    node.run("tar -cf /run/small.tar -C /usr/share doc zoneinfo")
    node.background("hook", "condor-io-hook run --interval 2")  # it learns what measure could not
    depths = 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 32
    curve = {n: fio(node, f"--filename=/scratch/data --iodepth={n}")["iops"] for n in depths}
    node.stop_background("hook")
    full = min(depth for depth in curve if curve.get(2 * depth, 0) < KNEE * curve[depth])
    print(curve, full)
    reads = (f"{disks.RANDOM_READS} --iodepth={depth} --runtime=900" for depth in (full, 64))
    just_full, flood = (under(node, script)[0] for script in reads)
    (copying, copy_busy, copy_iops), unpacking = under(node, COPY), under(node, UNPACK)
    results = [
        ("just full", just_full, "at least", 0.7),
        ("just full", just_full, "at most", 1.4),
        ("64 reads at once", flood, "at least", 1),
        ("cp: percent busy", copy_busy, "at least", 85),
        ("tar x: percent busy", unpacking[1], "at most", 60),
        ("tar x", unpacking[0], "at most", 1),
    ]
    if disk == "fast":  # one cp cannot fill it, and since size costs it nothing, IOPS say how far
        error = abs(copying / (copy_iops / curve[2 * full]) - 1)
        results.append(("cp: distance from its part of the IOPS", error, "at most", 0.25))
    else:
        results.append(("cp", copying, "at least", 1))
    return [(f"{disk}: {name}", *rest) for name, *rest in results]


PARTS = {
    "measure": (measure, ("hdd", "array", "limited")),
    "load": (load, ("hdd", "array", "fast")),
}


def main(part="", *chosen):
    function, usual = PARTS.get(part) or sys.exit(__doc__)
    results = []
    for disk in chosen or usual:
        node = disks.with_scratch_disk(Node, None if disk == "limited" else disk)
        try:
            results += function(node, disk)
        finally:
            node.stop()
    conclude(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
