"""What is learned from jobs' figures, and which jobs are told."""

import itertools
import os
import random
import shutil
from pathlib import Path

import pytest

from condor_io_hook.access_point.learner import ads, edits, kinds
from condor_io_hook.access_point.learner.kinds import KNOWN, MIB, VARIED, Kinds, Load
from condor_io_hook.access_point.learner.kinds_file import KindsFile
from condor_io_hook.access_point.learner.learner import Learner
from condor_io_hook.condor.bindings import classad
from tests import DATA


class AccessPoint(Learner):
    def __init__(self):
        super().__init__(Kinds())
        self.clusters = itertools.count(1)

    def ad(self, program, user, cluster, proc=0):
        command, _, arguments = program.partition(" ")
        place = {"clusterid": cluster or next(self.clusters), "procid": proc}
        return {**place, "user": user, "cmd": command, "args": arguments}

    def ended(self, *rates, program="align", user="a", cluster=None, seconds=100, **more):
        for iops in rates:
            started = next(self.clusters)
            ad = self.ad(program, user, cluster, started) | totals(iops, seconds)
            self.see_history([ad | {"jobstatus": 4, "jobcurrentstartdate": started} | more])

    def submit(self, program="align", user="a", cluster=None, count=1, **more):
        cluster = cluster or next(self.clusters)
        jobs = [self.ad(program, user, cluster, n) | {"jobstatus": 1} | more for n in range(count)]
        self.see_queue(jobs, is_all=False)
        return cluster, 0

    def runs(self, iops, seconds, host="slot1@n"):
        cluster, _ = self.submit(jobstatus=2, remotehost="slot1@n")
        slot = {"name": host, "jobid": f"{cluster}.0", "jobstart": cluster}
        self.see_slots([slot | totals(iops, seconds)])

    def would_tell(self, *job, **more):
        job_id = self.submit(*job, **more)
        load = self.due().get(job_id)
        return load and load.iops


def totals(iops, seconds):
    values = seconds, seconds / 2, iops * seconds / 2, 0
    return dict(zip(map(str.lower, ads.TOTALS), values))


@pytest.fixture
def point():
    return AccessPoint()


@pytest.mark.parametrize(
    ("rates", "told"),
    [([], None), ([0.2], 0), ([100], 128), ([40, 60, 300], 64), ([1e15], 2**20), ([0, 2, 0.1], 0)],
)
def test_a_kind_gets_the_median_in_a_few_steps(point, rates, told):
    point.ended(*rates)
    assert point.would_tell() == told


def test_one_user_and_one_program_say_nothing_of_another(point):
    point.ended(100, 100, 100)
    assert [point.would_tell(*job) for job in (("plot",), ("align", "b"))] == [None, None]


@pytest.mark.parametrize(("before", "after"), [(0, 256), (256, 0), (16, 128)])
@pytest.mark.parametrize("earlier", [1, 5, 200])
def test_a_kind_that_changes_is_relearned_within_three_jobs(point, before, after, earlier):
    point.ended(*[before] * earlier, *[after] * 3)
    assert point.would_tell() == after


def test_one_odd_job_or_a_failed_one_changes_nothing(point):
    point.ended(*[256] * 15, 0)
    point.ended(0, 0, 0, 0, exitcode=1)
    assert point.would_tell() == 256


@pytest.mark.parametrize("heavy", [0.3, 0.5, 0.7])
def test_pilots_are_left_to_the_nodes(point, heavy):
    chance, statuses = random.Random(1), []
    for _ in range(400):
        point.ended(500 * (chance.random() < heavy))
        statuses.append(point.kinds.lesson("a\nalign", 0).status)
    assert statuses.count(VARIED) > 0.9 * len(statuses)


def test_what_was_told_is_taken_back_from_a_kind_that_turns_out_varied(point):
    point.ended(256, 0, 256, 0)
    job = point.submit(expectediops=256, expectediobandwidth=0, expectediolearned="256 0")
    assert point.due() == {job: None}


def test_clusters_of_one_program_can_differ(point):
    for _ in range(4):
        point.ended(256, cluster=1000)
        point.ended(0, cluster=1001)
    assert [point.would_tell(cluster=c) for c in (1000, 1001, 1002)] == [256, 0, None]


def test_a_first_word_that_names_the_data_does_not_hide_the_program(point):
    point.ended(256, program="run.sh liver")
    assert point.would_tell("run.sh heart") is None
    point.ended(200, program="run.sh lung")
    point.ended(300, program="run.sh skin")
    assert point.would_tell("run.sh heart") == 256
    point.ended(0, program="run.sh plot")
    assert point.would_tell("run.sh brain") is None


def test_a_running_job_teaches_unless_whole_runs_are_much_longer(point):
    point.runs(0, seconds=5)
    point.runs(500, seconds=30, host="slot1@of-another-schedds-job")
    assert point.would_tell() is None
    point.runs(0, seconds=30)
    assert point.would_tell() == 0
    point.ended(256, seconds=600)  # so it turns heavy late
    for _ in range(30):
        point.runs(0, seconds=100)
    assert point.would_tell() == 256


def test_a_figure_near_a_step_does_not_make_edits_go_back_and_forth(point):
    point.ended(100)
    point.submit(expectediops=64, expectediobandwidth=0, expectediolearned="64 0")
    assert point.due() == {}


OWNERS = [
    {"expectediops": 0},
    {"expectediobandwidth": "/Expr(TARGET.Cpus)/"},
    {"expectediops": 3, "expectediobandwidth": 0, "expectediolearned": "256 0"},
    {"usinglotsofdiskiops": True},
]


@pytest.mark.parametrize("owners", OWNERS)
def test_what_the_owner_says_stays(point, owners):
    point.ended(100)
    assert point.would_tell(**owners) is None


def test_edits_are_few_and_no_flood_keeps_another_user_waiting(point):
    for step in range(9):
        point.ended(4**step, program=f"{'x' * step}y")
        point.submit(f"{'x' * step}y", count=2000)
    point.ended(100, user="b")
    late, passes = point.submit(user="b"), []
    while due := point.next_edits():
        passes.append(due)
        for edit in due:
            point.note_done(edit)
    assert max(map(len, passes)) <= edits.MOST_EDITS and len(passes) == 4
    assert max(sum(len(edit.jobs) for edit in each) for each in passes) == edits.MOST_JOBS
    assert any(late in edit.jobs for edit in passes[0])


def test_the_constraint_by_htcondors_library():
    edit = edits.Edit(Load(8, 2 * MIB), [(7, 1), (9, 10)], [9])

    def matches(cluster, proc, constraint=edit.constraint, **more):
        ad = {"ClusterId": cluster, "ProcId": proc, **more}
        return classad.ExprTree(constraint).eval(classad.ClassAd(ad)) is True

    ours = {name: classad.ExprTree(value) for name, value in edit.attributes.items()}
    assert all([matches(7, 1), matches(9, 10), matches(7, 1, **ours)])
    assert not any([matches(7, 0), matches(9, 1), matches(8, 1)])
    assert not any([matches(7, 1, ExpectedIOPS=0), matches(7, 1, **ours | {"ExpectedIOPS": 9})])
    theirs = edit.owners_jobs_in_clusters
    assert [matches(9, 0, theirs, **ad) for ad in ({}, ours, {"ExpectedIOPS": 1})] == [0, 0, 1]
    longest = edits.Edit(None, [(10**9 + n, 10**5) for n in range(edits.MOST_JOBS)], [])
    assert len(longest.constraint) < 128 << 10  # Linux's limit for one argument


def test_a_clusters_own_ad_is_edited_only_if_all_its_jobs_are_ours(point):
    point.ended(100)
    whole, shared = (point.submit(count=2, jobmaterializenextprocid=2)[0] for _ in range(2))
    point.submit(cluster=shared, expectediops=1)
    point.submit(count=2)
    assert [(e.clusters, len(e.jobs)) for e in point.next_edits()] == [([whole], 3)]
    point.note_done(*point.next_edits())
    assert point.due() == {}


def test_no_user_can_push_out_anothers_kinds(point, monkeypatch):
    monkeypatch.setattr(kinds, "MOST_KINDS", 10)
    point.ended(100, user="b")
    for letters in itertools.product("ghijk", repeat=3):
        point.ended(1, program="".join(letters))
    assert (len(point.kinds.by_key), point.would_tell(user="b")) == (10, 128)


class TestFile:
    @pytest.fixture
    def file(self, tmp_path):
        (tmp_path / "io-hook").mkdir()
        return KindsFile(str(tmp_path))

    def test_it_outlasts_a_restart(self, point, file):
        point.ended(100, 200, program="säge \ud800")
        file.save(point.kinds)
        assert (file.load().by_key, file.problem) == (point.kinds.by_key, "")

    def test_format_1_opens_whole(self, file):
        shutil.copy(DATA / "kinds-format-1", file.path)
        lesson = file.load().lesson("alice@example.org\nbwa mem", 0)
        assert lesson == (
            KNOWN,
            (90.0, 5e7),
            (kinds.Run(12, 3, 1_790_000_000, True, 600, 90, 5e7),),
        )

    @pytest.mark.parametrize("spoilt", ["one byte", "newer", "no plain file"])
    def test_one_that_cannot_be_used_is_set_aside_and_that_is_said(self, point, file, spoilt):
        whole, path = (DATA / "kinds-format-1").read_bytes(), Path(file.path)
        if spoilt == "no plain file":
            os.mkfifo(path)
        else:
            path.write_bytes(
                whole.replace(*(b"90", b"91") if spoilt == "one byte" else (b"s 1", b"s 2"))
            )
        inode = path.stat().st_ino
        assert (file.load().by_key, f"cannot use {path}" in file.problem) == ({}, True)
        point.ended(100)
        file.save(point.kinds)
        (aside,) = path.parent.glob("kinds.*")
        assert (aside.stat().st_ino, f"set aside as {aside}" in file.problem) == (inode, True)
        assert file.load().by_key == point.kinds.by_key

    def test_one_that_cannot_be_written_is_named(self, point):
        point.ended(100)
        (file := KindsFile("/proc/nowhere")).save(point.kinds)
        assert "cannot write /proc/nowhere" in file.problem
