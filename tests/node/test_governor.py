"""The governor under systemd, on a real kernel. Its control loop is in benchmarks/governor.py."""

import json
import re
import time

import pytest

from tests.node.node import RUNTIME_CONFIG, SECOND_STARTD, SLOW_DISK
from tests.node.test_counting import STACKS
from tests.node.vm import wait_for

PARENT = "/sys/fs/cgroup/system.slice/condor.service/htcondor"


def govern(node, config):
    node.configure(config, hook=False)
    node.run("systemctl start condor-io-governor")


def jobs_io(node, seconds):
    """Return the jobs' IOPS and bytes a second on the scratch volume."""
    line = f"date +%s.%N; grep ^$(cat /sys/block/dm-0/dev) {PARENT}/io.stat"
    words = node.run(f"{line}; sleep {seconds}; {line}").splitlines()
    before, after = (dict(word.split("=") for word in words[at].split()[1:]) for at in (1, 3))
    elapsed = float(words[2]) - float(words[0])
    return [
        sum(int(after[d + key]) - int(before[d + key]) for d in "rw") / elapsed
        for key in ("ios", "bytes")
    ]


def test_rset_switches_the_throttle_off_and_on_and_a_new_execute_is_followed(node):
    node.install(RUNTIME_CONFIG + "IO_HOOK_THROTTLE = true", restart=True)
    node.set_disk_speed(SLOW_DISK)
    node.run("systemctl start condor-io-governor")
    node.submit("read 9000", 6)
    wait_for(node.limits, 300, "limits on the flood", 3)
    wait_for(lambda: node.value("ExecuteIOThrottled"), 60, "ExecuteIOThrottled", 3)

    node.rset("IO_HOOK_THROTTLE = false")
    wait_for(lambda: not node.limits(), 60, "no limit", 3)
    node.await_state("Overloaded", 120)
    time.sleep(20)
    assert node.limits() == []
    node.rset("IO_HOOK_THROTTLE = true")
    wait_for(node.limits, 120, "limits again", 3)

    node.clear()
    node.run("install -d -o condor -g condor /scratch/other")
    node.configure("EXECUTE = /scratch/other\nIO_HOOK_MAX_IOPS = 30", restart=True)
    node.submit("read 9000")
    wait_for(lambda: node.value("ExecuteIOThrottled"), 180, "the hook to find the governor", 3)
    assert len(node.run("ls /run/condor-io-hook/*.status").split()) == 1


@pytest.mark.slow
def test_fixed_limits_hold_follow_the_knobs_and_are_never_left_behind(node):
    node.install("IO_HOOK_MAX_IOPS = 137")
    assert any("governor is not running" in line for line in node.doctor()[1])
    node.submit("read 9000", 3)
    node.await_running(3)
    assert "would hold fixed limit of" in node.run("condor-io-hook govern --once --dry-run")
    assert node.limits() == []

    node.run("systemctl start condor-io-governor")
    wait_for(node.limits, 40, "a limit")
    iops, _ = jobs_io(node, 20)
    print(f"{iops:.1f} IOPS under a limit of 137")
    assert iops == pytest.approx(137, rel=0.05)
    wait_for(lambda: node.value("ExecuteIOThrottled"), 40, "ExecuteIOThrottled")
    assert "IO_HOOK_MAX_IOPS is 137" in " ".join(node.run("condor-io-hook top").split())
    assert any("fixed limit" in line for line in node.doctor()[1])

    node.configure("IO_HOOK_MAX_IOPS = -1")
    wait_for(lambda: "last good settings" in node.value("ExecuteIOProblem"), 60, "the bad knob", 3)
    assert re.search("riops=1[34]0", node.limits()[0])

    node.configure('IO_HOOK_MAX_BANDWIDTH = "10 MB/s"\r')
    wait_for(lambda: "riops=max" in node.limits()[0], 40, "the new limit")
    node.clear()
    node.run(f"rmdir {PARENT}")
    node.submit("write 9000")
    wait_for(node.limits, 90, "the limit on a new parent")
    time.sleep(15)
    _, bandwidth = jobs_io(node, 30)
    print(f"{bandwidth / 1e6:.2f} MB/s under a limit of 10")
    assert bandwidth == pytest.approx(10e6, rel=0.05)

    node.run("systemctl kill -s KILL --kill-whom=main condor-io-governor")
    wait_for(lambda: not node.limits(), 9, "no limit after a kill")
    wait_for(node.limits, 60, "a restart")
    node.run(
        f'echo "$(cat /sys/block/vdc/dev) riops=77" > {PARENT}/io.max; condor-io-hook uninstall'
    )
    (theirs,) = node.limits()
    assert "riops=77" in theirs
    assert node.call("systemctl cat condor-io-governor").returncode


@pytest.mark.slow
@pytest.mark.parametrize("stack", ["partition", "crypt-on-lvm", "raid5", "btrfs-mirror"])
def test_a_fixed_limit_reaches_the_right_device(node, stack):
    node.unpack()
    node.run(STACKS[stack][0])
    node.run("install -d -o condor -g condor /mnt/e; mount --bind /mnt/e /scratch/execute")
    node.configure("IO_HOOK_MAX_IOPS = 100", hook=False)
    node.submit("count 1 1 then await_file then count 9000 0")
    node.await_running(1)
    node.run("condor-io-hook govern --once; touch /run/go; sleep 3")
    ad = json.loads(node.run("condor-io-hook run --once --interval 10 --json"))
    assert ad["ExecuteIOPS1"] == pytest.approx(100, rel=0.05)
    node.run("condor-io-hook govern --release")
    assert node.limits() == []


BACKFILL = """
SLOT_TYPE_2 = 100%
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_2_BACKFILL = true
NUM_SLOTS_TYPE_2 = 1
IO_HOOK_BACKGROUND = BackfillSlot =?= true
"""
SPARE = SECOND_STARTD + "SPARE.IO_HOOK_BACKGROUND = true"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "unit", "where"),
    [(BACKFILL, "", "SlotID == 2"), (SPARE, "@SPARE", 'regexp("spare", Name)')],
    ids=["backfill", "second-startd"],
)
def test_background_jobs_get_only_spare_cpu(node, config, unit, where):
    def part_of_cpu(seconds=15):
        ticks = "cat /proc/uptime; for p in $(pgrep -u bob load); do cat /proc/$p/schedstat; done"
        before, after = (
            [float(line.split()[0]) for line in text.splitlines()]
            for text in node.run(f"{ticks}; sleep {seconds}; echo -n :; {ticks}").split(":")
        )
        return (sum(after[1:]) - sum(before[1:])) / 1e9 / (after[0] - before[0]) / 2

    node.run("install -d -o condor -g condor /scratch/spare")
    node.install(config, restart=True)
    node.run(f"systemctl start condor-io-governor{unit}")
    node.submit(
        "await_file then spin 9000",
        2,
        user="bob",
        extra=f"requirements = {where}\nrequest_cpus = 2",
    )
    wait_for(lambda: node.call(f"cat {PARENT}/*/cpu.idle").stdout == b"1\n1\n", 180, "idle jobs", 3)
    # The parent yields only while it has no other job. Left idle, it would keep the kernel from
    # giving each of the others a core, so the governor is stopped only once it has seen them.
    wait_for(lambda: node.run(f"cat {PARENT}/cpu.idle") == "1\n", 30, "an idle parent")
    node.submit("await_file then spin 9000", 2, extra=f"requirements = !({where})")
    wait_for(lambda: node.call("pgrep -cx load").stdout == b"4\n", 180, "the four processes", 3)
    began = time.monotonic()
    wait_for(lambda: node.run(f"cat {PARENT}/cpu.idle") == "0\n", 30, "the parent's own weight")
    print(f"the parent had its weight back {time.monotonic() - began:.0f} s after the jobs began")
    # Under emulation, each question that we ask the startd takes seconds of CPU, and the
    # negotiator, which no real worker has, a good part of a core.
    node.run("pkill -STOP -f 'io.hook (run|govern)'; pkill -STOP condor_negotiat")
    # Whenever a daemon wakes, the kernel may put both of alice's jobs on one core for a moment.
    # The other core is then spare, whatever the weights, so each job is tied to a core.
    for core, pid in enumerate(node.run("pgrep -xu alice load").split()):
        node.run(f"taskset -pc {core} {pid}")
    node.run("touch /run/go; sleep 10")
    contended = part_of_cpu()
    node.run("condor_rm alice; sleep 15")
    alone = part_of_cpu()
    print(f"background jobs have {contended:.2%} of the CPU, and {alone:.1%} alone")
    assert (contended < 0.01, alone > 0.9) == (True, True)
    node.run(f"systemctl stop condor-io-governor{unit}")
    assert node.run(f"cat {PARENT}/cpu.weight; sort {PARENT}/*/cpu.weight | tail -2").split() == [
        "100",
        "200",
        "200",
    ]


@pytest.mark.slow
def test_all_three_defences_against_a_flood_that_starts_quietly(node):
    node.install()
    govern(
        node,
        "IO_HOOK_ADMIT = true\nIO_HOOK_EVICT = true\nIO_HOOK_THROTTLE = true\n"
        "IO_HOOK_EVICT_AFTER = 20",
    )
    node.set_disk_speed(SLOW_DISK)
    node.submit("await_file then read 9000", 40)
    node.await_running(16, seconds=240)
    node.run("touch /run/go")
    try:
        wait_for(lambda: node.value("ExecuteIOThrottled"), 120, "the throttle", 5)
    finally:
        print(*node.syslog("condor-io-governor"), *node.syslog(), sep="\n")
    running = node.running()
    time.sleep(170)  # past the time at which eviction would begin
    print(node.value("ExecuteIOReason"), sep="\n")
    assert node.value("ExecuteIOState") == "Healthy"
    assert (node.evicted(), node.running()) == ([], running)


@pytest.mark.slow
def test_a_jobs_limit_holds_for_its_session(node):
    node.install('IO_HOOK_BACKGROUND = TARGET.Owner == "alice"')
    node.run("systemctl start condor-io-governor")
    node.start_session("read 9000")
    wait_for(lambda: node.value("ExecuteIOPS1") > 100, 240, "the session's I/O", 3)
    node.background("other", "load read 9000")
    limits = f"cat {PARENT}/*localhost/io.max {PARENT}/*localhost.slice/io.max"
    wait_for(lambda: node.run(limits).count("riops") == 2, 120, "a limit on both", 3)

    def is_held():
        """Without a limit it would get as much as the other reader."""
        (slot,) = node.slots("JobIOPS1", "ExecuteDeviceIOPS1", constraint="DynamicSlot")
        allowed = int(re.search(r"riops=(\d+)", node.run(limits))[1])
        print(slot, allowed)
        return slot["JobIOPS1"] < min(1.15 * allowed, 0.4 * slot["ExecuteDeviceIOPS1"])

    wait_for(is_held, 180, "the limit's effect", 10)
    assert node.value("ExecuteDeviceIOPS1") > 150
    node.run("systemctl stop condor-io-governor")
    assert node.limits() == []
