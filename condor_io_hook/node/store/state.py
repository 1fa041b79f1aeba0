"""The hook's memory between restarts, kept on a tmpfs so that no disk can block it."""

from __future__ import annotations

import os
import zlib
from typing import Generic, TypeVar

from condor_io_hook.common.accounts import daemon_uids
from condor_io_hook.common.files import read
from condor_io_hook.common.stored_file import Damaged, Form, StoredFile
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.read.mounts import mount_of, parse_mountinfo

M = TypeVar("M", bound=NodeMonitor)

FORMAT = 7


def state_directory(run_directory: str, uid: int) -> str:
    """Use HTCondor's RUN where that is a tmpfs of the user's, as it is in packaged installs."""
    path = os.path.normpath(run_directory).replace("/var/run/", "/run/", 1)
    mount = mount_of(path, parse_mountinfo(read("/proc/self/mountinfo")))
    in_memory = mount is not None and mount.type == "tmpfs"
    ours = in_memory and os.path.isdir(path) and os.stat(path).st_uid == uid
    return f"{path}/io-hook" if ours else f"/dev/shm/condor-io-hook-{uid}"


def _upgrade(data: object, version: int) -> object:
    from condor_io_hook.node.store import migrations

    return migrations.migrated(data, version, migrations.STATE)


def form_of(kind: type[M]) -> Form[M]:
    return Form("state", FORMAT, kind, _upgrade)


class NodeStateFile(StoredFile[M], Generic[M]):
    kind: type[M]

    def __init__(self, directory: str, owner: str) -> None:
        """`owner` tells this hook from others on the node."""
        path = f"{directory}/state-{zlib.crc32(os.fsencode(owner)):08x}"
        super().__init__(path, form_of(self.kind), daemon_uids())

    def load(self) -> M:
        """If a step shows the state to be impossible, the monitor starts afresh by itself."""
        monitor = self.read()
        if monitor is None:
            return self.kind()
        monitor.on_damage = lambda: self.distrust(Damaged())
        return monitor

    def save(self, monitor: M) -> None:
        self.write(monitor)

    @property
    def problem(self) -> str:
        return self.trouble.text if self.trouble else ""
