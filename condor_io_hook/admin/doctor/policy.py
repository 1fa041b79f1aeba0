"""Whether each slot really has the policy that the knobs ask for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from condor_io_hook.admin.doctor.finding import NOTE, OK, PROBLEM, Finding
from condor_io_hook.admin.doctor.hook import INSTALL
from condor_io_hook.admin.doctor.origins import origin
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import Settings

# The slot's attribute, and the name of ours that it must mention.
_STARTING = {"START": "IOHookRefuses"}
_EVICTING = dict.fromkeys(
    ("PREEMPT", "PREEMPT_VANILLA", "WANT_SUSPEND", "WANT_SUSPEND_VANILLA", "MAXJOBRETIREMENTTIME"),
    "IOHookEvicts",
)
_HOLDING = {"WANT_HOLD": "IOHookHolds"}
_LISTED = ("IOHookFresh", "JobIOBytesUsage")  # one from each of our files
_IDENTITY = ("MyType", "Name", "SlotTypeID", "DynamicSlot")
ATTRIBUTES = (*_IDENTITY, *_LISTED, *_STARTING, *_EVICTING, *_HOLDING)


def misread(config: Config, settings: Settings) -> Iterator[Finding]:
    decides = "decides" if settings.enforcing else "would decide"
    for knob in config.changed_by_wrapping:
        text = (
            f"{knob} uses a $(KNOB) that needs parentheses there and has none. With a defence on "
            f"that knob is one term, so {knob} {decides} otherwise than on stock HTCondor"
        )
        fix = "write ($(KNOB)) if that is what you mean, or else put the knob's text in its place"
        yield Finding(PROBLEM if settings.enforcing else NOTE, "policy", text, fix)


def slots(
    config: Config, settings: Settings, ads: list[dict[str, Any]], packaged: bool = False
) -> Iterator[Finding]:
    """`ads` are the startd's snapshot, whose Slot.Config ads have each slot's whole policy."""
    needed = {
        **(_STARTING if settings.enforcing else {}),
        **(_EVICTING if settings.evict else {}),
        **(_HOLDING if "hold" in settings.enforcing else {}),
    }
    erased: dict[str, list[str]] = {}
    for ad in ads:
        if ad.get("mytype") != "Slot.Config" or ad.get("dynamicslot"):
            continue
        name = ad["name"].partition("@")[0]
        if any(attribute.lower() not in ad for attribute in _LISTED):
            erased.setdefault("STARTD_ATTRS", []).append(name)
        by_type = f"SLOT_TYPE_{ad.get('slottypeid')}_START"
        start = by_type if by_type in config.knobs else "START"
        if not settings.enforcing and start in config.unwrapped:  # no slot shows our part yet
            erased.setdefault(start, []).append(name)
        for knob, ours in needed.items():
            harmless = (None, 0) if knob.startswith(("MAX", "WANT_SUSPEND")) else (None,)
            if ad.get(knob.lower()) not in harmless and ours not in str(ad[knob.lower()]):
                by_type = f"SLOT_TYPE_{ad.get('slottypeid')}_{knob}"
                erased.setdefault(by_type if by_type in config.knobs else knob, []).append(name)

    level = PROBLEM if settings.enforcing else NOTE
    if "IOHOOKFRESH" not in config.knobs:
        fix = "reinstall our package, and let nothing purge its link in /etc/condor/config.d"
        text = "our policy file is not installed"
        yield Finding(level, "policy", text, fix if packaged else INSTALL)
        return
    for knob, names in erased.items():
        where = ", ".join(names[:3]) + (" and others" if names[3:] else "")
        text = f"{knob} of {where} lacks our part: {origin(config, knob)} erases it"
        fix = f"move that before 99-io-hook-policy.conf, or keep $({knob}) in it; then reconfig"
        # Without our attributes the jobs' totals are lost, whatever defences are on.
        yield Finding(PROBLEM if knob == "STARTD_ATTRS" else level, "policy", text, fix)
    if not erased:
        yield Finding(OK, "policy", "every slot has our policy")
