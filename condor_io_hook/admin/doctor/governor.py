"""Whether the governor runs where knobs need it, and what it limits."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.defences.limits import describe
from condor_io_hook.node.sample import Governed

_KNOBS = {
    "fixed": "IO_HOOK_MAX_*",
    "automatic": "IO_HOOK_THROTTLE",
    "background": "IO_HOOK_BACKGROUND",
}


def limits(governed: Governed | None, settings: Settings, local_name: str) -> Iterator[Finding]:
    unit = "condor-io-governor" + (f"@{local_name}" if local_name else "")
    if governed is None:
        fixed = settings.max_iops or settings.max_bandwidth
        if fixed or settings.throttle or settings.background != "false":
            text = "knobs ask for limits, but the governor is not running"
            yield Finding(PROBLEM, "governor", text, f"systemctl enable --now {unit}")
        return
    if governed.problem:
        fix = governed.fix or f"run systemctl restart {unit}, and read journalctl -u {unit}"
        yield Finding(PROBLEM, "governor", governed.problem, fix)
    for kind, knob in _KNOBS.items():
        for line in describe(governed.limits, kind):
            yield Finding(NOTE, "governor", line, f"if it is not wanted, unset {knob}")
    if not governed.limits:
        yield Finding(OK, "governor", "it runs, and limits nothing now")
