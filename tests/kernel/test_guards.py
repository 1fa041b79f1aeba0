"""What root takes for a job's cgroup. See tests/remove_guards.py."""

from tests.trees import PARENT, io_line, job_name


def test_a_link_among_the_job_cgroups_is_no_job(tree):
    tree.only_job(io_line())
    tree.cgroup("system.slice/sshd.service", io_line())
    tree.link(f"sys/fs/cgroup/{PARENT}/{job_name(2)}", "sys/fs/cgroup/system.slice/sshd.service")
    assert [job["Slot"][:7] for job in tree.last()["Jobs"]] == ["slot1_1"]
