"""Where each module and public name of earlier releases is, so that programs still import it."""

from __future__ import annotations

import collections
import importlib
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

PACKAGE = __name__.partition(".")[0]

# An old module, and where to look for its names. A word Old=New renames one; Class.old=new renames
# a field. What has no successor is made by _retired.
MOVED = {
    "model": "", "output": "",
    "model.admission": "policy.admission policy.counts Limits=Counts policy.defences "
                       "Admission=Defences",
    "model.as_typed": "settings.parsers",
    "model.attributes": "publish.attributes",
    "model.averages": "measure.averages",
    "model.census": "policy.job_loads policy.load_bar policy.counts Census=RunningJobs Entry=Job "
                    "heavy_work=heavy_from_now EVIDENCE_S=LATELY_S USER_MEMORY_S=LATELY_S",
    "model.defences": "policy.defences",
    "model.directory": "monitor measure.storage",
    "model.disk_load": "verdict.disk verdict.learning OVERLOAD_STRETCH=OVERLOAD_SLOWDOWN",
    "model.eviction": "policy.eviction",
    "model.jobs": "measure.jobs",
    "model.ledger": "measure.job_counters Ledger=JobCounters Meter=CgroupCounters",
    "model.load": "measure.storage Load=StorageLoad",
    "model.monitor": "monitor",
    "model.pool": "views.pool_summary",
    "model.rates": "measure.rates measure.host work=weighted_iops",
    "model.report": "report publish.attributes measure.storage",
    "model.sample": "sample",
    "model.settings": "settings.knobs",
    "model.site": "settings.site",
    "model.spotlight": "verdict.top_jobs Spotlight=TopJobs STANDS_OUT_WORK=STANDS_OUT_IOPS",
    "model.states": "verdict.states",
    "model.timeline": "views.timeline views.course",
    "model.verdict": "verdict.storage verdict.blame",
    "output.ads": "publish.ads",
    "output.charts": "views.charts",
    "output.ganglia": "",
    "output.journal": "publish.log_lines Journal=ChangeLog",
    "output.json_lines": "publish.json_lines",
    "output.limits": "publish.limits",
    "output.metrics": "publish.metrics",
    "output.page": "views.page",
    "output.pool_view": "views.pool_tables",
    "output.prompt": "publish.collector_updates PromptUpdates=CollectorUpdates",
    "output.reference": "",
    "output.terminal": "views.terminal",
    "output.text": "text",
    "output.top_view": "views.top",
    "condor.config_files": "install.config_files condor.config",
    "condor.policy": "",
    "condor.units": "install.units PATTERNS=GOVERNORS",
    "governor.cleanup": "store.governor_files",
    "store.governor_status": "store.governor_files",
    "verdict.best_latency": "verdict.learning sample",
    "verdict.curve": "views.curve verdict.learning",
    "verdict.heavy_jobs": "policy.job_loads JobKinds=RunningJobs Judged=Job",
    "verdict.load_bar": "policy.load_bar",
    "verdict.users": "policy.expectations Users=Expectations Belief=Expectation",
    "policy.user_lists": "policy.counts",
    "verdict.response": "verdict.learning verdict.disk Response=Learner",
    # These modules are still there, and have lost a name or renamed a field.
    "cli.run": "",
    "condor.collector": "views.pool_summary",
    "condor.config": "kernel.accounts",
    "condor.config_reader": "",
    "governor.fixed": "",
    "governor.writer": "",
    "install.config_files": "",
    "views.timeline": "views.course",
    "install.units": "install.units PATTERNS=GOVERNORS",
    "store.codec": "Reader=Converter store.codec",
    "policy.admission": "policy.counts policy.job_loads Limits=Counts",
    "monitor": "Monitor.spotlight=top_jobs",
    "sample": "Storage.lasting=permanent",
}  # fmt: skip


def _now(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"{PACKAGE}.{module}"), name)


def _parts_of_policy(text: str) -> dict[str, Any]:
    """Take the shipped file apart. HEAD is all that comes before the first wrapped knob.

    WRAPS has each knob's wrapping, and what stands in for the site's value where there is none.
    """
    wrapped = r"^ *(\w+) = (\$\(IOHookBefore.*)\$\(\1(?::(\w+))?\)(.*)$"
    lines = list(re.finditer(wrapped, text, re.M))
    htcondors_own = {"WANT_SUSPEND": "false", "MAXJOBRETIREMENTTIME": "0"}
    return {
        "HEAD": text[: lines[0].start()],
        "WRAPS": {
            knob: (f"{before}{{}}{after}", default or htcondors_own[knob])
            for knob, before, default, after in (line.groups() for line in lines)
            if not (knob.startswith("SLOT_TYPE_") or knob.endswith("_VANILLA"))
        },
        "SLOT_TYPES": max(map(int, re.findall(r"^ *SLOT_TYPE_(\d+)_START = ", text, re.M))),
        "HOLD_SUBCODE": int(
            re.findall(r"^IOHookBeforeWantHoldSubcode_1 = \D+(\d+)", text, re.M)[0]
        ),
    }


def _retired(module: str) -> dict[str, Any]:
    """Names without a successor. The generators are in tools/, and what they make is shipped."""

    def shipped(folder: str, name: str) -> Callable[[], str]:
        return lambda: str((_now(f"install.config_files.{folder}") / name).read_text())

    if module == "condor.policy":
        text = shipped("SHIPPED", "99-io-hook-policy.conf")
        return {"text": text, **_parts_of_policy(text())}
    if module == "output.reference":
        page = shipped("SHARE", "reference.rst")
        before_sections = re.split(r"\n(?=.+\n-+\n)", page())[0]
        return {"page": page, "INTRODUCTION": before_sections}
    if module in ("condor.config_files", "install.config_files"):
        every = _now("install.config_files.config_directories")
        return {"config_directory": lambda given: every(given)[-1]}
    if module in ("model.pool", "condor.collector"):
        names, only = _now("views.pool_summary.ATTRIBUTES"), _now("views.pool_summary.CONSTRAINT")
        slot = collections.namedtuple("Slot", names, defaults=["undefined"] * (len(names) - 1))  # type: ignore[misc]

        class Query:
            def __init__(self, pool: str | None) -> None:
                self._query = _now("condor.collector.SlotQuery")(pool, only, names)

            def slots(self) -> list[Any]:
                return list(map(slot._make, self._query.slots()))

        return {"Slot": slot, "Query": Query}
    tables: dict[str, dict[str, Any]] = {
        "cli.run": {"CONFIRM_EVERY": 12},
        "condor.config_reader": {
            "unparsable": lambda knobs: _now("condor.evaluator.evaluate_knobs")(knobs)[1]},
        "governor.writer": {"Writer": lambda path: _now("governor.writer.CgroupWriter")(
            _now("store.governor_files.UndoFile")(path))},
        "governor.fixed": {"EXACT_ENOUGH_IOPS": 1000},
        "model.admission": {
            "IN_USE_PERCENT": 10, "IDLE_BELOW_PERCENT": 75, "FULL_PERCENT": 90, "USE_MEMORY_S": 600,
            "SETTLE_S": 20, "FIRST_WAVE": 2, "WAVE_GROWTH": 6,
            "headroom": lambda disk: _now("policy.admission.TARGET_SLOWDOWN")
            / disk.recent.likely_slowdown},
        "model.census": {
            "UNTRIED": "untried", "SUSPECT": "suspect", "LIGHT": "light", "HEAVY": "heavy",
            "STAYING_MARGIN": 0.5, "SUSPECT_TRIALS": 2,
            "Count": collections.namedtuple("Count", "heavy suspects untried strangers")},
        "model.disk_load": {"BASELINE_REQUESTS": 2000, "SLOW_WEIGHT": 0.25},
        "model.report": {"by_window": lambda series: {
            f"{name}{w}": m for name in series for w, m in zip((1, 5, 15), series[name])}},
        "output.ganglia": {"text": shipped("SHARE", "io-hook.ganglia")},
    }  # fmt: skip
    return tables.get(module, {})


def _rename_field(kind: Any, old: str, new: str) -> None:
    def accepting_old(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *a, **named: method(*a, **{new if n == old else n: named[n] for n in named})

    setattr(kind, old, property(lambda self: getattr(self, new)))
    if issubclass(kind, tuple):
        kind.__new__, kind._replace = map(accepting_old, (kind.__new__, kind._replace))  # type: ignore[attr-defined,method-assign,unused-ignore]


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        old = self.name.removeprefix(f"{PACKAGE}.")
        homes = [word for word in MOVED[old].split() if "=" not in word]
        renamed = dict(word.split("=") for word in MOVED[old].split() if "=" in word)
        for kind, _, field in (name.partition(".") for name in renamed if "." in name):
            _rename_field(getattr(module, kind), field, renamed[f"{kind}.{field}"])

        def find(name: str) -> Any:
            if not name.startswith("__"):
                if name in (retired := _retired(old)):
                    return retired[name]
                for home in (importlib.import_module(f"{PACKAGE}.{home}") for home in homes):
                    if renamed.get(name, name) in vars(home):
                        return vars(home)[renamed.get(name, name)]
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        old = name.removeprefix(f"{PACKAGE}.")
        if old == name or old not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin):  # an upgrade can leave an old folder with its __pycache__
            spec = ModuleSpec(name, None, is_package="." not in old)
        spec.loader = _Loader(name, spec.origin or "")
        return spec


def keep_importable() -> None:
    sys.meta_path.insert(0, _Finder())
