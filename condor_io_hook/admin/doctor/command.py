"""Run every check, and print the findings."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import textwrap
from collections.abc import Iterator

from condor_io_hook.admin.doctor import (
    cpu,
    defences,
    disks,
    docker,
    hook,
    kernel,
    learner,
    policy,
    roles,
    shared,
)
from condor_io_hook.admin.doctor.finding import PROBLEM, Finding
from condor_io_hook.admin.hooks_state import hooks_monitor
from condor_io_hook.admin.install.config_files import from_package, role_files
from condor_io_hook.admin.outsiders import Outsiders
from condor_io_hook.common.beats import beats, hold_stop_signals
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.streams import say
from condor_io_hook.common.text import printable
from condor_io_hook.condor.startd import ask_startd
from condor_io_hook.hook import Monitor
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.read.slot_work import DOCKER

MEASURE_S = 2.0


def examine(node: LiveNode, execute_given: bool = False) -> Iterator[Finding]:
    if roles.runs_no_jobs(node.config) and not execute_given:
        yield roles.without_startd(node.config)
    else:
        yield from _execution_point(node)
    for role, check in ("schedd", roles.schedd), ("manager", roles.manager):
        files = role_files(node.config, role)
        yield from check(node.config, bool(files))
        yield from roles.outdated(role, files)
    if roles.has_schedd(node.config):
        yield from learner.findings(node.config)


def _execution_point(node: LiveNode) -> Iterator[Finding]:
    outsiders, now = Outsiders(), Monitor()
    # Our own start-up work comes first, to keep it out of the measurement.
    outsiders.heaviest(node.cgroups_of_jobs(node.sample()), 0)
    for _ in itertools.islice(beats(MEASURE_S, MEASURE_S), 2):
        sample = node.sample()
        report = now.step(sample, node.settings)
    heaviest = outsiders.heaviest(node.cgroups_of_jobs(sample), 20)
    # The hook's longer view is the better one for the disk; this moment's for the CPU.
    hooks = hooks_monitor(node, sample)
    has_state = hooks.last is not None
    hooks_sample = hooks.last
    longer = hooks.step(sample, node.settings) if has_state else report
    for directory in longer.directories:
        yield from kernel.device(directory)
        yield from disks.knowledge(directory, sample.measured)
    yield from shared.findings(longer.shared)
    # What the hook says of Docker has a finding of its own.
    readings = [p for p in hooks_sample.problems if p.topic != DOCKER] if hooks_sample else []
    readings += (file.trouble for file in node.device_files if file.trouble)
    yield from hook.own_readings(dict.fromkeys(readings))
    yield from docker.containers(node.config, [hooks_sample or sample, sample])

    slots, snapshot, absent = [], [], None
    try:
        slots = ask_startd(node.config, hook.SLOT_ATTRIBUTES)
        snapshot = ask_startd(node.config, policy.ATTRIBUTES, "-snapshot")
    except Problem as error:
        absent = hook.unreachable(node.config, error)
    running = [s for s in slots if type(s.get("jobstart")) is int and not s.get("isdataslot")]
    starts = [slot["jobstart"] for slot in running]
    yield from kernel.cgroups(sample, node.site, node.sampler.cgroups.version, starts)
    yield from kernel.pressure(sample)
    acting: list[Finding] = []  # on which the defences rest
    if not node.config.configured:
        fix = "install HTCondor, or set CONDOR_CONFIG"
        yield Finding(PROBLEM, "config", "HTCondor has no configuration here", fix)
    else:
        yield from hook.configuration(node.config, from_package())
        acting += [absent] if absent else hook.publishing(node.config, slots, has_state)
        if snapshot and not sample.paused_until:
            acting += policy.slots(node.config, node.settings, snapshot, from_package())
        yield from acting
        yield from hook.updates(node.config, node.settings)
        yield from policy.misread(node.config, node.settings)
    unit = "condor-io-governor" + (f"@{name}" if (name := node.config.local_name) else "")
    broken = any(finding.level == PROBLEM for finding in acting)
    yield from defences.summary(node.settings, sample, unit, broken)
    yield from defences.limits(sample.governed, unit)
    busiest = sorted(heaviest, key=lambda process: -process.cpus)[:3]
    yield from cpu.missing_cpu(report, busiest, os.cpu_count() or 1)


def main(arguments: argparse.Namespace) -> int:
    hold_stop_signals()
    findings = list(examine(LiveNode(arguments), bool(arguments.execute)))
    if arguments.json:
        keys = "Level", "Topic", "Text", "Fix"
        say(json.dumps({"Findings": [dict(zip(keys, finding)) for finding in findings]}))
    else:
        for level, topic, text, fix in findings:
            say(_wrapped(f"{level.upper() if level == PROBLEM else level:8}{topic:11}", text))
            if fix:
                say(_wrapped(" " * 14 + "Fix: ", fix))
    return int(any(finding.level == PROBLEM for finding in findings))


def _wrapped(head: str, text: str) -> str:
    return textwrap.fill(
        printable(text), 80, initial_indent=head, subsequent_indent=" " * len(head),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
