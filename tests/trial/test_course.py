"""What measure concludes from modelled devices. No real time passes."""

import random
from types import SimpleNamespace

import pytest

from condor_io_hook.admin.measure import course
from condor_io_hook.admin.measure.command import READING_BY_S
from condor_io_hook.admin.measure.course import Course, Order
from condor_io_hook.admin.measure.device import CannotKnow, Read, Run
from condor_io_hook.admin.measure.places import LARGE
from condor_io_hook.admin.measure.stack import DISKS_SHARE

GIB = 1 << 30


class Model:
    """Six servers of 8 ms. Data lies in the `data` bytes after the first GiB."""

    bytes, data, servers, ms, blank_ms, rotational = 500 * GIB, 100 * GIB, 6, 8.0, 0.05, False
    our_most = 1e9  # reads a second

    def __init__(self, **changes):
        vars(self).update(changes)
        self.now, self.offsets = 0.0, []

    def latency_ms(self, offset, size, depth):
        return (self.ms + size / 100e3) * max(1, depth / self.servers)

    def refuse_if_busy(self, tries, words):
        self.now += 0.4

    def run(self, place, size, depth, seconds):
        began, reads, waited_ms = self.now, [], 0
        while self.now < began + seconds and (offset := place()) is not None:
            found = GIB <= offset < GIB + self.data
            ms = self.latency_ms(offset, size, depth) if found else self.blank_ms
            self.now += max(ms / 1000 / depth, 1 / self.our_most, 1e-4)
            waited_ms += ms
            reads.append(Read(offset, self.now, ms, found))
            self.offsets.append(offset)
        return Run(reads, began, self.now, waited_ms / 1000 / max(self.now - began, 1e-9))


@pytest.fixture
def measure(monkeypatch):
    def measure(model, seconds=10.0):
        random.seed(1)
        monkeypatch.setattr(course, "time", SimpleNamespace(monotonic=lambda: model.now))
        return Course(model, Order("sdb", "8:16", [], model.rotational, False, seconds)).result()

    return measure


@pytest.mark.parametrize("data", [499 * GIB, 100 * GIB, 5 * GIB])
def test_blocks_that_were_never_written_do_not_count(measure, data):
    figures, unknown, _ = measure(model := Model(data=data))
    assert (figures, unknown) == (
        pytest.approx(
            {"read_ms": 8.04, "iops": 746, "large_read_ms": 18.5, "bandwidth": 324 * LARGE},
            rel=0.05,
        ),
        {},
    )
    assert len(set(model.offsets)) == len(model.offsets)
    assert model.now < 10


@pytest.mark.parametrize("data", [0, 8 << 20])
def test_an_empty_disk_cannot_be_known(measure, data):
    with pytest.raises(CannotKnow, match="never written"):
        measure(Model(data=data))


def test_a_device_that_is_not_full_has_no_most(measure):
    figures, unknown, _ = measure(Model(servers=100))
    assert (set(unknown), round(figures["read_ms"])) == ({"iops", "bandwidth"}, 8)


def test_our_own_limit_is_not_the_devices(measure):
    figures, unknown, _ = measure(Model(ms=0.1, servers=200, our_most=5000))
    assert ("iops" in figures, unknown["iops"]) == (False, "our reads cannot fill it")


def test_hits_in_a_cache_are_left_out(measure):
    class Cached(Model):
        def latency_ms(self, *request):
            return 0.1 if random.random() < 0.6 else super().latency_ms(*request)

    assert measure(Cached()).figures["read_ms"] == pytest.approx(8.04, rel=0.01)


@pytest.mark.parametrize("changes", [{"blank_ms": 8.0}, {"rotational": True, "data": 4 * GIB}])
def test_data_that_lies_in_a_cache_cannot_be_known(measure, changes):
    with pytest.raises(CannotKnow, match="a cache"):
        measure(Model(ms=0.2, **changes))


def test_an_ssd_behind_a_controller_is_believed_when_no_cache_could_hold_its_data(measure):
    assert measure(Model(ms=0.2, rotational=True)).figures["read_ms"] == pytest.approx(0.24, 0.01)


def test_with_little_time_the_latency_comes_first(measure):
    figures, unknown, _ = measure(model := Model(), seconds=3.0)
    assert (figures, len(unknown)) == ({"read_ms": pytest.approx(8.04, rel=0.01)}, 3)
    assert model.now < 3


@pytest.mark.xfail(reason="a volume gets only the time that its disks have left")
def test_a_volume_gets_all_four_figures_too(measure):
    """Python's start, the configuration and the files have taken two of the seconds."""
    volumes_s = (READING_BY_S - 2) * (1 - DISKS_SHARE)
    assert measure(SlowToStartAndEnd(), volumes_s).unknown == {}


def test_a_burst_is_not_the_best(measure):
    class Limited(Model):
        def latency_ms(self, offset, size, depth):
            return depth * (0.5 if self.now < 3.5 else 5.0)

    figures = measure(Limited()).figures
    assert (figures["read_ms"], figures["iops"]) == pytest.approx((5, 200), rel=0.05)


class SlowToStartAndEnd(Model):
    """Threads take time to start, and the reads in flight must end after a run's time is up."""

    def run(self, place, size, depth, seconds):
        run = super().run(place, size, depth, seconds)
        self.now += 0.8 * depth / (course.SOME if size == LARGE else course.MANY)
        return run


def test_a_crowded_runs_start_and_end_leave_time_for_the_last_run(measure):
    figures, unknown, _ = measure(SlowToStartAndEnd())
    assert unknown == {}
    assert figures["large_read_ms"] == pytest.approx(18.5, rel=0.05)


@pytest.mark.parametrize("seconds", [half / 2 for half in range(6, 21)])
def test_it_ends_well_before_its_deadline(measure, seconds):
    """A reader that is late loses all its figures, and its disk is said not to answer."""
    figures = measure(model := SlowToStartAndEnd(), seconds).figures
    assert figures["read_ms"] == pytest.approx(8.04, rel=0.01)
    assert model.now < seconds - 0.3
