"""What we cost HTCondor's daemons: python -m benchmarks.daemons {startd,pool} [25|23.9]

These run on a quick node: the test node's files in a chroot, in private namespaces, at
native speed. It has real daemons but no job cgroups. It needs root.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import conclude
from tests.node.vm import HOME, SUITES, build_image, wait_for

PROJECT = Path(__file__).parent.parent
ENTER = """
mount -t tmpfs none $2 && cd $2 && mkdir upper work root
mount -t overlay none -o lowerdir=$1,upperdir=upper,workdir=work root
mount -t proc none root/proc && mount --rbind /dev root/dev && mount --bind $3 root/mnt
hostname node
exec chroot root env -i PATH=/usr/sbin:/usr/bin PYTHONPATH=/mnt PYTHONPYCACHEPREFIX=/tmp/cache \\
    sh -ec "ip link set lo up; install -d -o condor -g condor /scratch/execute /run/condor \\
            /run/lock/condor; cd /; python3 -m benchmarks.daemons inside $4"
"""
SLOTS = """
NUM_CPUS = 256
MEMORY = 256000
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
NUM_SLOTS_TYPE_1 = 256
UPDATE_INTERVAL = 300
DAEMON_LIST = MASTER COLLECTOR STARTD
"""


def sh(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def configure(text):
    Path("/etc/condor/config.d/50-benchmark.conf").write_text("BASE_CGROUP =\n" + text)


def startd(seconds=100):
    """The real hook's ads for a node of 256 busy jobs, of which eight stand out."""
    from benchmarks.sample_cost import Bench  # the chroot alone has its dependencies

    bench = Bench("/tmp/tree", 256)
    for step in range(1, 5):
        report = bench.round(step)
    jobs = [
        job._replace(slot=f"slot{n + 1}@localhost", first_seen=int(time.time()))
        for n, job in enumerate(report.jobs)
    ]
    ads = type(bench.writer)(bench.settings).format(report._replace(jobs=jobs))
    assert ads.count("\n- job") == 8
    Path("/tmp/ads").write_text(ads)
    Path("/tmp/hook").write_text("#!/bin/sh\nwhile cat /tmp/ads; do sleep 10; done\n")
    os.chmod("/tmp/hook", 0o755)

    def cores():
        def ticks():
            stat = Path(f"/proc/{sh('pgrep -x condor_startd').strip()}/stat").read_text()
            return sum(map(int, stat.split()[13:15]))

        time.sleep(15)
        before = ticks()
        time.sleep(seconds)
        return (ticks() - before) / seconds

    # Each slot passes for one with a job, so that the tagged ads really merge.
    slots = SLOTS + "JobStart = 1\nSTARTD_ATTRS = $(STARTD_ATTRS) JobStart\n"
    configure(slots)
    sh("condor_master")
    wait_for(lambda: sh("condor_status -af Name").count("\n") == 256, 120, "256 slots")
    without = cores()
    shipped = "".join(path.read_text() for path in sorted(PROJECT.glob("config.d/*-io-hook*.conf")))
    configure(slots + shipped + "STARTD_CRON_IOHOOK_EXECUTABLE = /tmp/hook\n")
    sh("condor_reconfig")
    with_hook = cores()
    assert sh("condor_status -direct slot1@localhost -af JobIOPS1").count(".") == 8
    print(f"the startd takes {without:.2f}% of a core alone, and {with_hook:.2f}% with our ads")
    return [("added percent of a core", with_hook - without, "at most", 1)]


def pool(machines=10_000):
    from condor_io_hook.condor.collector import CONSTRAINT
    from condor_io_hook.model.pool import ATTRIBUTES

    configure("DAEMON_LIST = MASTER COLLECTOR")
    sh("condor_master")
    wait_for(lambda: sh("condor_status -collector -af Name"), 60, "the collector")
    ad, now = (
        (PROJECT / "tests/data/one_job.ad").read_text().partition("\n- ")[0],
        int(time.time()),
    )
    with open("/tmp/ads", "w") as file:
        for n in range(machines):
            print(
                ad, 'MyType = "Machine"', f'Name = "slot1@n{n}"', f'Machine = "n{n}"',
                f'MyAddress = "<127.0.0.1:{n + 10000}>"', f"ExecuteIOUpdateTime = {now}",
                f"MyCurrentTime = {now}", f"ExecuteDeviceQueue1 = {n % 97}.0", "",
                sep="\n", file=file,
            )  # fmt: skip
    sh("condor_advertise -multiple UPDATE_STARTD_AD /tmp/ads")
    wait_for(lambda: sh("condor_status -af Name").count("\n") == machines, 120, "the ads")
    commands = {
        "pool": "python3 -m condor_io_hook pool",
        "condor_status": f"condor_status -constraint '{CONSTRAINT}' -af " + " ".join(ATTRIBUTES),
    }
    assert f"{machines} machines" in sh(commands["pool"])
    times = {name: [] for name in commands}
    for _ in range(9):
        for name, command in commands.items():
            started = time.monotonic()
            sh(command)
            times[name].append(time.monotonic() - started)
    ours, theirs = map(statistics.median, times.values())
    print(f"pool {ours:.2f} s, condor_status {theirs:.2f} s")
    return [("pool / condor_status", ours / theirs, "at most", 1.5)]


if __name__ == "__main__":
    if sys.argv[1:2] == ["inside"]:
        conclude({"startd": startd, "pool": pool}[sys.argv[2]]())
    if sys.argv[1:2] not in (["startd"], ["pool"]):
        sys.exit(__doc__)
    home = HOME / SUITES[sys.argv[2] if sys.argv[2:] else "25"]
    build_image(home)
    with tempfile.TemporaryDirectory() as work:
        command = [
            "unshare",
            "-m",
            "-n",
            "-p",
            "-u",
            "-f",
            "--kill-child",
            "sh",
            "-ec",
            ENTER,
            "enter",
        ]
        status = subprocess.run([*command, home / "root", work, PROJECT, sys.argv[1]]).returncode
    sys.exit(status)
