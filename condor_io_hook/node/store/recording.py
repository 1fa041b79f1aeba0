"""Recordings: raw samples in one gzip stream of JSON lines.

The first line is a header. Each further line has the fields of a Sample that differ from
the sample before. The stream is flushed after every line, so a cut loses only the last.
The flight recorder adds to the first sample of each file what the hook knew before it.
"""

from __future__ import annotations

import contextlib
import errno
import gzip
import itertools
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from condor_io_hook import __version__
from condor_io_hook.common import codec
from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.parsers import MAX_PATHS
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.sample import MAX_DIRECTORIES, MAX_JOBS, NfsCount, Sample
from condor_io_hook.node.store import migrations, state
from condor_io_hook.node.store.gzip_lines import GzipLines, LineTooLong

KIND = "condor-io-hook recording"
FORMAT = len(migrations.RECORDING) + 1
MAX_RECORD_BYTES = 8 << 20  # 20,000 jobs need about half of this
MAX_FILE_BYTES = 4 << 30

_FIELDS = codec.fields_of(Sample)
_TOO_LARGE = f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MiB"
_MALFORMED = (zlib.error, ValueError, LookupError, TypeError, AttributeError)


class Recorder:
    def __init__(self, file: BinaryIO, knobs: dict[str, str]) -> None:
        self._stream = gzip.GzipFile("", "wb", fileobj=file, mtime=0)
        self._last: dict[str, Any] = {}
        self._write({"kind": KIND, "format": FORMAT, "release": __version__, "knobs": knobs})

    def _write(self, record: dict[str, Any]) -> None:
        line = codec.encode(record) + b"\n"
        if len(line) > MAX_RECORD_BYTES:  # nobody could read on from here
            raise OSError(errno.EFBIG, _TOO_LARGE)
        self._stream.write(line)
        self._stream.flush()

    def add(self, sample: Sample, known: NodeMonitor | None = None) -> None:
        rounded = sample.time and round(sample.time, 3)
        fields = sample._replace(clock=round(sample.clock, 4), time=rounded)._asdict()
        changed = (n for n in _FIELDS if n not in self._last or fields[n] != self._last[n])
        record = {name: codec.stored(_FIELDS[name], fields[name]) for name in changed}
        if known is not None:
            record["state"] = [state.FORMAT, codec.stored(NodeMonitor, known)]
        self._write(record)
        self._last = fields

    def close(self) -> None:
        self._stream.close()


def _check(sample: Sample) -> None:
    directories = {storage.directory for storage in sample.storages}
    if not 1 <= len(directories) == len(sample.storages) <= MAX_DIRECTORIES:
        raise ValueError(f"a sample must have 1 to {MAX_DIRECTORIES} different directories")
    if sum(len(parent.jobs) for parent in sample.parents.values()) > MAX_JOBS:
        raise ValueError(f"a sample is over the limit of {MAX_JOBS} jobs")
    if any(min(s.counted_copies, s.disk_copies) < 1 for s in sample.storages + sample.watched):
        raise ValueError("a storage keeps no copy of its data")
    if len(sample.watched) > MAX_PATHS:
        raise ValueError(f"a sample is over the limit of {MAX_PATHS} paths")
    if not all(mount.points and len(mount.counts) == NfsCount.ALL for mount in sample.nfs.values()):
        raise ValueError("a mount must have a place, and all its counts")


def _size_of(path: str) -> int:
    if not os.path.isfile(path):
        raise BadInput(f"{path} {'is no plain file' if os.path.exists(path) else 'does not exist'}")
    if (size := os.path.getsize(path)) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB for a recording")
    return size


def _record(line: bytes) -> Any:
    """The hook's state comes last in its line. If it cannot be read, the sample still can."""
    try:
        return codec.parsed(line)
    except ValueError:
        sample, has_state, _ = line.partition(b',"state":')
        if not has_state:
            raise
        return codec.parsed(sample + b"}")


class Recording:
    """Opening checks the header; the samples are read one at a time.

    `knobs` are those of the first header. Where recordings were joined, `current_knobs` are those
    of the sample just read.
    """

    _state: Any = None

    def __init__(self, path: str, pipe: BinaryIO | None = None) -> None:
        """What comes through a `pipe` can be read once, and has no limit of size."""
        self.path, self.cut_off, self.bytes_read = path, False, 0
        self.pipe = GzipLines(pipe, MAX_RECORD_BYTES) if pipe else None
        self._piped = self.pipe.lines() if self.pipe else iter(())
        self.size = 0 if pipe else _size_of(path)
        try:
            self._begin(codec.parsed(next(self._ahead())))
            self.knobs = self.current_knobs
        except PermissionError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        except (OSError, StopIteration, *_MALFORMED):
            raise BadInput(f"{path} is not a recording of condor-io-hook") from None

    def _ahead(self) -> Iterator[bytes]:
        """Yield lines that `samples` will still get. Of a pipe: the header, and one sample."""
        if self.pipe:
            self._piped, lines = itertools.tee(self._piped)
            yield from itertools.islice(lines, 2)
        else:
            with open(self.path, "rb") as file:
                yield from GzipLines(file, MAX_RECORD_BYTES).lines()

    def _begin(self, header: dict[str, Any]) -> int:
        """Take a header's knobs, and return its format."""
        version = codec.build(int, header["format"] if header["kind"] == KIND else None)
        if version > FORMAT:
            raise BadInput(
                f"{self.path} has format {version}, and this release reads up to {FORMAT}: upgrade"
            )
        self.current_knobs = codec.build(dict[str, str], header["knobs"])
        return version

    def known_before(
        self, kind: type[state.M], on_damage: Callable[[], None] = lambda: None
    ) -> state.M | None:
        """Return what the hook knew before the sample just read, if the file says so."""
        with contextlib.suppress(ValueError, TypeError):
            version, data = self._state
            if 1 <= version <= state.FORMAT:
                monitor = state.form_of(kind).build(data, version)
                monitor.on_damage = on_damage
                return monitor
        return None

    def times(self) -> Iterator[float]:
        """Yield the samples' Unix times quickly. Damage ends them, and samples() names it."""
        with contextlib.suppress(*_MALFORMED):
            for record in map(_record, self._ahead()):
                if record.get("time") is not None:
                    yield codec.build(float, record["time"])

    def samples(self) -> Iterator[Sample]:
        if self.pipe:
            yield from self._decoded(self.pipe, self._piped)
        else:
            with open(self.path, "rb") as file:
                stream = GzipLines(file, MAX_RECORD_BYTES)
                yield from self._decoded(stream, stream.lines())

    def _decoded(self, stream: GzipLines, lines: Iterator[bytes]) -> Iterator[Sample]:
        fields: dict[str, Any] = {}
        count = version = 0
        try:
            for record in map(_record, lines):
                if "kind" in record:  # the first header, or that of a recording joined on
                    version, fields = self._begin(record), {}
                    continue
                record = migrations.migrated(record, version, migrations.RECORDING)
                for name in record.keys() & _FIELDS.keys():
                    fields[name] = codec.build(_FIELDS[name], record[name])
                sample, self._state = Sample(**fields), record.get("state")
                _check(sample)
                count, self.bytes_read = count + 1, stream.bytes_read
                yield sample
        except _MALFORMED as error:
            why = _TOO_LARGE if isinstance(error, LineTooLong) else error
            raise BadInput(f"{self.path} is damaged after {count} samples: {why}") from None
        self.cut_off = stream.cut_off
