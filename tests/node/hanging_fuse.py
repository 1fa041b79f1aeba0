#!/usr/bin/python3 -IS
"""An empty read-only FUSE filesystem at the given path, which hangs while /run/hang exists.

It takes each request before it hangs, so that the caller cannot even be killed.
"""

import ctypes
import os
import struct
import sys
import time

GETATTR, STATFS, INIT = 3, 17, 26
ROOT = struct.pack("16xQ52xII20x", 1, 0o40755, 2)
ANSWERS = {INIT: struct.pack("II12xI40x", 7, 31, 4096), GETATTR: ROOT, STATFS: bytes(80)}

if __name__ == "__main__":
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    assert ctypes.CDLL(None).mount(b"software", os.fsencode(sys.argv[1]), b"fuse", 1, options) == 0
    while True:
        kind, number = struct.unpack_from("4xIQ", os.read(device, 1 << 20))
        while os.path.exists("/run/hang"):
            time.sleep(1)
        body = ANSWERS.get(kind, b"")
        header = struct.pack("IiQ", 16 + len(body), 0 if body else -2, number)
        if kind not in (2, 36, 42):  # FORGET, INTERRUPT and BATCH_FORGET get no answer
            os.write(device, header + body)
