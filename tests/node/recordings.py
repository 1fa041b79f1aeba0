"""Real floods, recorded once for the tests that judge them: python -m tests.node.recordings NAME...

Each scenario gets a fresh virtual machine, and leaves NAME.rec in tests/data. What it returns, such
as the moments at which its phases began, goes into NAME.json. Without names, they are listed.
"""

import functools
import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests import DATA
from tests.node import disks, nfs
from tests.node.docker import CONTAINER_UNIVERSE, start_docker
from tests.node.node import Node, as_user, wheel
from tests.node.vm import wait_for

DEPTHS = {"hdd": (1, 2, 3, 5, 8, 16), "array": (1, 4, 8, 14, 24, 48), "fast": (1, 4, 8, 14, 24, 48)}
NFS_BYSTANDERS = {
    "sleep 9000": 4,
    "spin 9000": 1,
    "read 9000": 2,
    "fsync 9000": 1,
    "write 9000": 1,
    "cd /mnt/nfs then stat 9000 1": 2,
    "cd /mnt/nfs then fetch 9000 1": 2,
}


def record(node, user="condor", ending=""):
    """As condor, the recording has what the startd's hook may read."""
    command = as_user(user, f"condor-io-hook record /dev/shm/run{ending}.rec")
    node.background(f"record{ending}", f"sh -c '{command}'")
    wait_for(lambda: not node.call(f"test -s /dev/shm/run{ending}.rec").returncode, 120, "record")


class Phases(list):
    """When each began, by the node's clock."""

    def __init__(self, node):
        super().__init__()
        self._node = node

    def add(self, kind, seconds=0):
        self.append((self._node.now(), kind))
        time.sleep(seconds)

    def of_jobs(self, kind, seconds, load, count, total=0):
        self.add("starting")
        self._node.submit(load, count)
        self._node.await_processes(total or count, 300, every=1)
        self.add(kind, seconds)


def every_phase(node, speed, only_writers=False):
    def end_load():
        # After a hang, a starter can be slow to end its job.
        node.run("condor_rm alice; pkill -9 -u alice -x load || true")
        node.set_disk_speed(speed)
        phases.add("idle", 100)

    node.set_disk_speed(speed)
    record(node)
    (phases := Phases(node)).add("idle", 25)
    phases.of_jobs("writers", 80, "write 1000", 8)
    if not only_writers:
        end_load()
        phases.of_jobs("one job", 60, "read 1000", 1)
        phases.of_jobs("readers", 80, "read 1000", 11, 12)
        node.set_disk_speed(0)
        phases.add("hung", 70)
        end_load()
        phases.of_jobs("one job", 60, "write 1000", 1)
        end_load()
    phases.add("end")
    return phases


def steps(node, disk):
    """Return each step's start, its requests in flight, and fio's latency. The first is paced."""
    record(node)
    found = []
    for depth in 0, *DEPTHS[disk]:
        started, load = node.now(), f"--iodepth={depth}" if depth else "--rate_iops=20"
        text = node.run(f"{disks.RANDOM_READS} {load} --runtime=45 --output-format=json")
        latency_ms = json.loads(text)["jobs"][0]["read"]["lat_ns"]["mean"] / 1e6
        found.append((started, depth, round(latency_ms, 2)))
    return found


def light_then_flood(node, depth):
    """Return when the flood began. It is not slow enough to be found by a guess."""
    record(node)
    node.run(f"{disks.RANDOM_READS} --iodepth=1 --runtime=50")
    node.background("flood", f"{disks.RANDOM_READS} --iodepth={depth} --runtime=900")
    time.sleep(5)
    began = node.now()
    time.sleep(115)
    return began


def raid5_writes(node):
    members = node.blank_disks(3)
    devices = " ".join(f"/dev/{disk}" for disk in members)
    node.run(f"{disks.MD} /dev/md0 -l5 -n3 {devices}" + disks.AS_SCRATCH.format("/dev/md0"))
    for disk in members:
        node.limit_disk(disk, 60)
    record(node)
    Phases(node).of_jobs("", 90, "scatter 900", 12)


def deep_queue(node):
    node.run("chmod 666 /scratch/data")
    record(node)
    node.submit("read 900 1", 3, user="bob")
    node.await_processes(3, user="bob")
    time.sleep(30)
    fio, _, arguments = disks.RANDOM_READS.partition(" ")
    node.submit(f"{arguments} --iodepth=64 --runtime=900", extra=f"executable = /usr/bin/{fio}")
    time.sleep(100)


def docker_flood(node):
    """Docker's starts fill the CPU, and leave the jobs too little of it to fill the whole disk."""
    start_docker(node, arguments="--cpu-shares=262144")
    node.set_disk_speed(0.25)
    record(node)
    node.submit("read 9000", 6, extra=CONTAINER_UNIVERSE)
    wait_for(lambda: node.call("pgrep -cx load").stdout == b"6\n", 600, "six containers", 5)
    time.sleep(70)


def input_transfer(node):
    """The emulated CPU transfers a few megabytes a second, so disk and cache are scaled down."""
    node.run("truncate -s 12M /var/tmp/input; sysctl -q vm.dirty_bytes=8000000; sync")
    node.set_disk_speed(0.02)
    record(node)
    node.background("outside", "load read 9000 1")
    node.submit("reads 5 then sleep 9000", 16, extra="transfer_input_files = /var/tmp/input")
    node.await_processes(16, 600)
    node.set_disk_speed(1)
    node.run("sync; sleep 12")
    line = node.run("grep ^$(cat /sys/block/dm-0/dev) /sys/fs/cgroup/*/outside.service/io.stat")
    outside = int(dict(word.split("=") for word in line.split()[1:])["rbytes"])
    return {"input bytes": 16 * 12 << 20, "outside bytes": outside}


def rereading(node):
    """Bob's job fills its limit too, but with pages that it has written."""
    node.set_disk_speed(20)
    node.run("dd if=/dev/zero of=/scratch/large bs=4M count=256 oflag=direct status=none")
    node.set_disk_speed(1)
    record(node)
    node.submit("reread 9000", extra="request_memory = 200")
    node.submit("write 9000", user="bob", extra="request_memory = 200")
    time.sleep(200)


def swapping(node):
    node.run("lvcreate -qq -n swap -L 1G data; mkswap -q /dev/data/swap; swapon /dev/data/swap")
    node.configure("DISABLE_SWAP_FOR_JOB = false", hook=False)
    record(node)
    node.submit("churn 9000 300", extra="request_memory = 128")
    time.sleep(110)


def nfs_slowed(node, version, alone_s):
    """The jobs set in together. Without `alone_s`, the hook never sees calls at their best."""
    node.limit_disk(nfs.serve(node), 100)
    nfs.mount(node, version)
    record(node)
    node.submit("await_file then cd /mnt/nfs then patch 9000", 12)
    node.await_processes(12, 300)
    if alone_s:
        node.run(f"load cd /mnt/nfs then patch {alone_s}")
    node.run("touch /run/go")
    (phases := Phases(node)).add("flood", 80)
    phases.add("end")
    return phases


def nfs_distant(node):
    """The recording begins in the middle of a load that never varies, so nothing can be learned."""
    nfs.serve(node)
    node.run(nfs.NETWORK % "delay 80ms 8ms")
    node.run("sysctl -q net.ipv4.tcp_wmem='4096 16384 524288'")  # a small buffer for a slow link
    nfs.mount(node, "3", "/mnt/three", nfs.FAR)
    nfs.mount(node, "4.2", "/mnt/four", nfs.FAR)
    # It is one service, since each would get as much of the emulated CPU as all of HTCondor.
    loads = itertools.product(("three", "four"), ("fetch", "stat", "patch") * 3)
    script = "".join(f"load cd /mnt/{point} then {load} 9000 & " for point, load in loads)
    node.background("loads", f"sh -c '{script}wait'")
    wait_for(lambda: len(node.run("ls /srv/export").split()) == 7, 180, "six files beside data", 3)
    record(node)
    (phases := Phases(node)).add("distant", 90)
    node.stop_background("loads")
    phases.add("idle", 70)
    # The server shares our page cache, and would stop for half a minute at vm.dirty_ratio.
    node.run("sysctl -q vm.dirty_bytes=1000000000 vm.dirty_background_bytes=16000000")
    node.run(nfs.NETWORK % "rate 40mbit")
    node.background("writer", "load cd /mnt/four then write 9000")
    phases.add("full link", 80)
    node.run("sysctl -q net.ipv4.tcp_wmem='4096 16384 4194304'")
    phases.add("large buffer", 55)
    phases.add("end")
    return phases


def nfs_culprits(node):
    """Two jobs of alice's load NFS in four ways, beside 14 of bob's. Root records it too."""
    nfs.serve(node)
    nfs.mount(node, "4.2")
    node.run("sysctl -q vm.dirty_bytes=60000000")
    node.set_disk_speed(0.2)
    for load, count in NFS_BYSTANDERS.items():
        node.submit(f"await_file then {load}", count, user="bob")
    node.write("/usr/local/bin/forks", "#!/bin/sh\nwhile :; do /bin/true; done\n", "755")
    node.await_processes(13, 300, user="bob")
    node.submit("", user="bob", extra="executable = /usr/local/bin/forks")
    record(node)
    record(node, "root", "-as-root")
    node.run("touch /run/go")
    phases = Phases(node)
    for load in "stat", "fetch", "patch", "write":
        phases.of_jobs(load, 125, f"cd /mnt/nfs then {load} 9000", 2)
        phases.add("ending")
        node.run("condor_rm alice")
        wait_for(lambda: not node.queue("ProcId", constraint='Owner == "alice"'), 180, "the end", 3)
    time.sleep(30)
    return phases


def nfs_writers(node):
    """The kernel sends their pages every half minute. Bob's jobs write to the scratch disk."""
    nfs.serve(node)
    nfs.mount(node, "3")
    node.run("sysctl -q vm.dirty_background_ratio=40 vm.dirty_ratio=60")  # as with much memory
    for load in "await_file then temporary 9000 2", "await_file then append 9000 1":
        node.submit(load, 2, user="bob")
    node.await_processes(4, user="bob")
    record(node)
    node.run("touch /run/go; load cd /mnt/nfs then append 80 3; rm /mnt/nfs/appended-*")
    (phases := Phases(node)).of_jobs("writers", 155, "cd /mnt/nfs then append 200 2", 2)
    phases.add("end")
    return phases


SCENARIOS = {
    **{f"speed-{s}": functools.partial(every_phase, speed=s) for s in (1, 0.1, 3)},
    "first-writers": functools.partial(every_phase, speed=3, only_writers=True),
    **{f"steps-{disk}": functools.partial(steps, disk=disk) for disk in DEPTHS},
    "known-array": functools.partial(light_then_flood, depth=28),
    "known-fast": functools.partial(light_then_flood, depth=40),
    "raid5-writes": raid5_writes,
    "deep-queue": deep_queue,
    "docker-flood": docker_flood,
    "input-transfer": input_transfer,
    "rereading": rereading,
    "swapping": swapping,
    "nfs-slowed-3": functools.partial(nfs_slowed, version="3", alone_s=0),
    "nfs-slowed-4": functools.partial(nfs_slowed, version="4.2", alone_s=30),
    "nfs-distant": nfs_distant,
    "nfs-culprits": nfs_culprits,
    "nfs-writers": nfs_writers,
}


def make(name):
    if (DATA / f"{name}.rec").exists():  # it may be what shows that its format still opens
        return f"{name}.rec exists: remove it first"
    ending = name.rpartition("-")[2]
    node = disks.with_scratch_disk(Node, ending if ending in DEPTHS else None)
    try:
        node.unpack()
        facts = SCENARIOS[name](node)
        node.stop_background("record*")
        for file in node.run("cd /dev/shm; ls run*.rec").split():
            (DATA / file.replace("run", name)).write_bytes(node.call(f"cat /dev/shm/{file}").stdout)
    except AssertionError as error:
        return f"{name} has failed: {error}"
    finally:
        node.stop()
    if facts:
        (DATA / f"{name}.json").write_text(json.dumps(facts) + "\n")
    return f"{name} is recorded"


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(" ".join(SCENARIOS))
    wheel()
    with ThreadPoolExecutor(2) as pool:
        for outcome in pool.map(make, sys.argv[1:]):
            print(outcome, flush=True)
