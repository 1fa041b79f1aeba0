"""Giving background jobs only the disk time that nobody else wants."""

from __future__ import annotations

from dataclasses import dataclass

from condor_io_hook.governor.io_max import FLOOR

OTHERS_ACTIVE = 2.0  # work a second; less is the filesystem's own housekeeping
CONTENDED_QUEUE, SPARE_PERCENT = 1.5, 70


@dataclass
class Background:
    allowance: float | None = None  # of all background jobs together

    def step(self, jobs: int, used: float, disk: float, queue: float, busy: float) -> None:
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
