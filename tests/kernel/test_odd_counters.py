"""The odd shapes that kernel counters take, each with its right result."""

import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from condor_io_hook.node.read import counters
from condor_io_hook.node.read.mounts import parse_mountinfo
from tests.trees import PARENT, io_line, job_name, pressure_text

GOOD = "8:80 rbytes=8192 wbytes=0 rios=2 wios=0"


@pytest.mark.parametrize(
    "text",
    [
        "7:21 7:22 " + GOOD,
        GOOD + "\n253:9 ",
        "253:9 \n" + GOOD,
        "8:80 8:0 rbytes=1 wbytes=1 rios=1 wios=1\n" + GOOD,
        "(unknown) rbytes=0 wbytes=0 rios=3 wios=1\n" + GOOD,
        GOOD + "\n8:80 (unknown) rbytes=0 wbytes=0 rios=3 wios=1",
        "8:80 rbytes=8192 rios=2 cost.vrate=87.50 depth=max",
        "8:80 depth=max rios=2 cost.rios=9 rbytes=8192",
        "18:80 rbytes=1 wbytes=1 rios=1 wios=1\n" + GOOD + "\r\n",
        b"\xff\xfe\n" + GOOD.encode(),
    ],
)
def test_io_stat_shapes(tree, text):
    tree.only_job("")
    tree.snap()
    tree.only_job(text)
    ad = tree.last()
    assert (ad["ExecuteIOPS1"], ad["ExecuteIOBandwidth1"]) == approx((0.2, 819.2))


@pytest.mark.parametrize("odd", ["8:80 ", "", "8:80 rbytes=x wbytes=0 rios=y wios=0", None])
def test_a_reading_without_counters_never_steps_a_total_back(tree, odd):
    for reads in 50_000, 51_000, None, 53_000:
        tree.only_job(io_line(reads=reads) if reads else odd or "")
        if not reads and odd is None:
            tree.remove(f"sys/fs/cgroup/{PARENT}/{job_name(1)}/io.stat")
            tree.write(f"sys/fs/cgroup/{PARENT}/io.stat", "8:80 ")
        tree.snap()
    assert [ad["ExecuteIOPS1"] for ad in tree.ads()] == [approx(100), None, approx(100)]


def test_rows_of_cgroup_v1_are_not_io_stat():
    assert counters.parse_io_stat("8:80 Read 700\n8:80 Write 200\n8:80 Total 900", {"8:80"}) == {}


def test_cgroup_v1_gives_the_devices_figures_and_the_jobs_cpu(tree):
    tree.remove("sys/fs/cgroup")
    tree.mounts[0] = "20 1 0:25 / /sys/fs/cgroup rw - tmpfs tmpfs rw"
    tree.mount("/sys/fs/cgroup/cpu,cpuacct", "0:26", "cgroup", "cgroup", "rw,cpu,cpuacct")
    job = "htcondor/condor_scratch_execute_slot1_1@node"
    tree.write(f"sys/fs/cgroup/blkio/{job}/blkio.throttle.io_service_bytes", "8:80 Write 0\n")
    for seconds, writes in (0, 0), (10, 700):
        for path in "htcondor", job:
            tree.write(f"sys/fs/cgroup/cpu,cpuacct/{path}/cpuacct.usage", f"{seconds * 10**9}\n")
        tree.host_cpu(3 * seconds)
        tree.disk("sdf2", writes=writes)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteIOSource"], ad["ExecuteIOPSWrite1"]) == ("device", approx(70))
    assert (ad["ExecuteJobCpus1"], ad["ExecuteOtherCpus1"]) == approx((1, 2))
    assert ad["ExecuteIOPressure1"] is None
    assert "cgroup v1" in ad["ExecuteIOProblem"]


@pytest.mark.parametrize("code", [errno.ENODEV, errno.EOPNOTSUPP, errno.EACCES])
def test_a_read_that_fails_after_open_costs_that_file_alone(tree, monkeypatch, code):
    for reads in 0, 1000:
        tree.parent(None, stalled_us=reads * 1000)
        tree.job(1, io_line(reads=reads))
        tree.job(2, io_line(reads=reads))
        tree.snap()
    real_read = os.read

    def read(descriptor, size):
        if os.readlink(f"/proc/self/fd/{descriptor}").endswith(
            (job_name(2) + "/io.stat", "io.pressure")
        ):
            raise OSError(code, os.strerror(code))
        return real_read(descriptor, size)

    monkeypatch.setattr(os, "read", read)
    (ad,) = tree.ads()
    assert (ad["ExecuteIOPS1"], ad["ExecuteCpuPressure1"]) == approx((100, 10))
    assert ad["ExecuteIOPressure1"] is None


@pytest.mark.parametrize("tail", ["", " 0 0 0 0", " 0 0 0 0 3 1", " 0 0 0 0 3 1 9 9"])
def test_diskstats_of_any_width(tree, tail):
    tree.snap()
    tree.rows["sdf"] = "8 80 sdf 50 1 400 9 20 2 160 7 0 12 16" + tail
    tree.rows["odd"] = "8 96 sdg 1 2 three"
    ad = tree.last()
    assert ad["ExecuteDeviceIOPS1"] == approx(7)
    assert ad["ExecuteDeviceBandwidth1"] == approx((204800 + 81920) / 10)
    assert ad["ExecuteDeviceLatency1"] == approx(16 / 70)


@pytest.mark.parametrize(
    ("busy_ms", "queue_ms", "percent"), [(6500, 15, 0.15), (6500, 9000, 65), (12400, 50000, 100)]
)
def test_busy_time_never_exceeds_the_time_or_the_queue(tree, busy_ms, queue_ms, percent):
    tree.snap()
    tree.disk("sdf", writes=15, wait=queue_ms, queue=queue_ms, busy=busy_ms)
    ad = tree.last()
    assert (ad["ExecuteDeviceIOPS1"], ad["ExecuteDeviceBusy1"]) == approx((1.5, percent))


def test_time_counters_wrap_at_32_bits(tree):
    tree.disk("sdf", reads=10, wait=2**32 - 1000, queue=2**32 - 1000)
    tree.snap()
    tree.disk("sdf", reads=1010, wait=19_000, queue=19_000)
    ad = tree.last()
    assert (ad["ExecuteDeviceLatency1"], ad["ExecuteDeviceQueue1"]) == approx((20, 2))


def test_a_disk_whose_counts_fall_is_unknown(tree):
    tree.disk("sdf", reads=1000)
    tree.snap()
    tree.disk("sdf", reads=10)
    assert tree.last()["ExecuteDeviceIOPS1"] is None


def test_without_psi_pressure_is_unknown_and_the_rest_is_published(tree):
    tree.remove("proc/pressure")
    for reads in 0, 1000:
        tree.write(f"sys/fs/cgroup/{PARENT}/{job_name(1)}/io.stat", io_line(reads=reads))
        tree.snap()
    (ad,) = tree.ads()
    assert ad["ExecuteIOPS1"] == approx(100)
    assert {value for name, value in ad.items() if "Pressure" in name and name[-1] == "1"} == {None}
    assert ad["ExecuteIOProblem"].count("psi=1") == 1


def test_pressure_without_a_full_line(tree):
    for total in 0, 640_000:
        tree.parent()
        line = f"some avg10=1.50 avg60=0.75 avg300=0.25 total={total}\n"
        tree.write(f"sys/fs/cgroup/{PARENT}/memory.pressure", line)
        tree.snap()
    (ad,) = tree.ads()
    assert (ad["ExecuteMemoryPressure1"], ad["ExecuteMemoryPressureFull1"]) == (approx(6.4), None)


@pytest.mark.parametrize(("resource", "name"), [("io", "IO"), ("cpu", "Cpu")])
def test_high_pressure_beside_an_idle_machine_is_reported_as_it_is(tree, resource, name):
    """As from io_uring, or from a job's own cpu.max."""
    tree.parent()
    tree.snap()
    tree.write(f"sys/fs/cgroup/{PARENT}/{resource}.pressure", pressure_text(9_600_000))
    tree.disk("sdf", reads=20, wait=20, queue=20, busy=20)
    ad = tree.last()
    assert (ad[f"Execute{name}Pressure1"], ad["ExecuteDeviceIOPS1"]) == approx((96, 2))
    assert (ad[f"Host{name}Pressure1"], ad["ExecuteOtherCpus1"]) == (0, 0)


WORDS = st.sampled_from(
    ["8:80", "8", "sdf", "rios=1", "wios=-1", "rbytes=" + "9" * 5000, "²", "some", "total=3", "-"]
)


@given(st.lists(WORDS | st.just("\n") | st.text(max_size=4), max_size=40).map(" ".join))
def test_no_text_makes_a_parser_fail_or_go_negative(text):
    rows = [
        *(counters.parse_io_stat(text, {"8:80"}) or {}).values(),
        *counters.parse_diskstats(text, {"sdf"}).values(),
        counters.parse_pressure(text).values(),
        [counters.parse_cgroup_cpu_us(text) or 0, counters.parse_host_cpu_us(text) or 0],
    ]
    assert all(0 <= number < 2**80 for row in rows for number in row)
    assert all(mount.options for mount in parse_mountinfo(text))
