"""What root takes for a job's cgroup. See tests/remove_guards.py."""

import os
import subprocess

import pytest

from condor_io_hook.node.read import containers, starters
from tests.trees import PARENT, io_line, job_name

pytestmark = pytest.mark.guard


def test_a_link_among_the_job_cgroups_is_no_job(tree):
    tree.only_job(io_line())
    tree.cgroup("system.slice/sshd.service", io_line())
    tree.link(f"sys/fs/cgroup/{PARENT}/{job_name(2)}", "sys/fs/cgroup/system.slice/sshd.service")
    assert [job["Slot"][:7] for job in tree.last()["Jobs"]] == ["slot1_1"]


class TestContainers:
    ID = "a" * 64

    @pytest.mark.parametrize(
        ("cgroup", "container_id", "believed"),
        [
            (f"system.slice/docker-{ID}.scope/inner", ID, f"system.slice/docker-{ID}.scope"),
            (f"jobs/{ID}", ID, f"jobs/{ID}"),
            (f"htcondor/_e_slot1_1@n.slice/docker-{ID}.scope", ID, None),
            (f"../{ID}", ID, None),
            ("system.slice/sshd.service", ID, None),
            ("system.slice/sshd.service", "", None),
        ],
    )
    def test_only_its_own_cgroup_is_believed(self, monkeypatch, cgroup, container_id, believed):
        monkeypatch.setattr(containers, "cgroup_of", lambda *_: cgroup)
        assert containers.container_cgroup(container_id, 1) == believed

    @pytest.mark.parametrize(
        ("words", "ours", "believed"),
        [
            ("start -a HTCJob1_0_slot1_PID{pid}", True, True),
            ("start -a HTCJob1_0_slot1_PID{pid}", False, False),
            ("start -a HTCJob1_0_slot2_PID{pid}1", True, False),
            ("start -a HTCJob/../../info?_PID{pid}", True, False),
            ("pull HTCJob1_0_slot1_PID{pid}", True, False),
            ("create --name HTCJob1_0_PID{pid} image start -a HTCJob2_0_PID{pid}", True, False),
        ],
    )
    def test_only_the_starters_own_word_names_one(self, monkeypatch, words, ours, believed):
        monkeypatch.setattr(starters, "daemon_uids", lambda: {os.geteuid()} if ours else set())
        command = ["sh", "-c", "echo; read line", *words.format(pid=os.getpid()).split()]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            monkeypatch.setattr(starters, "children", lambda pid: [str(child.pid)])
            assert bool(starters.container_of(str(os.getpid()))) is believed
