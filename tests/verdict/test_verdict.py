"""The verdict, from a spinning disk to NVMe."""

import pytest

from tests.loads import STORAGE, Machine, readers

# IOPS of one reader alone; readers and IOPS while it keeps up; the same in a flood.
DISKS = {
    "spinning": (120, (2, 135), (12, 170)),
    "sata-ssd": (8000, (12, 60_000), (256, 90_000)),
    "nvme": (12_000, (48, 400_000), (800, 600_000)),
}


@pytest.mark.parametrize("learned", [True, False], ids=["after light load", "from a cold start"])
@pytest.mark.parametrize("disk", DISKS)
def test_busy_and_overloaded_need_no_settings(disk, learned):
    alone, keeping_up, flood = DISKS[disk]
    for load, expected in (keeping_up, "Busy"), (flood, "Overloaded"):
        machine = Machine()
        if learned:
            machine.run(60, *readers(1, alone))
        assert machine.run(50, *readers(*load))["ExecuteIOState"] == expected
        machine.run(120, {}, 0)
        assert machine.states[-2:] == [expected, "Healthy"] or machine.states[-3:] == [
            expected,
            "Busy",
            "Healthy",
        ]


def test_an_array_of_spinning_disks_keeps_up_with_many_readers():
    machine = Machine()
    machine.run(60, *readers(1, 120))
    machine.run(600, *readers(12, 1200))
    assert machine.states == ["Busy"]


def test_a_week_of_overload_is_still_overload():
    machine = Machine()
    for _ in range(7 * 24):
        machine.advance(3600, *readers(12, 170))
        machine.observe()
    assert machine.states == ["Overloaded"]


@pytest.mark.parametrize(("writers", "state"), [(1, "Busy"), (8, "Overloaded")])
def test_large_buffered_writes(writers, state):
    machine = Machine()
    machine.run(60, {}, 2, outside=10)
    machine.run(120, readers(writers, 17)[0], 820, size=2_300_000, writes=True)
    assert machine.states[-1] == state
    assert writers > 1 or "Overloaded" not in machine.states


def test_a_spike_is_not_an_overload():
    machine = Machine()
    machine.run(60, {1: 10}, 3)
    machine.run(10, *readers(30, 300))
    machine.run(60, {1: 10}, 3)
    assert "Overloaded" not in machine.states


def test_busy_time_without_a_queue_is_no_overload():
    machine = Machine()
    for _ in range(12):
        machine.advance(10, {1: 1, 2: 0.5}, 1)
        machine.disk[5] += 6500
        machine.observe()
    assert machine.states == ["Healthy"]


@pytest.mark.parametrize(("seconds", "stalled"), [(30, False), (40, True)])
def test_a_hang(seconds, stalled):
    machine = Machine()
    machine.run(60, {1: 10}, 3)
    assert (machine.hang(seconds)["ExecuteIOState"] == "Stalled") == stalled
    machine.disk[4] = machine.disk[6] = machine.disk[4] + 3 * seconds * 1000  # the wait lands now
    machine.run(60, {1: 10}, 3)
    assert machine.states == ["Healthy", "Stalled", "Healthy"][: 3 if stalled else 1]


@pytest.mark.parametrize("options", ["ro", "rw,emergency_ro", "rw,shutdown"])
def test_a_broken_filesystem_is_stalled(tree, options):
    tree.mount("/scratch", "8:82", "ext4", "/dev/sdf2", options)
    tree.snap()
    ad = tree.last()
    assert ad["ExecuteIOState"] == "Stalled"
    assert "filesystem" in ad["ExecuteIOReason"]


def test_outside_load_blames_no_job():
    reason = Machine().run(60, {1: 20, 2: 5}, 50, outside=275)["ExecuteIOReason"]
    assert "92% of the load comes from outside HTCondor" in reason
    assert "slot" not in reason


def test_a_mirrors_second_copy_is_not_outside_load():
    machine = Machine()
    machine.storage = STORAGE._replace(disk_copies=3)
    values = machine.run(60, {1: 60, 2: 40}, 50, outside=200, writes=True)
    assert (
        "jobs cause 100% of the load, most of all slot1_1 (job 2.0 of alice@"
        in values["ExecuteIOReason"]
    )
