"""The shipped policy in a startd's slot ads, evaluated by HTCondor's library."""

import functools
import re
from typing import NamedTuple

from condor_io_hook.condor.bindings import classad
from tests.policy_node import knobs_for, policy_text

ALWAYS_ROLLED_UP = "Name", "State", "Activity", "EnteredCurrentState", "RemoteUser", "Cpus"
expression = functools.cache(classad.ExprTree)


class View(NamedTuple):
    """A node at one moment. The collector keeps an old one."""

    time: int
    lines: dict  # that the hook has printed
    free_cores: int
    children: tuple  # each dynamic slot's own attributes


class ReusedAd:
    """One ad that stands for many in turn. To parse or copy one takes as long as 20 evaluations."""

    def __init__(self, policy):
        self._ad, self._lines, self._attributes = classad.parseOne(policy), {}, {}

    def showing(self, lines, attributes):
        ad, before = self._ad, self._attributes
        if lines is not self._lines:
            changed = [line for name, line in lines.items() if self._lines.get(name) != line]
            if changed:
                ad.update(classad.parseOne("\n".join(changed) + "\n"))
            for name in self._lines.keys() - lines.keys():
                del ad[name]
        for name in before.keys() - attributes.keys():
            del ad[name]
        for name, value in attributes.items():
            if name not in before or before[name] is not value:
                ad[name] = value
        self._lines, self._attributes = lines, attributes
        return ad


def names_behind(names, policy):
    """Return these names in lower case, with all that the policy leads to from them."""
    texts = dict(line.split(" = ", 1) for line in policy.lower().splitlines())
    found, new = set(), {name.lower() for name in names}
    while new:
        found |= new
        new = {word for name in new for word in re.findall(r"\w+", texts.get(name, ""))} - found
    return found


class Policy:
    """An ad that this returns is good until the next call."""

    def __init__(self, settings, cores, site=""):
        knobs = knobs_for(settings, site)
        text = policy_text(knobs)
        self.cores, self._parent, self._child = cores, ReusedAd(text), ReusedAd(text)
        self.job_attributes = knobs["STARTD_JOB_ATTRS"].replace(",", " ").split()
        self._rollup = [
            *knobs["STARTD_PARTITIONABLE_SLOT_ATTRS"].replace(",", " ").split(),
            *(name for name in ALWAYS_ROLLED_UP if f"child{name}".lower() in text.lower()),
        ]
        self._rows_count_slots = "totalslots" in names_behind(self._rollup, text)
        self._view, self._lists = None, {}
        self._rows_of, self._rows = None, {}

    def _common(self, time, children):
        return {
            "MyCurrentTime": time,
            "SlotID": 1,
            "TotalCpus": self.cores,
            "TotalSlots": 1 + children,
        }

    def child(self, lines, time, children, attributes):
        """Return the ad of a dynamic slot, on a node that has so many."""
        return self._child.showing(lines, {**self._common(time, children), **attributes})

    def parent(self, view):
        """Return the ad of the partitionable slot."""
        if view is not self._view:
            self._view, self._lists = view, self._rolled_up(view)
        attributes = {
            **self._common(view.time, len(view.children)),
            "Name": "slot1@node",
            "PartitionableSlot": True,
            "State": "Unclaimed",
            "Activity": "Idle",
            "Cpus": view.free_cores,
            "TotalSlotCpus": self.cores,
            "NumDynamicSlots": len(view.children),
            **self._lists,
        }
        return self._parent.showing(view.lines, attributes)

    def _rolled_up(self, view):
        """While a node fills, the rows of its older children are evaluated only once."""
        inputs = view.time, view.lines, self._rows_count_slots and len(view.children)
        if self._rows_of != inputs:
            self._rows_of, self._rows = inputs, {}
        rows = []
        for attributes in view.children:
            if id(attributes) not in self._rows:
                ad = self.child(view.lines, view.time, len(view.children), attributes)
                row = [ad.eval(n) if n in ad else classad.Value.Undefined for n in self._rollup]
                self._rows[id(attributes)] = row, attributes  # which keeps the id in use
            rows.append(self._rows[id(attributes)][0])
        return {f"Child{name}": [row[at] for row in rows] for at, name in enumerate(self._rollup)}


def holds(name, slot_ad, job_ad):
    return expression(name).eval(slot_ad, job_ad) is True
