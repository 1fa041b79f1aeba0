"""What a job's ad says of its kind and of its latest run.

An owner can put anything into all attributes but User and the job's number. So whatever else is
read here may mislead only about that owner's own jobs.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from condor_io_hook.access_point import programs
from condor_io_hook.common.errors import BadInput
from condor_io_hook.common.parsers import names_in
from condor_io_hook.condor.knobs import KIND
from condor_io_hook.node.publish.attributes import TOTALS as _TOTALS

Ad = Mapping[str, Any]  # by lower-case name
JobId = tuple[int, int]

TOTALS = tuple(row.name for row in _TOTALS)
_LENGTHS = "ActivationExecutionDuration", "CommittedTime", "RemoteWallClockTime"  # the best first
_SANDBOX = "DiskUsage_RAW", "DiskUsage", "TransferInputSizeMB", "BytesRecvd", "TransferInputStats"
OF_A_RUN = *TOTALS, *_LENGTHS, *_SANDBOX
NOT_ON_A_NODE = 7, 9, 12  # the scheduler, grid and local universes
MIB = 1 << 20
# The rest of such a run cannot hide a load over 0.1, which is what always fits a disk.
NEARLY_WHOLE = 0.9
SLACK_S = 60  # by which the node's clock and the schedd's may differ about a run


def number(ad: Ad, name: str) -> float | None:
    value: float = ad.get(name.lower(), -1)
    return value if type(value) in (int, float) and 0 <= value < 1e20 else None


def text(ad: Ad, name: str) -> str:
    value = ad.get(name.lower())
    return value[:400] if isinstance(value, str) else ""


def job_id(ad: Ad) -> JobId:
    return int(number(ad, "ClusterId") or 0), int(number(ad, "ProcId") or 0)


class Naming:
    """Names a job's program and step. `knob` is the site's IO_HOOK_KIND."""

    def __init__(self, knob: str = "") -> None:
        self._names, self._expression = sorted(names_in(knob)), None
        self.attributes = "ClusterId", "ProcId", "User", *programs.ATTRIBUTES, *self._names
        self._step = functools.lru_cache(256)(self._evaluate)
        if knob := " ".join(knob.strip().splitlines()):
            from condor_io_hook.condor.evaluator import parse_condition

            if (expression := parse_condition(knob)) is None:
                fix = f"correct it, as in {KIND} = JobBatchName, and run condor_reconfig"
                raise BadInput(f"{KIND} = {knob[:40]} is not a ClassAd expression", fix)
            self._expression = expression

    def program(self, ad: Ad) -> str:
        if self._expression is None:
            return programs.program_of(ad)
        return programs.program_of(ad, self._step(*(_plain(ad, name) for name in self._names)))

    def kind(self, ad: Ad) -> str:
        """Return the user and the program, with a line break between."""
        return "\n".join(each.replace("\n", "?") for each in (text(ad, "User"), self.program(ad)))

    def _evaluate(self, *values: object) -> str:
        from condor_io_hook.condor.bindings import classad

        ad = classad.ClassAd({n: v for n, v in zip(self._names, values) if v is not None})
        ad[KIND] = self._expression
        try:
            step = ad.eval(KIND)
        except Exception:  # as on a name that is cut within a character
            return ""
        return str(step) if type(step) in (str, int) else ""


def _plain(ad: Ad, name: str) -> object:
    """An owner's own expression is never evaluated: it could take any time."""
    if type(ad.get(name)) is bool:
        return ad[name]
    if (found := number(ad, name)) is not None:
        return found if found < 2**63 else None
    return programs.text_of(ad, name).encode(errors="replace").decode() or None


class Measured(NamedTuple):
    seconds: float
    waited_s: float
    requests: float
    bytes: float


class Usage(NamedTuple):
    """Of a job's latest run."""

    run_s: float  # 0 while that is unknown
    measured: Measured | None
    unmeasured_bytes: float  # at the least: its sandbox has grown by so much more than was measured

    @property
    def least_bytes(self) -> float:
        return (self.measured.bytes if self.measured else 0) + self.unmeasured_bytes

    @property
    def is_nearly_whole(self) -> bool:
        if not (self.measured and self.run_s):
            return False
        seconds, _, _, size = self.measured
        return seconds >= NEARLY_WHOLE * self.run_s and size >= NEARLY_WHOLE * self.least_bytes


def usage_of(ad: Ad) -> Usage:
    """Figures that no node can have measured count for none."""
    lengths = [seconds for name in _LENGTHS if (seconds := number(ad, name))]
    seconds, waited_s, requests, size = (number(ad, name) for name in TOTALS)
    measured, longest_s = None, max(lengths, default=1e9) + SLACK_S
    if seconds and 0.1 <= seconds <= longest_s and requests is not None and size is not None:
        measured = Measured(seconds, min(seconds, waited_s or 0), requests, size)
    beyond = _left_in_sandbox(ad) - (measured.bytes if measured else 0)
    return Usage(lengths[0] if lengths else 0, measured, beyond if beyond >= MIB else 0)


def _left_in_sandbox(ad: Ad) -> float:
    """Unlike our figures, DiskUsage is taken at the job's very end. It includes the input."""
    size = 1024 * (number(ad, "DiskUsage_RAW") or number(ad, "DiskUsage") or 0)
    if size < MIB:
        return 0
    stats = ad.get("transferinputstats")
    stats = {name.lower(): each for name, each in stats.items()} if type(stats) is dict else {}
    fetched = sum(number(stats, name) or 0 for name in stats if name.endswith("sizebyteslastrun"))
    submitted = MIB * (number(ad, "TransferInputSizeMB") or 0)
    return size - max(fetched, submitted, number(ad, "BytesRecvd") or 0)
