"""Save raw samples until stopped, or until there are enough."""

from __future__ import annotations

import argparse
import contextlib
import errno
import itertools
import json
import sys
from typing import BinaryIO

from condor_io_hook.common.beats import beats, hold_stop_signals
from condor_io_hook.common.errors import BadInput, Problem
from condor_io_hook.common.text import printable
from condor_io_hook.hook import Monitor
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.store.recording import MAX_FILE_BYTES, MAX_RECORD_BYTES, Recorder


def _create(path: str, force: bool) -> BinaryIO:
    if path == "-":
        if sys.stdout.isatty():
            raise BadInput("a recording is not text: pipe it into replay -, or give a file's name")
        return open(sys.stdout.fileno(), "wb", closefd=False)
    try:
        return open(path, "wb" if force else "xb")
    except FileExistsError:
        raise BadInput(f"{path} exists: give another name, or --force to overwrite it") from None
    except OSError as error:
        raise BadInput(f"cannot create {path}: {error.strerror}") from None


def main(arguments: argparse.Namespace) -> int:
    hold_stop_signals()
    node, path = LiveNode(arguments), arguments.file
    file = _create(path, arguments.force)
    monitor, count = Monitor(), 0  # the monitor says which jobs the hook would read in detail
    progress = sys.stderr.isatty() and path != "-"
    try:
        with file, contextlib.closing(Recorder(file, node.own_knobs)) as recorder:
            for _ in itertools.islice(beats(node.settings.interval), arguments.count):
                sample = node.sample(monitor.top_jobs.slots)
                monitor.step(sample, node.settings)
                recorder.add(sample)
                count += 1
                if file.seekable() and file.tell() > MAX_FILE_BYTES - MAX_RECORD_BYTES:
                    raise OSError(errno.EFBIG, "it has reached the limit for a recording")
                if progress:
                    print(f"{count} samples; Ctrl-C ends", end="\r", file=sys.stderr)
    except BrokenPipeError:
        return 0
    except OSError as error:
        raise Problem(f"{path}: {error.strerror}; its first {count} samples are kept") from None
    summary = f"Recorded {count} samples in {printable(path)}"
    print(
        json.dumps({"File": path, "Samples": count}) if arguments.json else summary,
        file=sys.stderr if path == "-" else sys.stdout,
    )
    return 0
