"""NFS counters in copied trees, with the odd inputs and their right results."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook import Monitor, Sampler, Settings, Site
from condor_io_hook.common import files
from condor_io_hook.node.read.mounts import parse_mountinfo
from condor_io_hook.node.read.mountstats import NfsReader
from tests.servers import Export, write_mountstats
from tests.trees import EXECUTE, Tree, io_line

TOTALS = "SharedIOPS1", "SharedIOPSMetadata1", "SharedIOBandwidth1", "SharedIOLatency1"


def snap(tree, *exports):
    write_mountstats(tree, *exports)
    tree.snap()


def load(export):
    export.call("READ", 1000, size=4000, ms=4)
    export.call("WRITE", 500, size=8000, ms=1, queued_ms=3)
    export.call("GETATTR", 400, ms=4)
    export.call("COMMIT", 100, ms=4)


@pytest.mark.parametrize("form", [{}, {"proto": "udp"}, {"proto": "rdma"}, {"columns": 8}])
@pytest.mark.parametrize("connections", [1, 16])
def test_a_filesystem_that_is_mounted_twice_counts_once(tree, form, connections):
    export = Export(tree, "/data", r"/my\040data", **form)
    export.connections = connections
    snap(tree, export)
    load(export)
    snap(tree, export)
    ad = tree.ads()[-1]
    assert [ad[name] for name in TOTALS] == pytest.approx([200, 50, 800_000, 4])
    (mount,) = ad["Watched"]
    assert mount["MountPoints"] == ["/data", "/my data"]
    figures = "IOPSRead1", "IOPSWrite1", "ServerLatency1", "ClientLatency1"
    assert [mount[name] for name in figures] == pytest.approx([100, 50, 3.25, 0.75])


def test_the_upkeep_of_a_connection_is_not_counted_for_each_of_its_mounts(tree):
    exports = [Export(tree, f"/home/{n}", number=f"0:{60 + n}") for n in range(50)]
    snap(tree, *exports)
    for export in exports:
        export.call("SEQUENCE", 1)
    snap(tree, *exports)
    assert tree.ads()[-1]["SharedIOPS1"] == 0


@pytest.mark.parametrize("calls_before", [0, 10, 5000])
@pytest.mark.parametrize("was_gone", [False, True])
def test_a_mount_that_comes_back_counts_from_zero(tree, calls_before, was_gone):
    old = Export(tree, "/data")
    old.call("READ", calls_before)
    snap(tree, old)
    if was_gone:
        tree.mounts.pop()
        snap(tree)
    new = Export(tree, "/data")
    new.mounted_at = tree.clock - 4
    new.call("READ", 300)
    snap(tree, new)
    assert tree.ads()[-1]["SharedIOPS1"] == pytest.approx(30)


def test_an_old_mount_that_is_new_to_us_gives_no_spike(tree):
    idle = Export(tree, "/data")
    snap(tree, idle)
    moved_in = Export(tree, "/other", number="0:52")
    moved_in.call("READ", 10**9)
    snap(tree, idle, moved_in)
    ad = tree.ads()[-1]
    assert (ad["SharedIOPS1"], {m["Path"]: m["IOPS1"] for m in ad["Watched"]}["/other"]) == (
        0,
        None,
    )


def test_the_totals_cover_500_mounts_and_the_busiest_is_named(tree):
    exports = [Export(tree, f"/home/{n}", number=f"0:{60 + n}") for n in range(500)]
    snap(tree, *exports)
    for export in exports:
        export.call("GETATTR", 10)
    exports[400].call("GETATTR", 5000)
    snap(tree, *exports)
    ad = tree.ads()[-1]
    assert ad["SharedIOPS1"] == pytest.approx(1000)
    assert (len(ad["Watched"]), ad["UnlistedMounts"]) == (16, 484)
    assert ad["SharedIOReason"].startswith("/home/400 is on fs1")


@pytest.mark.parametrize("kernel", ["with sysfs", "tcp", "udp", "rdma"])
def test_a_server_that_does_not_answer_is_stalled(tree, kernel):
    export = Export(tree, "/data", proto=kernel.replace("with sysfs", "tcp"))

    def wait_for_answers(calls):
        if kernel != "with sysfs":
            export.unanswered = 7 + calls  # seven were lost with an earlier connection
            return
        switch = "sys/kernel/sunrpc/xprt-switches/switch-3"
        tree.write(f"{switch}/xprt_switch_info", f"num_xprts=1\nqueue_len={calls}\n")
        tree.write(f"{switch}/xprt-3-tcp/dstaddr", "10.0.0.1\n")

    for calls in [0] * 6 + [2] * 4:
        wait_for_answers(calls)
        snap(tree, export)
    export.call("GETATTR", 2, ms=40_000)
    wait_for_answers(0)
    for _ in range(3):
        snap(tree, export)
    states = [ad["SharedIOState"] for ad in tree.ads()]
    assert states == ["Healthy"] * 8 + ["Stalled"] + ["Healthy"] * 3


@pytest.mark.parametrize(
    ("proto", "connections", "busy"),
    [("tcp", 1, 10), ("udp", 1, 10), ("tcp", 4, 10), ("rdma", 1, 90)],
)
def test_nine_calls_at_once_for_one_second_in_ten(tree, proto, connections, busy):
    """RDMA does not tell how calls overlap."""
    export = Export(tree, "/data", proto=proto)
    export.connections = connections
    snap(tree, export)
    export.call("WRITE", 100, ms=90)
    export.pending += 100 * 8 // connections
    snap(tree, export)
    sampler, monitor = Sampler(Site(EXECUTE)), Monitor()
    reports = [monitor.step(sampler.tree(str(copy)), Settings()) for copy in tree.copies]
    recent = reports[-1].shared.servers[0].recent
    assert (recent.queue, recent.busy) == pytest.approx((0.9, busy))


def test_a_node_without_such_storage_pays_nothing(tree):
    snap(tree)
    snap(tree)
    assert "Shared" not in tree.replay("--set", "IO_HOOK_PUBLISH_ALL=true") + tree.replay("--json")


def test_the_names_are_emptied_once_when_the_last_mount_goes(tree):
    export = Export(tree, "/data")
    snap(tree, export)
    snap(tree, export)
    tree.mounts.pop()
    snap(tree)
    snap(tree)
    lines = [line for line in tree.replay().splitlines() if line.startswith("SharedIOState")]
    assert lines == ['SharedIOState = "Healthy"', "SharedIOState = undefined"]


def test_execute_on_nfs_has_its_mounts_load_and_its_servers_latency(tree):
    ours, other = Export(tree, "/scratch"), Export(tree, "/data", number="0:52")
    snap(tree, ours, other)
    load(ours)
    other.call("READ", 2000, ms=2)
    snap(tree, ours, other)
    ad = tree.ads("--set", "IO_HOOK_PROTECT=watch")[-1]
    names = "ExecuteIOPS1", "ExecuteIOPSRead1", "ExecuteDeviceIOPS1", "ExecuteDeviceLatency1"
    assert [ad[name] for name in names] == pytest.approx([200, 100, 400, 3])
    assert (ad["ExecuteIOSource"], ad["ExecuteIOState"]) == ("nfs", "Busy")
    assert (ad["ExecuteIODevices"], ad["ExecuteDeviceBusy1"], ad["ExecuteIORoom"]) == (None,) * 3


def test_named_paths_are_resolved_like_execute(tree):
    tree.device("sdb", "8:16")
    tree.mount("/big", "8:16", "ext4", "/dev/sdb", "ro")
    tree.mount("/cvmfs/sw", "0:70", "fuse", "cvmfs2", "ro")
    export = Export(tree, "/data")
    tree.only_job(io_line("8:16"))
    snap(tree, export)
    tree.only_job(io_line("8:16", reads=500))
    tree.disk("sdb", reads=500, wait=1000, busy=1000, queue=1000)
    export.call("READ", 100, ms=2)
    snap(tree, export)
    watch = "IO_HOOK_WATCH=/big/a, /big/b /cvmfs/sw,/data/x,/data/y"
    ad = json.loads(tree.replay("--json", "--set", watch))
    assert (ad["SharedIOPS1"], ad["SharedIOLatency1"]) == pytest.approx((60, 2))
    assert (ad["ExecuteIOPS1"], ad["ExecuteIOProblem"]) == (0, "")
    paths = {path["Path"]: path for path in ad["Watched"]}
    assert {name: (path["State"], path["IOPS1"]) for name, path in paths.items()} == {
        **dict.fromkeys(("/big/a", "/big/b"), ("Healthy", pytest.approx(50))),
        **dict.fromkeys(("/data/x", "/data/y"), ("Healthy", pytest.approx(10))),
        "/cvmfs/sw": ("Unknown", None),  # a copy cannot tell whether it answers
    }
    assert paths["/big/a"]["Jobs"][0]["JobIOPS1"] == pytest.approx(50)


def test_a_mountstats_past_the_limit_costs_only_the_nfs_figures(tree, monkeypatch):
    exports = [Export(tree, f"/home/{n}", number=f"0:{60 + n}") for n in range(100)]
    monkeypatch.setattr(files, "MAX_BYTES", 20_000)
    snap(tree, *exports)
    snap(tree, *exports)
    ad = tree.ads()[-1]
    assert (ad["ExecuteIOState"], "NFS is not watched" in ad["ExecuteIOProblem"]) == (
        "Healthy",
        True,
    )


@given(st.integers(0, 800), st.integers(0, 40), st.text("\n\t :-9a٣", max_size=30))
def test_damaged_text_gives_no_error_and_no_negative_count(tmp_path_factory, at, cut, noise):
    tree = Tree(tmp_path_factory.mktemp("tree"))
    load(export := Export(tree, "/data"))
    text = export.text(1000)
    tree.write("proc/self/mountstats", text[:at] + noise + text[at + cut :])
    (reader := NfsReader()).follow(parse_mountinfo("\n".join(tree.mounts)))
    for _ in range(2):
        assert all(min(mount.counts) >= 0 for mount in reader.read(str(tree.root))[0].values())
        tree.write("proc/self/mountstats", text)
