"""Programs that were written against release 1.1.0."""

import importlib
import inspect
import subprocess
import sys

import pytest

import condor_io_hook
from tests import DATA, PROJECT

RELEASED = [line.split() for line in (DATA / "names-1.1.0.txt").read_text().splitlines()]
SIGNATURES = {
    "Sampler": "site",
    "parse_settings": "config unparsable",
    "AdWriter": "settings inherits_tags",
    "Recorder": "file knobs",
    "Recording": "path",
    "StateFile": "directory owner",
    "Report": "sample directories jobs has_rates",
}


@pytest.mark.parametrize("words", RELEASED, ids=lambda words: words[0])
def test_every_module_and_name_still_imports(words):
    module = importlib.import_module(words[0])
    assert [name for name in words[1:] if not hasattr(module, name)] == []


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
