"""A machine that is near to EL9: Linux 5.10 without PSI, HTCondor 23.9, and EL9's cgroups.

It also has what needs no new kernel: measure, hangs, and a reboot.
"""

import json

import pytest

from tests.averages import amount
from tests.node import disks, nfs
from tests.node.counting import count_a_job, is_within, next_ads, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(5)

HTCONDOR = "23.9"
PARENT = "/sys/fs/cgroup/system.slice/htcondor"


def prepare(node):
    node.install()
    assert node.run("uname -r").startswith("5.10.")


def test_a_job_is_counted_and_pressure_is_undefined_with_its_reason(node):
    node.set_disk_speed(20)
    ad = count_a_job(node, problem="no pressure figures: boot with psi=1")
    assert (ad["ExecuteIODevices"], ad["ExecuteIOPressure1"]) == ("vdb", None)
    node.await_value("ExecuteIOPS15 > 5 && ExecuteIOPressure1 is undefined")
    status, findings = node.doctor()
    assert (status, sum("booted with psi=0" in f and "add psi=1" in f for f in findings)) == (0, 1)


def test_limits_hold_and_the_lowest_weight_stands_in_for_cpu_idle(node):
    node.configure("IO_HOOK_MAX_IOPS = 20\nIO_HOOK_BACKGROUND = true", hook=False)
    node.start_governor()
    node.submit("read 9000")
    weight = f"cat {PARENT}/*slot1_1*/cpu.weight"
    wait_for(lambda: node.call(weight).stdout == b"1\n", 180, "the lowest weight", 2)
    assert is_within(node, PARENT, 20)
    node.run("systemctl stop condor-io-governor")
    assert (node.limits(), node.run(weight)) == ([], "100\n")
    node.configure("", hook=False)


def test_nfs_calls_are_counted(node):
    nfs.serve(node)
    nfs.mount(node, "4.2")
    watch(node, "--execute /scratch")
    next_ads(node)
    node.run("load cd /mnt/nfs then count 200 300")
    ads = [
        ad["Servers"][0] | {"IntervalSeconds": ad["IntervalSeconds"]} for ad in next_ads(node, 2)
    ]
    counts = [amount(ads, f"IOPS{way}15") for way in ("Write", "Read")]
    assert counts == pytest.approx([200, 300], rel=0.02)
    nfs.check_stale_mount(node, "3")
    node.run("umount /mnt/nfs; systemctl stop nfs-server")


def test_a_suspended_volume_beside_an_active_one_is_stalled(node):
    node.run("lvcreate -qq -n other -L 200M data")
    other = disks.RANDOM_READS.replace("/scratch/data", "/dev/data/other")
    node.background("other", f"{other} --rate_iops=20 --runtime=900")
    node.background("reader", "load read 900 20")
    node.run("dmsetup suspend --nolockfs data-scratch")
    node.await_state("Stalled", 120)
    assert "(data-scratch) is suspended" in str(node.syslog()[-2:])
    node.run("dmsetup resume data-scratch")
    node.await_value('ExecuteIOState != "Stalled"')


def test_a_frozen_disk_under_the_recorder_holds_neither_an_ad_nor_the_next_hook(node):
    (disk,) = node.blank_disks(1)
    node.run(
        disks.XFS.format(f"/dev/{disk}") + "; install -d -o condor /mnt/flight; fsfreeze -f /mnt"
    )
    node.configure("IO_HOOK_RECORD = 100kB\nIO_HOOK_RECORD_DIR = /mnt/flight")
    node.await_value('regexp("does not keep up", ExecuteIOProblem)')
    node.configure("")
    node.run("fsfreeze -u /mnt")


def measure(node, flags=""):
    """Under emulation, reading HTCondor's configuration would take half of the command's time."""
    done = node.call(f"condor-io-hook measure --json --execute /scratch {flags}")
    print(done.stdout.decode(), done.stderr.decode())
    (device,) = json.loads(done.stdout)["Devices"]
    return device


def test_measure_refuses_an_empty_a_busy_and_a_hung_disk(node):
    def refuses(why):
        """A host that is short of CPU can give it another reason, but never a result."""
        return why in measure(node)["WhyUnknown"]["ReadLatency"]

    node.set_disk_speed(100)  # so that, like flash, it answers at once for a blank block
    wait_for(lambda: refuses("never written"), 90, "the refusal of an empty disk")
    node.set_disk_speed(1)
    node.background("reader", "load read 9000")
    wait_for(lambda: refuses("busy"), 90, "the refusal of a busy disk")
    node.stop_background("reader")
    node.set_disk_speed(0)
    assert refuses("it does not answer")
    node.set_disk_speed(1)


def test_a_busy_disk_is_measured_when_it_is_next_idle_and_that_outlasts_a_reboot(node):
    def moment(unit, name):
        return int(node.run(f"systemctl show -P {name}TimestampMonotonic {unit}"))

    def await_line(words):
        wait_for(lambda: words in str(node.syslog("condor-io-measure")), 180, words, 3)

    node.run("systemd-analyze verify --man=no condor-io-measure.service condor-io-measure.timer")
    node.run("mkdir /etc/systemd/system/condor-io-measure.timer.d")
    sooner = "[Timer]\nOnUnitInactiveSec=10s\n"
    node.write("/etc/systemd/system/condor-io-measure.timer.d/sooner.conf", sooner)
    node.set_disk_speed(0.2)  # unlike anything that the hook has learned
    node.background("reader", "load read 9000")
    node.run(
        "rm /etc/condor/config.d/12-no-other-reads.conf; condor_reconfig; condor-io-hook install"
    )
    await_line("vdb was not measured: it is busy")
    node.stop_background("reader")
    await_line("one read of 4 KiB")
    best_ms = 1000 / 60
    node.await_value(f"abs(ExecuteDeviceBestLatency / {best_ms} - 1) < 0.1")

    node.run("rm -r /etc/systemd/system/condor-io-measure.timer.d; systemctl stop condor")
    node.set_disk_speed(1)
    node.reboot()
    node.run("mount /dev/data/scratch /scratch; systemctl start condor")
    assert node.run("systemctl is-active condor-io-measure.timer")
    assert 0 < moment("condor-io-measure", "ExecMainExit") < moment("condor", "ExecMainStart")
    node.await_value(f"abs(ExecuteDeviceBestLatency / {best_ms} - 1) < 0.1", 180)


def test_a_hung_disk_does_not_keep_htcondor_from_starting_and_uninstall_takes_the_units(node):
    node.run("systemctl stop condor condor-io-measure")
    node.run("rm -f /etc/condor/config.d/12-no-other-reads.conf")
    node.run("rm -rf /{run,var/lib}/condor-io-hook/measured $(condor_config_val SPOOL)/io-hook")
    node.set_disk_speed(0)
    node.run("systemctl start condor; systemctl is-active condor")
    assert node.run("systemctl show -P ExecMainStatus condor-io-measure") != "0\n"
    node.set_disk_speed(1)
    node.run("condor-io-hook uninstall")
    assert node.run("find /etc/systemd -name 'condor-io*'") == ""
