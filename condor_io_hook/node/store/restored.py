"""A monitor whose memory came from a file, and so may hold values that no run could produce.

A value can have the right type and still be impossible, such as a 0 that is later divided by. It
may do no harm until the next overload, so no check at loading could find them all.
"""

from __future__ import annotations

from collections.abc import Callable

from condor_io_hook.common import codec
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.monitor import Monitor
from condor_io_hook.node.report import Report
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store import migrations


class RestoredMonitor(Monitor):
    """It forgets everything, once, if a step fails that a new monitor can take."""

    _on_damage: Callable[[], None] | None = None

    def step(self, sample: Sample, settings: Settings) -> Report:
        try:
            return super().step(sample, settings)
        except Exception:
            if self._on_damage is None:
                raise
        new = Monitor()
        report = new.step(sample, settings)  # if this fails too, the memory was not the cause
        self._on_damage()
        self.__dict__ = vars(new)
        return report

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Monitor) and all(
            getattr(self, name) == getattr(other, name) for name in self.__dataclass_fields__
        )


def restored(data: object, version: int, on_damage: Callable[[], None]) -> Monitor:
    """Return stored state of any format as a monitor. Raises ValueError if it does not fit."""
    stored = codec.build(Monitor, migrations.migrated(data, version, migrations.STATE))
    monitor = RestoredMonitor(**vars(stored))
    monitor._on_damage = on_damage
    return monitor
