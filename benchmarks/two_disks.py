"""A known heavy kind in a pool of a slow and a fast disk: python -m benchmarks.two_disks

Two startds of 8 cores share the test node. One has a disk of 100 IOPS, and the other of 600. There
are 24 jobs of 3,000 requests each. The intervals are HTCondor's defaults.
"""

from benchmarks.common import conclude
from tests.node.access_point import install_role
from tests.node.node import SECOND_STARTD, SLOW_DISK, Node

JOBS, FAST_IOPS = 24, 600
FAST_DISK = """
mkfs.xfs -qK /dev/vdc; mkdir /scratch/spare; mount /dev/vdc /scratch/spare
chown condor /scratch/spare
"""


def run(node, name, jobs=JOBS):
    """Return the seconds until all have ended, and the part that ran on the fast disk."""
    started, cluster = node.now(), node.submit("count 200 2800", jobs)
    node.await_empty_queue(900)
    names = "LastRemoteHost", "CompletionDate", "ExpectedIOPS"
    ended = node.queue(*names, constraint=f"ClusterId == {cluster}", tool="condor_history")
    seconds = max(job["CompletionDate"] for job in ended) - started
    on_fast = sum("spare" in job["LastRemoteHost"] for job in ended)
    told = {job["ExpectedIOPS"] for job in ended}
    print(f"{name}: {seconds} s; {on_fast} of {jobs} on the fast disk; told {told}", flush=True)
    return seconds, on_fast / jobs


def measure(node):
    node.run(FAST_DISK)
    unlimited = dict.fromkeys(("bps", "iops_rd", "iops_wr", "bps_rd", "bps_wr"), 0)
    node.monitor("block_set_io_throttle", device="spare1", iops=FAST_IOPS, **unlimited)
    node.set_disk_speed(SLOW_DISK)
    node.write("/etc/condor/config.d/40-spare.conf", f"{SECOND_STARTD}\nNUM_CPUS = 8\n")
    node.use_default_intervals()
    node.add_load()
    stock, _ = run(node, "stock")
    node.install("IO_HOOK_ADMIT = true")
    install_role(node)
    run(node, "to learn the kind", jobs=4)
    ours, on_fast = run(node, "known")
    return [("time", ours / stock, "at most", 1), ("on the fast disk", on_fast, "at least", 0.5)]


if __name__ == "__main__":
    machine = Node()
    try:
        results = measure(machine)
    finally:
        machine.stop()
    conclude(results)
