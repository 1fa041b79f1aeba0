"""Lifting a job's limits in the moment in which its last process ends.

A limit still holds for the dirty pages of a job that has gone, and whoever deletes its files waits
for them. Once HTCondor has removed the cgroup, which takes it a few milliseconds, nobody can lift
that limit. So a thread waits for the kernel's word that a limited cgroup is empty.
"""

from __future__ import annotations

import contextlib
import os
import select
import threading
from collections.abc import Callable, Iterable

from condor_io_hook.common.threads import Worker
from condor_io_hook.governor.writer import Place, open_control_file

Home = tuple[str, int]  # a cgroup's directory and inode


def _is_empty(descriptor: int) -> bool:
    try:
        return b"populated 0" in os.pread(descriptor, 256, 0)
    except OSError:  # it has been removed
        return True


class Endings:
    def __init__(self, lift: Callable[[str], None]) -> None:
        self._lift = lift
        self._events = select.epoll()
        self._lock = threading.Lock()
        self._watched: dict[int, Home] = {}
        self._ended: set[Home] = set()
        self._waiter: Worker[None] = Worker()

    def watch(self, homes: Iterable[Home]) -> set[Home]:
        """Watch these cgroups and no others. Return those whose job has ended since last asked."""
        wanted = set(homes)
        self._waiter.begin(self._wait)
        with self._lock:
            for descriptor in [d for d, home in self._watched.items() if home not in wanted]:
                del self._watched[descriptor]
                os.close(descriptor)
            for home in wanted - set(self._watched.values()):
                with contextlib.suppress(OSError):  # then the next sample sees that it has gone
                    descriptor = open_control_file(
                        Place(*home, "", ""), "cgroup.events", os.O_RDONLY
                    )
                    self._watched[descriptor] = home
                    self._events.register(descriptor, select.EPOLLPRI | select.EPOLLET)
            ended, self._ended = self._ended, set()
            return ended | {home for d, home in self._watched.items() if _is_empty(d)}

    def _wait(self) -> None:
        while True:
            for descriptor, _ in self._events.poll():
                with self._lock:
                    if (home := self._watched.get(descriptor)) and _is_empty(descriptor):
                        self._lift(home[0])
                        self._ended.add(home)
