"""Mounts are known by their superblocks, and judged by their connections. In copied trees."""

import sys

import pytest

from condor_io_hook import Monitor, Sampler, Settings, Site
from condor_io_hook.node.read import sunrpc
from tests.servers import Export, write_mountstats
from tests.trees import EXECUTE, Tree

SWITCHES = "sys/kernel/sunrpc/xprt-switches"


def play(tree, exports, step=lambda: None, samples=6, *flags):
    for _ in range(samples):
        write_mountstats(tree, *exports)
        tree.snap()
        step()
    return tree.ads(*flags)[-1]


def states(ad):
    return {path["Path"]: path["State"] for path in ad["Watched"]}


def waiting(tree, number, calls, address="10.0.0.1", ports=None, end=""):
    """Without `ports`, the transport is not connected."""
    switch, transport = f"{SWITCHES}/switch-{number}", f"xprt-{number}-tcp"
    info = "main_xprt=1\nsrc_port={}\ndst_port={}".format(*ports) if ports else "<closed>"
    state = f"state= {'CONNECTED' if ports else ''} CONNECTING  BOUND"
    tree.write(f"{switch}/xprt_switch_info", f"num_xprts=1\nqueue_len={calls}\n{end}")
    for name, text in ("dstaddr", address), ("xprt_info", info), ("xprt_state", state):
        tree.write(f"{switch}/{transport}/{name}", f"{text}\n{end}")


@pytest.mark.parametrize("busy", [0, 1])
def test_an_export_that_is_mounted_over_itself(tree, busy):
    exports = [Export(tree, "/data", number=number) for number in ("0:51", "0:52")]
    ad = play(tree, exports, lambda: exports[busy].call("GETATTR", 5000))
    assert ad["SharedIOPS1"] == pytest.approx(500)
    assert [path["IOPS1"] for path in ad["Watched"]] == pytest.approx([500, 0])


@pytest.mark.parametrize(
    "name", ["a\xa0b", "a\rb", "a\u2028b", r"a\012device\040x", "a:b", "\udcff"]
)
@pytest.mark.parametrize("server", ["fs1", "[fd00::1]"])
def test_odd_names(tree, server, name):
    export = Export(tree, f"/mnt/{name}", source=f"{server}:/{name}")
    ad = play(tree, [export], lambda: export.call("GETATTR", 100), 2)
    assert (ad["SharedIOPS1"], ad["Servers"][0]["Server"]) == (pytest.approx(10), server)


@pytest.mark.parametrize("kernel", ["connected", "closed", "no ports", "no sysfs"])
@pytest.mark.parametrize("other_calls", [0, 100])
def test_two_tunnels_on_one_address(tree, kernel, other_calls):
    dead, sound = exports = [
        Export(tree, point, source="127.0.0.1:/", number=n, options=f"port={port},addr=127.0.0.1")
        for point, n, port in (("/a", "0:51", 20049), ("/b", "0:52", 20050))
    ]
    sound.port = 833

    def step():
        sound.call("READ", other_calls)
        dead.unanswered = 0 if kernel == "closed" and other_calls else 6
        if kernel != "no sysfs":
            ports = {"connected": (832, 20049), "closed": None, "no ports": (0, 0)}[kernel]
            waiting(tree, 1, 6, "127.0.0.1", ports)
            waiting(tree, 2, 0, "127.0.0.1", (833, 20050))

    assert states(play(tree, exports, step, 8)) == {"/a": "Stalled", "/b": "Healthy"}


@pytest.mark.parametrize("ports", [(832, 2049), (0, 0)])
def test_an_idle_connection_beside_a_busy_one_to_the_same_address(tree, ports):
    busy = Export(tree, "/four")
    idle = Export(tree, "/three", source="alias:/x", number="0:52", options="vers=3,addr=10.0.0.1")
    idle.port = 833
    waiting(tree, 1, 8, ports=ports)
    flags = "--set", "IO_HOOK_WATCH=/three"
    ad = play(tree, [busy, idle], lambda: busy.call("READ", 40_000, ms=2), 8, *flags)
    assert (states(ad), ad["SharedIOStalledPath"]) == ({"/four": "Busy", "/three": "Healthy"}, None)


def test_two_names_of_one_connection_share_its_state(tree):
    busy, idle = Export(tree, "/a"), Export(tree, "/b", source="alias:/b", number="0:52")
    ad = play(tree, [busy, idle], lambda: busy.call("READ", 160, ms=500))
    assert (set(states(ad).values()), len(ad["Servers"])) == ({"Overloaded"}, 1)


def on_own_servers(tree, count):
    return [
        Export(tree, f"/m/{n}", source=f"s{n}:/", number=f"0:{60 + n}", options=f"addr=fd00::{n}")
        for n in range(count)
    ]


@pytest.mark.parametrize("others", [16, 200])
def test_a_slow_server_makes_few_calls_and_is_found_beside_busier_ones(tree, others):
    slow, *quick = exports = on_own_servers(tree, 1 + others)
    slow.call("GETATTR", 3, ms=0.3)

    def step():
        slow.call("READ", 160, ms=500)
        for export in quick:
            export.call("READ", 90_000, ms=1)

    ad = play(tree, exports, step)
    assert (ad["SharedIOState"], ad["SharedIOTroubledPaths"]) == ("Overloaded", ["/m/0"])


@pytest.mark.parametrize("ports", [None, (832, 2049)])
def test_the_files_of_linux_5_14_end_in_a_nul(tree, ports):
    waiting(tree, 1, 2, ports=ports, end="\0")
    assert play(tree, [Export(tree, "/data")])["SharedIOState"] == "Stalled"


@pytest.mark.parametrize(
    ("pnfs", "served", "state"),
    [
        ("LAYOUT_NFSV4_1_FILES", 0, "Stalled"),
        ("LAYOUT_FLEX_FILES", 0.5, "Stalled"),  # by its other data servers
        ("LAYOUT_FLEX_FILES", 40, "Busy"),
        ("not configured", 0, "Healthy"),  # the calls are a container's
    ],
)
def test_calls_that_wait_for_another_address(tree, pnfs, served, state):
    export = Export(tree, "/data")
    export.pnfs = pnfs
    waiting(tree, 2, 40, "10.0.0.77")

    def step():
        export.call("GETATTR", 10)
        export.call("READ", int(served * 10_000))

    ad = play(tree, [export], step)
    assert (ad["SharedIOState"], "pNFS" in ad["SharedIOReason"]) == (state, state == "Stalled")


@pytest.mark.parametrize(
    ("failing", "working", "state"),
    [
        ("GETATTR", "SEQUENCE", "Stalled"),
        ("READ", None, "Stalled"),
        ("LOOKUP", None, "Healthy"),
        ("GETATTR", "LOOKUP", "Healthy"),
    ],
)
def test_a_mount_on_which_calls_fail(tree, failing, working, state):
    stale, *others = exports = [Export(tree, f"/m/{n}", number=f"0:{60 + n}") for n in range(20)]

    def step():
        stale.call(failing, 5, errors=5)
        stale.call(working or "NULL", 1)
        for export in others:
            export.call("READ", 100)

    play(tree, exports, step)
    ad = play(tree, exports, samples=3)  # that nobody asks any more does not mend it
    assert (ad["SharedIOState"], "stale" in ad["SharedIOReason"]) == (state, state == "Stalled")
    assert ad["SharedIOTroubledPaths"] == (["/m/0"] if state == "Stalled" else [])
    stale.call("GETATTR", 1)
    assert play(tree, exports, samples=1)["SharedIOState"] == "Healthy"


def test_a_named_path_that_was_never_mounted_says_where_it_is(tree):
    ad = play(tree, [], lambda: None, 2, "--set", "IO_HOOK_WATCH=/scratch/data")
    assert ad["SharedIOReason"].startswith("/scratch/data, on the xfs filesystem of /scratch: ")


def test_the_work_for_silent_servers_grows_with_their_number(tmp_path, monkeypatch):
    """It counts the lines of Python that run, which no other load on this machine changes."""

    def lines(count):
        tree, found = Tree(tmp_path / str(count)), [0]
        write_mountstats(tree, *on_own_servers(tree, count))
        tree.snap()
        routes = {sunrpc.Route(f"fd00::{n}", "", "", True): 1 for n in range(count)}
        monkeypatch.setattr(
            "condor_io_hook.node.read.mountstats.calls_in_flight", lambda *_: routes
        )
        sampler, monitor = Sampler(Site(EXECUTE)), Monitor()

        def trace(*_):
            found[0] += 1
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        for clock in 0, 40, 80:
            report = monitor.step(
                sampler.tree(str(tree.copies[0]))._replace(clock=clock), Settings()
            )
        sys.settrace(earlier)
        assert report.shared.state == "Stalled"
        return found[0]

    assert lines(400) < 11 * lines(40)
