"""ExecuteIOLoad against fio, and under ordinary programs, on three disks that the hook knows."""

import json

import pytest

from tests.node.test_any_disk import DEPTHS, FAST, FIO, IDENTIFY, USE
from tests.node.test_measure import fill

pytestmark = pytest.mark.slow

KNEE = 1.2  # a disk is just full where twice the requests in flight get no more done than this
SECONDS = 30
COPY = "cp --reflink=never /scratch/big /scratch/copy; sync; echo 1 > /proc/sys/vm/drop_caches"
UNPACK = "mkdir -p /scratch/x; tar -xf /run/small.tar -C /scratch/x; rm -r /scratch/x"


def under(node, script):
    """Return what a new hook makes of this work, which is repeated while it looks."""
    node.write("/run/work", f"while :; do {script}; done")
    node.background("work", "sh /run/work")
    ad = json.loads(node.run(f"sleep 3; condor-io-hook run --once --json --interval {SECONDS}"))
    node.run("systemctl stop work; rm -rf /scratch/copy /scratch/x; sync")
    figures = [ad[name] for name in ("ExecuteIOLoad1", "ExecuteDeviceBusy1", "ExecuteDeviceIOPS1")]
    print(script, figures)
    return figures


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

    node.background("hook", "condor-io-hook run --interval 2")  # it learns what measure could not
    curve = {depth: iops(depth) for depth in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 32)}
    node.run("systemctl stop hook")
    full = min(depth for depth in curve if curve.get(2 * depth, 0) < KNEE * curve[depth])
    print(curve, full)
    just_full, flood = (under(node, f"{FIO} --iodepth={n} --runtime=900")[0] for n in (full, 64))
    (copying, copy_busy, copy_iops), unpacking = under(node, COPY), under(node, UNPACK)
    assert 0.7 <= just_full <= 1.4
    assert flood > 1
    assert copy_busy > 85
    if disk == "fast":  # one cp cannot fill it, and since size costs it nothing, IOPS say how far
        assert copying == pytest.approx(copy_iops / curve[2 * full], rel=0.25)
    else:
        assert copying > 1
    assert unpacking[1] < 60 and unpacking[0] < 1
