"""This machine, set up for sampling. Every command that watches a live node goes through it."""

from __future__ import annotations

import argparse
import functools
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from condor_io_hook.common.accounts import condor_uid
from condor_io_hook.common.errors import BadInput, Trouble
from condor_io_hook.condor.config import Config, read_config, site_of, under_startd
from condor_io_hook.condor.knobs import parse_settings
from condor_io_hook.condor.startd import ASK_THE_STARTD
from condor_io_hook.node.read.claims import ClaimReader
from condor_io_hook.node.read.governed import read_status, status_file
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.read.slot_work import SlotWork
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store.learned import LearnedFile, learned_path
from condor_io_hook.node.store.measured import MeasuredFile
from condor_io_hook.node.store.pause import PauseFile
from condor_io_hook.node.store.state import state_directory

if TYPE_CHECKING:
    from condor_io_hook.node.read.waits import JobWaits

FILES_PATIENCE_S = 2.0  # of the first sample, for what is known of the disks


class LiveNode:
    """This machine, as its startd is configured and as the flags amend that."""

    def __init__(
        self,
        arguments: argparse.Namespace,
        hooks_config: Config | None = None,
        trusts_condor: bool = True,
    ) -> None:
        """The hook brings its own configuration. It runs for weeks, and so spares the startd."""
        self._trusts_condor = trusts_condor
        self.config = hooks_config or read_config(arguments.local_name)
        self.knobs = dict(self.config.knobs)
        if arguments.interval:
            self.knobs["IO_HOOK_INTERVAL"] = str(arguments.interval)
        self.settings = parse_settings(self.knobs, self.config.unparsable)
        self.site = site_of(self.config, arguments.execute)._replace(
            watch=self.settings.watch if trusts_condor else (),  # guard
            reads_nfs=trusts_condor,  # the governor has no use for it
        )
        self.sampler = Sampler(self.site)
        self.status_path = status_file(self.config.local_name, self.site.execute)
        sparing = hooks_config is not None and not self.settings.any_defence
        self.claims = ClaimReader(self.config, self.settings, sparing)
        self._pause = PauseFile(state_directory(self.config.knobs.get("RUN", ""), condor_uid()))
        self._slot_work = SlotWork(self.config)
        self._waits: JobWaits | None = None
        self._problems = self._unconfirmed(), self._misread_policy()
        if arguments.execute and not under_startd():
            refusal = self.sampler.missing_directory()
            if refusal:
                raise BadInput(f"--execute {refusal}")

    @property
    def own_knobs(self) -> dict[str, str]:
        return {name: value for name, value in self.knobs.items() if name.startswith("IO_HOOK_")}

    @functools.cached_property
    def device_files(self) -> tuple[LearnedFile, MeasuredFile]:
        """What is not read in time comes with a later sample."""
        deadline = time.monotonic() + FILES_PATIENCE_S
        path = learned_path(self.config) if self._trusts_condor else ""  # guard
        files = LearnedFile(path), MeasuredFile()
        for file in files:
            file.collect(deadline - time.monotonic())
        return files

    def _unconfirmed(self) -> Trouble | None:
        return Trouble(self.config.unconfirmed, ASK_THE_STARTD) if self.config.unconfirmed else None

    def _misread_policy(self) -> Trouble | None:
        names = " and ".join(self.config.changed_by_wrapping)
        if not (names and self.settings.enforcing):
            return None
        return Trouble(
            f"{names} may lack parentheses around a $(KNOB): see condor-io-hook doctor",
            "write ($(KNOB)) in the knob that the finding on the policy names",
        )

    def sample(self, detailed: Collection[str] | None = None, patience_s: float = 1) -> Sample:
        """Wait at most `patience_s` for the startd to say whose the jobs are."""
        learned, measured = self.device_files
        measured.collect()
        sample = self._slot_work.add_to(self.sampler.live(detailed), self.sampler, detailed)
        if sample.nfs:
            from condor_io_hook.node.read import waits

            self._waits = self._waits or waits.JobWaits()
            sample = self._waits.add_to(sample, self.sampler.cgroups)
        sample = self.claims.add_to(sample, patience_s)
        self._slot_work.learn_names(sample)
        storages = sample.storages + sample.watched
        here = {layer.identity for storage in storages for layer in storage.layers}
        problems = *self._problems, *sample.problems, learned.trouble, measured.trouble
        return sample._replace(
            governed=read_status(self.status_path, sample.clock),
            problems=tuple(filter(None, problems)),
            paused_until=self._pause.until(sample.clock),
            remembered={key: known for key, known in learned.devices.items() if key in here},
            measured={key: found for key, found in measured.devices.items() if key in here},
        )

    def cgroups_of_jobs(self, sample: Sample) -> list[str]:
        own = [path for path, parent in sample.parents.items() if not parent.shared]
        return own + self._slot_work.container_cgroups

    def state_place(self, uid: int) -> tuple[str, str]:
        """Return the directory and the owner of the state of this user's hook."""
        directory = state_directory(self.config.knobs.get("RUN", ""), uid)
        return directory, f"{self.config.local_name.upper()} {self.site.execute}"
