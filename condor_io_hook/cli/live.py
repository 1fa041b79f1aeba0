"""What the commands that watch a live node share: set-up, and the sampling loop."""

from __future__ import annotations

import argparse
import functools
import os
import pwd
import select
import signal
import time
from collections.abc import Container, Iterator

from condor_io_hook.condor.claims import ClaimReader
from condor_io_hook.condor.config import Config, read_config, site_of, under_startd
from condor_io_hook.condor.slot_work import SlotWork
from condor_io_hook.errors import BadInput
from condor_io_hook.kernel.accounts import condor_uid
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.kernel.waits import JobWaits
from condor_io_hook.monitor import Monitor
from condor_io_hook.sample import Sample
from condor_io_hook.settings.knobs import parse_settings
from condor_io_hook.store.governor_files import read_status, status_file
from condor_io_hook.store.learned import LearnedFile, learned_path
from condor_io_hook.store.measured import MeasuredFile
from condor_io_hook.store.pause import PauseFile
from condor_io_hook.store.state import SAVE_EVERY_S, StateFile, state_directory

FIRST_INTERVAL_S = 1.0  # nobody should wait a whole interval for the first figures
FILES_PATIENCE_S = 2.0  # of the first sample, for what is known of the disks
STOP_SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT}


class LiveNode:
    """This machine, as its startd is configured and as the flags amend that."""

    def __init__(
        self,
        arguments: argparse.Namespace,
        hooks_config: Config | None = None,
        trusts_condor: bool = True,
    ) -> None:
        """The hook brings its own configuration. It runs for weeks, and so spares the startd."""
        self._trusts_condor = trusts_condor
        self.config = hooks_config or read_config(arguments.local_name)
        self.knobs = dict(self.config.knobs)
        if arguments.interval:
            self.knobs["IO_HOOK_INTERVAL"] = str(arguments.interval)
        self.settings = parse_settings(self.knobs, self.config.unparsable)
        self.site = site_of(self.config, arguments.execute)._replace(
            watch=self.settings.watch if trusts_condor else (),
            reads_nfs=trusts_condor,  # the governor has no use for it
        )
        self.sampler = Sampler(self.site)
        self.status_path = status_file(self.config.local_name, self.site.execute)
        sparing = hooks_config is not None and not self.settings.any_defence
        self.claims = ClaimReader(self.config, self.settings, sparing)
        self._pause = PauseFile(state_directory(self.config.knobs.get("RUN", ""), condor_uid()))
        self._slot_work = SlotWork(self.config)
        self._waits = JobWaits()
        self._problems = tuple(filter(None, (self.config.unconfirmed, self._misread_policy())))
        if arguments.execute and not under_startd():
            refusal = self.sampler.missing_directory()
            if refusal:
                raise BadInput(f"--execute {refusal}")

    @property
    def own_knobs(self) -> dict[str, str]:
        return {name: value for name, value in self.knobs.items() if name.startswith("IO_HOOK_")}

    @functools.cached_property
    def device_files(self) -> tuple[LearnedFile, MeasuredFile]:
        """What is not read in time comes with a later sample."""
        deadline = time.monotonic() + FILES_PATIENCE_S
        path = learned_path(self.config) if self._trusts_condor else ""
        files = LearnedFile(path), MeasuredFile()
        for file in files:
            file.collect(deadline - time.monotonic())
        return files

    def _misread_policy(self) -> str:
        names = " and ".join(self.config.changed_by_wrapping)
        if not (names and self.settings.enforcing):
            return ""
        return f"{names} may lack parentheses around a $(KNOB): see condor-io-hook doctor"

    def sample(self, detailed: Container[str] | None = None, patience_s: float = 1) -> Sample:
        """Wait at most `patience_s` for the startd to say whose the jobs are."""
        learned, measured = self.device_files
        learned.collect()
        measured.collect()
        measured.follow_the_copy()
        sample = self._slot_work.add_to(self.sampler.live(detailed), self.sampler, detailed)
        sample = self.claims.add_to(self._waits.add_to(sample, self.sampler.cgroups), patience_s)
        self._slot_work.learn_names(sample)
        storages = sample.storages + sample.watched
        here = {layer.identity for storage in storages for layer in storage.layers}
        problems = *self._problems, *sample.problems, learned.problem, measured.problem
        return sample._replace(
            governed=read_status(self.status_path, sample.clock),
            problems=tuple(filter(None, problems)),
            paused_until=self._pause.until(sample.clock),
            remembered={key: known for key, known in learned.devices.items() if key in here},
            measured={key: found for key, found in measured.devices.items() if key in here},
        )

    def cgroups_of_jobs(self, sample: Sample) -> list[str]:
        own = [path for path, parent in sample.parents.items() if not parent.shared]
        return own + self._slot_work.container_cgroups

    def state_file(self, uid: int) -> StateFile:
        directory = state_directory(self.config.knobs.get("RUN", ""), uid)
        return StateFile(directory, f"{self.config.local_name.upper()} {self.site.execute}")

    def hooks_monitor(self, first: Sample) -> Monitor:
        """Return a copy of what the running hook knows, or a blank monitor."""
        try:
            monitor = self.state_file(pwd.getpwnam("condor").pw_uid).peek()
        except KeyError:
            return Monitor()
        last = monitor.last
        current = last and first.clock - last.clock < SAVE_EVERY_S + self.settings.stale_after_s
        return monitor if current and monitor.continues_with(first) else Monitor()


def beats(interval_s: float, first_s: float = FIRST_INTERVAL_S) -> Iterator[None]:
    """Yield now, after `first_s`, and then every interval, until a signal asks us to stop.

    The signals are taken only between beats, so none can cut an ad or a record short.
    """
    wait_s = min(first_s, interval_s)
    while True:
        started = time.monotonic()
        yield
        # After a stall, do not hurry to catch up: rates over a moment are noise.
        remaining_s = max(wait_s - (time.monotonic() - started), wait_s / 2)
        if stopped_within(remaining_s):
            return
        wait_s = interval_s


def stopped_within(seconds: float) -> bool:
    return bool(select.select([hold_stop_signals()], [], [], seconds)[0])


def stop_signal() -> str:
    """Return the name of the signal that has ended `beats`."""
    return signal.Signals(os.read(hold_stop_signals(), 1)[0]).name


@functools.cache
def hold_stop_signals() -> int:
    """Leave the signals to `beats`. Return a pipe that can be read once one has come.

    They are caught, not blocked: a child would inherit the block, and could not be stopped.
    """
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return reader
