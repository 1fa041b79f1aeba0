"""Where root may write a limit, and when. See tests/remove_guards.py."""

import os

import pytest

from condor_io_hook.common.errors import Problem
from condor_io_hook.governor import files as governor_files
from condor_io_hook.governor import io_max, writer
from condor_io_hook.governor.writer import CgroupWriter, Place
from tests.governed_node import GovernedNode, greedy
from tests.loads import slot
from tests.waiting import without_hanging

pytestmark = pytest.mark.guard

LIMIT = io_max.setting(None, None, 20, 20)


class TestWriter:
    """A job's user owns its cgroup's directory. What the kernel makes of a write: see the node."""

    @pytest.fixture
    def job(self, tmp_path):
        (tmp_path / "job").mkdir()
        for name, text in {"io.max": "", "cpu.idle": "0\n", "cpu.weight": "400\n"}.items():
            (tmp_path / "job" / name).write_text(text)
        self.writer = lambda: CgroupWriter(governor_files.UndoFile(str(tmp_path / "journal")))
        self.place = Place(str(tmp_path / "job"), (tmp_path / "job").stat().st_ino, "io.max", "8:0")
        return tmp_path / "job"

    def failure(self, place=None):
        (why,) = without_hanging(lambda: self.writer().apply({place or self.place: LIMIT})).values()
        return why.text

    def test_a_successor_takes_back_what_a_killed_one_set(self, job):
        idle = self.place._replace(file="cpu.idle", device="")
        assert self.writer().apply({self.place: LIMIT, idle: "1"}) == {}
        (job / "cpu.weight").write_text("0\n")
        assert self.writer().apply({}) == {}
        assert "riops=max" in (job / "io.max").read_text()
        assert [(job / name).read_text() for name in ("cpu.idle", "cpu.weight")] == ["0", "400"]

    def test_even_if_it_was_killed_right_after_the_write(self, job, monkeypatch):
        def write_and_die(*arguments, write=writer._write):
            write(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(writer, "_write", write_and_die)
            self.writer().apply({self.place: LIMIT})
        self.writer().apply({})
        assert "riops=max" in (job / "io.max").read_text()

    @pytest.mark.parametrize("ours_first", [True, False])
    def test_a_limit_of_someone_elses_stays(self, job, ours_first):
        writer, theirs = self.writer(), "8:0 rbps=999 wbps=max riops=max wiops=max\n"
        writer.apply({self.place: LIMIT} if ours_first else {})
        (job / "io.max").write_text(theirs)
        assert "not ours" in writer.apply({self.place: LIMIT})[self.place].text
        assert writer.apply({}) == {}
        assert (job / "io.max").read_text() == theirs

    def test_at_a_jobs_end_only_our_own_limits_on_that_job_are_lifted(self, job):
        writer, theirs = self.writer(), "8:0 rbps=999 wbps=max riops=max wiops=max\n"
        writer.apply({self.place: LIMIT})
        writer.lift_now(str(job.parent))
        assert "riops=20" in (job / "io.max").read_text()
        writer.lift_now(str(job))
        assert "riops=max" in (job / "io.max").read_text()
        (job / "io.max").write_text(theirs)
        writer.lift_now(str(job))
        assert (job / "io.max").read_text() == theirs

    def test_the_lowest_weight_stands_in_for_cpu_idle(self, job):
        (job / "cpu.idle").unlink()
        assert self.writer().apply({self.place._replace(file="cpu.weight", device=""): "1"}) == {}
        assert (job / "cpu.weight").read_text() == "1"
        assert (self.writer().apply({}), (job / "cpu.weight").read_text()) == ({}, "400")

    def test_no_limit_is_set_that_could_not_be_taken_back(self, job, tmp_path):
        writer = self.writer()
        (tmp_path / ".journal.new").mkdir()
        with pytest.raises(Problem, match="cannot write"):
            writer.apply({self.place: LIMIT})
        assert (job / "io.max").read_text() == ""

    def test_but_one_is_lifted_also_then(self, job, tmp_path):
        (writer := self.writer()).apply({self.place: LIMIT})
        (tmp_path / ".journal.new").mkdir()
        with pytest.raises(Problem, match="cannot write"):
            writer.apply({})
        assert "riops=max" in (job / "io.max").read_text()

    def test_no_later_job_is_touched(self, job):
        assert "another job" in self.failure(self.place._replace(inode=1))
        assert (job / "io.max").read_text() == ""

    def test_no_link_to_a_file_is_followed(self, job, precious):
        (job / "io.max").unlink()
        (job / "io.max").symlink_to(precious)
        assert "symbolic links" in self.failure()

    def test_nor_one_to_a_cgroup(self, job, tmp_path):
        (tmp_path / "link").symlink_to(job)
        assert self.failure(self.place._replace(directory=str(tmp_path / "link")))
        assert (job / "io.max").read_text() == ""

    def test_a_file_of_the_jobs_user_is_not_written(self, job, give_away):
        give_away(job / "io.max")
        assert "not the kernel's own" in self.failure()
        assert (job / "io.max").read_text() == ""

    def test_nor_a_pipe(self, job):
        (job / "io.max").unlink()
        os.mkfifo(job / "io.max")
        assert "not the kernel's own" in self.failure()

    def test_a_setting_that_the_kernel_drops_is_a_failure(self, job, monkeypatch):
        monkeypatch.setattr(writer, "_write", lambda *_: None)
        assert "did not keep" in self.failure()


class TestPlan:
    @pytest.mark.parametrize(("age_s", "limited"), [(55, True), (65, False)])
    def test_no_job_is_throttled_on_stale_word_of_who_is_exempt(self, age_s, limited):
        node = GovernedNode(throttle=True)
        told = node.sample
        node.sample = lambda: told()._replace(claims_until=node.now - age_s)
        node.play(200, greedy(16))
        assert bool(node.limits) == limited

    def test_nor_on_a_stalled_disk(self):
        node = GovernedNode(throttle=True)
        node.play(200, greedy(16))
        node.storage = node.storage._replace(fault="is read-only")
        node.play(4, greedy(16))
        assert node.limits == []

    @pytest.mark.parametrize("why", ["exempt", "leaving"])
    def test_a_job_that_is_exempt_or_leaves_bears_no_limit_of_its_own(self, why):
        node = GovernedNode(throttle=True, background="true")
        node.start(1, background=True, **{why: True})
        node.play(200, greedy(9))
        assert {limit.target for limit in node.limits} == set(map(slot, range(2, 10)))
