"""A real NFS server: its figures, its states, and whose load it is."""

import itertools
import re
import time

import pytest

from tests.node import nfs
from tests.node.test_counting import operations, watch
from tests.node.vm import wait_for

slow = pytest.mark.slow
SPAN_S = 10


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


# nfsiostat does not know the READ_PLUS of NFS 4.2.
@pytest.mark.parametrize("version", [pytest.param("3", marks=slow), "4.1"])
def test_the_figures_are_those_of_nfsiostat(node, version):
    node.unpack()
    nfs.serve(node)
    nfs.mount(node, version)
    nfs.mount(node, version, "/mnt/again")
    watch(node)

    def compare(*expected):
        time.sleep(6)
        ads = [{**ad, **ad["Servers"][0]} for ad in node.json_lines("hook")]
        for name in expected[0]:
            ours, theirs = operations(ads, f"{name}15"), sum(each[name] for each in expected)
            print(f"NFS {version} {name}: {ours:.0f}, and nfsiostat has {theirs:.0f}")
            assert ours == pytest.approx(theirs, rel=0.02, abs=0.5)
            if "Read" not in name and "Write" not in name:
                total = "SharedIOBandwidth15" if name == "Bandwidth" else f"Shared{name}15"
                assert operations(ads, total) == pytest.approx(theirs, rel=0.02, abs=0.5)
        return ads[-1]

    load = "load cd /mnt/nfs then count 300 900 then cd /mnt/again then stat 4 then fetch 4"
    first, _ = with_nfsiostat(node, "/mnt/nfs", load)
    assert min(first.values()) >= 300
    (mount,) = compare(first)["Watched"]
    assert mount["MountPoints"] == ["/mnt/nfs", "/mnt/again"]

    # The new mount has the old one's device number, and is there before the next sample.
    node.run("systemctl kill -s STOP hook; umount /mnt/nfs /mnt/again; sleep 1")
    nfs.mount(node, version, "/mnt/nfs")
    node.run("systemctl kill -s CONT hook")
    load = "load cd /mnt/nfs then stat 4 then count 400 400"
    compare(first, with_nfsiostat(node, "/mnt/nfs", load)[0])

    node.run("umount /mnt/nfs; sleep 1")  # NFS 4 would share its connection with the next
    nfs.mount(node, version, "/mnt/far", nfs.FAR)
    node.run(nfs.NETWORK % "delay 5ms")
    _, exe_ms = with_nfsiostat(node, "/mnt/far", "load cd /mnt/far then fetch 10")
    time.sleep(6)
    far = next(m for m in node.json_lines("hook")[-1]["Watched"] if m["Path"] == "/mnt/far")
    print(f"a read takes {far['Latency15']:.2f} ms, and for nfsiostat {exe_ms}")
    assert far["Latency15"] == pytest.approx(exe_ms, rel=0.02)


def await_state(node, state, seconds):
    began = time.monotonic()
    try:
        wait_for(lambda: node.value("SharedIOState") == state, seconds, state, 3)
    finally:
        found, reason = node.value("SharedIOState"), node.value("SharedIOReason")
        print(f"{found} after {time.monotonic() - began:.0f} s: {reason}")
    return reason


def shared_names(node):
    return re.findall(r"^SharedIO.*", node.run("condor_status -long"), re.M)


def troubles(node):
    return [line for _, line in node.syslog() if line.startswith("shared storage is")]


@slow
@pytest.mark.parametrize(("version", "alone_s"), [("3", 0), ("4.2", 30)])
def test_a_slowed_server_is_overloaded_and_a_stopped_one_stalled(node, version, alone_s):
    """The jobs set in together, since an emulated node can take minutes to start them all."""
    node.install("IO_HOOK_DRAIN = true")
    wait_for(lambda: not shared_names(node), 30, "an ad without them", 3)
    nfs.serve(node)
    nfs.limit_disk(node, 100)
    nfs.mount(node, version)
    assert "/mnt/nfs" in await_state(node, "Healthy", 60)

    node.submit("await_file then cd /mnt/nfs then patch 9000", 12)
    node.await_processes(12)
    if alone_s:  # else the hook has never seen such calls at their best
        node.run(f"load cd /mnt/nfs then patch {alone_s}")
    node.run("touch /run/go")
    assert "the server takes" in await_state(node, "Overloaded", 120)
    wait_for(lambda: "users=alice" in node.value("SharedIOServers[0]"), 120, "the user", 3)
    print(pool := node.call("condor-io-hook pool").stdout.decode())
    assert re.search(r"127.0.0.1 +Overloaded +1/1 .* likely", pool)
    assert any(line.startswith("shared: Overloaded: /mnt/nfs") for line in node.doctor()[1])
    print(top := node.run("condor-io-hook top --once"))
    assert re.search(r"/mnt/nfs +127.0.0.1 +Overloaded", top)

    node.run("systemctl stop nfs-server")
    assert "answered no call" in await_state(node, "Stalled", 90)
    node.await_ad()
    assert node.value('member("/mnt/nfs", SharedIOTroubledPaths)') is True
    node.submit("sleep 9000", user="bob")  # nobody has named this mount
    node.await_running(1, 'Owner == "bob"')

    node.run("systemctl start nfs-server")
    node.clear()
    await_state(node, "Healthy", 180)
    assert node.value("SharedIOTroubledPaths") is None
    node.run("umount /mnt/nfs")
    wait_for(lambda: not shared_names(node), 60, "an ad without the mount", 3)


@slow
def test_a_distant_server_is_no_trouble_and_a_full_link_is_this_nodes_own(node):
    nfs.serve(node)
    node.run(nfs.NETWORK % "delay 80ms 8ms")
    node.run("sysctl -q net.ipv4.tcp_wmem='4096 16384 524288'")  # a small buffer for a slow link
    nfs.mount(node, "3", "/mnt/three", nfs.FAR)
    nfs.mount(node, "4.2", "/mnt/four", nfs.FAR)
    # The hook comes into the middle of a load that never varies, and so cannot have learned.
    # It is one service, since each would get as much of the emulated CPU as all of HTCondor.
    node.unpack()
    loads = itertools.product(("three", "four"), ("fetch", "stat", "patch") * 3)
    script = "".join(f"load cd /mnt/{point} then {load} 9000 & " for point, load in loads)
    node.background("loads", f"sh -c '{script}wait'")
    wait_for(lambda: len(node.run("ls /srv/export").split()) == 7, 180, "six files beside data", 3)
    node.run("condor-io-hook install")
    node.configure("")
    time.sleep(90)
    print(await_state(node, "Busy", 10))
    assert node.value("SharedIOLatency1") > 80
    node.run("systemctl stop loads")
    await_state(node, "Healthy", 120)
    assert troubles(node) == []

    # The server shares our page cache, and would stop for half a minute at vm.dirty_ratio.
    node.run("sysctl -q vm.dirty_bytes=1000000000 vm.dirty_background_bytes=16000000")
    node.run(nfs.NETWORK % "rate 40mbit")
    node.background("writer", "load cd /mnt/four then write 9000")
    await_state(node, "Overloaded", 120)
    time.sleep(20)
    assert "overloads its own link" in await_state(node, "Overloaded", 10)

    node.run("sysctl -q net.ipv4.tcp_wmem='4096 16384 4194304'")
    time.sleep(50)
    assert "it or the link to it" in await_state(node, "Overloaded", 10)


BYSTANDERS = {
    "sleep 9000": 4,
    "spin 9000": 1,
    "read 9000": 2,
    "fsync 9000": 1,
    "write 9000": 1,
    "cd /mnt/nfs then stat 9000 1": 2,
    "cd /mnt/nfs then fetch 9000 1": 2,
}
CULPRITS = "stat", "fetch", "patch", "write"


@slow
def test_the_two_jobs_that_load_nfs_are_named_and_no_bystander(node):
    node.unpack()
    nfs.serve(node)
    nfs.mount(node, "4.2")
    node.run("sysctl -q vm.dirty_bytes=60000000")
    node.set_disk_speed(0.2)
    for load, count in BYSTANDERS.items():
        node.submit(load, count, user="bob")
    node.write("/usr/local/bin/forks", "#!/bin/sh\nwhile :; do /bin/true; done\n", "755")
    node.submit("", user="bob", extra="executable = /usr/local/bin/forks")
    wait_for(lambda: len(node.call("pgrep -x 'load|forks'").stdout.split()) >= 14, 240, "jobs", 5)
    nfs.watch_as_condor(node)
    node.background("root", "condor-io-hook run --json")

    scores = {}
    for load in CULPRITS:
        node.submit(f"cd /mnt/nfs then {load} 9000", 2)
        running = "pgrep -u alice -x load"
        wait_for(lambda: len(node.call(running).stdout.split()) == 2, 180, "the two", 3)  # noqa: B023
        slots = {s["Name"] for s in node.slots(constraint='regexp("^alice", RemoteUser)')}
        nfs.next_samples(node, 2)  # a job's first reading gives no rates
        for who, ads in (
            ("condor", nfs.next_samples(node, 10)),
            ("root", node.json_lines("root")[-10:]),
        ):
            named = [ad["Servers"][0]["Jobs"] for ad in ads]
            scores[load, who] = sum({job["Slot"] for job in jobs} == slots for jobs in named)
            print(load, who, scores[load, who], ads[-1]["SharedIOReason"])
            print(*([job["Slot"] for job in jobs] for jobs in named))
        assert load == "stat" or {job["Certainty"] for job in named[-1]} == {"counted"}
        node.run("condor_rm alice")
        wait_for(lambda: not node.queue("ProcId", constraint='Owner == "alice"'), 120, "the end", 3)
    nfs.next_samples(node, 3)
    ads = node.json_lines("hook") + node.json_lines("root")
    named = [job for ad in ads for job in ad["Servers"][0]["Jobs"]]
    assert [job for job in named if str(job["User"]).startswith("bob")] == []
    assert min(scores.values()) >= 9, scores


@slow
def test_writers_whose_pages_are_sent_every_half_minute_are_named_without_root(node):
    node.unpack()
    nfs.serve(node)
    nfs.mount(node, "3")
    node.run("sysctl -q vm.dirty_background_ratio=40 vm.dirty_ratio=60")  # as with much memory
    for load in "await_file then temporary 9000 2", "await_file then append 9000 1":
        node.submit(load, 2, user="bob")
    wait_for(lambda: len(node.call("pgrep -x load").stdout.split()) == 4, 180, "jobs", 3)
    nfs.watch_as_condor(node)
    node.run("touch /run/go; load cd /mnt/nfs then append 80 3; rm /mnt/nfs/appended-*")
    assert max(ad["SharedIOBandwidth1"] or 0 for ad in node.json_lines("hook")) > 1e6

    node.submit("cd /mnt/nfs then append 200 2", 2)
    node.await_processes(2)
    nfs.next_samples(node, 5)  # until then the server may have got nothing
    users = [[job["User"] for job in ad["Servers"][0]["Jobs"]] for ad in nfs.next_samples(node, 10)]
    print(*users)
    assert users.count(["alice@localhost"] * 2) >= 9
    named = {job["User"] for ad in node.json_lines("hook") for job in ad["Servers"][0]["Jobs"]}
    assert named == {"alice@localhost"}


@slow
def test_execute_on_nfs_has_figures_and_outlasts_the_server(node):
    nfs.serve(node)
    nfs.mount(node, "4.2")
    node.run("install -d -o condor -g condor /mnt/nfs/execute")
    node.install("EXECUTE = /mnt/nfs/execute\nIO_HOOK_ADMIT = true", restart=True)
    node.submit("cd /mnt/nfs then fetch 9000 50", 4, extra="+UsingLotsOfDiskIOPS = True")
    node.await_running(4)  # admission would let three start on a disk that it does not know
    wait_for(lambda: (node.value("ExecuteIOPSRead1") or 0) > 100, 180, "the load", 3)
    assert node.value("ExecuteIOSource") == "nfs"
    assert node.value("ExecuteIOUnmeasuredJobs") == 4
    assert node.value("ExecuteIOState") in ("Healthy", "Busy")
    assert node.value("ExecuteIOPS1 > ExecuteIOPSRead1 && ExecuteDeviceLatency1 > 0") is True
    assert node.value("ExecuteDeviceBusy1 ?: ExecuteIODevices ?: ExecuteIORoom") is None
    print(node.value("ExecuteIOReason"), node.value("ExecuteIOProblem"), sep="\n")
    assert node.doctor()[0] == 0

    watch(node)  # the startd itself waits for the server, and so stops reading its own hook
    node.run("systemctl stop nfs-server")
    wait_for(lambda: node.json_lines("hook")[-1]["ExecuteIOState"] == "Stalled", 60, "a stall")
    assert {ad["ExecuteIOState"] for ad in nfs.next_samples(node, 4)} == {"Stalled"}
    node.run("systemctl start nfs-server")
    well = "Healthy", "Busy"
    wait_for(lambda: node.json_lines("hook")[-1]["ExecuteIOState"] in well, 200, "its return")


@slow
def test_an_automount_expires_under_the_hook(node):
    node.unpack()
    nfs.serve(node)
    options = "--automount=yes --timeout-idle-sec=20 -t nfs -o vers=3,nolock"
    node.run(f"systemd-mount {options} {nfs.NEAR}:/srv/export /mnt/auto")
    watch(node)
    assert "SharedIOState" not in node.json_lines("hook")[-1]
    node.run("load cd /mnt/auto then fetch 6 100")
    wait_for(lambda: node.json_lines("hook")[-1].get("SharedIOPS1"), 20, "the mount")
    wait_for(lambda: "SharedIOState" not in node.json_lines("hook")[-1], 60, "its expiry", 3)
