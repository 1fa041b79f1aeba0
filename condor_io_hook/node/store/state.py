"""The hook's memory between restarts, kept on a tmpfs so that no disk can block it.

The file is one header line, "condor-io-hook state FORMAT CRC32", and the Monitor as JSON.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import zlib
from collections.abc import Callable
from typing import Generic, TypeVar

from condor_io_hook.common import codec
from condor_io_hook.common.accounts import daemon_uids, read_owned
from condor_io_hook.common.atomic import replace_file
from condor_io_hook.common.files import read
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.read.mounts import mount_of, parse_mountinfo

M = TypeVar("M", bound=NodeMonitor)

FORMAT = 4
MAX_BYTES = 64 << 20


def state_directory(run_directory: str, uid: int) -> str:
    """Use HTCondor's RUN where that is a tmpfs of the user's, as it is in packaged installs."""
    path = os.path.normpath(run_directory).replace("/var/run/", "/run/", 1)
    mount = mount_of(path, parse_mountinfo(read("/proc/self/mountinfo")))
    in_memory = mount is not None and mount.type == "tmpfs"
    ours = in_memory and os.path.isdir(path) and os.stat(path).st_uid == uid
    return f"{path}/io-hook" if ours else f"/dev/shm/condor-io-hook-{uid}"


def own_directory(directory: str) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(directory, 0o755)
    status = os.lstat(directory)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
        raise OSError(0, "it belongs to someone else")


def _header(body: bytes, version: int = FORMAT) -> bytes:
    return b"condor-io-hook state %d %08x" % (version, zlib.crc32(body))


def restored(kind: type[M], data: object, version: int, on_damage: Callable[[], None]) -> M:
    """Return stored state of any format as a monitor. Raises ValueError if it does not fit."""
    if version < FORMAT:
        from condor_io_hook.node.store import migrations

        data = migrations.migrated(data, version, migrations.STATE)
    monitor = codec.build(kind, data)
    monitor.on_damage = on_damage
    return monitor


class _Newer(ValueError):
    """A later release wrote the file, and the admin has gone back to this one."""


class NodeStateFile(Generic[M]):
    """Failures never raise: they are left in `problem`, and the hook goes on."""

    kind: type[M]

    def __init__(self, directory: str, owner: str) -> None:
        """`owner` tells this hook from others on the node."""
        self._directory = directory
        self.path = f"{directory}/state-{zlib.crc32(os.fsencode(owner)):08x}"
        self.problem = ""

    def _read(self, on_damage: Callable[[], None] = lambda: None) -> M:
        """Any user can make our directory in /dev/shm before we do, and fill it."""
        header, _, body = read_owned(self.path, daemon_uids(), MAX_BYTES).partition(b"\n")
        found = re.match(rb"condor-io-hook state ([1-9][0-9]{0,8})\b", header)
        if (version := int(found[1]) if found else 0) > FORMAT:
            raise _Newer(f"state of format {version}, from a newer release,")
        if header != _header(body, version):
            raise ValueError("wrong header")
        return restored(self.kind, codec.parsed(body), version, on_damage)

    def peek(self) -> M:
        """Read another user's state, only to show it."""
        try:
            trusted = os.lstat(self._directory).st_uid in daemon_uids()
            return self._read() if trusted else self.kind()
        except (OSError, ValueError):
            return self.kind()

    def load(self) -> M:
        """If a step shows the state to be impossible, the monitor starts afresh by itself."""
        try:
            own_directory(self._directory)
            return self._read(on_damage=self._set_aside)
        except OSError:
            pass  # there is none yet, or save() will name the cause
        except _Newer as error:
            self._set_aside(str(error), "newer")
        except ValueError:
            self._set_aside()
        return self.kind()

    def _set_aside(self, what: str = "damaged state", ending: str = "damaged") -> None:
        self.problem = f"{what} was set aside as {self.path}.{ending}"
        with contextlib.suppress(OSError):
            os.replace(self.path, f"{self.path}.{ending}")

    def save(self, monitor: NodeMonitor) -> None:
        body = codec.encode(monitor)
        try:
            own_directory(self._directory)
            replace_file(self.path, _header(body) + b"\n" + body)
            self.problem = ""
        except OSError as error:
            self.problem = f"cannot keep state in {self._directory}: {error.strerror}"
