"""A spinning disk or an array behind the test node's vdb, served to QEMU over NBD.

python -m tests.node.modelled_disk hdd|array IMAGE SOCKET

The image is only read. What the guest writes is kept in a file that goes with this process.
"""

import asyncio
import os
import struct
import sys
import tempfile
import time
from typing import Callable, NamedTuple

BLOCK = 512
READ, WRITE, DISCONNECT = 0, 1, 2


class Request(NamedTuple):
    came: float
    offset: int
    length: int
    answer: Callable


class Spinning:
    """One head, which takes the nearest request unless another has waited for half a second."""

    servers = 1

    def __init__(self, size):
        self.size, self.head = size, 0

    def choose(self, waiting):
        if time.monotonic() - waiting[0].came > 0.5:
            return waiting[0]
        return min(waiting, key=lambda request: abs(request.offset - self.head))

    def seconds_for(self, request):
        part = abs(request.offset - self.head) / self.size
        self.head = request.offset + request.length
        half_turn_and_seek = 0.0042 + 0.002 + 0.012 * part**0.5
        return (half_turn_and_seek if part else 0) + request.length / 60e6


class Array:
    """Six disks, each of which takes the oldest request."""

    servers = 6

    def __init__(self, size):
        pass

    def choose(self, waiting):
        return waiting[0]

    def seconds_for(self, request):
        return 0.008 + request.length / 15e6


class Data:
    def __init__(self, path):
        self.size = os.path.getsize(path)
        self._image = open(path, "rb")  # noqa: SIM115
        self._changes = tempfile.TemporaryFile()  # noqa: SIM115
        self._changed = bytearray(self.size // BLOCK)

    def write(self, offset, data):
        os.pwrite(self._changes.fileno(), data, offset)
        count = len(data) // BLOCK
        self._changed[offset // BLOCK : offset // BLOCK + count] = b"\1" * count

    def read(self, offset, length):
        marks = self._changed[offset // BLOCK : (offset + length) // BLOCK]
        if 0 in marks and 1 in marks:
            return b"".join(self.read(at, BLOCK) for at in range(offset, offset + length, BLOCK))
        return os.pread((self._changes if 1 in marks else self._image).fileno(), length, offset)


async def work(model, waiting, arrivals):
    free_at = 0.0
    while await arrivals.acquire():
        waiting.remove(request := model.choose(waiting))
        free_at = max(free_at, request.came) + model.seconds_for(request)
        await asyncio.sleep(free_at - time.monotonic())
        request.answer()


async def negotiate(reader, writer, size):
    """Refuse every option of the fixed newstyle handshake but NBD_OPT_GO."""
    writer.write(b"NBDMAGICIHAVEOPT\0\3")
    await reader.readexactly(4)
    option = None
    while option != 7:
        option, length = struct.unpack(">8xII", await reader.readexactly(16))
        await reader.readexactly(length)
        export = [(3, struct.pack(">HQH", 0, size, 1)), (1, b"")]
        for kind, data in export if option == 7 else [(0x80000001, b"")]:
            writer.write(struct.pack(">QIII", 0x3E889045565A9, option, kind, len(data)) + data)


async def serve(name, image, path):
    data, waiting, arrivals = Data(image), [], asyncio.Semaphore(0)
    model = {"hdd": Spinning, "array": Array}[name](data.size)

    async def client(reader, writer):
        await negotiate(reader, writer, data.size)
        while True:
            kind, handle, offset, length = struct.unpack(">6xHQQI", await reader.readexactly(28))
            if kind == DISCONNECT:
                return
            reply = struct.pack(">IIQ", 0x67446698, 0, handle)
            if kind == WRITE:
                data.write(offset, await reader.readexactly(length))
            elif kind == READ:
                reply += data.read(offset, length)
            request = Request(time.monotonic(), offset, length, lambda r=reply: writer.write(r))
            waiting.append(request)
            arrivals.release()

    async with await asyncio.start_unix_server(client, path, limit=1 << 22):
        await asyncio.gather(*(work(model, waiting, arrivals) for _ in range(model.servers)))


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
