"""The governor's limits, in words."""

from __future__ import annotations

from collections.abc import Iterable

from condor_io_hook.model.sample import Limit
from condor_io_hook.output.text import short


def _amount(limits: list[Limit]) -> str:
    if limits[0].file == "cpu.idle":
        return "spare CPU only"
    words = [word.partition("=") for limit in limits for word in limit.value.split()]
    parts = []
    for suffix, unit in ("iops", "IOPS"), ("bps", "B/s"):
        numbers = [int(n) for key, _, n in words if key.endswith(suffix) and n.isdigit()]
        if numbers:
            span = dict.fromkeys(short(number) for number in (min(numbers), max(numbers)))
            parts.append(f"{'-'.join(span)} {unit}".replace("k B", " kB").replace("M B", " MB"))
    return " and ".join(parts)


def describe(limits: Iterable[Limit]) -> list[str]:
    """Return one line for each group of like limits."""
    groups: dict[tuple[str, str, str], list[Limit]] = {}
    for limit in limits:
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


def as_json(limit: Limit) -> dict[str, str]:
    return {name.capitalize(): value for name, value in limit._asdict().items()}
