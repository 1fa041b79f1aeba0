import gc
import os

import pytest
from hypothesis import settings

from tests.fake_startd import FakeStartd
from tests.trees import Tree

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # the models make millions of tuples, and no cycles


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.fixture
def condor_config(tmp_path, monkeypatch):
    """A private HTCondor configuration. Call it with more lines; it returns its config.d."""
    for name in "config.d", "execute":
        (tmp_path / name).mkdir()
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))

    def configure(text=""):
        base = f"LOCAL_CONFIG_DIR = {tmp_path}/config.d\nEXECUTE = {tmp_path}/execute\n"
        (tmp_path / "condor_config").write_bytes(os.fsencode(base + text + "\n"))
        return tmp_path / "config.d"

    configure()
    return configure


@pytest.fixture
def startd(tmp_path, monkeypatch):
    """A made-up startd, on a machine without a user condor."""
    monkeypatch.setattr("condor_io_hook.common.accounts._condor", lambda: None)
    return FakeStartd(tmp_path / "startd")


@pytest.fixture
def give_away(monkeypatch):
    """Call it to make a file look like another user's, which only root could really do."""
    inodes = set()

    def disguised(real):
        def stat(*arguments, **more):
            status = real(*arguments, **more)
            fields = (*status[:4], 4242, *status[5:])
            return os.stat_result(fields) if status.st_ino in inodes else status

        return stat

    for name in "fstat", "lstat":
        monkeypatch.setattr(os, name, disguised(getattr(os, name)))
    return lambda path: inodes.add(os.stat(path).st_ino)


@pytest.fixture
def precious(tmp_path):
    """A file that root must never write to."""
    (tmp_path / "precious").touch()
    yield tmp_path / "precious"
    assert (tmp_path / "precious").read_text() == ""
