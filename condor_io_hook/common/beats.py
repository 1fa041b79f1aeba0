"""The beat of a resident command, and the signals that end it."""

from __future__ import annotations

import functools
import os
import select
import signal
import time
from collections.abc import Callable, Iterator

FIRST_INTERVAL_S = 1.0  # nobody should wait a whole interval for the first figures
STOP_SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT}


def stopped_within(seconds: float) -> bool:
    return bool(select.select([hold_stop_signals()], [], [], seconds)[0])


def beats(
    interval_s: float,
    first_s: float = FIRST_INTERVAL_S,
    ends_within: Callable[[float], bool] = stopped_within,
) -> Iterator[None]:
    """Yield now, after `first_s`, and then every interval, until a signal asks us to stop.

    The signals are taken only between beats, so none can cut an ad or a record short.
    """
    wait_s = min(first_s, interval_s)
    while True:
        started = time.monotonic()
        yield
        # After a stall, do not hurry to catch up: rates over a moment are noise.
        remaining_s = max(wait_s - (time.monotonic() - started), wait_s / 2)
        if ends_within(remaining_s):
            return
        wait_s = interval_s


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
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # guard: None
    return reader
