"""Which jobs are named for the load on a server."""

import pytest

from condor_io_hook.node.health.suspects import Load, suspects
from condor_io_hook.node.sample import Waits
from tests.servers import Server

CALLER = Waits(blocked=0.8, sleeps=500)
BYSTANDERS = {
    "a light user of the mount": Waits(blocked=0.4, sleeps=2),
    "a reader of a local disk": Waits(blocked=1, sleeps=3000, local_requests=3000),
    "a job that syncs a local file": Waits(blocked=1, sleeps=900, local_requests=100),
    "a buffered local writer": Waits(1, 300, 5, local_written=4e7, dirty=3e8, writeback=9e7),
    "a job that keeps its log on NFS": Waits(dirty=5e7, writeback=4096),
    "threads that pass messages": Waits(blocked=0.01, sleeps=50_000),
}


def named(jobs, load, elsewhere=Load()):  # noqa: B008
    return {suspect.slot for suspect in suspects(jobs, load, elsewhere)}


@pytest.mark.parametrize(
    ("culprit", "load"),
    [
        (CALLER, Load(1000)),
        (Waits(blocked=1, sleeps=20), Load(40, 2e5)),
        (Waits(blocked=1, sleeps=3, dirty=2e8, writeback=5e7), Load(100, 1e8, 1e8)),
        (Waits(1, 50, local_requests=200, beyond_disks=5e7), Load(100, 1e8)),
    ],
    ids=["metadata", "a slow server", "buffered writes", "copying to the scratch disk, as root"],
)
def test_two_are_named_and_no_bystander(culprit, load):
    assert named({"a": culprit, "b": culprit, **BYSTANDERS}, load) == {"a", "b"}
    assert named(BYSTANDERS, load) == set()


def test_a_hundred_equal_jobs_are_all_named():
    jobs = {f"slot{n}": Waits(blocked=1, sleeps=2) for n in range(100)}
    assert named(jobs, Load(200)) == jobs.keys()


def test_slow_calls_are_named_beside_many_quick_ones():
    assert named({"quick": CALLER, "slow": Waits(1, 30)}, Load(530, 1e5)) == {"quick", "slow"}


def test_a_job_that_may_wait_for_another_server_is_not_named():
    assert named({"a": CALLER}, Load(500), elsewhere=Load(500)) == set()
    assert named({"a": CALLER}, Load(500), elsewhere=Load(5)) == {"a"}


def test_the_reason_says_how_sure_it_is_and_the_ad_has_the_user():
    server = Server()
    server.waits = {"slot1_3@node": Waits(1, 830)}
    server.run(120, 1, 1, "lookups", 0)
    assert "is likely that of slot1_3 (job 3.0 of user3@x)" in server.ad["SharedIOReason"]
    assert server.ad["SharedIOServers"][0].endswith(" users=user3@x:100")
    server.waits = {"slot1_3@node": Waits(1, 830, beyond_disks=4e6)}
    server.run(120, 1, 1)
    assert "by their bytes, the load is that of slot1_3" in server.ad["SharedIOReason"]
    server.waits = None  # the reader is stuck
    server.run(140, 1, 1)
    assert server.ad["Servers"][0]["Jobs"] == []


def test_a_writer_stays_named_while_the_kernel_gathers_its_next_burst():
    server, named = Server(), []
    for dirty in (0, 1e9, 2e9) * 4:
        server.waits = {"slot1_3@node": Waits(dirty=dirty, writeback=0 if dirty else 2e9)}
        server.run(10, 0 if dirty else 3, 10, "writes", 1 << 20)
        named.append([job["User"] for job in server.ad["Servers"][0]["Jobs"]])
    assert named == [["user3@x"]] * 12
    server.hang(20)
    assert server.ad["Servers"][0]["Jobs"] == []
