"""Find how fast the disks behind the execute directories read, and leave that for the hook."""

from __future__ import annotations

import argparse
import json
import os
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from condor_io_hook.admin.measure import readers
from condor_io_hook.admin.measure.course import Result
from condor_io_hook.common.atomic import let_everyone_read
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.common.streams import say
from condor_io_hook.common.text import printable, short
from condor_io_hook.condor.config import Config, read_config, site_of
from condor_io_hook.condor.knobs import parse_settings
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Layer, Measured, Storage
from condor_io_hook.node.store import measured
from condor_io_hook.node.store.devices import merged

FILE_S = 10.0  # for the disk under our file, and for its process to start on a loaded node
MEASURED, UNKNOWN, KNOWN, ACCEPTED = "measured", "unknown", "known", "accepted"
NO_IDENTITY = "it has no WWID, serial number or UUID by which it could be known again"
FIGURES = {  # of Measured: its key in JSON, its name for people, and its unit
    "read_ms": ("ReadLatency", "one read of 4 KiB", "ms"),
    "iops": ("IOPS", "most reads of 4 KiB", "IOPS"),
    "large_read_ms": ("LargeReadLatency", "one read of 1 MiB", "ms"),
    "bandwidth": ("Bandwidth", "most bandwidth", "B/s"),
}


class Outcome(NamedTuple):
    layer: Layer
    status: str
    result: Result = Result({}, {})

    def as_json(self) -> dict[str, object]:
        figures, unknown = self.result
        return {
            "Device": self.layer.name,
            "Model": self.layer.model or None,
            "Status": self.status,
            **{key: figures.get(figure) for figure, (key, *_) in FIGURES.items()},
            "WhyUnknown": {FIGURES[figure][0]: why for figure, why in unknown.items()},
        }

    def as_lines(self) -> Iterator[str]:
        """A disk that is known has none, as the timer asks again every few minutes."""
        layer, status, (figures, unknown) = self
        name = f"{layer.name} ({layer.model})" if layer.model else layer.name
        if status == UNKNOWN:
            yield f"{name} was not measured: {unknown['read_ms']}"
        elif status == ACCEPTED:
            yield f"{name} is accepted as it is now"
        elif status == MEASURED:
            yield f"{name}:"
            for figure, (_, words, unit) in FIGURES.items():
                if (value := figures.get(figure)) is None:
                    yield f"  {words:21}unknown: {unknown[figure]}"
                else:
                    yield f"  {words:21}{f'{value:g} ms' if unit == 'ms' else short(value, unit)}"


def _storages(arguments: argparse.Namespace) -> tuple[Storage, ...]:
    """Where nobody has asked for it, it leaves alone a machine that runs no jobs."""
    config = Config({}, False, arguments.local_name, None, None, [])
    if not arguments.execute:
        config = read_config(arguments.local_name)
        has_startd = config.local_name or re.search(
            "(?i)STARTD", config.knobs.get("DAEMON_LIST", "")
        )
        is_wanted = parse_settings(config.knobs).measure and (has_startd or config.startd_pid)
        if arguments.if_unknown and not is_wanted:  # guard
            return ()
    sampler = Sampler(site_of(config, arguments.execute)._replace(reads_nfs=False))
    if arguments.execute and (refusal := sampler.missing_directory()):
        raise BadInput(f"--execute {refusal}")
    return sampler.live(detailed=()).storages


def _outcomes(layers: list[Layer], known: set[str], accept: bool) -> Iterator[Outcome]:
    if accept:
        yield from (Outcome(layer, ACCEPTED) for layer in layers if layer.identity)
        return
    disks = [layer for layer in layers if not layer.below]
    wanted = [disk for disk in disks if disk.identity and disk.identity not in known]
    results = readers.measure(wanted, layers, Blocks("", {}))
    for disk in disks:
        figures, unknown = results.get(disk.name) or Result.nothing(NO_IDENTITY)
        rounded = Result({name: float(f"{value:.3g}") for name, value in figures.items()}, unknown)
        if disk.identity in known:
            yield Outcome(disk, KNOWN)
        else:
            yield Outcome(disk, MEASURED if figures else UNKNOWN, rounded)


def main(arguments: argparse.Namespace) -> int:
    if os.geteuid() != 0:  # guard
        raise Problem("only root can read a whole disk, or say what is normal for it")
    let_everyone_read()
    storages = _storages(arguments)
    layers = {layer.name: layer for storage in storages for layer in storage.layers}
    problems = [s.problem or f"{s.directory} {s.fault}" for s in storages if not s.disks]
    with measured.only_writer():
        stored = measured.MeasuredFile()
        if not stored.collect(FILE_S):  # guard
            raise Problem(f"nothing was measured: {measured.PATH} was not read within {FILE_S:g} s")
        known = {
            key for key, each in stored.devices.items() if each.read_ms and arguments.if_unknown
        }
        outcomes = list(_outcomes(list(layers.values()), known, arguments.accept))
        found = {
            outcome.layer.identity: Measured(int(time.time()), **outcome.result.figures)
            for outcome in outcomes
            if outcome.status in (MEASURED, ACCEPTED)
        }
        if found:
            problems += stored.store(merged(found, stored.devices), time.monotonic() + FILE_S)
    if arguments.json:
        say(json.dumps({"Devices": [each.as_json() for each in outcomes], "Problems": problems}))
    elif lines := [*(line for outcome in outcomes for line in outcome.as_lines()), *problems]:
        say("\n".join(map(printable, lines)))
    return int(bool(problems) or any(outcome.status == UNKNOWN for outcome in outcomes))
