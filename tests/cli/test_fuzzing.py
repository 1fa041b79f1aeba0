"""Whole inputs with random damage, through the whole program."""

import json
import random
import re
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import StateFile
from condor_io_hook.node.publish.ads import AdWriter
from condor_io_hook.node.publish.json_lines import format_json
from condor_io_hook.node.publish.log_lines import ChangeLog
from condor_io_hook.node.store.recording import Recording
from tests import DATA
from tests.stored import said
from tests.trees import EXECUTE, Tree, cli, io_line

PIECES = st.sampled_from([b"", b"-", b"9" * 19, b"9" * 400, b" ", b"\n", b"\r\n", b"\xff", b'"\\'])


def damaged(data, original):
    text = bytearray(original)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 8))] = data.draw(PIECES | st.binary(max_size=3))
    return bytes(text)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Three copies of a node with LVM on RAID 1, and two jobs."""
    tree = Tree(tmp_path_factory.mktemp("trees"))
    tree.device("md0", "9:0", on=["sda", "sdf2"], files={"md/level": "raid1"})
    tree.device("dm-0", "253:0", on=["md0"], files={"dm/name": "data-scratch"})
    tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/data-scratch")
    for step in 1, 2, 3:
        for slot in 1, 2:
            tree.job(slot, io_line("253:0", 500 * step, 90 * step), cpu_s=step)
        tree.parent(io_line("253:0", 1000 * step, 180 * step), cpu_s=2 * step)
        for name in "sda", "sdf", "dm-0":
            tree.disk(name, 1000 * step, wait=9000 * step, busy=8000 * step, queue=9000 * step)
        tree.host_cpu(5 * step)
        tree.snap()
    return tree.copies


@settings(max_examples=200)
@given(st.data())
def test_a_damaged_tree_gives_valid_ads_or_a_refusal(copies, data):
    tables = sorted(copies[1].glob("proc/**/*"))
    files = [p for p in tables * 4 + sorted(copies[1].glob("sys/**/*")) if p.is_file()]
    path = files[data.draw(st.integers(0, len(files) - 1))]
    original = path.read_bytes()
    try:
        path.write_bytes(damaged(data, original))
        status, out, errors = cli("replay", "--execute", EXECUTE, *copies)
    finally:
        path.write_bytes(original)
    assert (status, len(errors.splitlines())) in ((0, 0), (2, 1))
    lines = [line for line in out.splitlines() if not line.startswith("-")]
    assert lines or status == 2
    for line in lines:
        ((name, value),) = classad.parseOne(line + "\n").items()
        if isinstance(value, float):
            percent = "Pressure" in name or "Busy" in name or "Share" in name
            assert 0 <= value <= (100 if percent else 1e30), line


@given(st.data())
def test_damaged_state_never_raises_even_with_a_right_checksum(tmp_path_factory, data):
    state = StateFile(str(tmp_path_factory.mktemp("state")), "")
    stored = (DATA / "state-format-1").read_bytes().partition(b"\n")[2]
    body = damaged(data, stored)
    Path(state.path).write_bytes(b"condor-io-hook state 1 %08x\n%s" % (zlib.crc32(body), body))
    monitor = state.load()
    if said(state):
        state.write(monitor)
        assert (monitor.last, Path(state.path + ".damaged").exists()) == (None, True)
    else:
        assert monitor.directories.keys() == json.loads(body)["directories"].keys()


def test_impossible_numbers_in_the_state_never_stop_a_program(tmp_path):
    state, chance = StateFile(str(tmp_path), ""), random.Random(18)
    knobs = Settings(admit=True, evict=True, evict_after=10, publish_all=True)
    stored = (DATA / "state-format-2").read_bytes().partition(b"\n")[2]
    saved_at = json.loads(stored)["last"][0]
    recording = Recording(str(DATA / "speed-1.rec"))
    samples = [sample for sample in recording.samples() if sample.clock > saved_at + 1][:4]
    numbers = list(re.finditer(rb"(?<=[\[,:])-?[0-9][0-9.e+-]*(?=[\],}])", stored))
    set_aside_by_a_step, aside = 0, Path(f"{state.path}.damaged")
    for _ in range(150):
        body = bytearray(stored)
        chosen = chance.sample(range(len(numbers)), chance.choice([1, 10, 100]))
        for found in (numbers[at] for at in sorted(chosen, reverse=True)):
            values = [b"0", b"0", b"-1", b"9" * 28, b"-" + b"9" * 28]
            values += [b"1e-320", b"-1e-9"] * (b"." in found[0])
            body[found.start() : found.end()] = chance.choice(values)
        Path(state.path).write_bytes(b"condor-io-hook state 2 %08x\n%s" % (zlib.crc32(body), body))
        state = StateFile(str(tmp_path), "")
        monitor = state.load()
        loaded = not said(state)
        is_old = not monitor.follows_closely(samples[0], knobs)
        reports = [monitor.step(sample, knobs) for sample in samples]
        for report in reports:
            AdWriter(knobs).format(report), format_json(report), ChangeLog().news(report)
        assert sum(not report.has_rates for report in reports) in (
            {1, 1 + bool(said(state))} if is_old else {bool(said(state))}
        )
        state.write(monitor)
        assert bool(said(state)) == aside.exists()
        aside.unlink(missing_ok=True)
        set_aside_by_a_step += loaded and "it is damaged" in said(state)
    assert 0 < set_aside_by_a_step < 150
