"""What the hook has learned of each device, kept under SPOOL. Nothing here waits for that disk."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable

from condor_io_hook.common.accounts import as_condor, daemon_uids
from condor_io_hook.common.stored_file import Damaged, Errand, Form, Newer, merged
from condor_io_hook.condor.config import Config
from condor_io_hook.node.sample import Known

LEARNED = Form("learned", 1, dict[str, Known])
_NO_SPOOL = "/spool"  # what the bindings answer where the configuration names no place
SOON_S = 30  # after a write; this doubles with each further one that brings nothing new
RARELY_S = 3600
SLOW_S = 120  # an errand that takes longer is named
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
    """Failures never raise: they are left in `problem`, and the hook goes on."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.devices: dict[str, Known] = {}  # from before this hook, or from before they went
        self._failure = ""
        self._stored: dict[str, Known] | None = None  # None while the file must not be replaced
        self._latest: dict[str, Known] = {}
        self._writing: dict[str, Known] | None = None
        self._errand: Errand | None = None
        self._errand_began = 0.0
        self._looked_at = self._tried_at = -math.inf
        self._pause_s: float = SOON_S
        if path:
            self._read()

    @property
    def problem(self) -> str:
        slow = self._errand and time.monotonic() - self._errand_began > SLOW_S
        why = "its disk does not answer" if slow else self._failure
        return f"what is learned of the disks is not kept in {self.path}: {why}" if why else ""

    def _read(self) -> None:
        self._begin(Errand.read(self.path, daemon_uids(), **as_condor()))

    def _begin(self, errand: Errand) -> None:
        self._errand, self._errand_began = errand, time.monotonic()

    def collect(self, patience_s: float = 0) -> None:
        """Take the result of the errand that is under way, if it has one."""
        errand = self._errand
        if errand is None or not errand.is_done(patience_s):
            return
        written, self._writing, self._errand = self._writing, None, None
        self._failure = errand.failure
        if errand.failure:
            return
        if written is not None:
            self._stored = written
            return
        try:
            self._stored = self._latest = LEARNED.decode(errand.data)
            self.devices = dict(self._stored)
        except Damaged as error:
            self._stored, self._failure = {}, str(error)
        except Newer as error:
            self._failure = str(error)

    def keep(self, known_devices: Callable[[], dict[str, Known]], clock: float) -> None:
        """Call it after each sample."""
        self.collect()
        if not self.path or self._errand or clock - self._looked_at < SOON_S:
            return
        self._looked_at = clock
        due = clock - self._tried_at >= self._pause_s
        if self._stored is None:
            if due:  # the admin may have mended what kept us from reading
                self._read()
                self._tried_at, self._pause_s = clock, min(2 * self._pause_s, RARELY_S)
            return
        self._take(known_devices())
        is_news = self._has_news() and not self._failure
        if is_news or (due and self._has_changed()):
            self._write()
            self._tried_at = clock
            self._pause_s = SOON_S if is_news else min(2 * self._pause_s, RARELY_S)

    def close(self, known_devices: Callable[[], dict[str, Known]]) -> None:
        deadline = time.monotonic() + CLOSING_S
        self.collect(CLOSING_S / 2)
        if self._stored is not None and not self._errand:
            self._take(known_devices())
            if self._has_changed():
                self._write()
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
        return not _facts(self._latest) <= _facts(self._stored or {})

    def _has_changed(self) -> bool:
        return self._has_news() or _differs(self._stored, self._latest)

    def _write(self) -> None:
        self._writing = self._latest
        self._begin(Errand.write(self.path, LEARNED.encode(self._latest), **as_condor()))
