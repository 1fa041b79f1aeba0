"""Which defences act, what each of the others lacks, and what the governor limits."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.condor.knobs import PROTECTING, Settings
from condor_io_hook.defences.limits import describe
from condor_io_hook.node.publish.sentences import paused
from condor_io_hook.node.sample import Governed, Sample

NAMES = {"admit": "admission", "drain": "draining", "throttle": "throttling", "evict": "eviction"}
_KNOBS = {
    "fixed": "IO_HOOK_MAX_*",
    "automatic": "IO_HOOK_THROTTLE",
    "background": "IO_HOOK_BACKGROUND",
}


def summary(settings: Settings, sample: Sample, unit: str, broken: bool) -> Iterator[Finding]:
    """`broken` says that a slot lacks our policy, or that the hook's figures do not reach it."""
    if sample.paused_until:
        fix = "to end it sooner: condor-io-hook resume"
        yield Finding(NOTE, "pause", paused(sample.paused_until), fix)
    words, fixes = [], []
    for defence, name in NAMES.items():
        is_governors = defence == "throttle"
        if not getattr(settings, defence):
            switches = defence in PROTECTING and settings.protect != "true"
            knob = "IO_HOOK_PROTECT" if switches else f"IO_HOOK_{defence.upper()}"
            state = "only watches" if settings.decides else "is off"
            words.append(f"{name} {state} (it takes {knob} = true)")
        elif is_governors and sample.governed is None:
            words.append(f"{name} cannot act")
        elif broken and not is_governors:
            words.append(f"{name} cannot act")
            fixes = ["mend the problems of the hook and the policy above"]
        else:
            words.append(f"{name} {'is paused' if sample.paused_until else 'acts'}")
    if settings.needs_governor and sample.governed is None:
        words.append("the governor is not running")
        fixes.append(f"systemctl enable --now {unit}")
    yield Finding(PROBLEM if fixes else OK, "defences", "; ".join(words), "; also ".join(fixes))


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
