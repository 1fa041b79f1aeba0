"""What the hook has learned of each device, kept under SPOOL. Nothing here waits for that disk."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable

from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.errors import Trouble
from condor_io_hook.common.stored_file import Form, StoredFile
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import Config
from condor_io_hook.node.sample import Known
from condor_io_hook.node.store.devices import HUNG_DISK, merged

LEARNED = Form("learned", 1, dict[str, Known])
_NO_SPOOL = "/spool"  # what the bindings answer where the configuration names no place
SOON_S = 30  # after a write; this doubles with each further one that brings nothing new
RARELY_S = 3600
SLOW_S = 120  # a read or a write that takes longer is named
CLOSING_S = 2.0
REAL_CHANGE = 0.1


def learned_path(config: Config) -> str:
    """Return "" on a machine without HTCondor."""
    spool = config.knobs.get("SPOOL", "")
    if not spool.startswith("/") or spool == _NO_SPOOL:
        return ""
    startd = re.sub(r"\W", "_", config.local_name.lower())
    return f"{spool.rstrip('/')}/io-hook/learned{'-' if startd else ''}{startd}"


def _differs(old: object, new: object) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() != new.keys() or any(_differs(old[key], new[key]) for key in new)
    if isinstance(old, tuple) and isinstance(new, tuple):
        return any(map(_differs, old, new))
    if isinstance(old, (int, float)) and isinstance(new, (int, float)):
        return not math.isclose(old, new, rel_tol=REAL_CHANGE)
    return old != new


def _facts(devices: dict[str, Known]) -> set[tuple[object, ...]]:
    """Return what is known at all, whatever its figures are."""
    return {
        (identity, known.measured_at, kind, bool(best.record_ms))
        for identity, known in devices.items()
        for kind, best in known.bests.items()
    }


class LearnedFile:
    """Even starting the file's child can wait for a disk, so a thread does that."""

    def __init__(self, path: str) -> None:
        self.devices: dict[str, Known] = {}  # from before this hook, or from before they went
        self._file = StoredFile(
            path,
            LEARNED,
            daemon_uids(),
            outlasts_boot=True,
            as_condor=True,  # guard: False
        )
        self._worker: Worker[None] = Worker()
        self._stored: dict[str, Known] = {}
        self._latest: dict[str, Known] = {}
        self._looked_at = self._tried_at = -math.inf
        self._pause_s: float = SOON_S
        self._has_failed = False
        if path:
            self._worker.begin(self._read)

    @property
    def trouble(self) -> Trouble | None:
        if self._worker.busy_s > SLOW_S:
            return Trouble(f"the disk of {self._file.path} does not answer", HUNG_DISK)
        return self._file.trouble

    def collect(self, patience_s: float = 0) -> bool:
        """Wait for the read or the write that is under way. Return whether it has ended."""
        return self._worker.ends_within(patience_s)

    def keep(self, known_devices: Callable[[], dict[str, Known]], clock: float) -> None:
        """Call it after each sample."""
        if not (self._file.path and self.collect()) or clock - self._looked_at < SOON_S:
            return
        self._looked_at = clock
        due = clock - self._tried_at >= self._pause_s
        self._take(known_devices())
        is_news = self._has_news() and not self._has_failed
        if is_news or (due and self._has_changed()):
            self._worker.begin(self._write)
            self._tried_at = clock
            self._pause_s = SOON_S if is_news else min(2 * self._pause_s, RARELY_S)

    def close(self, known_devices: Callable[[], dict[str, Known]]) -> None:
        deadline = time.monotonic() + CLOSING_S
        if self._file.path and self.collect(CLOSING_S / 2):
            self._take(known_devices())
            if self._has_changed():
                self._worker.begin(self._write)
                self.collect(deadline - time.monotonic())

    def _take(self, known: dict[str, Known]) -> None:
        present = {
            identity: device._replace(bests=dict(device.bests))
            for identity, device in known.items()
            if identity and device != Known()
        }
        self._latest = merged(present, self._latest)
        self.devices = {
            identity: self.devices[identity] if identity in present else device
            for identity, device in self._latest.items()
            if identity in self.devices or identity not in present
        }

    def _has_news(self) -> bool:
        return not _facts(self._latest) <= _facts(self._stored)

    def _has_changed(self) -> bool:
        return self._has_news() or _differs(self._stored, self._latest)

    def _read(self) -> None:
        self._stored = self._file.read() or {}
        self._latest = merged(self._latest, self._stored) if self._latest else self._stored
        self.devices = {**self.devices, **self._stored}

    def _write(self) -> None:
        if not self._file.was_read:  # SPOOL may have been mounted since
            self._read()
        self._has_failed = not self._file.write(self._latest)
        if not self._has_failed:
            self._stored = self._latest
