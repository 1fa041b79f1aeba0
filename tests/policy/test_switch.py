"""The defences run only when one is on, or with IO_HOOK_PROTECT = watch."""

import json
import subprocess
import sys

import pytest

from condor_io_hook.admin.install.config_files import SHIPPED
from condor_io_hook.condor.knobs import parse_settings
from tests import DATA
from tests.policy_node import effective

PROGRAM = """
import sys
from condor_io_hook.cli.main import main
main(sys.argv[1:])
print(any(name.startswith("condor_io_hook.defences") for name in sys.modules))
"""
COMMANDS = {  # and what each shows of the defences
    "run --once --interval 0.1": "ExecuteIOEnforcing",
    "top --json --interval 0.1": "ExecuteIOEnforcing",
    "metrics": "condor_io_throttled",
    "replay": "ExecuteIOEnforcing",
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("knob", ["IO_HOOK_PROTECT=false", "IO_HOOK_PROTECT=watch"])
def test_otherwise_they_are_neither_imported_nor_shown(condor_config, command, knob):
    condor_config(knob)
    more = [str(DATA / "steps-hdd.rec"), "--set", knob] if command == "replay" else []
    text = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, *command.split(), *more], text=True
    )
    watches = knob.endswith("watch")
    assert (COMMANDS[command] in text, text.split()[-1]) == (watches, str(watches))
    assert ("condor_io_state" if command == "metrics" else "ExecuteIOState") in text


@pytest.mark.parametrize(
    ("knobs", "acting", "decides"),
    [
        ({}, "", False),
        ({"PROTECT": "Watch"}, "", True),
        ({"PROTECT": "off"}, "", False),
        ({"PROTECT": "true"}, "admit drain throttle", True),
        ({"PROTECT": "yes", "ADMIT": "false", "EVICT": "true"}, "evict drain throttle", True),
        ({"PROTECT": "watch", "DRAIN": "true"}, "drain", True),
    ],
)
def test_the_hook_and_the_policy_file_read_the_switch_alike(knobs, acting, decides):
    knobs = {f"IO_HOOK_{name}": value for name, value in knobs.items()}
    settings, names = parse_settings(knobs), ("admit", "evict", "drain", "throttle")
    assert ([n for n in names if getattr(settings, n)], settings.decides) == (
        acting.split(),
        decides,
    )
    expanded = effective("".join(f"{name} = {value}\n" for name, value in knobs.items()))
    assert [n for n in names if expanded[f"IOHOOK{n.upper()}ON"] == "1"] == acting.split()
    assert ("IOHookRefusesJob" in expanded["STARTD_ATTRS"]) == bool(acting)


def test_a_fixed_limit_is_a_defence_and_a_mistyped_switch_is_named():
    assert parse_settings({"IO_HOOK_MAX_IOPS": "500"}).decides
    settings = parse_settings({"IO_HOOK_PROTECT": "wach", "IO_HOOK_UPDATE_GAP": "0"})
    assert (settings.decides, settings.update_gap) == (False, 60)
    assert "false, watch and true" in json.dumps(settings.problems)
    assert len(settings.problems) == 2


@pytest.mark.parametrize(
    ("knob", "ours"),
    [
        ("STARTD_ATTRS", "JobIOBytesUsage"),
        ("STARTD_CRON_JOBLIST", "IOHOOK"),
        ("VALID_SPOOL_FILES", "io-hook"),
    ],
)
def test_a_sites_file_between_ours_loses_none_of_our_names(knob, ours):
    expanded = effective(f"{(SHIPPED / '05-io-hook.conf').read_text()}{knob} = RackName\n")
    assert {"RackName", ours} <= set(expanded[knob].split())
