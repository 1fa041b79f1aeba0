"""What measure concludes from modelled devices. No real time passes."""

import random

import pytest
from pytest import approx

from condor_io_hook.admin.measure.course import Course
from condor_io_hook.admin.measure.device import RUN_S, CannotKnow, Read, Run
from condor_io_hook.admin.measure.readers import READING_S
from condor_io_hook.node.health.knowledge import LARGE

GIB = 1 << 30


class Model:
    """Six servers of 8 ms. Data lies in the `data` bytes after the first GiB."""

    bytes, data, servers, ms, blank_ms, rotational = 500 * GIB, 100 * GIB, 6, 8.0, 0.05, False
    our_most = 10_000  # reads a second

    def __init__(self, **changes):
        vars(self).update(changes)
        self.now, self.offsets = 0.0, []

    def latency_ms(self, size, depth):
        return (self.ms + size / 100e3) * max(1, depth / self.servers)

    def refuse_if_busy(self):
        self.now += 0.4

    def run(self, place, size, depth):
        began, reads = self.now, []
        while self.now < began + RUN_S and (offset := place()) is not None:
            found = GIB <= offset < GIB + self.data
            is_sought = found or self.blank_ms is None
            ms = self.latency_ms(size, depth) if is_sought else self.blank_ms
            self.now += max(ms / 1000 / depth, 1 / self.our_most)
            reads.append(Read(self.now - began, ms, offset, found))
            self.offsets.append(offset)
        self.now += max((read.ms for read in reads), default=0) / 1000  # the last ones must end
        return Run(reads, sum(read.ms for read in reads) / max(1, len(reads)))


def measure(model):
    random.seed(1)
    return Course(model, model.rotational).result()


@pytest.mark.parametrize(
    "changes",
    [
        *({"data": data * GIB} for data in (499, 100, 25)),
        {"bytes": 20 * GIB, "data": GIB},
        {"data": 0, "blank_ms": None},
        {"data": 4 * GIB, "blank_ms": None, "rotational": True},
    ],
    ids=str,
)
def test_all_four_figures_from_the_blocks_that_the_disk_has_to_look_for(changes):
    figures, unknown = measure(model := Model(**changes))
    expected = {"read_ms": 8.04, "iops": 746, "large_read_ms": 18.5, "bandwidth": 324 * LARGE}
    assert (figures, unknown) == (approx(expected, rel=0.05), {})
    assert len(set(model.offsets)) == len(model.offsets)


@pytest.mark.parametrize("data", [0, 8 << 20])
def test_an_empty_disk_that_answers_for_blank_blocks_at_once_cannot_be_known(data):
    with pytest.raises(CannotKnow, match="never written"):
        measure(Model(data=data))


def test_slow_blank_blocks_do_not_count_where_data_is_slower_still():
    assert measure(Model(blank_ms=3.0, data=250 * GIB)).figures["read_ms"] == approx(8.04, rel=0.01)


def test_a_large_array_gets_a_longer_queue():
    assert measure(Model(servers=60, blank_ms=None)).figures["iops"] == approx(7460, rel=0.05)


def test_a_device_that_is_not_full_has_no_most():
    figures, unknown = measure(Model(servers=100))
    assert (set(unknown), round(figures["read_ms"])) == ({"iops", "bandwidth"}, 8)


def test_our_own_limit_is_not_the_devices():
    figures, unknown = measure(Model(ms=0.1, servers=200, our_most=5000))
    assert ("iops" in figures, unknown["iops"]) == (False, "our reads cannot fill it")


def test_hits_in_a_cache_are_left_out():
    class Cached(Model):
        def latency_ms(self, *request):
            return 0.1 if random.random() < 0.6 else super().latency_ms(*request)

    assert measure(Cached()).figures["read_ms"] == approx(8.04, rel=0.01)


def test_where_all_data_lies_in_a_cache_the_blank_blocks_show_the_disk():
    assert measure(Model(ms=0.2, blank_ms=8.0)).figures["read_ms"] == approx(8, rel=0.01)


@pytest.mark.parametrize("changes", [{"blank_ms": 2.0}, {"rotational": True, "data": 30 * GIB}])
def test_else_data_that_lies_in_a_cache_cannot_be_known(changes):
    with pytest.raises(CannotKnow, match="a cache"):
        measure(Model(ms=0.2, **changes))


def test_an_ssd_behind_a_controller_is_believed_when_no_cache_could_hold_its_data():
    assert measure(Model(ms=0.2, rotational=True)).figures["read_ms"] == approx(0.24, rel=0.01)


@pytest.mark.parametrize("burst_s", [0.1, 1, 2, 3])
def test_a_burst_is_not_the_best(burst_s):
    class Limited(Model):
        def latency_ms(self, size, depth):
            return depth * (0.5 if self.now < burst_s else 5.0)

    figures = measure(Limited()).figures
    assert (figures["read_ms"], figures["iops"]) == approx((5, 200), rel=0.05)


@pytest.mark.parametrize("ms", [8, 20, 36, 46, 80])
def test_one_slow_head_is_done_well_before_the_deadline(ms):
    """A reader that is late loses all its figures, and its disk is said not to answer."""
    figures = measure(model := Model(ms=ms, servers=1, blank_ms=None)).figures
    assert figures["read_ms"] == approx(ms, rel=0.05)
    assert model.now < READING_S - 2
