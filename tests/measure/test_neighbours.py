"""A job's I/O on another volume of the scratch disk is that job's load."""

import pytest
from pytest import approx

from tests.kernel.test_storage import mapped
from tests.trees import PARENT, io_line, job_name


def plain_partition(tree):
    return "sdf2", ["8:80"], ["8:80"], ["sdf"]


def volume(tree):
    mapped(tree, 0, "data-scratch", "sdf2")
    tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/data-scratch")
    return "dm-0", ["253:0", "8:80"], ["253:1", "8:80"], ["sdf"]


def job_volume(tree):
    mapped(tree, 0, "jobs-slot1_1+77_1", "sdf2")
    return "dm-0", ["253:0", "8:80"], ["253:1", "8:80"], ["sdf2", "sdf"]


def on_array(level, shown):
    def build(tree):
        tree.device("sdg", "8:96")
        tree.device("md0", "9:0", on=["sdf", "sdg"], files={"md/level": level})
        mapped(tree, 0, "data-scratch", "md0")
        tree.mount("/scratch", "253:0", "xfs", "/dev/mapper/data-scratch")
        return "dm-0", ["253:0", *shown], ["253:1", *shown], ["md0", "sdf"]

    return build


STACKS = {
    "partition": plain_partition,
    "volume": volume,
    "job volume": job_volume,
    "mirror": on_array("raid1", ["9:0", "8:80"]),
    "parity": on_array("raid5", ["9:0"]),
}


def run(tree, stack, by="job", part=1.0, at_its_limit=False):
    """Job 1 reads 10 times a second. The neighbour gets 190 reads, a `part` of them from jobs."""
    top, own, neighbour, shared = STACKS[stack](tree)
    for step in range(10):
        few, many = 100 * step, 1900 * step
        tree.disk(top, few, wait=few * 80, busy=few * 50, queue=few * 80)
        for name in shared:
            ms = (few + many) * 80
            tree.disk(name, few + many, wait=ms, busy=10_000 * step, queue=ms, in_flight=16)
        tree.job(1, "".join(io_line(number, few) for number in own))
        theirs = int(many * part)
        if by == "job":
            tree.job(2, "".join(io_line(number, theirs) for number in neighbour))
        counts = {n: few * (n in own) + theirs * (n in neighbour) for n in {*own, *neighbour}}
        tree.parent("".join(io_line(*item) for item in counts.items()))
        if at_its_limit:
            home = f"sys/fs/cgroup/{PARENT}/{job_name(2)}"
            for name in "current", "max":
                tree.write(f"{home}/memory.{name}", f"{200 << 20}\n")
            tree.write(f"{home}/memory.stat", f"workingset_refault_anon {many}\n")
        tree.snap()
    return tree.ads()[-1]


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("stack", STACKS)
def test_the_job_is_named(tree, stack, short):
    ad = run(tree, stack, at_its_limit=short)
    assert "jobs cause 100% of the load, most of all slot1_2" in ad["ExecuteIOReason"]
    assert ("slot1_2 is short of memory" in ad["ExecuteIOReason"]) == short
    # The kernel cannot tell the partitions of a disk apart, nor us a job without its volume.
    assert ad["ExecuteIOPS1"] == approx(200 if stack in ("partition", "job volume") else 10)


def test_jobs_that_were_too_short_to_be_seen_are_jobs(tree):
    assert "jobs cause 100% of the load" in run(tree, "volume", by="parent")["ExecuteIOReason"]


@pytest.mark.parametrize(("part", "outside"), [(0, "95%"), (2 / 19, "85%")])
@pytest.mark.parametrize("stack", STACKS)
def test_another_program_there_is_still_outside(tree, stack, part, outside):
    reason = run(tree, stack, part=part)["ExecuteIOReason"]
    assert f"{outside} of the load comes from outside HTCondor" in reason


def test_a_mirrors_second_write_is_no_neighbour(tree):
    STACKS["mirror"](tree)
    for step in range(10):
        ours, ms = 100 * step, 160_000 * step
        tree.disk("dm-0", writes=ours)
        for name in "md0", "sdf", "sdg":
            tree.disk(name, writes=20 * ours, wait=ms, busy=10_000 * step, queue=ms, in_flight=16)
        tree.only_job("".join(io_line(n, writes=ours) for n in ("253:0", "9:0", "8:80", "8:96")))
        tree.snap()
    assert "95% of the load comes from outside" in tree.ads()[-1]["ExecuteIOReason"]
