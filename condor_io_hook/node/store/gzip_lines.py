"""The lines of recordings that may be cut off, padded with zeros by a crash, unpacked, or joined.

Python's gzip would read the zeros, or the next stream's header, as more of a stream that was cut.
So the bytes are first divided at our headers, and each part is read without its padding. Nothing
here seeks, so a pipe reads exactly as a file does.
"""

from __future__ import annotations

import codecs
import contextlib
import itertools
import json
import os
import select
import zlib
from collections.abc import Iterator
from typing import BinaryIO

HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x02\xff"  # of each stream that we write: no name, no time
FIRST_WORDS = b'{"kind":"condor-io-hook recording"'  # of each recording, once it is unpacked
SIZE_BYTES = 4  # a whole stream ends in its size, and so often in zeros of its own
CHUNK = 1 << 14
MOST_ZEROS = 256 << 20  # in a row; a pipe of nothing else would be read for ever
_BEFORE_TEXT = b"\0\r\n \t" + codecs.BOM_UTF8  # as a crash or an editor leaves it
_GZIP = 16 + zlib.MAX_WBITS


class LineTooLong(ValueError):
    pass


class GzipLines:
    def __init__(self, file: BinaryIO, longest: int) -> None:
        self._file, self._longest = file, longest
        self.cut_off = self._more_at_hand = False
        self.bytes_read = 0

    def lines(self) -> Iterator[bytes]:
        """Yield each line as soon as it is whole. Damage raises zlib.error or ValueError."""
        for _, part in itertools.groupby(self._divided(), key=lambda piece: piece[0]):
            yield from self._split(self._unpacked(data for _, data in part))

    def more_within(self, seconds: float) -> bool:
        return self._more_at_hand or bool(select.select([self._file], [], [], seconds)[0])

    def _divided(self) -> Iterator[tuple[int, bytes]]:
        """Yield the bytes, each piece with the number of its part."""
        number, held = 0, b""
        while chunk := os.read(self._file.fileno(), CHUNK):
            self.bytes_read += len(chunk)
            data = held + chunk
            # What may begin a header waits for the next read. No flushed sample ends like that.
            waits = max(n for n in range(len(HEADER)) if data.endswith(HEADER[:n]))
            data, held = data[: len(data) - waits], data[len(data) - waits :]
            first, *others = data.split(HEADER)
            yield number, first
            for other in others:
                number += 1
                yield number, HEADER + other
        yield number, held

    def _unpacked(self, part: Iterator[bytes]) -> Iterator[bytes]:
        """One part can hold several streams of another program's gzip, and then plain text."""
        stream, plain = None, False
        zeros = 0  # that are padding, unless the part goes on after them
        for piece in part:
            data = piece.rstrip(b"\0")
            before, zeros = zeros, len(piece) - len(data) + (0 if data else zeros)
            if zeros > MOST_ZEROS:
                raise ValueError(f"over {MOST_ZEROS >> 20} MiB of zeros")
            data = data and bytes(min(before, self._longest)) + data
            while data:
                if stream:
                    yield stream.decompress(data)
                    data, stream = stream.unused_data, None if stream.eof else stream
                elif plain := plain or data.lstrip(_BEFORE_TEXT).startswith(b"{"):
                    yield data
                    break
                elif data := data.lstrip(b"\0"):
                    stream = zlib.decompressobj(_GZIP)
        if stream:
            with contextlib.suppress(zlib.error):
                stream.decompress(bytes(min(SIZE_BYTES, zeros)))
            self.cut_off |= not stream.eof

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
                    begins = max(0, line.rfind(FIRST_WORDS))  # after half a line of unpacked text
                    self.cut_off |= bool(line[:begins].strip(_BEFORE_TEXT))
                    if not line.isspace():
                        yield bytes(line[begins:])
                    line.clear()
        if line.strip(_BEFORE_TEXT):
            try:
                json.loads(line)  # some editors end the last line with nothing
            except (ValueError, RecursionError):
                self.cut_off = True
            else:
                yield bytes(line)
