"""What the commands that watch a live node share: set-up, and the beat of samples."""

from __future__ import annotations

import argparse
import pwd
import signal
import time
from collections.abc import Container, Iterator

from condor_io_hook.condor.claims import ClaimReader
from condor_io_hook.condor.config import read_config, site_of, under_startd
from condor_io_hook.errors import BadInput
from condor_io_hook.kernel.sampler import Sampler
from condor_io_hook.model.monitor import Monitor
from condor_io_hook.model.sample import Sample
from condor_io_hook.model.settings import parse_settings
from condor_io_hook.store.governor_status import read_status, status_file
from condor_io_hook.store.state import SAVE_EVERY_S, StateFile, state_directory

FIRST_INTERVAL_S = 1.0  # nobody should wait a whole interval for the first figures
STOP_SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT}


class LiveNode:
    """This machine, as its startd is configured and as the flags amend that."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.config = read_config(arguments.local_name)
        self.site = site_of(self.config, arguments.execute)
        self.knobs = dict(self.config.knobs)
        if arguments.interval:
            self.knobs["IO_HOOK_INTERVAL"] = str(arguments.interval)
        self.settings = parse_settings(self.knobs, self.config.unparsable)
        self.sampler = Sampler(self.site)
        self.status_path = status_file(self.config.local_name, self.site.execute)
        self.claims = ClaimReader(self.config, self.settings)
        if arguments.execute and not under_startd():
            refusal = self.sampler.missing_directory()
            if refusal:
                raise BadInput(f"--execute {refusal}")

    def sample(self, detailed: Container[str] | None = None, patience_s: float = 1) -> Sample:
        """Wait at most `patience_s` for the startd to say whose the jobs are."""
        sample = self.claims.add_to(self.sampler.live(detailed), patience_s)
        return sample._replace(governed=read_status(self.status_path, sample.clock))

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
        received = signal.sigtimedwait(STOP_SIGNALS, remaining_s)
        if received and received.si_signo in STOP_SIGNALS:  # SIGCONT also ends the wait
            return
        wait_s = interval_s


def hold_stop_signals() -> None:
    """Call before any thread starts, so that `beats` alone receives them."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
