"""Keeping the hook's latest samples, without ever waiting for the disk that they go to."""

from __future__ import annotations

import contextlib
import io
import queue
import time

from condor_io_hook.common.children import Child
from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store import segments
from condor_io_hook.node.store.recording import Recorder

BACKLOG = 3  # samples that may wait for the disk
SEGMENTS = 8  # at least, so that most of the room is in use at any time
CLOSING_S = 0.5
SAYS_SO_S = 600  # after the last loss

Request = tuple["int | None", bytes]  # when a new file begins, and what to add


def recorder_directory(config: Config, settings: Settings) -> str:
    home = settings.record_dir or f"{config.knobs.get('LOG') or '/var/log/condor'}/io-hook"
    return f"{home}/{config.local_name.lower()}".rstrip("/")


class FlightRecorder:
    def __init__(self, directory: str, most_bytes: int, knobs: dict[str, str]) -> None:
        self._directory, self._most_bytes, self._knobs = directory, most_bytes, knobs
        self._requests: queue.Queue[Request | None] = queue.Queue()
        self._buffer = io.BytesIO()
        self._recorder: Recorder | None = None
        self._begins = self._size = 0
        self._broken = False  # the writer has lost a part of the current file
        self._loss = 0.0, ""  # when the last one was, and why
        self._worker: Worker[None] = Worker()
        self._worker.begin(self._pass_on)

    @property
    def trouble(self) -> Trouble | None:
        self._worker.ends_within(0)
        when, why = self._loss
        if not why or time.monotonic() - when >= SAYS_SO_S:
            return None
        return Trouble(
            f"the recorder has lost samples in {self._directory}: {why}",
            "make that directory writable for user condor, on a disk that has room and is not "
            "flooded",
        )

    @property
    def backlog(self) -> int:
        return self._requests.qsize()

    def add(self, sample: Sample, monitor: NodeMonitor) -> None:
        """`monitor` is as it was before this sample. Each file begins with it."""
        if self.backlog >= BACKLOG:
            self._lose("the disk does not keep up")
            return
        now = int(sample.time or 0)
        ends = (
            not 0 <= now - self._begins < segments.SEGMENT_S - 1
            or self._size > self._most_bytes / SEGMENTS
        )
        try:
            if self._recorder and not (ends or self._broken):
                self._recorder.add(sample)
                self._send(None)
                return
            self._end_file()
            self._recorder = Recorder(self._buffer, self._knobs)
            self._begins, self._size, self._broken = now, 0, False
            self._recorder.add(sample, monitor)
            self._send(now)
        except OSError as error:
            self._lose(str(error.strerror))

    def close(self) -> None:
        self._end_file()
        self._requests.put(None)
        self._worker.ends_within(CLOSING_S)

    def _lose(self, why: str) -> None:
        self._broken, self._loss = True, (time.monotonic(), why)

    def _end_file(self) -> None:
        if self._recorder:
            self._recorder.close()
            if not self._broken:
                self._send(None)
        self._recorder, self._buffer = None, io.BytesIO()

    def _send(self, begins: int | None) -> None:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        self._size += len(data)
        self._requests.put((begins, data))

    def _pass_on(self) -> None:
        writer = Child(
            segments.__name__,
            "its writer",
            as_condor=True,  # guard: False
        )
        with contextlib.closing(writer):
            for begins, data in iter(self._requests.get, None):
                try:
                    writer.ask(self._directory, self._most_bytes, begins, data.hex())
                except OSError as error:
                    self._lose(str(error.strerror))
                except Problem as error:
                    self._lose(str(error))
