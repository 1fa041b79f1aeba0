"""What is read of a job while NFS is loaded, and for how long."""

from types import SimpleNamespace

import pytest

from condor_io_hook.node.read import waits
from tests.servers import Server

MIB = 1 << 20


def job(directory, cached, dirty, writeback=0, shared=0, read=0):
    """The numbers are MiB."""
    sizes = {"file": cached, "shmem": shared, "file_dirty": dirty, "file_writeback": writeback}
    (directory / "memory.stat").write_text("".join(f"{k} {n * MIB}\n" for k, n in sizes.items()))
    (directory / "io.stat").write_text(f"8:0 rbytes={read * MIB} wbytes=0 rios={read} wios=0\n")
    return waits._read_job(str(directory), 1, [], 0)


@pytest.mark.parametrize(
    ("after", "written"),
    [
        pytest.param({"cached": 530, "dirty": 10}, 80, id="a file that grows"),
        pytest.param({"cached": 500, "dirty": 10}, 80, id="one that is written over"),
        pytest.param({"cached": 500, "dirty": 90, "writeback": 8}, 8, id="caught in the act"),
        pytest.param({"cached": 530, "dirty": 120}, 0, id="nothing is sent yet"),
        pytest.param({"cached": 420, "dirty": 10}, 0, id="a deleted file"),
        pytest.param({"cached": 620, "dirty": 10, "read": 200}, 0, id="and local input"),
        pytest.param({"cached": 620, "dirty": 10, "shared": 200}, 0, id="and shared memory"),
    ],
)
def test_writeback_between_two_samples_is_seen_and_a_deleted_file_is_none(tmp_path, after, written):
    before = job(tmp_path, cached=500, dirty=90)
    assert waits._waits(before, job(tmp_path, **after), {}, 10).writeback == written * MIB


def test_jobs_are_watched_between_bursts_and_not_while_nfs_is_idle(monkeypatch):
    monkeypatch.setattr(waits.JobWaits, "_watch", lambda *_: {})
    server = Server()
    for seconds, callers in (30, 0), (10, 1), (30, 0), (10, 1), (90, 0):
        server.run(seconds, callers, 1)
    reader = waits.JobWaits()
    cgroups = SimpleNamespace(mount="", directories=dict.fromkeys(server.samples[0].jobs, ""))
    watched = [reader.add_to(sample, cgroups).waits is not None for sample in server.samples]
    assert watched[1:] == [False] * 3 + [True] * 11 + [False] * 3
