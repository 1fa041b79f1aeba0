"""The child process that touches the paths of IO_HOOK_WATCH."""

import os
import signal

from condor_io_hook.kernel import named_paths
from condor_io_hook.kernel.named_paths import NamedPaths
from tests.node.vm import wait_for


def test_it_follows_links_and_outlives_its_child(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path)
    paths = NamedPaths((f"{tmp_path}/link", f"{tmp_path}/absent"))
    wait_for(lambda: not paths.look()[0].problem, 30, "a look", 0.05)
    link, absent = paths.look()
    assert link.real_path == str(tmp_path.resolve())
    assert absent.problem == f"{tmp_path}/absent: No such file or directory"

    monkeypatch.setattr(named_paths, "PATIENCE_S", 0.05)
    os.kill(paths._child.pid, signal.SIGSTOP)
    wait_for(lambda: "is silent" in paths.look()[0].problem, 30, "a look", 0.05)
    assert paths.look()[0].fault == ""  # what we cannot see stops no job
    os.kill(paths._child.pid, signal.SIGKILL)
    wait_for(lambda: not paths.look()[0].problem, 30, "a look", 0.05)
