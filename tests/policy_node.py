"""A startd in miniature: the shipped policy and the real hook, evaluated by HTCondor's library."""

import functools
import json
import os
import subprocess
import sys
import tempfile

from condor_io_hook.admin.install.config_files import SHIPPED
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.publish.ads import AdWriter
from tests.loads import Machine, slot
from tests.startd import evaluate, untagged_ads

DUMP = """
import json
from condor_io_hook.condor.bindings import htcondor
print(json.dumps({name.upper(): str(htcondor.param.get(name)) for name in htcondor.param}))
"""
TAG = {"UsingLotsOfDiskIOPS": True}
POLICY = (
    "START",
    "PREEMPT",
    "WANT_SUSPEND",
    "MAXJOBRETIREMENTTIME",
    "WANT_HOLD",
    "WANT_HOLD_REASON",
)


@functools.cache
def effective(site=""):
    """Return the knobs as HTCondor expands them, with our policy file after the site's text."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(
            site, (SHIPPED / "99-io-hook-policy.conf").read_text(), sep="\n", file=file, flush=True
        )
        environment = {**os.environ, "CONDOR_CONFIG": file.name}
        return json.loads(subprocess.check_output([sys.executable, "-c", DUMP], env=environment))


def knobs_for(settings, site=""):
    """Return the knobs of a startd that has these settings' defences switched on."""
    on = set(settings.enforcing) - {"hold"}
    watch = "IO_HOOK_PROTECT = watch\n" if settings.protect == "watch" else ""
    return effective(
        watch + "".join(f"IO_HOOK_{defence} = true\n" for defence in sorted(on)) + site
    )


def policy_text(knobs):
    """Return the lines that the startd puts into every slot's ad from its configuration."""
    names = [*POLICY, *knobs["STARTD_ATTRS"].replace(",", " ").split()]
    known = (name for name in names if name.upper() in knobs)
    return "".join(f"{name} = {classad.ExprTree(knobs[name.upper()])!r}\n" for name in known)


def job(user="alice", **attributes):
    return classad.ClassAd({"User": f"{user}@node", "Owner": user, **attributes})


class Startd(Machine):
    """One partitionable slot."""

    def __init__(self, settings=None, site="", cores=16):
        settings = (settings or Settings())._replace(protect="watch")
        self.knobs = knobs_for(settings, site)
        self.cores, self.writer, self.policy = cores, None, policy_text(self.knobs)
        self.rollup = self.knobs["STARTD_PARTITIONABLE_SLOT_ATTRS"].split()
        super().__init__(settings)
        self.extra = {"cpus": {"1": cores}}

    def observe(self):
        values = super().observe()
        self.writer = self.writer or AdWriter(self.settings)
        self.output = self.writer.format(self.report)
        self.published = untagged_ads(self.output)[-1][0]
        return values

    def ad(self, **attributes):
        ad = classad.parseOne(f"{self.policy}{self.published}\n")
        ad.update({"MyCurrentTime": self.now, "State": "Unclaimed", "Activity": "Idle"})
        ad["TotalCpus"] = self.cores
        ad.update({"EnteredCurrentState": 1, "EnteredCurrentActivity": 2, **attributes})
        return ad

    def child(self, name):
        claim = self.claims[name]
        return self.ad(
            Name=name, DynamicSlot=True, State="Claimed", JobStart=claim.started,
            RemoteUser=claim.user, DSlotId=int(name[6:].partition("@")[0]),
            EnteredCurrentState=claim.claimed, **(TAG if claim.tagged else {}),
        )  # fmt: skip

    def parent(self):
        """Older children are left out of the rollup, to save time: they add 0."""
        children = [self.child(n) for n, c in self.claims.items() if self.now - c.started < 10]
        lists = {f"Child{name}": [child.eval(name) for child in children] for name in self.rollup}
        return self.ad(Name="slot1@node", PartitionableSlot=True, **lists)

    def claim(self, wanted, most=10**6):
        """Start such jobs for as long as START allows; return their slots' numbers."""
        started, parent = [], None
        for number in range(1, self.cores + 1):
            if slot(number) in self.jobs:
                continue
            parent = parent or self.parent()
            if len(started) >= most or evaluate("START", parent, wanted) is not True:
                break
            self.start(number, wanted["User"], tagged=wanted.get("UsingLotsOfDiskIOPS") is True)
            started.append(number)
            child = self.child(slot(number))
            for name in self.rollup:
                parent[f"Child{name}"] = [*parent[f"Child{name}"], child.eval(name)]
        return started
