"""The lines of gzip streams that may be cut off, padded with zeros by a crash, or joined by cat.

Python's gzip would read the zeros, or the next stream's header, as more of a stream that was cut.
So the file is first divided at our headers, and each part is read without its padding.
"""

from __future__ import annotations

import contextlib
import os
import select
import zlib
from collections.abc import Iterator
from typing import BinaryIO

HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x02\xff"  # of each stream that we write: no name, no time
SIZE_BYTES = 4  # a whole stream ends in its size, and so often in zeros of its own
CHUNK = 1 << 14
_GZIP = 16 + zlib.MAX_WBITS


class LineTooLong(ValueError):
    pass


class GzipLines:
    def __init__(self, file: BinaryIO, longest: int) -> None:
        self._file, self._longest = file, longest
        self.cut_off = self._more_at_hand = False

    def lines(self) -> Iterator[bytes]:
        """Yield every whole line. Damage raises zlib.error or LineTooLong."""
        start, size = 0, os.fstat(self._file.fileno()).st_size
        while start < size:
            data_end, end = self._extent(start)
            yield from self._split(self._inflated(start, data_end, padding=end - data_end))
            start = end

    def arriving(self) -> Iterator[bytes]:
        """Yield each line of a pipe as soon as it is whole, and read no further until asked."""
        return self._split(self._inflated_as_it_comes())

    def more_within(self, seconds: float) -> bool:
        return self._more_at_hand or bool(select.select([self._file], [], [], seconds)[0])

    def _inflated_as_it_comes(self) -> Iterator[bytes]:
        stream = zlib.decompressobj(_GZIP)
        while data := stream.unused_data.lstrip(b"\0") or os.read(self._file.fileno(), CHUNK):
            if stream.eof:
                if not (data := data.lstrip(b"\0")):
                    continue
                stream = zlib.decompressobj(_GZIP)
            yield stream.decompress(data)
        self.cut_off = not stream.eof

    def _split(self, texts: Iterator[bytes]) -> Iterator[bytes]:
        line = bytearray()
        for text in texts:
            pieces = text.splitlines(keepends=True)
            for number, piece in enumerate(pieces, 1):
                self._more_at_hand = number < len(pieces)
                line += piece
                if len(line) > self._longest:
                    raise LineTooLong
                if line.endswith(b"\n"):
                    yield bytes(line)
                    line.clear()
        self.cut_off |= bool(line)

    def _extent(self, start: int) -> tuple[int, int]:
        """Return where the part at `start` ends, without the zeros at its end and with them."""
        at = data_end = start
        while chunk := os.pread(self._file.fileno(), CHUNK + len(HEADER) - 1, at):
            found = chunk.find(HEADER, int(at == start))
            chunk = chunk[: CHUNK if found < 0 else found]
            if data := chunk.rstrip(b"\0"):
                data_end = at + len(data)
            at += len(chunk)
            if found >= 0:
                break
        return data_end, max(at, start + 1)

    def _inflated(self, start: int, end: int, padding: int) -> Iterator[bytes]:
        stream = zlib.decompressobj(_GZIP)
        self._file.seek(start)
        while data := stream.unused_data or self._file.read(min(CHUNK, end - self._file.tell())):
            if stream.eof:  # recordings that someone has unpacked, packed again and joined
                stream = zlib.decompressobj(_GZIP)
            yield stream.decompress(data)
        with contextlib.suppress(zlib.error):
            stream.decompress(bytes(min(SIZE_BYTES, padding)))
        self.cut_off |= not stream.eof
