"""Every finding tells the admin what to do."""

import ast
import re

import pytest

from condor_io_hook.admin.doctor import governor, hook
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.sample import Governed
from tests import PROJECT

SOURCES = sorted((PROJECT / "condor_io_hook/admin/doctor").glob("*.py"))
FILLER = re.compile(
    r"\b(mend|fix|repair|resolve|address|deal with|look into|investigate) (that|this|it|them)\b"
    r"|^(none is needed|nothing to do|see above)\b",
    re.I,
)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_no_fix_is_filler_or_missing(source):
    nodes = list(ast.walk(ast.parse(source.read_text())))
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    assert [text for text in texts if FILLER.search(text)] == []
    calls = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "Finding"]
    faults = [call for call in calls if ast.unparse(call.args[0]) != "OK"]
    assert [ast.unparse(call) for call in faults if len(call.args + call.keywords) < 4] == []


def test_the_check_for_filler_finds_some():
    assert FILLER.search("mend that; journalctl -t condor-io-hook has its history")


@pytest.mark.parametrize(
    ("problem", "advice"),
    [
        ("cannot read HTCondor's configuration: the startd's knobs hold", "condor_config_val"),
        ("the startd refuses READ, so the jobs' owners are unknown", "ALLOW_READ"),
        ("the startd does not tell its knobs, so the knobs are those of the files", "StartLog"),
        ("the startd did not answer within 90 s", "StartLog"),
        ("/var/run/docker.sock is closed to this user", "usermod"),
        ("Docker is not running at /var/run/docker.sock (No such file)", "start Docker"),
        ("Docker at /var/run/docker.sock does not know the jobs' containers", "DOCKER_HOST"),
        ("Docker has not started the jobs' containers", "docker ps -a"),
        ("Docker's containers are in no cgroup that has their id in its name", "hidepid"),
        ("Docker did not answer within 20 s", "docker ps answers"),
        ("START may lack parentheses around a $(KNOB)", "($(KNOB))"),
        ("cannot keep state in /run/condor/io-hook: Permission denied", "writable"),
        ("damaged state was set aside as /run/condor/io-hook/state.damaged", "delete"),
        ("the recorder has lost samples in /var/log/condor: the disk does not keep up", "room"),
        ("words of another release", "condor_reconfig"),
    ],
)
def test_each_problem_of_the_hook_has_its_own_fix(problem, advice):
    (finding,) = hook.own_readings([problem])
    assert advice in finding.fix


@pytest.mark.parametrize(
    ("problem", "advice"),
    [
        ("IO_HOOK_MAX_IOPS = x is no number: the last good settings still hold", "correct that"),
        ("cannot read HTCondor's configuration: x: the last good settings still hold", "-summary"),
        ("the startd does not tell its knobs: the last good settings still hold", "StartLog"),
        ("/sys/fs/cgroup/htcondor: it has a limit that is not ours", "IOReadIOPSMax"),
        ("/sys/fs/cgroup/htcondor: io.max: Read-only file system", "Delegate=true"),
        ("/a: it has a limit that is not ours; disk limits may not hold: cgroup v1", "cgroup v2"),
        ("words of another release", "systemctl restart condor-io-governor@SPARE"),
    ],
)
def test_each_problem_of_the_governor_has_its_own_fix(problem, advice):
    finding, _ = governor.limits(Governed(0, (), (), problem), Settings(), "SPARE")
    assert advice in finding.fix
