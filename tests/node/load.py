#!/usr/bin/python3 -IS
"""The jobs and the probe of the test node: load STEP [ARGUMENT...] [then STEP ...]

Reads are direct, 4 KiB, at random and one at a time. On a quick node, "read" only tells
made_up_kernel.py of them.
"""

import mmap
import os
import sys
import time

BLOCK = 4096
BLOCKS = 16384  # in /scratch/data
MADE_UP = "/run/made-up/readers"
buffer = mmap.mmap(-1, BLOCK)


def _offsets(blocks):
    position = os.getpid()
    while True:
        position = (position * 1103515245 + 12345) % 2**31
        yield (position >> 8) % blocks * BLOCK


def _reads(seconds, per_second, path="/scratch/data"):
    """Yield the duration of each read."""
    file = os.open(path, os.O_RDONLY | os.O_DIRECT)
    end = time.monotonic() + seconds
    for offset in _offsets(BLOCKS):
        started = time.monotonic()
        if started >= end:
            return
        os.preadv(file, [buffer], offset)
        took = time.monotonic() - started
        yield took
        if per_second:
            time.sleep(max(0, 1 / per_second - took))


def read(seconds, per_second=0):
    if os.path.isdir(MADE_UP):
        with open(f"{MADE_UP}/{os.getpid()}", "w") as file:
            print(per_second, file=file, flush=True)
            time.sleep(seconds)
            os.unlink(file.name)
        return
    for _ in _reads(seconds, per_second):
        pass


def reads(number):
    for _ in zip(range(int(number)), _reads(1e9, 0)):
        pass


def fetch(seconds, per_second=0):
    """Read the file "data" in the current directory."""
    for _ in _reads(seconds, per_second, "data"):
        pass


def stat(seconds, per_second=0):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        os.stat("data")
        if per_second:
            time.sleep(1 / per_second)


def stream(seconds, megabytes=64):
    """Read a part of the scratch volume of the job's own, from its start to its end and again."""
    file = os.open("/dev/data/scratch", os.O_RDONLY | os.O_DIRECT)
    chunk, end = mmap.mmap(-1, 256 << 10), time.monotonic() + seconds
    start = os.getpid() % 90 * int(megabytes) << 20
    while time.monotonic() < end:
        for offset in range(start, start + (int(megabytes) << 20), len(chunk)):
            os.preadv(file, [chunk], offset)


def _note(took):
    """Log when, and how many milliseconds something took, where the test can read it."""
    with open(f"/dev/shm/timings-{os.getuid()}", "a") as log:
        print(f"[{time.time():.2f}, {took * 1000:.3f}]", file=log)


def probe(seconds, per_second=10):
    for took in _reads(seconds, per_second):
        _note(took)


def write(seconds):
    """Write through the page cache as fast as it allows."""
    file = os.open(f"written-{os.getpid()}", os.O_WRONLY | os.O_CREAT)
    chunk = bytes(1 << 20)
    end = time.monotonic() + seconds
    written = 0
    while time.monotonic() < end:
        os.pwrite(file, chunk, written % 256 << 20)
        written += 1


def append(seconds, megabytes):
    """Add so much to a file each second, and leave it to the kernel when to write it."""
    end, chunk = time.monotonic() + seconds, bytes(int(megabytes) << 20)
    with open(f"appended-{os.getpid()}", "wb", buffering=0) as file:
        while time.monotonic() < end:
            file.write(chunk)
            time.sleep(1)


def temporary(seconds, megabytes):
    """Fill files in the same way, and delete each before the kernel writes it."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        append(14, megabytes)
        os.unlink(f"appended-{os.getpid()}")


def fsync(seconds):
    """Write and sync one block each second."""
    file = os.open(f"synced-{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    end = time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        os.write(file, bytes(BLOCK))
        os.fsync(file)
        _note(time.monotonic() - started)
        time.sleep(1)


def count(writes, reads):
    """Do exactly so many direct writes and reads in the job's own directory."""
    file = os.open("counted", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    for block in range(int(writes)):
        os.pwritev(file, [buffer], block * BLOCK)
    for _, offset in zip(range(int(reads)), _offsets(int(writes))):
        os.preadv(file, [buffer], offset)
    os.close(file)


def scatter(seconds):
    """Write directly and at random, in the job's own directory."""
    file = os.open("scattered", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    os.posix_fallocate(file, 0, 4096 * BLOCK)
    _scatter(file, seconds)


def patch(seconds):
    """The same in a sparse file of this process's own, with each write synced."""
    flags = os.O_RDWR | os.O_CREAT | os.O_DIRECT | os.O_SYNC
    _scatter(os.open(f"patched-{os.getpid()}", flags), seconds)


def _scatter(file, seconds):
    end = time.monotonic() + seconds
    for offset in _offsets(4096):
        if time.monotonic() >= end:
            return
        os.pwritev(file, [buffer], offset)


def reread(seconds):
    """Read /scratch/large through the page cache, from its start to its end and again."""
    end, chunk = time.monotonic() + seconds, bytearray(1 << 20)
    while time.monotonic() < end:
        with open("/scratch/large", "rb", buffering=0) as file:
            while file.readinto(chunk):
                pass


def churn(seconds, megabytes):
    """Write to each page of so much memory, again and again."""
    memory = mmap.mmap(-1, int(megabytes) << 20, mmap.MAP_PRIVATE)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for offset in range(0, len(memory), BLOCK):
            memory[offset] = 1


def result(megabytes):
    """Write a file, as most jobs do at their end."""
    with open("result", "wb") as file:
        file.write(bytes(int(megabytes) << 20))
        os.fsync(file)


def checkpoint():
    """Exit, to be started again, unless that has happened."""
    if not os.path.exists("checkpoint"):
        mark("checkpoint")
        sys.exit(85)


def await_file(path="/run/go"):
    while not os.path.exists(path):
        time.sleep(0.5)


def mark(path):
    open(path, "w").close()


def obey(path):
    """Do the steps of each line that comes through a pipe."""
    while True:
        with open(path) as pipe:
            do(pipe.read())


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def threads(number):
    """Start so many that only sleep."""
    import _thread

    for _ in range(int(number)):
        _thread.start_new_thread(time.sleep, (10**6,))


def cgroups(number):
    """Fill the job's own cgroup with nested cgroups of awkward names."""
    with open("/proc/self/cgroup") as file:
        own = os.path.dirname("/sys/fs/cgroup" + file.read().strip()[3:])
    for index in range(int(number) // 2):
        os.makedirs(f'{own}/_scratch_execute_slot1_{index}@x"\\ = 1; -/inner')


def do(steps):
    for step in steps.split(" then "):
        name, *words = step.split()
        globals()[name](*(word if word.startswith("/") else float(word) for word in words))


sleep, cd = time.sleep, os.chdir

if __name__ == "__main__":
    do(" ".join(sys.argv[1:]))
