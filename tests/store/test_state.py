"""The hook's memory between restarts."""

import copy
import dataclasses
import json
import os
import re
import shutil
import typing
import zlib
from pathlib import Path

import pytest

from condor_io_hook.access_point.learner.kinds import Kind
from condor_io_hook.common import codec
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.site import Site
from condor_io_hook.defences.step import Protection
from condor_io_hook.governor.writer import Entry
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.loop import Hook
from condor_io_hook.node.publish.ads import literal
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Measured
from condor_io_hook.node.shared import SharedStorage
from condor_io_hook.node.store.recording import Recording
from condor_io_hook.node.store.state import FORMAT
from tests import DATA
from tests.governed_node import GovernedNode, greedy
from tests.loads import WATCHING
from tests.stored import said
from tests.trees import EXECUTE, io_line


class TestState:
    @pytest.fixture
    def samples(self, tree):
        for reads in 0, 9000, 9000, 9000:
            tree.only_job(io_line(reads=reads))
            tree.snap()
        sampler = Sampler(Site(EXECUTE))
        return [sampler.tree(str(copy)) for copy in tree.copies]

    @pytest.fixture
    def state(self, tmp_path):
        return StateFile(str(tmp_path / "state"), "test")

    def restarted(self, state, samples, between=lambda: None):
        first = Hook(Settings(), state)
        for sample in samples[:2]:
            first.step(sample)
        between()
        second = Hook(Settings(), state)
        return [second.step(sample).directories[0].values for sample in samples[2:]]

    def test_averages_outlive_a_restart(self, state, samples, tree):
        values = self.restarted(state, samples)[-1]
        assert values["ExecuteIOPS15"] == tree.ads()[-1]["ExecuteIOPS15"] > 200

    def test_so_does_the_time_for_which_a_job_was_throttled(self, state):
        node, hook = GovernedNode(throttle=True), Hook(Settings(throttle=True), state)
        for _ in range(14):
            node.play(4, greedy(8))
            before = {job.load.throttled_s for job in hook.step(node.sample()).jobs}
        node.extra = {}
        node.advance(4, {}, 0)
        report = Hook(Settings(throttle=True), state).step(node.sample())
        assert {job.load.throttled_s for job in report.jobs} == before
        assert min(before) > 0

    def test_but_not_a_reboot(self, state, samples):
        samples[2:] = [sample._replace(boot="second") for sample in samples[2:]]
        assert self.restarted(state, samples)[-1]["ExecuteIOPS15"] == 0

    @pytest.mark.parametrize(
        "damage", [lambda b: b[:-9], lambda b: b.replace(b"9000", b"1"), bytes.upper]
    )
    def test_damaged_state_is_set_aside(self, state, samples, damage):
        path = Path(state.path)
        values = self.restarted(state, samples, lambda: path.write_bytes(damage(path.read_bytes())))
        assert values[-1]["ExecuteIOPS15"] == 0
        assert "it is damaged" in values[-1]["ExecuteIOProblem"]
        assert Path(state.path + ".damaged").exists()

    def test_a_newer_state_is_set_aside_as_such(self, state, samples):
        path = Path(state.path)
        newer = b"condor-io-hook state %d anything\n{}" % (FORMAT + 1)
        values = self.restarted(state, samples, lambda: path.write_bytes(newer))
        assert f"format {FORMAT + 1}, from a newer release" in values[-1]["ExecuteIOProblem"]
        assert Path(state.path + ".newer").read_bytes() == newer

    def test_an_unknown_key_is_passed_over(self, state, samples, tree):
        def add_keys():
            body = Path(state.path).read_bytes().partition(b"\n")[2]
            body = body.replace(b'"verdict":{', b'"later":[1],"verdict":{"later":{},')
            header = b"condor-io-hook state %d %08x\n" % (FORMAT, zlib.crc32(body))
            Path(state.path).write_bytes(header + body)

        values = self.restarted(state, samples, add_keys)[-1]
        assert values["ExecuteIOPS15"] == tree.ads()[-1]["ExecuteIOPS15"]

    @pytest.mark.guard
    def test_a_link_in_place_of_the_directory_is_not_followed(self, state, samples, tmp_path):
        (tmp_path / "state").symlink_to(tmp_path)
        assert (
            "its directory belongs to someone else"
            in self.restarted(state, samples)[-1]["ExecuteIOProblem"]
        )
        assert not os.path.exists(state.path)


def test_a_restart_at_any_moment_of_a_real_run_changes_nothing(tmp_path):
    settings, steady = Settings(admit=True, evict=True, evict_after=10), Monitor()
    state = StateFile(str(tmp_path), "")
    for sample in Recording(str(DATA / "speed-3.rec")).samples():
        restarted = state.load()
        assert restarted.step(sample, settings) == steady.step(sample, settings)
        state.write(restarted)
    assert said(state) == ""


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_state_of_each_format_opens_whole(tmp_path, version):
    """Each file is the state after half of speed-1.rec. None of them may ever be made anew."""
    state, steady = StateFile(str(tmp_path), ""), Monitor()
    shutil.copy(DATA / f"state-format-{version}", state.path)
    restarted, compared = state.load(), 0
    for sample in Recording(str(DATA / "speed-1.rec")).samples():
        expected = steady.step(sample, WATCHING)
        if abs(sample.clock - restarted.last.clock) < 0.01:
            lend_newer_series(steady, restarted)
            if 2 <= version <= 5:
                take_what_was_learned(steady, restarted)
        elif sample.clock > restarted.last.clock:
            report, compared = restarted.step(sample, WATCHING), compared + 1
            assert figures(report, version) == figures(expected, version)
            for name in "ExecuteIOSlowdown1", "ExecuteDeviceBestLatency":
                ours, steadys = (each.directories[0].values[name] for each in (report, expected))
                assert version < 2 or (ours or -1) == pytest.approx(steadys or -1, rel=0.1)
    assert (said(state), compared > 10) == ("", True)


def take_what_was_learned(steady, restarted):
    """Older releases learned by other rules, and came to nearly the same bests."""
    (new,), (old,) = (monitor.directories.values() for monitor in (steady, restarted))
    ours, theirs = (each.verdict.slowdown.series["slowdown"][0] for each in (new, old))
    assert theirs == pytest.approx(ours, rel=0.1)
    new.verdict.slowdown = copy.deepcopy(old.verdict.slowdown)
    for name, disk in new.verdict.disks.items():
        stored = old.verdict.disks[name]
        ours, theirs = (each.learner.known.bests["reads 12"].ms for each in (disk, stored))
        assert theirs == pytest.approx(ours, rel=0.1)
        disk.learner, disk.averages = copy.deepcopy((stored.learner, stored.averages))


def lend_newer_series(steady, restarted):
    """An average that was added after the file was saved has no past in it."""
    (new,), (old,) = (
        [directory.load.averages.series for directory in monitor.directories.values()]
        for monitor in (steady, restarted)
    )
    of_jobs = {way + what for way in ("", "read_", "write_") for what in ("iops", "bandwidth")}
    of_disk = {f"vdb {what}" for what in ("iops", "bandwidth", "wait_ms", "queue", "busy")}
    assert old.keys() >= of_jobs | of_disk
    old.update({name: new[name] for name in new.keys() - old.keys()})


def figures(report, version):
    """Format 1 had no load of other volumes, no budget, and too much busy time.

    Formats 1 and 2 had no record of the disk's best, and no part of the day that was overloaded.
    They counted heavy jobs, and did not know their loads. Format 2 had the mean age at which a
    user's jobs turn heavy, not the greatest, so a job's trial can end a sample sooner.
    Formats before 4 had no past of ExecuteIOLoad, or of a job's spells.
    """
    learned = "ExecuteIO(Slowdown|OverloadedPercent)|ExecuteDeviceBestLatency"
    newer = {
        1: f"{learned}|ExecuteIOReason|JobIOShare|.*Busy|.*(Jobs|Ceiling|Limit|Wave|Room)$",
        2: f"{learned}|ExecuteIO.*(Room|Ceiling|Limit|Wave|UntriedJobs)$",
    }
    parts = [report.directories[0], *report.jobs]
    return {
        (at, name): literal(value)
        for at, part in enumerate(parts)
        for name, value in part.values.items()
        if not (version in newer and re.match(newer[version], name))
        and not (version < 4 and re.match("ExecuteIOLoad|JobIO(Heavy|Culprit)Seconds", name))
    }


def stored_layouts(kind, found):
    """Return the stored fields of this class and of all that it holds."""
    for part in typing.get_args(kind):
        stored_layouts(part, found)
    if (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")) and kind not in found:
        found[kind] = fields = codec.fields_of(kind)
        for hint in fields.values():
            stored_layouts(hint, found)
    return found


def test_stored_fields_are_only_ever_added_at_the_end():
    """Any other change needs a new format. REFRESH=1 adds the new fields to the list."""
    kinds = tuple[Monitor, Protection, SharedStorage, Kind, Entry, Measured]
    now = {
        f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}": list(fields)
        for kind, fields in stored_layouts(kinds, {}).items()
    }
    path = DATA / f"layouts-{FORMAT}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    assert {name: now[name][: len(fields)] for name, fields in known.items()} == known
    if os.environ.get("REFRESH"):
        lines = (f" {json.dumps(name)}: {json.dumps(fields)}" for name, fields in now.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert json.loads(path.read_text()) == now
