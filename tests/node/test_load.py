"""ExecuteIOLoad against fio, and under ordinary programs, on three disks that were measured."""

import json

import pytest

from tests.node.test_any_disk import DEPTHS, FAST, FIO, IDENTIFY, USE
from tests.node.test_measure import fill

pytestmark = pytest.mark.slow

JUST_FULL = 0.9  # of the most IOPS
SECONDS = 30
COPY = "cp --reflink=never /scratch/big /scratch/copy; sync; echo 1 > /proc/sys/vm/drop_caches"
UNPACK = "mkdir -p /scratch/x; tar -xf /run/small.tar -C /scratch/x; rm -r /scratch/x"


def under(node, script):
    """Return what a new hook makes of this work, which is repeated while it looks."""
    node.write("/run/work", f"while :; do {script}; done")
    node.background("work", "sh /run/work")
    ad = json.loads(node.run(f"sleep 3; condor-io-hook run --once --json --interval {SECONDS}"))
    node.run("systemctl stop work; rm -rf /scratch/copy /scratch/x; sync")
    print(
        script[:60],
        *(
            f"{n} {ad[n]}"
            for n in (
                "ExecuteIOLoad1",
                "ExecuteDeviceBusy1",
                "ExecuteDeviceQueue1",
                "ExecuteDeviceIOPS1",
            )
        ),
    )
    return ad["ExecuteIOLoad1"], ad["ExecuteDeviceBusy1"]


@pytest.mark.parametrize("disk", DEPTHS)
def test_one_is_just_full(boot, disk):
    node = boot(disk=None if disk == "fast" else disk)
    node.run("systemctl stop condor")  # the emulated CPU is needed for the load
    if disk == "fast":
        node.run(FAST + USE.format("/dev/fast") + IDENTIFY)
    node.unpack()
    fill(node, "/scratch/big", "100M" if disk == "fast" else "600M", limited=False)
    print(node.run("condor-io-hook measure"))
    node.run("tar -cf /run/small.tar -C /usr/share doc zoneinfo")

    def iops(depth):
        text = node.run(f"{FIO} --iodepth={depth} --runtime=5 --output-format=json")
        return json.loads(text)["jobs"][0]["read"]["iops"]

    curve = {depth: iops(depth) for depth in (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32)}
    full = min(depth for depth, found in curve.items() if found >= JUST_FULL * max(curve.values()))
    print(curve, full)
    just_full, flood = (under(node, f"{FIO} --iodepth={n} --runtime=900")[0] for n in (full, 64))
    (copying, copy_busy), (unpacking, unpack_busy) = under(node, COPY), under(node, UNPACK)
    assert 0.7 <= just_full <= 1.4
    assert flood > 1
    assert copy_busy > 85 and copying > 1
    assert unpack_busy < 60 and unpacking < 1
