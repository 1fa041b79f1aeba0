"""What a running governor limits."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.defences.limits import describe
from condor_io_hook.node.sample import Governed

_KNOBS = {
    "fixed": "IO_HOOK_MAX_*",
    "automatic": "IO_HOOK_THROTTLE",
    "background": "IO_HOOK_BACKGROUND",
}


def limits(governed: Governed | None, unit: str) -> Iterator[Finding]:
    if governed is None:
        return
    if governed.problem:
        fix = governed.fix or f"run systemctl restart {unit}, and read journalctl -u {unit}"
        yield Finding(PROBLEM, "governor", governed.problem, fix)
    for kind, knob in _KNOBS.items():
        for line in describe(governed.limits, kind):
            yield Finding(NOTE, "governor", line, f"if it is not wanted, unset {knob}")
    if not governed.limits:
        yield Finding(OK, "governor", "it runs, and limits nothing now")
