"""Parsers of the kernel's counter files. An odd line costs that line alone."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Sequence

from condor_io_hook.common.files import as_text
from condor_io_hook.node.counts import Counts
from condor_io_hook.node.sample import Disk, IOStat, Storage

SECTOR_BYTES = 512  # in diskstats, whatever the disk uses
TICK_US = 10_000  # USER_HZ is 100 on every architecture that HTCondor supports

_NUMBER = r"([0-9]{1,20})"
# Devices without counters may come first on a line: the counters belong to the last one.
_IO_LINE = re.compile(r"([0-9]+:[0-9]+) +([a-z].*)")
_USUAL_COUNTS = f" rbytes={_NUMBER} wbytes={_NUMBER} rios={_NUMBER} wios={_NUMBER} "
_new = tuple.__new__  # makes a named tuple in half the time of its own constructor
_IO_KEYS = ("rios", "wios", "rbytes", "wbytes")
_PRESSURE = re.compile(rf"^(some|full) .*\btotal={_NUMBER}\s*$", re.M)
_CPU_USAGE = re.compile(rf"^(?:usage_usec {_NUMBER}|{_NUMBER})\s*$", re.M)
_NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")


def whole_numbers(words: list[str]) -> list[int] | None:
    """Return the words as 64-bit counters, or None if any is something else."""
    if all(word.isascii() and word.isdigit() and len(word) <= 20 for word in words):
        return [int(word) for word in words]
    return None


def parse_io_stat(text: str | None, wanted: Container[str]) -> IOStat | None:
    """Return the counters of the wanted devices. A device without I/O has no entry."""
    if text is None:
        return None
    found: IOStat = {}
    for device, words in _IO_LINE.findall(text):
        if device not in wanted:
            continue
        fields = dict(word.partition("=")[::2] for word in words.split())
        numbers = whole_numbers([fields.get(key, "0") for key in _IO_KEYS])
        if numbers is None:
            return None
        if any(numbers):
            found[device] = Counts(*numbers)
    return found


def counted_devices(storages: Sequence[Storage]) -> frozenset[str]:
    return frozenset(n for s in storages for n in s.counted + s.permanent + s.beneath)


def io_stat_parser(storages: Sequence[Storage]) -> Callable[[bytes | None], IOStat | None]:
    """Return a parser for the devices of these storages. It runs for every job at every sample.

    Most nodes have one volume, or one partition, on one disk. Its line is then found by itself.
    The disk's line is left out while it says the same, as it does without I/O on other volumes.
    """
    wanted = counted_devices(storages)

    def parse_any(data: bytes | None) -> IOStat | None:
        return parse_io_stat(as_text(data), wanted)

    tops = {number for storage in storages for number in storage.counted + storage.permanent}
    if len(tops) != 1 or len(wanted) > 2:
        return parse_any
    (top,) = tops
    disk = "".join(wanted - tops).encode()
    number = re.escape(top)
    search = re.compile(f"{number}(?<![0-9]{number})({_USUAL_COUNTS})".encode()).search

    def parse(data: bytes | None) -> IOStat | None:
        if not (data and (match := search(data))):
            return parse_any(data)
        text, read_bytes, write_bytes, reads, writes = match.groups()
        if disk and disk + text not in data:
            return parse_any(data)
        counts = int(reads), int(writes), int(read_bytes), int(write_bytes)
        return {top: _new(Counts, counts)}

    return parse


def parse_diskstats(text: str | None, wanted: Container[str]) -> dict[str, Disk]:
    """Return the wanted rows by name. An NVMe namespace without counts takes its paths' sum."""
    rows: dict[str, Disk] = {}
    paths: dict[str, list[Disk]] = {}
    for line in (text or "").splitlines():
        words = line.split()
        if len(words) < 14:
            continue
        name = words[2].replace("/", "!")  # as sysfs spells it
        path = _NVME_PATH.fullmatch(name)
        owner = path[1] + path[2] if path else name
        if owner not in wanted or not (column := whole_numbers(words[3:14])):
            continue
        # Linux 4.18 adds four columns of discards, and 5.5 two of flushes.
        more = [*(whole_numbers(words[14:20]) or ()), 0, 0, 0, 0, 0, 0]
        row = Disk(
            reads=column[0],
            writes=column[4],
            read_bytes=column[2] * SECTOR_BYTES,
            write_bytes=column[6] * SECTOR_BYTES,
            wait_ms=column[3] + column[7],
            in_flight=column[8],
            busy_ms=column[9],
            queue_ms=column[10],
            others=more[0] + more[4],
            write_wait_ms=column[7],
            discards=more[0],
            discard_ms=more[3],
            flushes=more[4],
            flush_ms=more[5],
        )
        if path:
            paths.setdefault(owner, []).append(row)
        else:
            rows[name] = row
    for owner, path_rows in paths.items():
        if not any(rows.get(owner, ())):
            rows[owner] = Disk._make(map(sum, zip(*path_rows)))._replace(suspended=False)
    return rows


def parse_device_numbers(diskstats: str | None) -> dict[str, str]:
    """Return "major:minor" for each device name."""
    rows = (line.split(maxsplit=3) for line in (diskstats or "").splitlines())
    return {row[2].replace("/", "!"): f"{row[0]}:{row[1]}" for row in rows if len(row) == 4}


def parse_pressure(text: str | None) -> dict[str, int]:
    """Return the microseconds stalled, for "some" and "full" where the file has them."""
    return {kind: int(total) for kind, total in _PRESSURE.findall(text or "")}


def parse_cgroup_cpu_us(text: str | None) -> int | None:
    """Read cpu.stat, or cgroup v1's cpuacct.usage, which is one number in nanoseconds."""
    match = _CPU_USAGE.search(text or "")
    if not match:
        return None
    return int(match[1]) if match[1] else int(match[2]) // 1000


def parse_bytes(text: str | None) -> int | None:
    """Read a file such as memory.max, in which "max" is no limit."""
    numbers = whole_numbers((text or "").split()[:1])
    return numbers[0] if numbers else None


def parse_reread_bytes(memory_stat: str | None) -> int | None:
    """Return how much a cgroup has swapped out, or read in again after it had to drop it."""
    keys = "workingset_refault(?:_file|_anon)?|pswpout"
    pages = re.findall(rf"^(?:{keys}) {_NUMBER}$", memory_stat or "", re.M)
    return sum(map(int, pages)) * os.sysconf("SC_PAGE_SIZE") if pages else None


def parse_cpu_limit(cpu_max: str | None) -> float | None:
    numbers = whole_numbers((cpu_max or "").split())
    return numbers[0] / numbers[1] if numbers and len(numbers) == 2 and numbers[1] else None


def parse_host_cpu_us(proc_stat: str | None) -> int | None:
    """Return the CPU time spent on work: neither idle, waiting for I/O nor stolen."""
    words = (proc_stat or "").partition("\n")[0].split()
    ticks = whole_numbers(words[1:8]) if words[:1] == ["cpu"] and len(words) > 4 else None
    return None if ticks is None else (sum(ticks[:3]) + sum(ticks[5:])) * TICK_US


def parse_boot_time(proc_stat: str | None) -> int | None:
    match = re.search(rf"^btime {_NUMBER}\s*$", proc_stat or "", re.M)
    return int(match[1]) if match else None


def parse_uptime(text: str | None) -> float | None:
    match = re.match(r"\s*([0-9]{1,12}(?:\.[0-9]+)?)(?!\S)", text or "")
    return float(match[1]) if match else None
