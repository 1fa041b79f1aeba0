"""Time without samples is unknown."""

import contextlib
import json
import math

import pytest

from condor_io_hook.admin.report import charts, course
from condor_io_hook.node.store.recording import Recorder
from tests.loads import EPOCH, Machine, readers
from tests.store.test_flight_recorder import flight  # noqa: F401
from tests.trees import cli
from tests.views.test_page import Page

FIRST = EPOCH + 100


def samples(*steps, load=({1: 10}, 1)):
    machine = Machine()
    yield machine.sample()
    for seconds in steps:
        machine.advance(seconds, *load)
        yield machine.sample()


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Return the JSON's figures and the page's text. The first chart's axes are in `drawn`."""

    def draw(figure):
        run.drawn.append(figure.axes[0])
        return ""

    def run(recorded, *flags):
        path, run.drawn = tmp_path / "a.rec", []
        with open(path, "wb") as file, contextlib.closing(Recorder(file, {})) as recorder:
            for sample in recorded:
                recorder.add(sample)
        status, out, errors = cli("report", path, "--json", *flags)
        assert (status, errors) == (0, "")
        figures = {key: value["/e"] for key, value in json.loads(out).items() if key != "Page"}
        return figures, " ".join(Page(tmp_path / "a.html").texts)

    monkeypatch.setattr(charts, "_as_svg", draw)
    return run


def test_a_hole_is_unknown_in_the_summary_and_the_charts(report):
    figures, text = report(samples(*[10] * 12, 960, *[10] * 12))
    assert figures["SecondsInState"] == {"Healthy": 240, "Unknown": 960}
    assert figures["SecondsWithoutSamples"] == 960
    assert "Unknown 80%, Healthy 20%" in text
    assert "2023-11-14 22:17:00 2023-11-14 22:33:00 0:16:00" in text
    assert "Time without samples 0.27 hours" in text
    gaps = [math.isnan(value) for value in report.drawn[0].lines[0].get_ydata()]
    assert gaps == [False] * 13 + [True] + [False] * 12
    for axes in [*report.drawn[:6], report.drawn[-1]]:
        (hatched,) = (each for each in axes.collections if each.get_hatch())
        assert hatched.get_paths()[0].get_extents().width * 86400 == pytest.approx(960, abs=0.1)


def test_a_hole_has_no_cost(report):
    figures, _ = report(samples(*[10] * 36, 960, load=readers(12, 200)))
    overloaded_s = figures["SecondsInState"]["Overloaded"]
    assert 300 < overloaded_s <= 360
    assert figures["Cost"]["OverloadedHours"] == round(overloaded_s / 3600, 4)


@pytest.mark.parametrize(("step", "unknown"), [(60, 0), (61, 61)])
def test_a_hole_begins_where_the_ad_would_be_stale(report, step, unknown):
    assert report(samples(10, step, 10))[0]["SecondsWithoutSamples"] == unknown


@pytest.mark.parametrize("after", [0, 6])
def test_a_reboot_is_a_hole(report, after):
    rebooted = (s._replace(boot="next", time=s.time + 360) for s in samples(*[10] * after))
    figures, _ = report([*samples(*[10] * 6), *rebooted])
    assert figures["SecondsInState"] == {"Healthy": 60 + 10 * after, "Unknown": 300}


def test_a_clock_that_is_set_forward_is_no_hole(report):
    recorded = [s._replace(time=s.time + 3600 * (s.clock > 125)) for s in samples(*[10] * 6)]
    figures, text = report(recorded)
    assert (figures["SecondsInState"], "without samples" in text) == ({"Healthy": 60}, False)


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        (-600, 1200, {"Healthy": 120, "Unknown": 600 + 960 + 120}),
        (0, 560, {"Healthy": 60, "Unknown": 500}),
        (520, 1080, {"Healthy": 60, "Unknown": 500}),
        (0, 55, {"Healthy": 50}),
    ],
)
def test_the_ends_of_a_span(report, since, until, expected):
    flags = "--since", str(FIRST + since), "--until", str(FIRST + until)
    assert report(samples(*[10] * 6, 960, *[10] * 6), *flags)[0]["SecondsInState"] == expected


def test_nothing_but_a_hole_has_unknown_costs(report):
    figures, text = report(samples(960))
    assert (set(figures["Cost"].values()), "Unknown 100%" in text) == ({None}, True)


def test_many_holes_are_all_counted_in_bounded_memory(report, monkeypatch):
    monkeypatch.setattr(course, "MOST_HOLES", 3)
    figures, text = report(samples(*[10, 100] * 20))
    assert (figures["SecondsWithoutSamples"], "Only the longest 3" in text) == (2000, True)


def test_a_hook_that_has_stopped_recording_is_unknown_until_now(flight, monkeypatch):  # noqa: F811
    one = flight()
    one.fly(7, ({1: 10}, 1))
    one.land()
    monkeypatch.setattr("time.time", lambda: one.machine.now + 900.0)
    out = cli("report", "--json", "--since", "16m", "--output", one.home / "page")[1]
    assert json.loads(out)["SecondsInState"]["/e"] == {"Healthy": 60, "Unknown": 900}
