"""measure runs as root, and opens whole disks. See tests/remove_guards.py."""

import fcntl
import json
import os
import stat
import threading
from types import SimpleNamespace

import psutil
import pytest

from condor_io_hook.admin.measure import command as measure
from condor_io_hook.admin.measure import device, readers
from condor_io_hook.admin.measure.course import Result
from condor_io_hook.admin.measure.device import CannotKnow, Device, open_device
from condor_io_hook.common import accounts
from condor_io_hook.common.children import ask_once
from condor_io_hook.common.stored_file import StoredFile
from condor_io_hook.node.sample import Disk, Known, Layer, Measured, Storage
from condor_io_hook.node.store import learned, measured
from condor_io_hook.node.store.measured import MEASURED
from tests.cli.test_guards import Root
from tests.node.vm import wait_for
from tests.stored import put
from tests.trees import cli
from tests.waiting import without_hanging

pytestmark = pytest.mark.guard

IDLE = Disk(0, 0, 0, 0, 0, 0, 0, 0)


class TestOpening:
    @pytest.fixture
    def opened(self, tmp_path, monkeypatch):
        """A file of ours that passes for the device 8:16. Not every filesystem has O_DIRECT."""
        (path := tmp_path / "sdb").touch()
        self.flags, self.mode = [], stat.S_IFBLK
        fake = SimpleNamespace(**vars(os))
        fake.open = lambda name, flags: self.flags.append(flags) or os.open(name, os.O_RDONLY)
        fake.fstat = lambda _: SimpleNamespace(st_mode=self.mode, st_rdev=os.makedev(8, 16))
        monkeypatch.setattr(device, "os", fake)
        return lambda number: os.close(open_device(str(path), number))

    def test_only_for_reading_and_past_the_page_cache(self, opened):
        opened("8:16")
        assert self.flags == [os.O_RDONLY | os.O_DIRECT]

    @pytest.mark.parametrize(("mode", "number"), [(stat.S_IFCHR, "8:16"), (stat.S_IFBLK, "8:32")])
    def test_no_other_device(self, opened, mode, number):
        self.mode = mode
        with pytest.raises(CannotKnow, match="is not the block device"):
            opened(number)


class TestBusy:
    @pytest.fixture
    def disk(self, tmp_path, monkeypatch):
        """Call it with the rows that diskstats will show, one after another."""
        (tmp_path / "sdb").write_bytes(bytes(4096) + b"\xff" * 4096 + b"some data".ljust(4096))
        monkeypatch.setattr(device, "QUIET_S", 0.001)
        monkeypatch.setattr(device, "RUN_S", 60)
        with open(tmp_path / "sdb", "rb") as file:

            def disk(*rows):
                rows = iter(rows)
                monkeypatch.setattr(Device, "_counters", lambda _: next(rows))
                return Device(file.fileno(), "sdb")

            yield disk

    @staticmethod
    def three_reads(disk):
        return disk.run(iter([0, 4096, 8192, None]).__next__, 4096, 1).reads

    def test_an_idle_disk_is_read(self, disk):
        disk(IDLE, IDLE).refuse_if_busy()
        reads = self.three_reads(disk(IDLE, IDLE._replace(reads=3, read_bytes=3 * 4096, writes=2)))
        assert [read.holds_data for read in reads] == [False, False, True]

    @pytest.mark.parametrize("in_flight", [(1, 0), (0, 1)])
    def test_a_stray_request_does_not_make_it_busy(self, disk, in_flight):
        idle = disk(*(IDLE._replace(in_flight=count) for count in in_flight), IDLE, IDLE)
        idle.refuse_if_busy()
        assert len(self.three_reads(idle)) == 3

    @pytest.mark.parametrize(
        ("rows", "why"),
        [
            ([IDLE._replace(reads=n, queue_ms=n) for n in range(4)], "it is busy"),
            ([IDLE._replace(reads=n, in_flight=1) for n in range(4)], "it is busy"),
            ([IDLE._replace(in_flight=1)] * 4, "it does not answer"),
        ],
    )
    def test_a_busy_one_is_refused(self, disk, rows, why):
        with pytest.raises(CannotKnow, match=why):
            disk(*rows).refuse_if_busy()

    @pytest.mark.parametrize(
        "others", [{"reads": 30}, {"writes": 30}, {"read_bytes": 9e6}, {"write_bytes": 9e6}]
    )
    def test_so_is_one_that_becomes_busy(self, disk, others):
        with pytest.raises(CannotKnow, match="became busy"):
            self.three_reads(disk(IDLE, IDLE._replace(**others)))


def test_a_hung_reader_is_killed_and_the_others_are_heard(monkeypatch, tmp_path):
    """Opening a pipe that has no writer hangs as a dead disk does."""
    os.mkfifo(tmp_path / "hangs")

    def impatient_of_the_pipe(child, name, *more, timeout_s):
        is_short = timeout_s and name.endswith("hangs")
        return ask_once(child, name, *more, timeout_s=1 if is_short else timeout_s)

    monkeypatch.setattr(readers, "ask_once", impatient_of_the_pipe)
    disks = [Layer(f"..{tmp_path}/{name}") for name in ("hangs", "absent")]
    blocks = SimpleNamespace(number=lambda _: "")

    def children():
        alive = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
        return [child for child in alive if "measure.course" in str(child.cmdline())]

    try:
        results = without_hanging(lambda: readers.measure(disks, [], blocks))
        assert [result.unknown["read_ms"] for result in results.values()] == [
            "it does not answer",
            "it cannot be read (No such file or directory)",
        ]
        wait_for(lambda: not children(), 20, "the reader's end", 0.05)
    finally:
        for reader in children():
            reader.kill()


class TestMeasure:
    """The command, on a thin volume over two disks whose results are given."""

    @pytest.fixture(autouse=True)
    def node(self, tmp_path, monkeypatch, condor_config):
        layers = (
            Layer("dm-0", ("sdb", "sdc"), identity="thin"),
            Layer("sdb", identity="b"),
            Layer("sdc", identity="c", model="a\x1b[2J"),
        )
        self.storage = Storage("/scratch", devices=("dm-0",), disks=("sdb", "sdc"), layers=layers)
        self.results = {layer.name: Result({"read_ms": 8.0}, {}) for layer in layers}
        for result in self.results.values():
            result.unknown.update(dict.fromkeys(("iops", "large_read_ms", "bandwidth"), "no"))
        self.read, self.uuid = [], "LVM-1"
        blocks = SimpleNamespace(
            attribute=lambda name, _: self.uuid if name == "dm-0" else "", number=lambda _: ""
        )
        sampler = SimpleNamespace(
            missing_directory=str, live=lambda **_: SimpleNamespace(storages=(self.storage,))
        )
        condor_config("DAEMON_LIST = MASTER STARTD")
        self.file = tmp_path / "lib/measured"
        monkeypatch.setattr(measured, "PATH", str(self.file))
        monkeypatch.setattr(measured, "COPY", str(tmp_path / "run/measured"))
        monkeypatch.setattr(measured, "OWNERS", {os.geteuid()})
        monkeypatch.setattr("condor_io_hook.common.accounts._condor", lambda: None)
        monkeypatch.setattr(measure, "os", Root())
        monkeypatch.setattr(measure, "Blocks", lambda *_: blocks)
        monkeypatch.setattr(measure, "Sampler", lambda _: sampler)
        monkeypatch.setattr(readers, "_read", lambda n, *_: self.read.append(n) or self.results[n])

    def stored(self):
        return {key: m.read_ms for key, m in MEASURED.decode(self.file.read_bytes()).items()}

    def test_everyone_can_read_what_it_finds(self):
        mask = os.umask(0o077)
        status, out, _ = cli("measure")
        os.umask(mask)
        assert (status, self.stored()) == (0, {"b": 8.0, "c": 8.0})
        assert "sdc (a?[2J):\n  one read of 4 KiB    8 ms\n" in out
        modes = [path.stat().st_mode & 0o777 for path in (self.file, self.file.parent)]
        assert modes == [0o644, 0o755]

    def test_only_root_may(self, monkeypatch):
        monkeypatch.setattr(measure.os, "geteuid", lambda: 4242, raising=False)
        status, _, errors = cli("measure")
        assert (status, "only root" in errors, self.read) == (1, True, [])

    def test_only_one_at_a_time(self, tmp_path):
        (tmp_path / "run").mkdir()
        with open(f"{measured.COPY}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            assert ("another measure" in cli("measure")[2], self.read) == (True, [])

    @pytest.mark.parametrize(
        ("text", "ending"), [(b"condor-io-hook measured 2 0\n", "newer"), (b"\0" * 99, "damaged")]
    )
    def test_a_file_that_it_cannot_read_is_set_aside(self, text, ending):
        put(self.file, text)
        status, out, _ = cli("measure")
        aside = self.file.with_suffix(f".{ending}")
        assert (status, f"set aside as {aside}" in out, aside.read_bytes()) == (1, True, text)
        assert len(self.stored()) == 2

    def test_nothing_is_measured_while_the_files_disk_hangs(self, monkeypatch):
        monkeypatch.setattr(StoredFile, "read", lambda _: threading.Event().wait(5) or None)
        monkeypatch.setattr(measure, "FILE_S", 0)
        assert ("was not read" in cli("measure", "--execute", "/")[2], self.read) == (True, [])

    def test_a_disk_that_cannot_be_known_keeps_its_last_measurement(self):
        put(str(self.file), MEASURED.encode({"b": Measured(1, 5.0)}))
        self.results["sdb"] = Result.nothing("it is busy")
        status, out, _ = cli("measure", "--json")
        assert (status, self.stored()) == (1, {"b": 5.0, "c": 8.0})
        assert json.loads(out)["Devices"][0] == {
            **dict.fromkeys(("Model", "ReadLatency", "IOPS", "LargeReadLatency", "Bandwidth")),
            "Device": "sdb",
            "Status": "unknown",
            "WhyUnknown": {"ReadLatency": "it is busy"},
        }

    def test_the_paths_to_a_disk_are_not_read_and_get_only_its_latencies(self):
        self.uuid = "mpath-3600"
        self.results["dm-0"].figures["iops"] = 900
        devices = json.loads(cli("measure", "--json")[1])["Devices"]
        assert (self.read, self.stored()) == (["dm-0"], {"b": 8.0, "c": 8.0})
        assert devices[0]["WhyUnknown"]["IOPS"] == "it is one path of several"

    def test_if_unknown_reads_only_what_was_never_measured_and_then_says_nothing(self):
        put(str(self.file), MEASURED.encode({"b": Measured(1, 5.0), "c": Measured(1)}))
        assert (cli("measure", "--if-unknown")[0], self.read) == (0, ["sdc"])
        assert (cli("measure", "--if-unknown"), self.read) == ((0, "", ""), ["sdc"])

    @pytest.mark.parametrize(
        "site", ["DAEMON_LIST = MASTER SCHEDD", "DAEMON_LIST = STARTD\nIO_HOOK_MEASURE = no"]
    )
    def test_unasked_it_reads_nothing_on_an_access_point_or_if_switched_off(
        self, condor_config, site
    ):
        condor_config(site)
        assert (cli("measure", "--if-unknown")[0], self.read) == (0, [])
        assert (cli("measure")[0], sorted(self.read)) == (0, ["sdb", "sdc"])

    def test_accept_reads_nothing(self):
        assert (cli("measure", "--accept")[0], self.read) == (0, [])
        assert self.stored() == {"thin": None, "b": None, "c": None}


def test_root_reads_and_writes_the_hooks_file_as_condor(monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(accounts, "as_condor", lambda: asked.append("condor") or {})
    (file := learned.LearnedFile(f"{tmp_path}/io-hook/learned")).collect(60)
    file.keep(lambda: {"a": Known(at_once=2)}, 0)
    file.collect(60)
    assert (asked, file.trouble) == (["condor"] * 2, None)
