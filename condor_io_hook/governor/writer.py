"""The only code that writes cgroup files.

Every setting goes into an undo list before it is made, so that whoever comes after a crash can
take it back. A setting that we did not make, or that someone has changed, is left alone.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from typing import NamedTuple, Protocol

from condor_io_hook.common.errors import Trouble
from condor_io_hook.governor import io_max

_UNLIMITED = io_max.setting(None, None, None, None)
_GONE = (errno.ENOENT, errno.ENODEV)
_NOT_OURS = (
    "find what else sets io.max or a CPU weight there, such as IOReadIOPSMax in a systemd unit, "
    "and keep either that limit or ours"
)
_NOT_WRITTEN = (
    "check that /sys/fs/cgroup is writable for root, and that the startd's unit has Delegate=true"
)


class Place(NamedTuple):
    directory: str
    inode: int  # a new job under the old name is another place
    file: str  # "io.max", "cpu.idle", or "cpu.weight" on a kernel without that
    device: str


class Entry(NamedTuple):
    place: Place
    values: tuple[str, ...]  # what we may have written there: the last, and the one before
    weight: str  # cpu.weight as it was; clearing cpu.idle resets it


def open_control_file(place: Place, file: str, mode: int) -> int:
    """Open a control file of exactly this cgroup. Its directory may belong to the job's user."""
    flags = os.O_DIRECTORY | os.O_NOFOLLOW  # guard: os.O_DIRECTORY
    directory = os.open(place.directory, flags)
    try:
        if os.fstat(directory).st_ino != place.inode:  # guard
            raise FileNotFoundError(errno.ENOENT, "another job has the name")
        descriptor = os.open(file, mode | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)  # guard
    finally:
        os.close(directory)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode) or status.st_uid != os.geteuid():  # guard
        os.close(descriptor)
        raise PermissionError(errno.EPERM, f"{file} is not the kernel's own file")
    return descriptor


def _read(place: Place, file: str) -> str:
    with open(open_control_file(place, file, os.O_RDONLY)) as stream:
        return stream.read()


def _write(place: Place, file: str, text: str) -> None:
    with open(
        open_control_file(place, file, os.O_WRONLY | os.O_TRUNC), "wb", buffering=0
    ) as stream:
        stream.write(text.encode())


def _current(place: Place) -> str:
    """Return the setting, or "" where there is none."""
    text = _read(place, place.file)
    if place.file != "io.max":
        return "1" if text.strip() == "1" else ""
    lines = dict(line.partition(" ")[::2] for line in text.splitlines())
    return lines.get(place.device, "").strip().replace(_UNLIMITED, "")


def _weight(place: Place) -> str:
    return _read(place, "cpu.weight").strip() if place.file != "io.max" else ""


def _failure(place: Place, error: OSError) -> Trouble:
    return Trouble(f"{place.directory}: {place.file}: {error.strerror}", _NOT_WRITTEN)


class UndoList(Protocol):
    @property
    def trouble(self) -> Trouble | None: ...

    def load(self) -> list[Entry]: ...

    def save(self, entries: list[Entry]) -> None: ...


class CgroupWriter:
    def __init__(self, undo: UndoList) -> None:
        self.undo = undo
        self._entries = {entry.place: entry for entry in undo.load()}

    def lift_now(self, directory: str) -> None:
        """For another thread, with no time to lose: `apply` does the bookkeeping later."""
        for place, entry in self._entries.copy().items():
            with contextlib.suppress(OSError):
                ours = set(entry.values) - {""}
                if place.directory == directory and _current(place) in ours:  # guard
                    self._set(entry, "")

    def apply(self, wanted: dict[Place, str]) -> dict[Place, Trouble]:
        """Make these settings and take back our others. Return why any could not be made."""
        failures: dict[Place, Trouble] = {}
        changes: dict[Place, str] = {}
        entries = {}
        for place in {*self._entries, *wanted}:
            entry, value = self._entries.get(place), wanted.get(place, "")
            try:
                current = _current(place)
                is_ours = entry is not None and current in entry.values  # guard
                if current and not is_ours:
                    text = f"{place.directory}: it has a limit that is not ours"
                    failures[place] = Trouble(text, _NOT_OURS)
                elif current or value:
                    weight = entry.weight if entry and current else _weight(place)
                    entries[place] = Entry(place, (value, current), weight)
                    if value != current:
                        changes[place] = value
            except OSError as error:
                if os.path.isdir(place.directory) or error.errno not in _GONE:
                    failures[place] = _failure(place, error)
                if entry and error.errno not in _GONE:
                    entries[place] = entry

        # Lifting needs no undo list, and must work without one.
        if any(changes.values()):  # guard
            self.undo.save(list(entries.values()))
        for place, value in changes.items():
            try:
                self._set(entries[place], value)
                if not value:
                    del entries[place]
            except OSError as error:
                failures[place] = _failure(place, error)
        if entries.keys() != self._entries.keys():
            self.undo.save(list(entries.values()))
        self._entries = entries
        return {
            place: why for place, why in failures.items() if place in wanted or place in entries
        }

    @staticmethod
    def _set(entry: Entry, value: str) -> None:
        place = entry.place
        if place.file == "io.max":
            _write(place, place.file, f"{place.device} {value or _UNLIMITED}")
        else:
            if value or place.file == "cpu.idle":
                _write(place, place.file, value or "0")
            if not value:
                _write(place, "cpu.weight", entry.weight)
        if _current(place) != value:  # guard
            raise OSError(errno.EINVAL, "the kernel did not keep the setting")
