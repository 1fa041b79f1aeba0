"""The two files that outlast a reboot."""

import argparse
import os
import shutil
import threading

import pytest

from condor_io_hook.common import stored_file
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.common.stored_file import StoredFile
from condor_io_hook.governor import loop as govern
from condor_io_hook.node import live
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Best, Known, Layer, Measured, Storage
from condor_io_hook.node.store import learned, measured
from condor_io_hook.node.store.devices import MOST_ABSENT
from condor_io_hook.node.store.learned import LEARNED, LearnedFile
from condor_io_hook.node.store.measured import MEASURED
from tests import DATA
from tests.stored import put, said
from tests.waiting import without_hanging

pytestmark = pytest.mark.guard


def known(ms=8.0, key="reads 12"):
    return Known({key: Best(4096, ms, 1, ms)})


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("condor_io_hook.common.accounts._condor", lambda: None)
    monkeypatch.setattr(measured, "PATH", f"{tmp_path}/lib/measured")
    monkeypatch.setattr(measured, "COPY", f"{tmp_path}/run/measured")
    monkeypatch.setattr(measured, "OWNERS", {os.geteuid()})
    return tmp_path / "io-hook/learned"


def opened(path):
    file = LearnedFile(str(path))
    file.collect(60)
    return file


def keep(file, devices, clock=0):
    file.keep(lambda: devices, clock)
    file.collect(60)


def test_the_files_of_format_1_open_whole():
    best = Best(4096, 9.5, 1, 8.0, True)
    assert LEARNED.decode((DATA / "learned-format-1").read_bytes()) == {
        "0123456789abcdef": Known({"reads 12": best}, 6.0, True, 1_800_000_000)
    }
    assert MEASURED.decode((DATA / "measured-format-1").read_bytes()) == {
        "0123456789abcdef": Measured(1_800_000_000, 8.0, 750.0, 78.0, 9e7),
        "fedcba9876543210": Measured(1_800_000_000),
    }


def test_news_is_written_soon_and_the_rest_rarely(path, monkeypatch):
    file, writes = opened(path), []
    monkeypatch.setattr(StoredFile, "write", lambda *_: not writes.append(clock))
    for clock in range(0, 200_000, 10):
        drifting = known(8 + clock % 70 / 100 if clock < 100_000 else 8 + clock % 70)
        keep(file, {"a": drifting, **({"b": known()} if clock >= 5000 else {})}, clock)
    assert [clock for clock in writes if clock < 100_000] == [0, 5010]
    assert 0 < len([clock for clock in writes if clock >= 110_000]) <= 25


def test_the_last_change_is_written_on_the_way_out(path, monkeypatch):
    monkeypatch.setattr(learned, "CLOSING_S", 60)
    keep(file := opened(path), {"a": known()})
    file.close(lambda: {"a": known(4.0)})
    assert opened(path).devices == {"a": known(4.0)}


def test_absent_devices_are_kept_up_to_a_bound(path):
    keep(opened(path), {str(number): known() for number in range(100)})
    keep(file := opened(path), {"new": known()})
    assert list(opened(path).devices) == ["new", *map(str, range(MOST_ABSENT))]
    keep(file, {}, clock=60)
    assert file.devices["new"] == known()


@pytest.mark.parametrize("cut", [0, 20, -5])
def test_a_damaged_file_is_named_and_set_aside(path, cut):
    put(str(path), LEARNED.encode({"a": known()})[:cut])
    file = opened(path)
    assert (file.devices, f"{path}: it is damaged" in said(file)) == ({}, True)
    keep(file, {"b": known()})
    assert (f"as {path}.damaged" in said(file), opened(path).devices) == (True, {"b": known()})


def test_a_file_that_is_read_only_is_named_and_left(path):
    put(path, LEARNED.encode({}))
    path.chmod(0o444)
    file, inode = opened(path), path.stat().st_ino
    keep(file, {"a": known()})
    file.close(lambda: {"a": known()})
    file.collect(60)
    assert (path.stat().st_ino, "read-only" in said(file)) == (inode, True)
    assert "can write" in file.trouble.fix


def test_a_missing_spool_is_named_until_it_is_there(path):
    file = opened(path / "gone/io-hook/learned")
    assert f"there is no directory {path}/gone" in said(file)
    (path / "gone").mkdir(parents=True)
    for clock in 0, 60:
        keep(file, {"a": known()}, clock)
    assert (said(file), opened(path / "gone/io-hook/learned").devices) == ("", {"a": known()})


def test_what_a_spool_holds_that_is_mounted_late_is_not_lost(path):
    file = opened(late := path / "late/io-hook/learned")
    put(late, LEARNED.encode({"old": known()}))
    keep(file, {"new": known()})
    assert (said(file), opened(late).devices.keys()) == ("", {"new", "old"})


class TestLiveNode:
    @pytest.fixture
    def node(self, path, startd, monkeypatch, tmp_path):
        class OneDisk(Sampler):
            def live(self, detailed=None):
                storage = Storage("/", layers=(Layer("sdb", identity="here"),))
                return super().live(detailed)._replace(storages=(storage,))

        config = startd.config(EXECUTE=str(tmp_path), SPOOL=str(tmp_path))
        monkeypatch.setattr(live, "read_config", lambda _: config)
        monkeypatch.setattr(live, "Sampler", OneDisk)
        monkeypatch.setattr(live, "FILES_PATIENCE_S", 60)
        put(str(path), LEARNED.encode({"here": known(), "gone": known()}))
        put(measured.PATH, MEASURED.encode({"here": Measured(1), "gone": Measured(1)}))
        self.arguments = argparse.Namespace(local_name="", execute=None, interval=None)
        return live.LiveNode(self.arguments)

    def test_a_sample_has_this_nodes_devices(self, node):
        sample = node.sample()
        assert (sample.remembered, sample.measured) == ({"here": known()}, {"here": Measured(1)})

    def test_the_governor_trusts_nothing_of_condors(self, node):
        sample = govern.Governor(self.arguments).node.sample()
        assert (sample.remembered, sample.measured) == ({}, {"here": Measured(1)})

    def test_it_trusts_no_measurement_but_roots(self, node, monkeypatch):
        monkeypatch.setattr(measured, "OWNERS", {4242})
        put(measured.COPY, MEASURED.encode({"here": Measured(2)}))
        sample = node.sample()
        assert (sample.measured, "someone else" in str(sample.problems)) == ({}, True)

    def test_a_new_measurement_comes_without_a_child(self, node, monkeypatch):
        node.sample()
        monkeypatch.delattr(stored_file, "Child")
        os.mkdir(os.path.dirname(measured.COPY))
        for time in 2, 3:
            replace_file(measured.COPY, MEASURED.encode({"here": Measured(time)}))
            assert node.sample().measured == {"here": Measured(time)}
        shutil.rmtree(os.path.dirname(measured.COPY))
        assert node.sample().measured == {"here": Measured(3)}

    def test_a_hung_disk_holds_no_sample(self, node, monkeypatch):
        answers, run = threading.Event(), StoredFile._call
        monkeypatch.setattr(StoredFile, "_call", lambda *given: answers.wait() and run(*given))
        monkeypatch.setattr(live, "FILES_PATIENCE_S", 0.1)
        monkeypatch.setattr(learned, "SLOW_S", 0)
        sample = without_hanging(node.sample)
        assert (sample.remembered, "does not answer" in str(sample.problems)) == ({}, True)
        answers.set()
        node.device_files[0].collect(60)
        assert node.sample().remembered == {"here": known()}
