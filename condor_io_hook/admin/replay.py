"""Print what the hook would have printed. Nothing is measured on this machine."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import functools
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.span import JUST_BEFORE_S, Span, span_in_recording, span_of
from condor_io_hook.common.streams import emit
from condor_io_hook.common.text import local, printable
from condor_io_hook.condor.config import evaluated, read_config
from condor_io_hook.condor.knobs import Settings, complaints, parse_settings
from condor_io_hook.condor.site import Site
from condor_io_hook.hook import Monitor
from condor_io_hook.node.loop import formatter
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.report import Report
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store.flight_recorder import recorder_directory
from condor_io_hook.node.store.recording import Recording
from condor_io_hook.node.store.segments import SEGMENT_S, listed

_CONDITIONS = {"IO_HOOK_EXEMPT": "exempt", "IO_HOOK_BACKGROUND": "background"}
FIRST_ANSWER_S = 0.5


def _note(text: object) -> None:
    print(f"condor-io-hook: {printable(str(text))}", file=sys.stderr)


def _opened(path: str) -> str | Recording:
    if path != "-":
        return path if os.path.isdir(path) else Recording(path)
    if sys.stdin is None or sys.stdin.isatty():
        raise BadInput("- reads a recording from standard input: pipe one in")
    return Recording("standard input", sys.stdin.buffer)


def _span(arguments: argparse.Namespace, recordings: list[Recording]) -> Span:
    """A time without a day or a year takes them from the recordings, if there are any."""
    since, until = arguments.since, arguments.until
    times = (each for recording in recordings for each in recording.times())
    whole = all(end is None or isinstance(end, float) for end in (since, until))
    if whole or (first := next(times, None)) is None:
        return span_of(since, until, time.time())
    piped = any(recording.pipe for recording in recordings)
    span = span_in_recording(since, until, first, None if piped else times)
    if piped and isinstance(since, datetime.time) and span.since < first - JUST_BEFORE_S:
        _note(f"the span is taken to be {span}: give the date if you mean a later day")
    return span


def _flight_files(local_name: str, span: Span) -> list[str]:
    config = read_config(local_name)
    directory = recorder_directory(config, parse_settings(config.knobs))
    if not (segments := listed(directory) if os.path.exists(directory) else []):
        raise BadInput(f"nothing is recorded in {directory}: set IO_HOOK_RECORD, or name a file")
    if not (
        chosen := [s.path for s in segments if span.since - SEGMENT_S < s.begins <= span.until]
    ):
        raise BadInput(f"there is no sample {span}: the oldest is of {local(segments[0].begins)}")
    return chosen


class Replay:
    """Recordings and copied trees, run through the model in order."""

    def __init__(self, paths: list[str], arguments: argparse.Namespace) -> None:
        """Without paths, take the flight recorder's files. The hook writes and deletes those."""
        self._execute, self._knobs = arguments.execute, dict(arguments.set)
        self._by_knobs: dict[str, Settings] = {}
        self._sources, self._is_flight = list(map(_opened, paths)), not paths
        self.span = _span(arguments, self.recordings)
        if self.span.since >= self.span.until:
            raise BadInput(f"--until must be later than --since, and this is {self.span}")
        for path in () if paths else _flight_files(arguments.local_name, self.span):
            with self._reading():
                self._sources.append(Recording(path))
        self.settings = self._settings(self.recordings[0].knobs if self.recordings else {})
        self._answers = self._answers_for_all_jobs() if self.recordings else {}

    @property
    def recordings(self) -> list[Recording]:
        return [source for source in self._sources if isinstance(source, Recording)]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (BadInput, OSError) as error:
            if not self._is_flight:
                raise
            _note(error)

    def _settings(self, recorded: dict[str, str]) -> Settings:
        if str(recorded) in self._by_knobs:
            return self._by_knobs[str(recorded)]
        texts = {**recorded, **self._knobs}
        unparsable: list[str] = []
        if any(c.unusable for c in complaints(texts)) or texts.keys() & _CONDITIONS:
            texts, unparsable = evaluated(texts)
        for complaint in complaints(texts, unparsable):
            if complaint.unusable and complaint.knob in self._knobs:
                raise BadInput(f"--set {complaint.text}")
        return self._by_knobs.setdefault(str(recorded), parse_settings(texts, unparsable))

    def _answers_for_all_jobs(self) -> dict[str, Any]:
        """A recording has neither the jobs' ads, nor the paths that were not watched."""
        if "IO_HOOK_WATCH" in self._knobs:
            raise BadInput("--set IO_HOOK_WATCH is for copied trees: a recording has its own paths")
        answers = {}
        for knob in self._knobs.keys() & _CONDITIONS:
            if (text := self.settings.conditions()[_CONDITIONS[knob]]) not in ("true", "false"):
                raise BadInput(f"--set {knob} must be true or false: a recording has no job ads")
            answers[_CONDITIONS[knob]] = text == "true"
        return answers

    def _samples(self) -> Iterator[tuple[str | Recording, Sample]]:
        site = Site(self._execute) if self._execute else Site()
        sampler = Sampler(site._replace(watch=self.settings.watch))
        for source in self._sources:
            if isinstance(source, str):
                yield source, sampler.tree(source)
                continue
            with self._reading():
                for sample in source.samples():
                    if (sample.time or 0) > self.span.until:
                        break
                    self.settings = self._settings(source.current_knobs)
                    yield source, self._amended(source.path, sample)
            if source.cut_off and not self._is_flight:
                _note(f"{source.path} is cut off: it was read up to its last whole sample")

    def _amended(self, path: str, sample: Sample) -> Sample:
        if answers := self._answers:
            claims = {slot: claim._replace(**answers) for slot, claim in sample.claims.items()}
            sample = sample._replace(claims=claims)
        if self._execute is None:
            return sample
        storages = tuple(s for s in sample.storages if s.directory == self._execute)
        if not storages:
            recorded = ", ".join(storage.directory for storage in sample.storages)
            raise BadInput(f"{path} is a recording of {recorded}, not of {self._execute}")
        return sample._replace(storages=storages)

    def reports(self, always_watching: bool = False) -> Iterator[Report]:
        """Yield each report of the span that has rates; a lone sample's if there is no other."""
        monitor, report, answered = Monitor(), None, False
        live = [source.pipe for source in self.recordings if source.pipe]
        for source, sample in self._samples():
            last = monitor.last
            if last and not monitor.continues_with(sample):
                if sample.clock == last.clock:
                    continue  # no time has passed, so there is no rate
                if not _rebooted(last, sample):
                    name = source if isinstance(source, str) else source.path
                    raise BadInput(f"{name} is older than what came before it: keep the order")
                monitor = monitor.after_reboot()
            if not monitor.last or sample.clock - monitor.last.clock > self.settings.stale_after_s:
                known = None if isinstance(source, str) else _known_before(source)
                monitor = known if known and known.continues_with(sample) else monitor
            settings = self.settings
            if always_watching and not settings.decides:
                settings = settings._replace(protect="watch")
            step = monitor.step(sample, settings)
            if not self.span.since <= (sample.time or 0) <= self.span.until:
                continue
            report = step
            # A simulator may wait for the answer to its first sample before it sends the second.
            if answered := report.has_rates or any(not s.more_within(FIRST_ANSWER_S) for s in live):
                yield report
        if report is None:
            none = f"there is no sample {self.span}" if str(self.span) else ""
            raise BadInput(none or "there is not one whole sample to replay")
        if not answered:
            yield report


def _known_before(recording: Recording) -> Monitor | None:
    damaged = f"{recording.path} holds damaged state: its samples are judged without it"
    return recording.known_before(Monitor, on_damage=functools.partial(_note, damaged))


def _rebooted(last: Sample, sample: Sample) -> bool:
    if last.boot and sample.boot:
        return last.boot != sample.boot
    return last.time is None or sample.time is None or sample.time > last.time


def main(arguments: argparse.Namespace) -> int:
    replay = Replay(arguments.sources, arguments)
    settings = replay.settings
    format_report = formatter(arguments.json, settings)
    for report in replay.reports():
        if replay.settings != settings:  # the hook went on with other knobs
            settings = replay.settings
            format_report = formatter(arguments.json, settings)
        emit(format_report(report))
    return 0
