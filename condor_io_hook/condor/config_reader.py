"""A short-lived child that gives the startd's view of the configuration.

It is a process of its own because the bindings are large, and exit on a syntax error.
"""

from __future__ import annotations

import os
import re

from condor_io_hook.common.accounts import follow_condor_ids
from condor_io_hook.common.children import serve
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor import policy_check
from condor_io_hook.condor.bindings import htcondor
from condor_io_hook.condor.config import IN_FORCE, WANTED, Config
from condor_io_hook.condor.evaluator import evaluate_knobs, expand, value_of
from condor_io_hook.condor.job_cgroups import cgroup_of
from condor_io_hook.condor.knobs import OUR_PREFIX
from condor_io_hook.condor.startd import ask_knobs
from condor_io_hook.condor.startd_process import find_startd


def read_knobs(local_name: str) -> dict[str, str]:
    htcondor.set_subsystem("STARTD", htcondor.SubsystemType.Startd)
    htcondor.reload_config()
    param = htcondor.param
    # The bindings know no local names, and miss a knob that is set only with a prefix.
    if local_name:
        param["LOCALNAME"] = local_name
    for prefix in "STARTD.", local_name.upper() + ".":
        for name in [name for name in param if name.upper().startswith(prefix)]:
            value = value_of(name)
            param[name[len(prefix) :]] = param["STARTD." + name[len(prefix) :]] = value
    if local_name and not value_of(f"{local_name}.STARTD_ADDRESS_FILE"):  # it writes no other
        param["STARTD_ADDRESS_FILE"] = param["STARTD.STARTD_ADDRESS_FILE"] = ""
    names = sorted(name.upper() for name in param)
    return {name: _text_of(name) for name in names if re.fullmatch(WANTED, name)}


def _text_of(name: str) -> str:
    """Ours stay unevaluated. The 23.0 bindings do not expand a macro whose value is not UTF-8."""
    macro = f"$({name})"
    text = expand(macro) if re.match(OUR_PREFIX, name) else macro
    return value_of(name) if text == macro else text


def in_force(config: Config) -> Config:
    """The startd has what condor_config_val -rset gave it, and no edit since its last reconfig."""
    try:
        running = ask_knobs(config, rf"(^|\.)({IN_FORCE})$")
    except Problem as error:
        return config._replace(unconfirmed=f"{error}, so the knobs are those of the files")
    files = config.knobs
    rest = {name: value for name, value in files.items() if not re.fullmatch(IN_FORCE, name)}
    differing = [
        name
        for name in sorted({*files, *running})
        if re.match(OUR_PREFIX, name)
        and files.get(name, "").split() != running.get(name, "").split()
    ]
    return config._replace(knobs={**rest, **running}, differing=differing)


def main(pid: str, local_name: str, address: str) -> dict[str, object]:
    follow_condor_ids({"CONDOR_IDS": value_of("CONDOR_IDS")})
    startd, local_name = find_startd(pid, local_name)
    configured = os.environ.get("CONDOR_CONFIG") != os.devnull  # the bindings' mark for none
    cgroup = cgroup_of("", "self" if pid else str(startd)) if startd else None
    config = Config(read_knobs(local_name), configured, local_name, cgroup, startd, [], address)
    if startd and configured:
        config = in_force(config)
    knobs, unparsable = evaluate_knobs(config.knobs)
    unwrapped, changed = policy_check.examine() if "IOHOOKFRESH" in knobs else ([], [])
    config = config._replace(
        knobs=knobs, unparsable=unparsable, unwrapped=unwrapped, changed_by_wrapping=changed
    )
    return config._asdict()


if __name__ == "__main__":
    serve(main)
