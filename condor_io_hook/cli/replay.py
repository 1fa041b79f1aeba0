"""Print what the hook would have printed. Nothing is read from this machine but the sources."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from condor_io_hook.cli.run import emit, formatter
from condor_io_hook.errors import BadInput
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.model.monitor import Monitor
from condor_io_hook.model.sample import Sample
from condor_io_hook.model.settings import Settings
from condor_io_hook.model.site import Site


def _samples(sources: list[str], execute: str | None) -> Iterator[tuple[str, Sample]]:
    sampler = Sampler(Site(execute) if execute else Site())
    for source in sources:
        if not os.path.exists(source):
            raise BadInput(f"{source} does not exist")
    for source in sources:
        yield source, sampler.tree(source)


def main(arguments: argparse.Namespace) -> int:
    settings = Settings()
    format_report = formatter(arguments.json, settings)
    monitor, report = Monitor(), None
    for source, sample in _samples(arguments.sources, arguments.execute):
        last = monitor.last
        if last and not monitor.continues_with(sample):
            if sample.clock == last.clock:
                continue  # no time has passed, so there is no rate
            if not _rebooted(last, sample):
                raise BadInput(f"{source} is older than the source before it: give them in order")
            monitor = Monitor()
        report = monitor.step(sample, settings)
        if report.has_rates:
            emit(format_report(report))
    if report and not report.has_rates:
        emit(format_report(report))
    return 0


def _rebooted(last: Sample, sample: Sample) -> bool:
    if last.boot and sample.boot:
        return last.boot != sample.boot
    return last.time is None or sample.time is None or sample.time > last.time
