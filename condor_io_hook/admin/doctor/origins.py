"""The file and line in which a knob is set. The bindings cannot tell, so HTCondor's tool does."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from condor_io_hook.admin.doctor.finding import PROBLEM, Finding
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.startd import TIMEOUT_S
from condor_io_hook.condor.tools import Tool


def _config_val(config: Config, *question: str) -> str:
    command = ["condor_config_val", "-subsystem", "STARTD", *question]
    command += ["-local-name", config.local_name] if config.local_name else []
    directory = config.knobs.get("BIN", "")
    with contextlib.suppress(Problem):
        return Tool(*command, whom="it", timeout_s=TIMEOUT_S, directory=directory).text()
    return ""


def origin(config: Config, knob: str) -> str:
    """Return the place that last set a knob."""
    if knob in config.differing:
        return "the startd's memory"
    place = re.search(r"# at: (/.*)", _config_val(config, "-verbose", knob))
    return place[1] if place else "a later file"


def erased(
    config: Config, knob: str, ours: str, topic: str, then: str = "condor_reconfig"
) -> Finding:
    text = f"{_eraser(config, knob)} erases {ours} from {knob}"
    return Finding(PROBLEM, topic, text, f"write {knob} = $({knob}) ... there, and run {then}")


def _eraser(config: Config, knob: str) -> str:
    """Return the place that last replaced a list. Another may have added to it afterwards."""
    replaces = re.compile(rf"\s*{knob}\s*=(?!.*\$\({knob}[:)])", re.I)
    places: list[str] = []
    for file in re.findall(r"^\s*(/.*)", _config_val(config, "-config"), re.M):
        with contextlib.suppress(OSError):
            text = Path(file).read_text(errors="replace")
            if "io-hook" in Path(file).name and f"$({knob})" in text:
                places = []  # what comes before our own file cannot erase its part
            lines = enumerate(text.splitlines(), 1)
            places += [f"{file}, line {number}" for number, line in lines if replaces.match(line)]
    return places[-1] if places else origin(config, knob)
