"""Print what the hook would have printed. Nothing is read from this machine but the sources."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator

from condor_io_hook.cli.run import emit, formatter
from condor_io_hook.condor.config import evaluated
from condor_io_hook.errors import BadInput
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.monitor import Monitor
from condor_io_hook.report import Report
from condor_io_hook.sample import Sample
from condor_io_hook.settings.knobs import Settings, complaints, parse_settings
from condor_io_hook.settings.site import Site
from condor_io_hook.store.recording import LiveRecording, Recording
from condor_io_hook.text import printable

_CONDITIONS = {"IO_HOOK_EXEMPT", "IO_HOOK_BACKGROUND"}
FIRST_ANSWER_S = 0.5


def _opened(path: str) -> str | Recording:
    if path != "-":
        return path if os.path.isdir(path) else Recording(path)
    if sys.stdin is None or sys.stdin.isatty():
        raise BadInput("- reads a recording from standard input: pipe one in")
    return LiveRecording(sys.stdin.buffer)


class Replay:
    """Recordings and copied trees, run through the model in order."""

    def __init__(self, sources: list[str], execute: str | None, knobs: list[tuple[str, str]]):
        self._execute = execute
        self._sources = list(map(_opened, sources))
        recorded = [source.knobs for source in self._sources if isinstance(source, Recording)]
        texts = {**(recorded[0] if recorded else {}), **dict(knobs)}
        unparsable: list[str] = []
        if any(c.unusable for c in complaints(texts)) or texts.keys() & _CONDITIONS:
            texts, unparsable = evaluated(texts)
        for complaint in complaints(texts, unparsable):
            if complaint.unusable and complaint.knob in dict(knobs):
                raise BadInput(f"--set {complaint.text}")
        self.settings: Settings = parse_settings(texts, unparsable)

    @property
    def bytes_read(self) -> int:
        return sum(s.bytes_read for s in self._sources if isinstance(s, Recording))

    def _samples(self) -> Iterator[tuple[str, Sample]]:
        sampler = Sampler(Site(self._execute) if self._execute else Site())
        for source in self._sources:
            if isinstance(source, str):
                yield source, sampler.tree(source)
                continue
            for sample in source.samples():
                yield source.path, self._chosen(source.path, sample)
            if source.cut_off:
                note = f"{source.path} is cut off: it was read up to its last whole sample"
                print(f"condor-io-hook: {printable(note)}", file=sys.stderr)

    def _chosen(self, path: str, sample: Sample) -> Sample:
        if self._execute is None:
            return sample
        storages = tuple(s for s in sample.storages if s.directory == self._execute)
        if not storages:
            recorded = ", ".join(storage.directory for storage in sample.storages)
            raise BadInput(f"{path} is a recording of {recorded}, not of {self._execute}")
        return sample._replace(storages=storages)

    def reports(self) -> Iterator[Report]:
        """Yield each report that has rates; a lone sample's if there is no other."""
        monitor, report, answered = Monitor(), None, False
        for source, sample in self._samples():
            last = monitor.last
            if last and not monitor.continues_with(sample):
                if sample.clock == last.clock:
                    continue  # no time has passed, so there is no rate
                if not _rebooted(last, sample):
                    raise BadInput(f"{source} is older than what came before it: keep the order")
                monitor = Monitor()
            report = monitor.step(sample, self.settings)
            # A simulator may wait for the answer to its first sample before it sends the second.
            live = [s.stream for s in self._sources if isinstance(s, LiveRecording)]
            if answered := report.has_rates or any(not s.more_within(FIRST_ANSWER_S) for s in live):
                yield report
        if report is None:
            raise BadInput("there is not one whole sample to replay")
        if not answered:
            yield report


def main(arguments: argparse.Namespace) -> int:
    replay = Replay(arguments.sources, arguments.execute, arguments.set)
    format_report = formatter(arguments.json, replay.settings)
    for report in replay.reports():
        emit(format_report(report))
    return 0


def _rebooted(last: Sample, sample: Sample) -> bool:
    if last.boot and sample.boot:
        return last.boot != sample.boot
    return last.time is None or sample.time is None or sample.time > last.time
