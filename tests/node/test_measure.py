"""measure against fio, its unit, and the files that outlast a reboot."""

import json
import time

import pytest

from tests.node.vm import wait_for

FIO = "fio --name=r --direct=1 --output-format=json"
FILL = FIO + " --filename={} --rw=write --bs=1M --size={} --ioengine=libaio --iodepth=8"
THIN = """
lvcreate -qq -T data/pool -L 1500M -V 4G -n thin --chunksize 4M -Zn
mkfs.xfs -qK /dev/data/thin; mount /dev/data/thin /mnt
"""


def fill(node, file="/scratch/full", size="1200M", limited=True):
    if limited:
        node.set_disk_speed(100)
    node.run(FILL.format(file, size) + "; sync; udevadm settle", timeout=400)
    node.call("condor-io-hook measure --execute /proc --if-unknown")  # warms up the emulator
    node.run(f"xfs_freeze -f $(dirname {file}); xfs_freeze -u $(dirname {file})")  # its log
    if limited:
        node.set_disk_speed(1)


def measure(node, flags=""):
    """Return the exit status, and what it says of each device."""
    script = f"TIMEFORMAT=%R; time condor-io-hook measure --json {flags}"
    done = node.call(script)
    print(flags, done.stdout.decode(), done.stderr.decode())
    assert float(done.stderr.split()[-1]) <= 15
    return done.returncode, {each["Device"]: each for each in json.loads(done.stdout)["Devices"]}


def by_fio(node, device, data):
    """The latency is that of the whole `device`. The most is what the place with `data` gives."""

    def run(file, size, depth):
        load = f"--rw=randread --bs={size} --iodepth={depth} --ioengine=libaio"
        text = node.run(f"{FIO} --readonly --filename={file} {load} --runtime=4")
        return json.loads(text)["jobs"][0]["read"]

    return {
        "ReadLatency": run(device, "4k", 1)["lat_ns"]["mean"] / 1e6,
        "IOPS": run(data, "4k", 64)["iops"],
        "LargeReadLatency": run(data, "1M", 1)["lat_ns"]["mean"] / 1e6,
        "Bandwidth": run(data, "1M", 16)["bw_bytes"],
    }


def compare(node, found, device, data, may_lack=()):
    print("fio:", expected := by_fio(node, device, data))
    expected = {
        k: v for k, v in expected.items() if k not in may_lack or not found["WhyUnknown"].get(k)
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("disk", ["hdd", "small-array", None])
def test_it_agrees_with_fio(boot, disk):
    node = boot(disk=disk)
    node.unpack()
    fill(node, limited=not disk)
    # Under emulation, reading HTCondor's configuration would take half of the command's time.
    status, devices = measure(node, "--execute /scratch")
    assert (status, list(devices)) == (0, ["vdb"])
    compare(node, devices["vdb"], "/dev/vdb", "/scratch/full")


@pytest.mark.slow
def test_a_thin_volume_that_is_mostly_unwritten(node):
    node.unpack()
    node.run(THIN)
    fill(node, "/mnt/full")
    status, devices = measure(node, "--execute /mnt")
    volume = node.run("basename $(readlink -f /dev/data/thin)").strip()
    assert (status, list(devices)) == (0, [volume, "vdb"])
    # The disk and the volume share the time, and the emulated CPU takes much of it.
    but_the_latency = "IOPS", "LargeReadLatency", "Bandwidth"
    compare(node, devices[volume], "/mnt/full", "/mnt/full", may_lack=but_the_latency)


@pytest.mark.slow
def test_a_running_hook_takes_up_a_measurement(node):
    node.install()
    assert "never written" in measure(node)[1]["vdb"]["WhyUnknown"]["ReadLatency"]
    fill(node, size="400M")
    status, devices = measure(node)
    assert (status, devices["vdb"]["ReadLatency"]) == (0, pytest.approx(1000 / 300, rel=0.25))
    best = pytest.approx(devices["vdb"]["ReadLatency"], rel=0.1)
    wait_for(lambda: node.direct("ExecuteDeviceBestLatency") == best, 60, "the best latency", 3)


@pytest.mark.slow
def test_a_busy_or_hung_disk_is_refused_in_time(node):
    def why():
        status, devices = measure(node, "--execute /scratch")
        assert status == 1
        return devices["vdb"]["WhyUnknown"]["ReadLatency"]

    node.unpack()
    fill(node, size="400M")
    load = "fio --name=r --direct=1 --filename=/scratch/full --rw=randread --time_based"
    node.background("later", f"{load} --startdelay=6 --runtime=900")
    assert why() == "it became busy meanwhile"
    assert why() == "it is busy"
    assert measure(node, "--accept")[1]["vdb"]["Status"] == "accepted"
    node.run("systemctl stop later")
    node.set_disk_speed(0)
    assert why() == "it does not answer"


@pytest.mark.slow
def test_the_unit_runs_before_htcondor_and_never_keeps_it_from_starting(node):
    def restart():
        node.run("systemctl stop condor condor-io-measure")
        began = time.monotonic()
        node.run("systemctl start condor")
        return time.monotonic() - began

    def moment(unit, name):
        return int(node.run(f"systemctl show -P {name}TimestampMonotonic {unit}"))

    def last_words():
        return node.syslog("condor-io-measure")[-1][1]

    node.unpack()
    node.run("condor-io-hook install; systemd-analyze verify --man=no condor-io-measure.service")
    assert node.call("systemctl is-enabled condor-io-measure").stdout == b"disabled\n"
    node.run("systemctl enable condor-io-measure")
    fill(node, size="400M")
    restart()
    assert 0 < moment("condor-io-measure", "ExecMainExit") < moment("condor", "ExecMainStart")
    wait_for(lambda: node.direct("ExecuteDeviceBestLatency"), 90, "the best latency", 3)
    restart()
    assert last_words() == "vdb is known already"

    node.run("systemctl stop condor; rm -rf /{run,var/lib}/condor-io-hook/measured")
    node.run("rm -rf $(condor_config_val SPOOL)/io-hook")
    node.set_disk_speed(0)
    print(f"with a hung disk, HTCondor started after {(waited_s := restart()):.0f} s")
    assert (waited_s < 30, "was not measured" in last_words()) == (True, True)
    node.set_disk_speed(1)
    node.run("condor-io-hook uninstall")
    assert node.run("find /etc/systemd -name 'condor-io*'") == ""


def test_condor_preen_leaves_the_hooks_file(quick_node):
    quick_node.install()
    spool = quick_node.run("condor_config_val SPOOL").strip()
    quick_node.run(f"""
        cd {spool}; mkdir -p io-hook stray; touch io-hook/learned stray/file
        chown -R condor io-hook stray; touch -d '9 days ago' io-hook stray; condor_preen -remove
    """)
    assert {"io-hook", "stray"} & set(quick_node.run(f"ls {spool}").split()) == {"io-hook"}
