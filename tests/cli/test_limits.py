"""Each limit of docs/reference.rst: what is at it works, and past it costs little memory."""

import gzip
import io
import json
import os
import resource
import subprocess
import sys

import pytest

from condor_io_hook.node.read.storage import MAX_DEVICES
from condor_io_hook.node.sample import MAX_DIRECTORIES, MAX_JOBS, Claim
from condor_io_hook.node.store.recording import MAX_FILE_BYTES, MAX_RECORD_BYTES, Recorder
from tests.loads import STORAGE, Machine
from tests.store.test_recordings import HEADER
from tests.trees import EXECUTE, PARENT, io_line, job_name


def capped(*arguments, mib=128):
    """Run the program with little address space; return its status, last ad and errors."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mib << 20, mib << 20))

    command = [sys.executable, "-m", "condor_io_hook", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    lines = done.stdout.splitlines()
    return done.returncode, json.loads(lines[-1]) if lines else None, done.stderr


def refusal(*arguments):
    status, _, errors = capped(*arguments)
    assert (status, len(errors.splitlines())) == (2, 1), errors
    return errors


def recording(path, machine, jobs=0):
    with open(path, "wb") as file:
        recorder = Recorder(file, {})
        for _ in range(2):
            machine.advance(10, dict.fromkeys(range(jobs), 0.1), 1)
            recorder.add(machine.sample())
        recorder.close()
    return path


@pytest.mark.parametrize("command", ["replay", "report"])
def test_a_recording_that_is_too_large_is_not_read(tmp_path, command):
    path = recording(tmp_path / "x.rec", Machine())
    os.truncate(path, MAX_FILE_BYTES + 1)
    assert "limit of 4 GiB" in refusal(command, path)


def test_a_record_that_unpacks_to_a_gigabyte(tmp_path):
    path = tmp_path / "x.rec"
    path.write_bytes(gzip.compress(HEADER % 1) + gzip.compress(b" " * 2**20) * 1024)
    assert "limit of 8 MiB" in refusal("replay", path)


def test_a_record_that_could_not_be_read_is_not_written():
    machine = Machine()
    sample = machine.sample()._replace(claims={"slot1@node": Claim("x" * MAX_RECORD_BYTES)})
    with pytest.raises(OSError, match="limit of 8 MiB"):
        Recorder(io.BytesIO(), {}).add(sample)


def test_jobs_in_a_recording(tmp_path):
    status, ad, _ = capped("replay", recording(tmp_path / "at.rec", Machine(), MAX_JOBS), mib=192)
    assert (status, ad["ExecuteIOPS1"]) == (0, pytest.approx(MAX_JOBS / 10))
    past = recording(tmp_path / "past.rec", Machine(), MAX_JOBS + 1)
    assert f"limit of {MAX_JOBS} jobs" in refusal("replay", past)


def test_directories_in_a_recording(tmp_path):
    sample = Machine().sample()
    storages = tuple(STORAGE._replace(directory=f"/{n}") for n in range(MAX_DIRECTORIES + 1))
    with open(tmp_path / "x.rec", "wb") as file:
        Recorder(file, {}).add(sample._replace(storages=storages))
    assert f"1 to {MAX_DIRECTORIES} different" in refusal("replay", tmp_path / "x.rec")


def look_at(tree):
    tree.flush()
    status, ad, errors = capped("replay", "--execute", EXECUTE, tree.root)
    assert (status, errors) == (0, "")
    return ad


def test_too_many_job_cgroups_leave_the_devices_figures(tree):
    tree.only_job(io_line())
    for slot in range(2, MAX_JOBS + 2):
        os.mkdir(f"{tree.root}/sys/fs/cgroup/{PARENT}/{job_name(slot)}")
    ad = look_at(tree)
    assert ad["ExecuteIOSource"] == "device"
    assert f"over {MAX_JOBS} job cgroups" in ad["ExecuteIOProblem"]


def test_too_many_devices_leave_the_load_unknown(tree):
    tree.device("md0", "9:0")
    for number in range(MAX_DEVICES):
        tree.write(f"{tree.paths['md0']}/slaves/disk{number}", "")
    tree.mount("/scratch", "9:0", "xfs", "/dev/md0")
    ad = look_at(tree)
    assert ad["ExecuteIOSource"] == "none"
    assert f"more than {MAX_DEVICES} devices" in ad["ExecuteIOProblem"]


def test_a_huge_file_in_a_copied_tree(tree):
    tree.flush()
    os.truncate(tree.root / "proc/diskstats", 1 << 33)
    assert "diskstats is over the limit of 32 MiB" in refusal("replay", tree.root)
