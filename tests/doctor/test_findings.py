"""What doctor finds, and the fixes that it gives."""

import json
import os
import pwd
import subprocess
import sys
from types import SimpleNamespace

import pytest

from condor_io_hook.admin.doctor import defences, docker, hook, kernel, policy
from condor_io_hook.admin.doctor.cpu import missing_cpu
from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.condor.knobs import Settings, parse_settings
from condor_io_hook.condor.startd import ask_startd
from condor_io_hook.node.read.docker import JOIN_DOCKERS_GROUP
from condor_io_hook.node.read.slot_work import DOCKER
from condor_io_hook.node.sample import Detail, Governed
from tests.loads import Machine


def program(*arguments):
    command = [sys.executable, "-m", "condor_io_hook", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30)


def test_doctor_gives_a_fix_for_every_fault(condor_config):
    condor_config("IO_HOOK_INTERVAL = soon\nIO_HOOK_PUBLISHALL = 1\nBASE_CGROUP =")
    done = program("doctor", "--json")
    faults = [f for f in json.loads(done.stdout)["Findings"] if f["Level"] != "ok"]
    assert done.returncode == 1
    assert all(fault["Fix"] for fault in faults)
    for cause in "= soon", "IO_HOOK_PUBLISH_ALL?", "BASE_CGROUP is", "no startd", "hook install":
        assert cause in str(faults)


@pytest.mark.parametrize(("cores", "is_named"), [(1.7, False), (1.9, True)])
def test_a_job_that_uses_more_cores_than_it_asked_for_is_named(cores, is_named):
    machine = Machine()
    for step in 0, 1:
        machine.extra = {"details": {"slot1_1@node": Detail(2, round(step * cores * 1e7), {})}}
        machine.run(10, {1: 0}, 1)
    _, *jobs = missing_cpu(machine.report, [], cores=8)
    named = f"slot1_1 (job 2.0 of alice@node) uses {cores} cores and asked for 1"
    assert [job.text for job in jobs] == [named] * is_named


def test_a_jobs_own_cpu_limit_is_not_contention():
    machine = Machine()
    for step in 0, 1:
        detail = Detail(2, step * 500_000, {"cpu some": step * 8_800_000}, cpu_limit=0.05)
        machine.extra = {"details": {"slot1_1@node": detail}}
        machine.run(10, {1: 0}, 1)
    summary, job = missing_cpu(machine.report, [], cores=8)
    assert summary.level == "ok"
    assert "its own cpu.max" in job.text


@pytest.mark.parametrize(("age_s", "level"), [(30, "problem"), (0, "ok"), (-8, "ok")])
def test_only_a_job_from_before_the_sample_can_lack_its_cgroup(age_s, level):
    sample = Machine().sample()._replace(time=1000.5, transferring=("slot1_1@node",))
    site = SimpleNamespace(cgroup_bases=("htcondor",))
    (finding,) = kernel.cgroups(sample, site, 2, [900, 1000 - age_s])
    assert (finding.level, "none has a cgroup" in finding.text) == (level, level == "problem")


def test_a_kernel_without_psi_is_only_noted():
    (finding,) = kernel.pressure(Machine().sample()._replace(stalled_us={}))
    assert (finding.level, "no defence needs" in finding.text) == ("note", True)


@pytest.mark.parametrize(
    ("error", "slow", "refusal"),
    [
        ("SECMAN:2002:Configuration Problem: The security policy is invalid.", False, True),
        ("SECMAN:2002:Configuration Problem: The security policy is invalid.", True, True),
        ("SECMAN:2005:Protocol Error: No auth methods.", True, True),
        ("SECMAN:2011:Connection closed during command authorization.", False, True),
        ("SECMAN:2011:Connection closed during command authorization.", True, False),
        ("SECMAN:2003:TCP connection to startd failed.", False, False),
        ("SECMAN:2007:Failed to end classad message.", False, False),
    ],
)
def test_a_refusal_is_not_taken_for_a_busy_startd(startd, monkeypatch, error, slow, refusal):
    monkeypatch.setattr("condor_io_hook.condor.startd.TIMEOUT_S", 0 if slow else 60)
    startd.fail(f"Error: communication error\n{error}\n")
    with pytest.raises(Problem) as caught:
        ask_startd(startd.config(), ["Name"], timeout_s=60)
    finding = hook.unreachable(startd.config(), caught.value)
    assert ("Add FS" in finding.fix, "busy" in finding.fix) == (refusal, not refusal)
    assert error[:11] in finding.text


@pytest.mark.parametrize(
    ("command", "socket_mode", "says"),
    [
        ("{home}/docker", 0, None),
        ("sudo {home}/docker", 0o600, None),
        ("sudo {home}/docker", 0, "does not use sudo"),
        ("/usr/bin/podman", 0o600, "runs podman"),
        ("sudo  {home}/shim", 0o600, "runs podman"),
        ("", 0, None),
    ],
)
def test_sudo_and_podman_are_named(startd, tmp_path, monkeypatch, command, socket_mode, says):
    (tmp_path / "docker").write_bytes(b"\x7fELF podman")
    (tmp_path / "shim").write_text('#!/bin/sh\nexec /usr/bin/podman "$@"\n')
    (tmp_path / "socket").touch(socket_mode)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    we = pwd.struct_passwd(("condor", "", os.geteuid(), os.getegid(), "", "", ""))
    monkeypatch.setattr(pwd, "getpwnam", lambda name: we)
    found = list(docker.containers(startd.config(DOCKER=command.format(home=tmp_path)), []))
    assert [(f.level, says in f.text) for f in found] == [("note", True)] * bool(says)


def test_containers_that_only_the_hook_cannot_find_are_a_problem(startd):
    roots = Machine().sample()._replace(transferring=())
    text = "/run/docker.sock is closed to this user, so the I/O of 1 Docker jobs is unknown"
    hooks = roots._replace(
        lost_containers=("slot1_1@node",), problems=(Trouble(text, JOIN_DOCKERS_GROUP, DOCKER),)
    )
    (finding,) = docker.containers(startd.config(), [hooks, roots])
    assert (finding.level, finding.text, "usermod" in finding.fix) == ("problem", text, True)


def findings():
    done = program("doctor", "--json")
    return done.returncode, json.loads(done.stdout)["Findings"]


def test_a_machine_that_is_meant_to_run_no_startd_needs_no_hook(condor_config):
    condor_config("DAEMON_LIST = master,collector, negotiator\nEXECUTE = /nowhere")
    status, found = findings()
    assert (status, [f["Level"] for f in found]) == (0, ["ok", "note"])
    assert "install --role manager" in found[1]["Fix"]


def test_erased_and_outdated_role_files_are_named(condor_config):
    directory = condor_config("DAEMON_LIST = MASTER SCHEDD")
    for role in "schedd", "manager":
        assert program("install", "--role", role).returncode == 0
    (directory / "70-site.conf").write_text(
        "DAEMON_LIST = MASTER SCHEDD\nJOB_TRANSFORM_NAMES = A\n"
    )
    with open(directory / "60-io-hook-manager.conf", "a") as file:
        file.write("# one more line\n")
    status, (_, schedd, manager, outdated, learner) = findings()
    assert (learner["Level"], "is off" in learner["Text"]) == ("ok", True)
    assert (status, schedd["Level"], manager["Level"]) == (1, "problem", "problem")
    assert "$(JOB_TRANSFORM_NAMES)" in schedd["Fix"]
    assert "$(DAEMON_LIST)" in manager["Fix"]
    assert "60-io-hook-manager.conf is from another release" in outdated["Text"]


def test_tags_without_the_transforms_are_a_problem(condor_config):
    condor_config("DAEMON_LIST = MASTER SCHEDD\nIO_HOOK_TAG_USERS = alice")
    status, (_, finding) = findings()
    assert (status, "install --role schedd" in finding["Fix"]) == (1, True)


@pytest.mark.parametrize(
    ("late", "usual_s", "gap_s", "noted"),
    [("true", 300, 60, True), ("true", 60, 60, False), ("true", 300, None, False),
     ("false", 300, 60, False)],
)  # fmt: skip
def test_the_remedy_where_requests_for_updates_are_ignored(startd, late, usual_s, gap_s, noted):
    config = startd.config(IOHOOKUPDATESLATE=late, UPDATE_INTERVAL=str(usual_s))
    fixes = [finding.fix for finding in hook.updates(config, Settings(update_gap=gap_s))]
    assert ["set UPDATE_INTERVAL = 60 " in fix for fix in fixes] == [True] * noted


def test_a_list_without_our_attributes_is_a_problem_with_every_defence_off(startd):
    slot = {"mytype": "Slot.Config", "name": "slot1@node", "iohookfresh": True}
    (finding,) = policy.slots(startd.config(IOHOOKFRESH="false"), Settings(), [slot])
    assert (finding.level, "STARTD_ATTRS of slot1 lacks" in finding.text) == ("problem", True)


@pytest.mark.parametrize(
    ("knobs", "governed", "broken", "words", "fix"),
    [
        ("", False, False, "admission is off (it takes IO_HOOK_PROTECT = true)", ""),
        ("watch", False, False, "throttling only watches (it takes IO_HOOK_PROTECT = true)", ""),
        ("true", True, False, "admission acts; draining acts; throttling acts; eviction only", ""),
        (
            "true",
            False,
            False,
            "draining acts; throttling cannot act",
            "enable --now unit",
        ),
        ("true", True, True, "admission cannot act; draining cannot act; throttling acts", "above"),
    ],
)
def test_one_finding_says_which_defences_act_and_what_the_rest_lack(
    knobs, governed, broken, words, fix
):
    machine = Machine(parse_settings({"IO_HOOK_PROTECT": knobs}))
    machine.extra = {"governed": Governed(0, (), (), "")} if governed else {}
    (finding,) = defences.summary(machine.settings, machine.sample(), "unit", broken)
    assert (words in finding.text, fix in finding.fix) == (True, True)
    assert finding.level == ("problem" if fix else "ok")
    is_forgotten = "condor-io-governor is not running" in machine.run(10, {}, 0)["ExecuteIOProblem"]
    assert is_forgotten == ("enable" in fix)
