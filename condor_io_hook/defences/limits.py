"""The governor's limits, in words."""

from __future__ import annotations

from collections.abc import Iterable

from condor_io_hook.common.text import short
from condor_io_hook.node.sample import Limit


def _amount(limits: list[Limit]) -> str:
    if limits[0].file != "io.max":
        return "spare CPU only"
    words = [word.partition("=") for limit in limits for word in limit.value.split()]
    parts = []
    for suffix, unit in ("iops", "IOPS"), ("bps", "B/s"):
        numbers = [int(n) for key, _, n in words if key.endswith(suffix) and n.isdigit()]
        if numbers:
            least, most = short(min(numbers)), short(max(numbers))
            last = f"{most} {unit}" if unit == "IOPS" else short(max(numbers), unit)
            parts.append(last if least == most else f"{least}-{last}")
    return " and ".join(parts)


def describe(limits: Iterable[Limit], only_kind: str = "") -> list[str]:
    """Return one line for each group of like limits."""
    groups: dict[tuple[str, str, str], list[Limit]] = {}
    for limit in (limit for limit in limits if only_kind in ("", limit.kind)):
        groups.setdefault((limit.kind, limit.file, limit.reason), []).append(limit)
    lines = []
    for (kind, _, reason), group in groups.items():
        slots = list(
            dict.fromkeys(limit.target.partition("@")[0] for limit in group if "@" in limit.target)
        )
        listed = ", ".join(slots[:6]) + (f" and {len(slots) - 6} more" if slots[6:] else "")
        whom = f"each of {listed}" if slots[1:] else listed or "all jobs together"
        lines.append(f"{kind} limit of {_amount(group)} on {whom}: {reason}")
    return lines
