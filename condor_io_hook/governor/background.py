"""Giving background jobs only the CPU and disk time that nobody else wants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from condor_io_hook.governor.io_max import FLOOR
from condor_io_hook.node.sample import Limit, Sample

OTHERS_ACTIVE = 2.0  # weighted IOPS; less is the filesystem's own housekeeping
CONTENDED_QUEUE, SPARE_PERCENT = 1.5, 70


@dataclass
class Background:
    allowance: float | None = None  # of all background jobs together

    def adjust(self, jobs: int, used: float, disk: float, queue: float, busy: float) -> None:
        """All figures are of the latest interval."""
        others_active = disk - used >= max(OTHERS_ACTIVE, 0.02 * used)
        if not jobs:
            self.allowance = None
        elif others_active and queue >= CONTENDED_QUEUE and used > FLOOR * jobs / 2:
            self.allowance = max(FLOOR * jobs, min(used, self.allowance or used) / 2)
        elif self.allowance and (busy < SPARE_PERCENT or not others_active):
            self.allowance *= 1.5
            if self.allowance > 8 * max(used, FLOOR * jobs):
                self.allowance = None  # they no longer come near it


def spare_cpu(sample: Sample, background: set[str]) -> Iterator[Limit]:
    """A weight counts only among siblings, so a parent of background jobs alone yields too."""
    reason = "IO_HOOK_BACKGROUND is true for it"
    for path, parent in sample.parents.items():
        targets = sorted(background & parent.jobs.keys())
        foreground = (parent.jobs.keys() & sample.claims.keys()) - background
        if targets and not foreground and not (parent.others or parent.unnamed or parent.shared):
            targets.append(path)
        yield from (Limit("background", target, "cpu.idle", "", "1", reason) for target in targets)
