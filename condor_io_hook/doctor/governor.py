"""Whether the governor runs where knobs need it, and what it limits."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.model.sample import Governed
from condor_io_hook.model.settings import Settings
from condor_io_hook.output.limits import describe

_KNOBS = {
    "fixed": "IO_HOOK_MAX_*",
    "automatic": "IO_HOOK_THROTTLE",
    "background": "IO_HOOK_BACKGROUND",
}


def limits(governed: Governed | None, settings: Settings, local_name: str) -> Iterator[Finding]:
    unit = "condor-io-governor" + (f"@{local_name}" if local_name else "")
    if governed is None:
        if (
            settings.throttle
            or settings.max_iops
            or settings.max_bandwidth
            or settings.background != "false"
        ):
            text = "knobs ask for limits, but the governor is not running"
            yield Finding(PROBLEM, "governor", text, f"systemctl enable --now {unit}")
        return
    if governed.problem:
        yield Finding(
            PROBLEM, "governor", governed.problem, f"mend that; journalctl -u {unit} has more"
        )
    for line in describe(governed.limits):
        yield Finding(
            NOTE, "governor", line, f"if it is not wanted, unset {_KNOBS.get(line.split()[0])}"
        )
    if not governed.limits:
        yield Finding(OK, "governor", "it runs, and limits nothing now")
