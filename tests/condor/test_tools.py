"""Whatever asks HTCondor's tools hears of a failure in the same way, and gets their bytes."""

import os

import pytest

from condor_io_hook.common.errors import Problem
from condor_io_hook.condor import collector, queries, schedd, startd
from condor_io_hook.condor.config import Config, read_config

CONFIG = Config({}, True, "", None, None, [], "<127.0.0.1:1>")
QUESTIONS = {
    "startd": lambda: startd.ask_startd(CONFIG, ["Name"]),
    "knobs": lambda: startd.ask_knobs(CONFIG, "START"),
    "queue": lambda: list(schedd.Schedd(CONFIG._replace(address="")).jobs("true", ["Cmd"])),
    "edit": lambda: schedd.Schedd(CONFIG._replace(address="")).edit(["1"], {"A": "1"}),
    "job": lambda: queries.Pool().jobs("1.0"),
    "pool": lambda: collector.SlotQuery(None, "true", ["Name", "Cpus"]).slots(),
}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Call it with the script that stands in for each tool."""
    monkeypatch.setattr("condor_io_hook.common.accounts._condor", lambda: None)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(script):
        for name in "status", "q", "qedit", "history", "config_val":
            (tmp_path / f"condor_{name}").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / f"condor_{name}").chmod(0o755)

    return install


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_crash_is_said_to_be_one(tools, question):
    tools("ulimit -c 0; kill -SEGV $$")
    with pytest.raises(Problem, match=r"condor_\w+ has crashed \(Segmentation fault\)"):
        QUESTIONS[question]()


@pytest.mark.parametrize("question", QUESTIONS)
def test_and_so_is_a_timeout(tools, monkeypatch, question):
    tools("exec sleep 600")
    monkeypatch.setattr(startd, "TIMEOUT_S", 0.1)
    monkeypatch.setattr(schedd, "SCHEDD_PATIENCE_S", 0.1)
    for module in queries, collector:
        monkeypatch.setattr(module, "LONGEST_S", 0.1)
    with pytest.raises(Problem, match=r"the \w+ did not answer within 0.1 s"):
        QUESTIONS[question]()


@pytest.mark.parametrize("character", "\r\v\f\x1c\x85\u2028")
def test_nothing_but_a_newline_ends_an_ads_line(character):
    ad = queries.parse(f'Args = "C:\\t{character}\\"é"\nSame = Args == "x"')
    assert (ad["Args"], ad.eval("Same")) == (f'C:\\t{character}"é', False)


def test_a_carriage_return_ends_no_line(tools):
    tools(r"""printf 'Args = "a\rb\r"\nClusterId = 1\nProcId = 0\n\n'""")
    (job,) = QUESTIONS["job"]()
    assert (job["ClusterId"], job["ProcId"], job["Args"]) == (1, 0, "a\rb\r")
    tools(r"printf 'slot\r1\t8\n'")
    assert QUESTIONS["pool"]() == [["slot\r1", "8"]]


@pytest.mark.parametrize("knob", ["START", "STARTD.START", "IO_HOOK_EXEMPT"])
def test_a_latin_1_byte_costs_only_its_own_letter(condor_config, knob):
    condor_config(f'{knob} = Owner != "j\udcfcrgen"\nIO_HOOK_INTERVAL = 7')
    knobs = read_config().knobs
    assert knobs[knob.rpartition(".")[2]] == 'Owner != "j\N{REPLACEMENT CHARACTER}rgen"'
    assert knobs["IO_HOOK_INTERVAL"] == "7"


def test_a_named_startd_is_not_looked_for_in_the_first_ones_address_file(condor_config, tools):
    condor_config("STARTD_ADDRESS_FILE = /first\nTWO.STARTD_ADDRESS_FILE = /second")
    files = [
        read_config(name).knobs.get("STARTD_ADDRESS_FILE", "") for name in ("", "two", "three")
    ]
    assert files == ["/first", "/second", ""]
    with pytest.raises(Problem, match=r"three\.STARTD_ADDRESS_FILE is not set"):
        startd.ask_startd(read_config("three")._replace(startd_pid=1), ["Name"])
