"""Every finding tells the admin what to do."""

import ast
import gzip
import json
import re

import pytest

from condor_io_hook.admin.doctor import defences, hook
from condor_io_hook.common.errors import Trouble
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.read.claims import ClaimReader
from condor_io_hook.node.sample import Governed
from condor_io_hook.node.store.recording import Recording
from condor_io_hook.node.store.state import form_of
from tests import DATA, PROJECT
from tests.loads import Machine

SOURCES = [path for path in PROJECT.glob("condor_io_hook/**/*.py") if path.parent.name != "cli"]
FILLER = re.compile(
    r"\b(mend|fix|repair|resolve|address|deal with|look into|investigate) (that|this|it|them)\b"
    r"|^(none is needed|nothing to do|see above)\b",
    re.I,
)


def test_no_fix_is_filler_or_missing():
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    assert [text for text in texts if FILLER.search(text)] == []
    for kind, fields in ("Finding", 4), ("Trouble", 2):
        calls = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == kind]
        faults = [call for call in calls if ast.unparse(call.args[0]) != "OK"]
        assert len(faults) > 5
        assert [ast.unparse(c) for c in faults if len(c.args + c.keywords) < fields] == []


def test_the_check_for_filler_finds_some():
    assert FILLER.search("mend that; journalctl -t condor-io-hook has its history")


@pytest.mark.parametrize(
    ("errors", "advice"), [("SECMAN:2010:DENIED", "ALLOW_READ"), ("busy", "StartLog")]
)
def test_a_problem_brings_its_fix_through_the_hooks_state_to_doctor(
    startd, tmp_path, errors, advice
):
    startd.fail(errors)
    sample = ClaimReader(startd.config(), Settings()).add_to(Machine().sample())
    StateFile(str(tmp_path), "").write(Monitor(last=sample))
    (finding,) = hook.own_readings(StateFile(str(tmp_path), "").load().last.problems)
    assert ("the startd" in finding.text, advice in finding.fix) == (True, True)


def test_a_hook_or_governor_of_an_earlier_release_tells_no_fix_and_is_restarted():
    (finding,) = hook.own_readings([Trouble("words")])
    assert "condor_reconfig" in finding.fix
    finding, _ = defences.limits(Governed(0, (), (), "words"), "condor-io-governor@SPARE")
    assert "systemctl restart condor-io-governor@SPARE" in finding.fix


def test_the_governors_own_fix_is_shown():
    finding, _ = defences.limits(Governed(0, (), (), "words", "do so"), "")
    assert finding[2:] == ("words", "do so")


def test_a_problem_that_1_3_0_stored_as_text_opens(tmp_path):
    stored = json.loads((DATA / "state-format-3").read_bytes().partition(b"\n")[2])
    stored["last"][9] = ["words"]
    assert form_of(Monitor).build(stored, 3).last.problems == (Trouble("words"),)
    text = gzip.decompress((DATA / "session-format-1.rec").read_bytes())
    (path := tmp_path / "a.rec").write_bytes(
        text.replace(b'"problems":[]', b'"problems":["words"]')
    )
    assert next(Recording(str(path)).samples()).problems == (Trouble("words"),)
