"""Keeping the hook's latest samples, without ever waiting for the disk that they go to."""

from __future__ import annotations

import contextlib
import io
import json
import queue
import subprocess
import sys
import threading
import time

from condor_io_hook.common.accounts import as_condor
from condor_io_hook.common.files import PACKAGE_HOME
from condor_io_hook.condor.config import Config
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store.recording import Recorder
from condor_io_hook.node.store.segments import SEGMENT_S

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
        self._thread = threading.Thread(target=self._pass_on, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        when, why = self._loss
        recent = why and time.monotonic() - when < SAYS_SO_S
        return f"the recorder has lost samples in {self._directory}: {why}" if recent else ""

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
            not 0 <= now - self._begins < SEGMENT_S - 1 or self._size > self._most_bytes / SEGMENTS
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
        self._thread.join(CLOSING_S)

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
        """Run the writer, and another if that one dies."""
        command = [sys.executable, "-m", "condor_io_hook.node.store.segments"]
        while request := self._requests.get():
            with contextlib.suppress(OSError), subprocess.Popen(
                [*command, self._directory, str(self._most_bytes)], cwd=PACKAGE_HOME,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                **as_condor(),
            ) as writer:  # fmt: skip
                while request and self._written(writer, request):
                    request = self._requests.get()
            if request is None:
                return
            self._lose("its process has ended")

    def _written(self, writer: subprocess.Popen[bytes], request: Request) -> bool:
        assert writer.stdin
        assert writer.stdout
        begins, data = request
        writer.stdin.write(f"{json.dumps([begins, len(data)])}\n".encode() + data)
        writer.stdin.flush()
        answer = writer.stdout.readline()
        if answer.strip():
            self._lose(answer.decode(errors="replace").strip())
        return bool(answer)
