"""The one stored file, and a file of each kind that an earlier release has written."""

import os
import shutil
from pathlib import Path

import pytest

from condor_io_hook.access_point.learner.kinds_file import KINDS
from condor_io_hook.common import stored_file
from condor_io_hook.common.atomic import write_output
from condor_io_hook.common.stored_file import Form, StoredFile
from condor_io_hook.governor.files import JOURNAL
from condor_io_hook.governor.writer import Entry, Place
from condor_io_hook.hook import Monitor
from condor_io_hook.node.store.last_config import LAST_CONFIG, LastConfig
from condor_io_hook.node.store.learned import LEARNED
from condor_io_hook.node.store.measured import MEASURED
from condor_io_hook.node.store.segments import SegmentWriter
from condor_io_hook.node.store.state import form_of
from tests import DATA
from tests.stored import put, said

pytestmark = pytest.mark.guard

NUMBERS = Form("numbers", 1, list[int])
FORMS = {
    "state": form_of(Monitor),
    "kinds": KINDS,
    "learned": LEARNED,
    "measured": MEASURED,
    "last-config": LAST_CONFIG,
    "journal": JOURNAL,
}


@pytest.fixture(params=[False, True], ids=["on a tmpfs", "on a disk"])
def opened(request, tmp_path):
    path = f"{tmp_path}/ours/numbers"
    return lambda: StoredFile(path, NUMBERS, [os.geteuid()], outlasts_boot=request.param)


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def mode(path):
    return os.stat(path).st_mode & 0o777


def test_what_was_written_is_read(opened):
    assert (file := opened()).read() is None
    assert (file.write([1]), file.write([2]), file.trouble) == (True, True, None)
    assert (opened().read(), os.listdir(Path(file.path).parent)) == ([2], ["numbers"])


@pytest.mark.parametrize(
    ("text", "why", "ending"),
    [
        (NUMBERS.encode([1]).replace(b"[1]", b"[2]"), "it is damaged", "damaged"),
        (Form("numbers", 1, list[str]).encode(["a"]), "it is damaged", "damaged"),
        (b"[1]", "it is damaged", "damaged"),
        (b"condor-io-hook numbers 2 \xff", "it has format 2, from a newer release", "newer"),
    ],
    ids=["checksum", "type", "no header", "newer"],
)
def test_what_cannot_be_read_is_set_aside_and_no_earlier_one_is_lost(opened, text, why, ending):
    for suffix in ending, f"{ending}-2":
        put((file := opened()).path, text)
        assert (file.read(), said(file)) == (None, f"cannot use {file.path}: {why}")
        assert Path(file.path).read_bytes() == text  # whoever only looks changes nothing
        assert file.write([3])
        assert said(file) == f"{file.path} was set aside as {file.path}.{suffix}: {why}"
    kept = [path.read_bytes() for path in Path(file.path).parent.glob("numbers.*")]
    assert (kept, opened().read()) == ([text] * 2, [3])


def test_a_file_that_was_never_read_is_not_overwritten(opened, monkeypatch):
    put((file := opened()).path, NUMBERS.encode([1]))
    file.write([2])
    assert (Path(f"{file.path}.unread").read_bytes(), bool(file.trouble)) == (
        NUMBERS.encode([1]),
        True,
    )
    monkeypatch.setattr(stored_file, "SAYS_SO_S", 0)
    assert file.trouble is None


@pytest.mark.parametrize("was_read", [False, True])
@pytest.mark.parametrize("directory", ["a link", "another user's"])
def test_nothing_is_touched_in_a_directory_that_is_not_ours(
    tmp_path, give_away, directory, was_read
):
    put(tmp_path / "ours/numbers", NUMBERS.encode([1]))
    file = StoredFile(f"{tmp_path}/ours/numbers", NUMBERS, [os.geteuid()])
    assert not was_read or file.read()
    if directory == "a link":
        (tmp_path / "ours").rename(tmp_path / "theirs")
        (tmp_path / "ours").symlink_to("theirs")
    else:
        give_away(tmp_path / "ours")
    assert (file.write([2]), "someone else" in said(file)) == (False, True)
    files = {path.name: path.read_bytes() for path in (tmp_path / "ours").iterdir()}
    assert files == {"numbers": NUMBERS.encode([1])}


def test_one_that_outlasts_a_boot_is_synced_before_and_after_it_gets_its_name(
    tmp_path, monkeypatch
):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append(os.readlink(f"/proc/self/fd/{file}"))
    )
    monkeypatch.setattr(
        stored_file, "ask_once", lambda _, name, *rest: vars(stored_file)[name](*rest)
    )
    for outlasts_boot in False, True:
        StoredFile(f"{tmp_path}/n", NUMBERS, [], outlasts_boot=outlasts_boot).write([1])
    assert synced == [f"{tmp_path}/.n.new", str(tmp_path)]


@pytest.mark.parametrize(("mask", "expected"), [(0o077, 0o600), (0o027, 0o640), (0, 0o644)])
def test_no_file_is_more_open_than_the_umask_or_htcondors_own(
    opened, tmp_path, umask, mask, expected
):
    put(tmp_path / ".page.new", b"the draft of a run that crashed")
    umask(mask)
    (file := opened()).write([1])
    write_output(f"{tmp_path}/page", b"")
    SegmentWriter(f"{tmp_path}/flight", 10**6).write(5, b"")
    paths = file.path, tmp_path / "page", *(tmp_path / "flight").iterdir()
    assert list(map(mode, paths)) == [expected] * 3


def test_nor_than_the_file_that_it_replaces(tmp_path, umask):
    (page := tmp_path / "page").touch(0o600)
    write_output(str(page), b"new")
    assert (mode(page), page.read_bytes()) == (0o600, b"new")


@pytest.mark.parametrize("source", sorted(DATA.glob("*-format-?")), ids=lambda path: path.name)
def test_each_stored_file_opens_and_is_written_again_whole(source, tmp_path):
    path = shutil.copy(source, tmp_path)
    file = StoredFile(path, form := FORMS[source.name.rpartition("-format")[0]], [os.geteuid()])
    assert (contents := file.read())
    assert (file.write(contents), file.trouble) == (True, None)
    assert form.encode(file.read()) == form.encode(contents)


@pytest.mark.parametrize("version", [1, 2])
def test_the_two_kinds_that_began_without_a_header(version):
    knobs = {"EXECUTE": "/scratch/execute", "IO_HOOK_EXEMPT": "("}
    last = LAST_CONFIG.decode((DATA / f"last-config-format-{version}").read_bytes())
    assert last == LastConfig(knobs, ["IO_HOOK_EXEMPT"])
    place = Place("/sys/fs/cgroup/htcondor", 7, "cpu.idle", "")
    journal = JOURNAL.decode((DATA / f"journal-format-{version}").read_bytes())
    assert journal == [Entry(place, ("1", ""), "400")]
