"""A real NFS server, and the paths of IO_HOOK_WATCH: their counts, and how they hang."""

import re
from pathlib import Path

import pytest

from tests.averages import amount
from tests.node import nfs
from tests.node.counting import COUNT, READS, WRITES, await_ad, next_ads, watch
from tests.node.vm import wait_for

pytestmark = pytest.mark.takes(5)

SPAN_S = 2


def prepare(node):
    node.install("IO_HOOK_DRAIN = true")
    nfs.serve(node)


def with_nfsiostat(node, point, command):
    """Return the totals of the command. nfsiostat is stopped meanwhile, and does not notice."""
    text = node.run(f"""
        rm -f /run/nfsiostat; PYTHONUNBUFFERED=1 nfsiostat {SPAN_S} 2 {point} > /run/nfsiostat &
        until grep -qs write: /run/nfsiostat; do sleep 0.3; done
        kill -STOP $!; {command}; kill -CONT $!; wait -f $!; cat /run/nfsiostat
    """)
    rows = re.findall(r"^\s+(\d+\.\d+\s.*)$", text.rpartition(" mounted on ")[2], re.M)
    (calls, *_), reads, writes = ([float(n) for n in re.findall(r"\d+\.\d+", r)] for r in rows[:3])
    return {
        "IOPS": calls * SPAN_S,
        "IOPSRead": reads[0] * SPAN_S,
        "IOPSWrite": writes[0] * SPAN_S,
        "IOPSMetadata": (calls - reads[0] - writes[0]) * SPAN_S,
        "Bandwidth": (reads[1] + writes[1]) * 1024 * SPAN_S,
    }, reads[5]


def await_no_connection(node):
    wait_for(
        lambda: node.run("cat /proc/fs/nfsfs/servers").count("\n") == 1, 30, "the unmount", 0.3
    )


# nfsiostat does not know the READ_PLUS of NFS 4.2.
@pytest.mark.parametrize("version", ["3", "4.1"])
def test_the_figures_are_those_of_nfsiostat(node, version):
    nfs.mount(node, version)
    nfs.mount(node, version, "/mnt/again")
    watch(node, "--execute /scratch")
    next_ads(node)

    def compare(*expected):
        ads = [{**ad, **ad["Servers"][0]} for ad in next_ads(node, 2)]
        for name in expected[0]:
            ours, theirs = amount(ads, f"{name}15"), sum(each[name] for each in expected)
            print(f"NFS {version} {name}: {ours:.0f}, and nfsiostat has {theirs:.0f}")
            assert ours == pytest.approx(theirs, rel=0.02, abs=0.5)
            if "Read" not in name and "Write" not in name:
                total = "SharedIOBandwidth15" if name == "Bandwidth" else f"Shared{name}15"
                assert amount(ads, total) == pytest.approx(theirs, rel=0.02, abs=0.5)
        return ads[-1]

    load = "load cd /mnt/nfs then count 300 900 then cd /mnt/again then stat 2 then fetch 2"
    first, _ = with_nfsiostat(node, "/mnt/nfs", load)
    assert min(first.values()) >= 300
    (mount,) = compare(first)["Watched"]
    assert mount["MountPoints"] == ["/mnt/nfs", "/mnt/again"]

    # The new mount has the old one's device number, and is there before the next sample.
    node.run("systemctl kill -s STOP hook; umount /mnt/nfs /mnt/again")
    await_no_connection(node)
    nfs.mount(node, version, "/mnt/nfs")
    node.run("systemctl kill -s CONT hook")
    load = "load cd /mnt/nfs then stat 2 then count 400 400"
    compare(first, with_nfsiostat(node, "/mnt/nfs", load)[0])

    node.run("umount /mnt/nfs")
    await_no_connection(node)  # NFS 4 would share it with the next
    nfs.mount(node, version, "/mnt/far", nfs.FAR)
    node.run(nfs.NETWORK % "delay 5ms")
    _, exe_ms = with_nfsiostat(node, "/mnt/far", "load cd /mnt/far then fetch 5")
    far = next(m for m in next_ads(node, 2)[-1]["Watched"] if m["Path"] == "/mnt/far")
    print(f"a read takes {far['Latency15']:.2f} ms, and for nfsiostat {exe_ms}")
    assert far["Latency15"] == pytest.approx(exe_ms, rel=0.02)
    node.run("umount /mnt/far; tc qdisc del dev lo root")


def test_a_mount_over_itself_with_an_odd_name_and_a_stale_one(node):
    point = "/mnt/a\xa0b #c\\d"
    mount = f"mount -t nfs -o vers=4.2,nosharecache {nfs.NEAR}:/srv/export '{point}'"
    node.run(f"mkdir '{point}'; {mount}; {mount} -o actimeo=0")
    watch(node, "--execute /scratch")
    next_ads(node)
    node.run(f"cd '{point}'; load count 100 200")
    ads = next_ads(node, 2)
    assert [(m["Path"], m["IOPSRead1"] > 0) for m in ads[-1]["Watched"]] == [
        (point, True),
        (point, False),
    ]
    reads = amount([{**ad, **ad["Servers"][0]} for ad in ads], "IOPSRead15")
    assert reads == pytest.approx(200, rel=0.02)
    nfs.check_stale_mount(node, "4.2")
    node.run(f"umount '{point}'; umount '{point}'")
    await_no_connection(node)


def shared_names(node):
    return re.findall(r"^SharedIO.*", node.run(f"{node.status} -long"), re.M)


@pytest.mark.not_in_ci("the last test here also stops the server")
def test_a_stopped_server_is_stalled_and_stops_no_job_while_nobody_has_named_it(node):
    wait_for(lambda: not shared_names(node), 60, "an ad without them", 2)
    for version in "3", "4.2":
        nfs.mount(node, version, f"/mnt/{version}", {"3": nfs.NEAR, "4.2": nfs.FAR}[version])
        node.submit(f"cd /mnt/{version} then patch 9000")
    node.await_processes(2)
    node.await_value('SharedIOState =!= "Stalled" && SharedIOPS1 > 1')

    node.run("systemctl stop nfs-server")
    node.await_value('size(SharedIOTroubledPaths) == 2 && SharedIOState == "Stalled"')
    assert "answered no call" in node.value("SharedIOReason")
    node.submit("sleep 9000", user="bob")
    node.await_processes(user="bob")
    pool = "condor-io-hook pool"
    wait_for(lambda: re.search(rb"127.0.0.1 +Stalled +1/1", node.call(pool).stdout), 90, "pool")

    node.run("systemctl start nfs-server")
    node.await_value('SharedIOState =!= "Stalled"', 180)
    node.await_sampling(60)
    assert [line for _, line in node.syslog() if "shared storage is Overloaded" in line] == []
    node.clear()
    node.run("umount /mnt/3 /mnt/4.2")
    wait_for(lambda: not shared_names(node), 60, "an ad without the mounts", 2)


def test_an_automount_expires_under_the_hook(node):
    options = "--automount=yes --timeout-idle-sec=10 -t nfs -o vers=3,nolock"
    node.run(f"systemd-mount {options} {nfs.NEAR}:/srv/export /mnt/auto")
    node.background("reader", "load cd /mnt/auto then fetch 9000 20")
    node.await_value("SharedIOPS1 > 0")
    node.stop_background("reader")
    wait_for(lambda: not shared_names(node), 90, "its expiry", 2)
    node.run("systemd-umount /mnt/auto")


def test_jobs_on_a_second_disk_are_counted(node):
    (disk,) = node.blank_disks(1)
    node.run(f"mkfs.xfs -qK /dev/{disk}; mount -m /dev/{disk} /data; chmod 1777 /data")
    node.configure('IO_HOOK_WATCH = "/data/, /data/."')
    watch(node)
    node.submit(f"await_file then cd /data then {COUNT} then await_file /run/go-on")
    node.await_processes()
    next_ads(node, 2)
    node.run("touch /run/go")

    def is_counted():
        return (
            amount([{**ad, **ad["Watched"][0]} for ad in next_ads(node)], "IOPSRead15")
            > 0.99 * READS
        )

    wait_for(is_counted, 120, "the job's reads")
    ads = [{**ad, **ad["Watched"][0]} for ad in next_ads(node)]
    for series, expected in (
        ("IOPSRead15", READS),
        ("IOPSWrite15", WRITES),
        ("SharedIOPS15", READS + WRITES),
        ("SharedIOBandwidth15", 4096 * (READS + WRITES)),
    ):
        assert amount(ads, series) == pytest.approx(expected, rel=0.02)
    assert amount(ads, "ExecuteIOPS15") < 50
    assert {job["User"] for ad in ads for job in ad["Jobs"]} - {None} == {"alice@localhost"}


def test_a_named_path_that_hangs_stops_jobs_and_never_the_hook(node):
    program = (Path(nfs.__file__).parent / "hanging_fuse.py").read_text()
    node.write("/usr/local/bin/fuse", program, "755")
    node.run("mkdir /software; modprobe fuse")
    node.background("fuse", "fuse /software")
    node.configure("IO_HOOK_WATCH = /software /typo")
    node.await_value('SharedIOState == "Healthy" && SharedIOPS1 is undefined')
    node.await_value('regexp("IO_HOOK_WATCH names /typo: No such file", ExecuteIOProblem)')

    node.run("touch /run/hang")
    node.await_value('SharedIOReason == "/software does not answer."')
    node.submit("sleep 9000")  # it only watches
    node.await_running(1)

    node.configure("IO_HOOK_WATCH = /software\nIO_HOOK_DRAIN = true")
    node.await_value('SharedIOStalledPath == "/software"')
    cluster = node.submit("sleep 9000", user="bob")
    wait_for(lambda: node.queue("ProcId", constraint="LastRejMatchTime > 0"), 120, "a refusal", 2)
    assert node.running() == 1
    told = node.call(f"condor-io-hook job {cluster}").stdout.decode()
    assert "All jobs wait until /software works again" in " ".join(told.split())

    node.run("rm /run/hang")
    node.await_running(2)
    assert len(node.run("pgrep -f '[r]ead.probe'").split()) == 1
    assert node.evicted() == []
    node.run("umount -l /software")


def test_execute_on_nfs_has_figures_and_outlasts_the_server(node):
    nfs.mount(node, "4.2")
    node.run("install -d -o condor -g condor /mnt/nfs/execute")
    node.configure("EXECUTE = /mnt/nfs/execute\nIO_HOOK_ADMIT = true", restart=True)
    node.submit("cd /mnt/nfs then fetch 9000 10", 4, extra="+UsingLotsOfDiskIOPS = True")
    watch(node)  # the startd itself waits for the server, and so stops reading its own hook
    node.await_running(4)  # admission would let three start on a disk that it does not know
    node.await_value("ExecuteIOPSRead1 > 5 && ExecuteIOUnmeasuredJobs == 4")
    assert node.value("ExecuteIOSource") == "nfs"
    assert node.value("ExecuteIOPS1 > ExecuteIOPSRead1 && ExecuteDeviceLatency1 > 0") is True
    assert node.value("ExecuteDeviceBusy1 ?: ExecuteIODevices ?: ExecuteIORoom") is None

    next_ads(node)
    node.run("systemctl stop nfs-server")
    await_ad(node, lambda ad: ad["ExecuteIOState"] == "Stalled", "a stall")
    assert {ad["ExecuteIOState"] for ad in next_ads(node, 4)[-4:]} == {"Stalled"}
    node.run("systemctl start nfs-server")
    await_ad(node, lambda ad: ad["ExecuteIOState"] != "Stalled", "its return", 200)
