"""Find how fast the disks behind the execute directories read, and leave that for the hook."""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from condor_io_hook.admin.measure import stack
from condor_io_hook.admin.measure.course import Result
from condor_io_hook.common.atomic import let_everyone_read
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.common.streams import say
from condor_io_hook.common.text import printable, short
from condor_io_hook.condor.config import Config, read_config, site_of
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Known, Layer, Measured, Storage
from condor_io_hook.node.store import measured
from condor_io_hook.node.store.devices import merged
from condor_io_hook.node.store.learned import LearnedFile, learned_path

# Seconds from our start. Python's own start and end must also fit in the 15 that we promise.
CONFIG_BY_S, FILES_BY_S, READING_BY_S, STORING_BY_S = 10.0, 10.5, 11.5, 13.2

MEASURED, UNKNOWN, KNOWN, ACCEPTED = "measured", "unknown", "known", "accepted"
NO_IDENTITY = "it has no WWID, serial number or UUID by which it could be known again"
FIGURES = {  # of Measured: its key in JSON, and its name for people
    "read_ms": ("ReadLatency", "one read of 4 KiB"),
    "iops": ("IOPS", "most reads of 4 KiB"),
    "large_read_ms": ("LargeReadLatency", "one read of 1 MiB"),
    "bandwidth": ("Bandwidth", "most bandwidth"),
}


class Outcome(NamedTuple):
    layer: Layer
    label: str
    status: str
    result: Result = Result({}, {})


def _storages(config: Config, execute: str | None) -> tuple[Storage, ...]:
    sampler = Sampler(site_of(config, execute)._replace(reads_nfs=False))
    if execute and (refusal := sampler.missing_directory()):
        raise BadInput(f"--execute {refusal}")
    return sampler.live(detailed=()).storages


def _known_already(config: Config, stored: dict[str, Measured], deadline: float) -> set[str]:
    learned = LearnedFile(learned_path(config))
    learned.collect(deadline - time.monotonic())
    return {
        identity
        for identity in (*stored, *learned.devices)
        if stored.get(identity, Measured(0)).read_ms
        or learned.devices.get(identity, Known()).small_read
    }


def _outcomes(
    storages: tuple[Storage, ...], known: set[str], accept: bool, deadline: float
) -> Iterator[Outcome]:
    layers = {layer.name: (layer, s.label(layer.name)) for s in storages for layer in s.layers}
    disks = [layer for layer, _ in layers.values() if not layer.below]
    wanted = {disk.name for disk in disks if disk.identity and disk.identity not in known}
    results = {} if accept else stack.measure(storages, wanted, Blocks("", {}), deadline)
    for name, (layer, label) in layers.items():
        if name in results:
            status = MEASURED if results[name].figures else UNKNOWN
            yield Outcome(layer, label, status, results[name])
        elif accept and layer.identity:
            yield Outcome(layer, label, ACCEPTED)
        elif not layer.below and layer.identity:
            yield Outcome(layer, label, KNOWN)
        elif not layer.below:
            yield Outcome(layer, label, UNKNOWN, Result.nothing(NO_IDENTITY))


def _as_json(outcome: Outcome) -> dict[str, object]:
    figures, unknown, _ = outcome.result
    return {
        "Device": outcome.layer.name,
        "Model": outcome.layer.model or None,
        "Status": outcome.status,
        **{key: figures.get(figure) for figure, (key, _) in FIGURES.items()},
        "WhyUnknown": {FIGURES[figure][0]: why for figure, why in unknown.items()},
    }


def _as_lines(outcome: Outcome) -> Iterator[str]:
    layer, label, status, (figures, unknown, _) = outcome
    name = f"{label} ({layer.model})" if layer.model else label
    if status == MEASURED:
        yield f"{name}:"
        for figure, (_, words) in FIGURES.items():
            if figure in unknown:
                value = f"unknown: {unknown[figure]}"
            elif figure.endswith("_ms"):
                value = f"{figures[figure]:g} ms"
            else:
                value = short(figures[figure], "B/s" if figure == "bandwidth" else "IOPS")
            yield f"  {words:21}{value}"
    elif status == UNKNOWN:
        yield f"{name} was not measured: {unknown['read_ms']}"
    elif status == KNOWN:
        yield f"{name} is known already"
    else:
        yield f"{name} is accepted as it is now"


def _rounded(outcome: Outcome) -> Outcome:
    figures = {name: float(f"{value:.3g}") for name, value in outcome.result.figures.items()}
    return outcome._replace(result=outcome.result._replace(figures=figures))


def main(arguments: argparse.Namespace) -> int:
    began = arguments.began
    if os.geteuid() != 0:  # guard
        raise Problem("only root can read a whole disk, or say what is normal for it")
    let_everyone_read()
    with measured.only_writer():
        stored = measured.MeasuredFile()
        config = Config({}, False, arguments.local_name, None, None, [])
        if arguments.if_unknown or not arguments.execute:
            left_s = max(0.1, round(began + CONFIG_BY_S - time.monotonic(), 1))
            config = read_config(arguments.local_name, left_s)
        storages = _storages(config, arguments.execute)
        if not stored.collect(began + FILES_BY_S - time.monotonic()):  # guard
            raise Problem(f"the disk of {measured.PATH} does not answer")
        known = set()
        if arguments.if_unknown:
            known = _known_already(config, stored.devices, began + FILES_BY_S)
        outcomes = list(
            map(_rounded, _outcomes(storages, known, arguments.accept, began + READING_BY_S))
        )
        problems = [s.problem or f"{s.directory} {s.fault}" for s in storages if not s.disks]
        found = {
            outcome.layer.identity: Measured(int(time.time()), **outcome.result.figures)
            for outcome in outcomes
            if outcome.status in (MEASURED, ACCEPTED)
        }
        if found:
            problems += stored.store(merged(found, stored.devices), began + STORING_BY_S)
    if arguments.json:
        say(json.dumps({"Devices": list(map(_as_json, outcomes)), "Problems": problems}))
    else:
        lines = (line for outcome in outcomes for line in _as_lines(outcome))
        say("\n".join(map(printable, (*lines, *problems))))
    return int(bool(problems) or any(outcome.status == UNKNOWN for outcome in outcomes))
