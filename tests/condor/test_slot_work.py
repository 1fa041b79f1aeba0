"""Finding Docker jobs and transfers, with a made-up Docker on a socket of the test's own."""

import contextlib
import json
import os
import shutil
import socketserver
import subprocess
import threading
import time

import pytest

from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import containers, docker, slot_work, starters
from condor_io_hook.node.read.sampler import Sampler
from tests.trees import EXECUTE, PARENT, io_line, job_name

ID, NAME, SLOT = "a" * 64, "HTCJob5_1_slot1_2_PID20", "slot1_2@node.example.org"
SCOPE = f"system.slice/docker-{ID}.scope"
FOUND = json.dumps({"Id": ID, "State": {"Pid": 99}})


@contextlib.contextmanager
def serving(path, answer):
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline().decode().split()[1])
            while self.rfile.readline().strip():
                pass
            if answer:
                self.wfile.write(answer.encode())
            else:
                self.rfile.read()  # until the client gives up

    with socketserver.UnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield asked
        finally:
            server.shutdown()


@pytest.fixture
def look(tree, startd, tmp_path, monkeypatch):
    """Slot 1 runs a plain job, slot 2 a container, and slot 3 fetches its input."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/d")
    monkeypatch.setattr(starters, "children", lambda pid: ["10", "20", "30"])
    monkeypatch.setattr(starters, "slot_of", lambda pid: f"slot1_{pid[0]}")
    monkeypatch.setattr(starters, "container_of", {"20": NAME}.get)
    monkeypatch.setattr(containers, "cgroup_of", lambda *_: f"{SCOPE}/init.scope")
    tree.only_job(io_line(reads=1))
    tree.write(f"sys/fs/cgroup/{PARENT}/{job_name(1)}/cgroup.events", "populated 1\n")
    tree.cgroup(SCOPE, io_line(reads=7))
    tree.cgroup(f"system.slice/docker-{'b' * 64}.scope", io_line(reads=9))
    tree.flush()
    sampler, work = Sampler(Site(EXECUTE)), slot_work.SlotWork(startd.config())

    def look(inode=0):
        sample = sampler.tree(str(tree.root))
        for parent in sample.parents.values() if inode else ():  # a copied tree has none
            parent.jobs.update(
                {slot: job._replace(inode=inode) for slot, job in parent.jobs.items()}
            )
        return work.add_to(sample, sampler, None)

    return look


def test_docker_is_asked_once_for_each_job(look, tmp_path, tree):
    with serving(tmp_path / "d", f"HTTP/1.0 200 OK\r\n\r\n{FOUND}") as asked:
        first, second = look(), look()
    assert asked == [f"/containers/{NAME}/json"]
    assert (first.jobs[SLOT].io["8:80"][0], len(first.jobs), first.problems) == (7, 2, ())
    assert [s.parents["system.slice"].found_late for s in (first, second)] == [(SLOT,), ()]
    assert second.transferring == ("slot1_3@node.example.org",)

    tree.remove(f"sys/fs/cgroup/{SCOPE}")
    ended = look()
    assert (SLOT in ended.transferring, ended.problems) == (True, ())
    assert ("system.slice" in ended.parents, "system.slice" in look().parents) == (True, False)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (None, "Docker is not running"),
        ("", "did not answer"),
        ("HTTP/1.0 500 Oops\r\n\r\n{}", "is not a container"),
        ("\xff nonsense\r\n", "is not a container"),
        ("HTTP/1.0 404 Not Found\r\n\r\n{}", None),
    ],
)
def test_a_broken_docker_costs_only_its_own_readings(look, tmp_path, monkeypatch, answer, problem):
    if answer == "":
        monkeypatch.setattr(docker, "TIMEOUT_S", 0.2)
    with contextlib.nullcontext() if answer is None else serving(tmp_path / "d", answer):
        sample = look()
    assert list(sample.jobs) == ["slot1_1@node.example.org"]
    assert sample.unmeasured == ((SLOT,) if problem else ())
    assert [problem in each.text for each in sample.problems] == [True] * bool(problem)


def test_a_running_container_that_a_new_hook_has_not_found_yet_is_unmeasured(
    look, tmp_path, monkeypatch
):
    monkeypatch.setattr(slot_work, "FIRST_PATIENCE_S", 0)
    monkeypatch.setattr(docker, "TIMEOUT_S", 0.2)
    with serving(tmp_path / "d", ""):
        assert look().unmeasured == (SLOT,)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("404 Not Found\r\n\r\n{}", "does not know the jobs' containers"),
        ("200 OK\r\n\r\n" + FOUND.replace("99", "0"), "has not started"),
        ("200 OK\r\n\r\n" + FOUND.replace(ID, "c" * 64), "in no cgroup that has their id"),
    ],
)
def test_a_container_that_is_never_found_becomes_unmeasured(look, tmp_path, tree, answer, cause):
    def look_at(clock):
        tree.clock = clock
        tree.flush()
        return look()

    with serving(tmp_path / "d", f"HTTP/1.0 {answer}"):
        first, early, late = (look_at(5000 + seconds) for seconds in (0, 59, 60))
    assert [(s.unmeasured, s.problems) for s in (first, early)] == [((), ())] * 2
    assert (late.unmeasured, [cause in each.text for each in late.problems]) == ((SLOT,), [True])

    os.unlink(tmp_path / "d")
    with serving(tmp_path / "d", f"HTTP/1.0 200 OK\r\n\r\n{FOUND}"):
        found = look_at(5070)
    assert (found.unmeasured, found.problems) == ((), ())
    assert found.parents["system.slice"].found_late == (SLOT,)  # its past is no sudden load


def test_a_new_hook_does_not_give_a_container_its_time_again(look, tmp_path, monkeypatch):
    monkeypatch.setattr(starters, "container_started", lambda pid: -slot_work.START_S)
    with serving(tmp_path / "d", "HTTP/1.0 404 Not Found\r\n\r\n{}"):
        assert look().unmeasured == (SLOT,)


def test_the_time_of_docker_start_is_the_processs_own(monkeypatch):
    command = ["sh", "-c", "echo; read line", "start", "-a", f"HTCJob1_0_slot1_PID{os.getpid()}"]
    before = time.clock_gettime(time.CLOCK_BOOTTIME)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        monkeypatch.setattr(starters, "children", lambda pid: [str(child.pid)])
        started = starters.container_started(str(os.getpid()))
    assert before - 0.02 <= started <= time.clock_gettime(time.CLOCK_BOOTTIME)


def test_a_starters_child_that_has_ended_is_no_job(monkeypatch):
    with subprocess.Popen(
        ["sh", "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        monkeypatch.setattr(starters, "children", lambda pid: [str(child.pid)])
        assert starters.job_started("1")
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert starters.job_started("1") is None


@pytest.mark.parametrize(("strays", "has_figures"), [({"20"}, True), ({"20", "30"}, False)])
def test_a_slow_wrapper_of_docker_is_no_job_without_a_cgroup(
    look, tree, tmp_path, monkeypatch, strays, has_figures
):
    shutil.rmtree(tree.root / "sys/fs/cgroup" / PARENT / job_name(1))
    monkeypatch.setattr(starters, "job_started", dict.fromkeys(strays, 1).get)
    with monkeypatch.context() as before_its_start:
        before_its_start.setattr(starters, "container_of", {}.get)
        assert look().no_job_io == slot_work.NO_CGROUPS
    with serving(tmp_path / "d", f"HTTP/1.0 200 OK\r\n\r\n{FOUND}"):
        assert len(look().jobs) == has_figures


def test_a_starter_that_gives_its_job_a_new_cgroup_has_restarted_it(look):
    restarted = [look(inode).restarted for inode in (5, 5, 6, 6)]
    assert restarted == [(), (), ("slot1_1@node.example.org",), ()]
