"""Sampling this machine itself."""

import time

from condor_io_hook.condor.site import Site
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.read.storage import StorageFinder


def test_the_clock_is_read_after_the_search_for_the_disks(tmp_path, monkeypatch):
    """Else the jobs' counters are younger than the clock, and the first rates are too low."""
    of_directory, found_at = StorageFinder.of_directory, []

    def find(*arguments):
        storage = of_directory(*arguments)
        found_at.append(time.clock_gettime(time.CLOCK_BOOTTIME))
        return storage

    monkeypatch.setattr(StorageFinder, "of_directory", find)
    assert Sampler(Site(str(tmp_path), volume_group="")).live().clock >= max(found_at)
