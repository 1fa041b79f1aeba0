"""What is learned from jobs' figures, and which jobs are told."""

import itertools
import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook.access_point.job_ads import MIB, OF_A_RUN, Naming
from condor_io_hook.access_point.learner import ads, edits, kinds, lessons
from condor_io_hook.access_point.learner.kinds import KNOWN, VARIED, Kinds, Load, Run
from condor_io_hook.access_point.learner.kinds_file import KindsFile
from condor_io_hook.access_point.learner.learner import Learner
from condor_io_hook.condor.bindings import classad
from tests import DATA


class AccessPoint(Learner):
    def __init__(self):
        super().__init__(Kinds(), Naming())
        self.clusters = itertools.count(1)

    def ad(self, program, user, cluster, proc=0):
        command, _, arguments = program.partition(" ")
        place = {"clusterid": cluster or next(self.clusters), "procid": proc}
        return {**place, "user": user, "cmd": command, "args": arguments}

    def ended(self, *rates, program="align", user="a", cluster=None, seconds=100, **more):
        for iops in rates:
            started = next(self.clusters)
            ad = self.ad(program, user, cluster, started) | totals(iops, seconds)
            ad |= {"jobstatus": 4, "exitcode": 0, "committedtime": seconds}
            self.see_history([ad | {"jobcurrentstartdate": started} | more])

    def submit(self, program="align", user="a", cluster=None, count=1, **more):
        cluster = cluster or next(self.clusters)
        jobs = [self.ad(program, user, cluster, n) | {"jobstatus": 1} | more for n in range(count)]
        self.see_queue(jobs, is_all=False)
        return cluster, 0

    def runs(self, iops, seconds, host="slot1@n"):
        cluster, _ = self.submit(jobstatus=2, remotehost="slot1@n")
        slot = {"name": host, "jobid": f"{cluster}.0", "jobstart": cluster}
        self.see_slots([slot | totals(iops, seconds)])
        return cluster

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
    [([], None), ([0.2], 0), ([100], 64), ([40, 60, 300], 32), ([1e15], 2**20), ([0, 2, 0.1], 0)],
)
def test_a_kind_gets_the_median_in_a_few_steps(point, rates, told):
    point.ended(*rates)
    assert point.would_tell() == told


def test_one_user_and_one_program_say_nothing_of_another(point):
    point.ended(100, 100, 100)
    assert [point.would_tell(*job) for job in (("plot",), ("align", "b"))] == [None, None]


@pytest.mark.parametrize("earlier", [1, 5, 200])
def test_one_heavy_job_ends_the_word_that_a_kind_is_light(point, earlier):
    point.ended(*[0] * earlier, 256)
    assert point.would_tell() is None
    point.ended(*[256] * kinds.MOST_RUNS)
    assert point.would_tell() == 256


def test_a_kind_that_has_turned_light_is_told_so_a_month_later(point):
    point.ended(*[256] * 5, *[0] * 100)
    assert point.would_tell() is None
    point.ended(0, jobcurrentstartdate=kinds.MEMORY_S + 1000)
    assert point.would_tell() == 0


def test_one_odd_job_changes_nothing(point):
    point.ended(*[256] * 15, 0)
    assert point.would_tell() == 256


NOT_WHOLE = {
    "failed": {"exitcode": 1},
    "killed": {"exitcode": None, "exitbysignal": True},
    "removed while it ran": {"jobstatus": 3, "lastjobstatus": 2},
    "measured for a third": {"committedtime": 300},
    "of unknown length": {"committedtime": None},
}


@pytest.mark.parametrize("how", NOT_WHOLE)
@pytest.mark.parametrize(("earlier", "told"), [([], None), ([256] * 20, 256)])
def test_only_a_whole_run_shows_that_a_kind_is_light(point, how, earlier, told):
    point.ended(*earlier)
    point.ended(*[0] * 30, **NOT_WHOLE[how])
    assert point.would_tell() == told


def test_a_job_that_stayed_in_the_queue_after_its_end_is_whole(point):
    point.ended(0, jobstatus=3, lastjobstatus=4)
    assert point.would_tell() == 0


@pytest.mark.parametrize("measured_s", [None, 20, 50])
def test_what_a_job_left_in_its_sandbox_is_a_floor(point, measured_s):
    point.ended(0, 0, seconds=51, jobiomeasuredusage=measured_s, diskusage_raw=102_500)
    job = point.submit()
    assert point.due().get(job) != (0, 0)
    assert min(run.bandwidth for run in point.kinds.by_key["a\nalign"].runs) > 100 * MIB / 51


@pytest.mark.parametrize(
    "brought",
    [
        {"transferinputsizemb": 100},
        {"bytesrecvd": 100 * MIB},
        {"transferinputstats": {"HttpSizeBytesLastRun": 100 * MIB}},
    ],
)
def test_its_input_is_no_part_of_that(point, brought):
    point.ended(0, diskusage_raw=102_500, **brought)
    assert point.would_tell() == 0


@pytest.mark.parametrize("heavy", [0.1, 0.3, 0.5, 0.7])
def test_pilots_are_left_to_the_nodes(point, heavy):
    chance, statuses = random.Random(1), []
    for _ in range(400):
        point.ended(500 * (chance.random() < heavy))
        statuses.append(point.kinds.lesson("a\nalign").status)
    assert statuses.count(VARIED) > 0.9 * len(statuses)


@pytest.mark.parametrize("light", [20, 500])
def test_heavy_jobs_behind_a_launcher_that_names_no_step_are_told_nothing(point, light):
    point.ended(*[300] * 12, *[0] * light, program="/work/3f/a1b2/.command.run")
    assert point.would_tell("/work/77/c3d4/.command.run") is None


def test_what_was_told_is_taken_back_from_a_kind_that_turns_out_varied(point):
    point.ended(256, 0, 256, 0)
    job = point.submit(expectediops=256, expectediobandwidth=0, expectediolearned="256 0")
    assert point.due() == {job: None}


def test_a_running_job_can_show_that_its_kind_is_heavy_but_not_that_it_is_light(point):
    point.runs(500, seconds=5)
    point.runs(500, seconds=30, host="slot1@of-another-schedds-job")
    point.runs(0, seconds=3000)
    assert point.would_tell() is None
    point.runs(500, seconds=30)
    for _ in range(30):
        point.runs(0, seconds=100)
    assert point.would_tell() == 256


@pytest.mark.parametrize("off_by_s", [-1, 0, 1])
def test_the_whole_run_replaces_its_first_minute(point, off_by_s):
    cluster = point.runs(40, seconds=60)
    ad = point.ad("align", "a", cluster) | totals(256, 600) | {"committedtime": 600}
    point.see_history([ad | {"jobstatus": 4, "jobcurrentstartdate": cluster + off_by_s}])
    assert [run.iops for run in point.kinds.by_key["a\nalign"].runs] == [256]


def test_a_figure_near_a_step_does_not_make_edits_go_back_and_forth(point):
    point.ended(100)
    point.submit(expectediops=64, expectediobandwidth=0, expectediolearned="64 0")
    assert point.due() == {}


OWNERS = [
    {"expectediops": 0},
    {"expectediobandwidth": "/Expr(TARGET.Cpus)/"},
    {"expectediops": 3, "expectediobandwidth": 0, "expectediolearned": "256 0"},
    {"usinglotsofdiskiops": True},
    {"usinglotsofdiskiops": "/Expr(RequestDisk > 1000)/"},
]


@pytest.mark.parametrize("owners", OWNERS)
def test_what_the_owner_says_stays(point, owners):
    point.ended(100)
    assert point.would_tell(**owners) is None


def test_a_tag_that_comes_after_our_edit_holds(point):
    point.ended(0)
    ours = {"expectediops": 0, "expectediobandwidth": 0, "expectediolearned": "0 0"}
    job = point.submit(usinglotsofdiskiops=True, **ours)
    assert point.due() == {job: None}


NUMBERS = st.sampled_from([0, 1, 4, 100, -1, 1e-320, 1e19, 1e308, 2**63]) | st.floats(0, 1e9)
ANYTHING = NUMBERS | st.none() | st.booleans() | st.text() | st.just({"xSizeBytesLastRun": "x"})
NAMES = {*Naming().attributes, *OF_A_RUN, *ads.IN_THE_QUEUE, *ads.IN_THE_HISTORY, *ads.IN_A_SLOT}
ODD = st.dictionaries(st.sampled_from(sorted(map(str.lower, NAMES - {"User"}))), ANYTHING)


@given(st.lists(st.booleans() | ODD, max_size=60), st.floats(20, 1e6))
def test_no_ad_stops_it_and_no_order_of_steps_makes_a_heavy_kind_light(steps, iops):
    """True is a heavy job of a's launcher, and False a light one. The odd ads are b's."""
    point, was_heavy = AccessPoint(), False
    for step in steps:
        if type(step) is dict:
            ad = point.ad("launch", "b", None) | totals(1, 100) | {"committedtime": 100} | step
            point.see_queue([ad], is_all=False)
            point.see_slots([ad | {"name": ad.get("remotehost", "")}])
            point.see_history([ad])
            point.see_queue([ad], is_all=False)
        else:
            point.ended(iops * step, program="launch")
            was_heavy |= step
        assert not (was_heavy and point.would_tell("launch") == 0)
    assert all(edit.attributes and edit.constraint for edit in point.next_edits())
    assert lessons.summarize(point, [])["KnownKinds"] == len(point.kinds.by_key)


def test_a_figure_that_no_node_can_have_measured_is_passed_over(point):
    point.ended(256)
    point.ended(1, **dict.fromkeys(map(str.lower, ads.TOTALS), 1e-320))
    point.ended(0, 0, jobiomeasuredusage=1e6)
    assert point.would_tell() == 256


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
    assert (len(point.kinds.by_key), point.would_tell(user="b")) == (10, 64)


def test_of_too_many_users_the_oldest_go(point, monkeypatch):
    monkeypatch.setattr(kinds, "MOST_KINDS", 3)
    for user in "mbzay":
        point.ended(100, user=user)
    assert [key[0] for key in point.kinds.by_key] == ["z", "a", "y"]


class TestFile:
    @pytest.fixture
    def file(self, tmp_path):
        (tmp_path / "io-hook").mkdir()
        return KindsFile(str(tmp_path))

    def test_it_outlasts_a_restart(self, point, file):
        point.ended(100, 200, program="säge \ud800")
        file.save(point.kinds)
        assert (file.load().by_key, file.problem) == (point.kinds.by_key, "")

    @pytest.mark.parametrize(("version", "is_whole"), [(1, False), (2, True)])
    def test_each_format_opens_whole(self, file, version, is_whole):
        shutil.copy(DATA / f"kinds-format-{version}", file.path)
        run = Run(12, 3, 1_790_000_000, is_whole, 600, 90, 5e7)
        assert file.load().lesson("alice@example.org\nbwa mem") == (KNOWN, (90.0, 5e7), (run,))

    def test_what_format_1_took_for_light_is_kept_and_told_to_no_job(self, point, file):
        shutil.copy(DATA / "kinds-format-1-light", file.path)
        point.kinds = file.load()
        ours = {"expectediops": 0, "expectediobandwidth": 0, "expectediolearned": "0 0"}
        job = point.submit("simulate", "alice@example.org", **ours)
        assert len(point.kinds.by_key["alice@example.org\nsimulate"].runs) == 6
        assert point.due() == {job: None}

    @pytest.mark.parametrize("spoilt", ["one byte", "newer", "no plain file"])
    def test_one_that_cannot_be_used_is_set_aside_and_that_is_said(self, point, file, spoilt):
        whole, path = (DATA / "kinds-format-1").read_bytes(), Path(file.path)
        if spoilt == "no plain file":
            os.mkfifo(path)
        else:
            path.write_bytes(
                whole.replace(*(b"90", b"91") if spoilt == "one byte" else (b"s 1", b"s 9"))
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
