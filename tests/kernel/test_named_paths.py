"""The child process that touches the paths of IO_HOOK_WATCH."""

import os
import signal
import threading

from condor_io_hook.node.read import named_paths, probe
from condor_io_hook.node.read.named_paths import NamedPaths
from tests.node.vm import wait_for


def test_it_follows_links_and_outlives_its_child(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path)
    paths = NamedPaths((f"{tmp_path}/link", f"{tmp_path}/absent"))
    wait_for(lambda: paths.look()[1].problem.endswith("directory"), 30, "a look", 0.05)
    link, absent = paths.look()
    assert link.real_path == str(tmp_path.resolve())
    assert absent.problem == f"{tmp_path}/absent: No such file or directory"

    monkeypatch.setattr(named_paths, "PATIENCE_S", 0.05)
    paths._worker.ends_within(30)
    child = paths._child._process._process.pid
    os.kill(child, signal.SIGSTOP)
    wait_for(lambda: "is silent" in paths.look()[0].problem, 30, "a look", 0.05)
    assert paths.look()[0].fault == ""  # what we cannot see stops no job
    os.kill(child, signal.SIGKILL)
    wait_for(lambda: not paths.look()[0].problem, 30, "a look", 0.05)


def test_a_slow_first_look_is_pending_and_only_a_long_one_a_fault(tmp_path, monkeypatch):
    mounted = threading.Event()
    monkeypatch.setattr(os, "statvfs", lambda path, real=os.statvfs: mounted.wait() and real(path))
    monkeypatch.setattr(probe, "PATIENCE_S", 0.01)
    path = probe.DirectoryProbe(str(tmp_path))
    for _ in range(3):
        path.look([path])
    assert (path.patient_answer().is_pending, path.patient_answer().fault) == (True, "")
    monkeypatch.setattr(probe, "HANG_S", 0)
    assert path.patient_answer().fault == "does not answer"
    mounted.set()
    wait_for(lambda: path.patient_answer() == probe.Answer(str(tmp_path)), 30, "its answer", 0.05)
