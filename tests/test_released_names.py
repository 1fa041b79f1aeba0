"""Programs that were written against releases 1.1.0 and 1.2.0."""

import importlib
import inspect
import json
import os
import subprocess
import sys

import pytest

import condor_io_hook
from tests import DATA, PROJECT
from tests.policy_node import DUMP, effective
from tools import policy_file, reference_page

RELEASED = [
    pytest.param(line.split(), id=f"{release}-{line.split()[0]}")
    for release in ("1.1.0", "1.2.0")
    for line in (DATA / f"names-{release}.txt").read_text().splitlines()
]
# The insides of mechanisms of 1.2.0 that were replaced. No release promised these.
GONE = set((DATA / "names-1.2.0-gone.txt").read_text().split())
SIGNATURES = {
    "Sampler": "site",
    "parse_settings": "config unparsable",
    "AdWriter": "settings inherits_tags",
    "Recorder": "file knobs",
    "Recording": "path",
    "StateFile": "directory owner",
    "Report": "sample directories jobs has_rates",
}


@pytest.mark.parametrize("words", RELEASED)
def test_every_module_and_name_still_imports(words):
    module = importlib.import_module(words[0])
    missing = {f"{words[0]}.{name}" for name in words[1:] if not hasattr(module, name)}
    assert missing == {f"{words[0]}.{name}" for name in words[1:]} & GONE


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_python_interface_keeps_its_signatures(name):
    parameters = list(inspect.signature(getattr(condor_io_hook, name)).parameters.values())
    released = SIGNATURES[name].split()
    assert [parameter.name for parameter in parameters[: len(released)]] == released
    assert all(p.default is not p.empty for p in parameters[len(released) :])


def test_an_old_path_gives_the_same_object_and_renamed_fields_keep_their_old_names():
    from condor_io_hook.model.monitor import Monitor
    from condor_io_hook.model.sample import Storage

    assert Monitor is condor_io_hook.Monitor
    assert Monitor().spotlight.slots == []
    assert Storage("/e", lasting=("8:0",))._replace(lasting=("8:16",)).lasting == ("8:16",)


def test_what_was_never_released_does_not_import():
    with pytest.raises(ImportError):
        from condor_io_hook.model.ledger import Monitor  # noqa: F401
    with pytest.raises(ImportError):
        importlib.import_module("condor_io_hook.model.nothing")


def test_the_generators_give_the_shipped_files():
    program = (
        "from condor_io_hook.condor import policy; from condor_io_hook.output import reference\n"
        "print(policy.text() + reference.page(), end='')"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=PROJECT, text=True)
    files = "config.d/99-io-hook-policy.conf", "docs/reference.rst"
    assert printed == "".join((PROJECT / name).read_text() for name in files)


def test_the_policys_constants_are_the_generators():
    from condor_io_hook.condor.policy import HEAD, HOLD_SUBCODE, SLOT_TYPES, WRAPS

    assert HEAD.startswith(policy_file.HEAD)
    assert {knob: wrap for knob, (wrap, _) in WRAPS.items()} == policy_file.WRAPS
    assert (SLOT_TYPES, HOLD_SUBCODE) == (policy_file.SLOT_TYPES, policy_file.HOLD_SUBCODE)


def test_head_and_wraps_make_the_shipped_policy_as_in_the_first_release(tmp_path):
    from condor_io_hook.condor.policy import HEAD, WRAPS

    site = (
        "IO_HOOK_EVICT = true\nSTART = Cpus > 1\nWANT_SUSPEND = false\nMAXJOBRETIREMENTTIME = 9\n"
    )
    lines = [
        f"{knob} = {wrap.format(f'$({knob}:{none})')}\n" for knob, (wrap, none) in WRAPS.items()
    ]
    (tmp_path / "config").write_text(site + HEAD + "".join(lines))
    environment = {**os.environ, "CONDOR_CONFIG": str(tmp_path / "config")}
    knobs = json.loads(subprocess.check_output([sys.executable, "-c", DUMP], env=environment))
    names = [*WRAPS, "STARTD_ATTRS", "IOHOOKREFUSES"]
    assert [knobs[name] for name in names] == [effective(site)[name] for name in names]


def test_the_references_introduction_is_the_generators():
    from condor_io_hook.output.reference import INTRODUCTION

    assert INTRODUCTION == reference_page.INTRODUCTION


def test_the_old_query_gives_slots_with_named_fields(tmp_path, monkeypatch):
    from condor_io_hook.model.pool import Slot, summarize

    from condor_io_hook.condor.collector import Query

    slot = Slot("n", MyCurrentTime="9", ExecuteIOUpdateTime="9", ExecuteIOState="Busy")
    (tmp_path / "condor_status").write_text("#!/bin/sh\necho '" + "\t".join(slot) + "'")
    (tmp_path / "condor_status").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (found,) = Query(None).slots()
    assert (found.Machine, found.ExecuteIOState) == ("n", "Busy")
    assert summarize([found], 1)["WorstNodes"][0]["ExecuteIOState"] == "Busy"


def test_config_directory_is_the_one_that_install_uses(condor_config):
    from condor_io_hook.install.config_files import config_directory

    assert config_directory(None) == condor_config()
