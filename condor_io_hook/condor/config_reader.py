"""A short-lived child that prints the startd's view of the configuration as JSON.

It is a process of its own because the bindings are large, and exit on a syntax error.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys

import psutil

from condor_io_hook.condor.bindings import htcondor
from condor_io_hook.condor.evaluator import parse_condition
from condor_io_hook.kernel.cgroups import cgroup_of
from condor_io_hook.model import as_typed, settings

WANTED = re.compile(
    r"IO_HOOK_.*|LVM_.*|THINPOOL_.*|STARTD_.*|(SLOT\d+_)?EXECUTE|SLOT_TYPE_\d+_.*"
    r"|BASE_CGROUP|LOCAL_CONFIG_(DIR|FILE)|RUN|BIN|SBIN|START|IOHOOKREFUSES|ADVERTISE_PSLOT_.*"
)


def _local_name(command: list[str]) -> str:
    pairs = zip(command, command[1:])
    return next((value for flag, value in pairs if flag.startswith("-loc")), "")


def find_startd(pid: str, local_name: str) -> tuple[int | None, str]:
    """Return the startd's process id and local name; no id if it is not clear which it is."""
    startds = {
        process.pid: _local_name(process.info["cmdline"] or [])
        for process in psutil.process_iter(["name", "cmdline"])
        if process.info["name"] == "condor_startd"
    }
    if pid:
        return int(pid), startds.get(int(pid), local_name)
    named = [p for p, name in startds.items() if name.upper() == local_name.upper()]
    return (named[0] if len(named) == 1 else None), local_name


def read_knobs(local_name: str) -> dict[str, str]:
    htcondor.set_subsystem("STARTD", htcondor.SubsystemType.Startd)
    htcondor.reload_config()
    param = htcondor.param
    # The bindings know no local names, and miss a knob that is set only with a prefix.
    if local_name:
        param["LOCALNAME"] = local_name
    for prefix in "STARTD.", local_name.upper() + ".":
        for name in [name for name in param if name.upper().startswith(prefix)]:
            value = str(param.get(name, ""))
            param[name[len(prefix) :]] = param["STARTD." + name[len(prefix) :]] = value
    names = sorted(name.upper() for name in param)
    return {name: str(param.get(name, "")) for name in names if WANTED.fullmatch(name)}


def unparsable(knobs: dict[str, str]) -> list[str]:
    found = []
    for knob in settings.KNOBS:
        if knob.parse is as_typed.condition and knobs.get(knob.name, "").strip():
            with contextlib.suppress(ValueError):  # that is reported in its own words
                if parse_condition(as_typed.condition(knobs[knob.name])) is None:
                    found.append(knob.name)
    return found


def main(pid: str, local_name: str) -> None:
    startd, local_name = find_startd(pid, local_name)
    configured = os.environ.get("CONDOR_CONFIG") != os.devnull  # the bindings' mark for none
    knobs = read_knobs(local_name)
    answer = {
        "knobs": knobs,
        "unparsable": unparsable(knobs),
        "startd_pid": startd,
        "configured": configured,
        "local_name": local_name,
        "startd_cgroup": startd and cgroup_of("", "self" if pid else str(startd)),
    }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main(**json.load(sys.stdin))
