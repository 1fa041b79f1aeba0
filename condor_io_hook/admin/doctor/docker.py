"""Whether the hook can find the containers of Docker jobs."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence

from condor_io_hook.admin.doctor.finding import NOTE, PROBLEM, Finding
from condor_io_hook.common.accounts import condor_uid, condors_groups, daemon_uids, read_owned
from condor_io_hook.common.errors import Trouble
from condor_io_hook.condor.config import Config
from condor_io_hook.node.read.docker import JOIN_DOCKERS_GROUP, socket_path
from condor_io_hook.node.read.slot_work import CHECK_DOCKER, DOCKER
from condor_io_hook.node.sample import Sample

_WITHOUT_PODMAN = (
    "let Docker or Apptainer run the containers; or have heavy container jobs set "
    "+UsingLotsOfDiskIOPS = True, by which admission still counts them"
)


def _is_podman(program: str) -> bool:
    """The package podman-docker makes /usr/bin/docker a script that runs podman."""
    path = os.path.realpath(program)
    with contextlib.suppress(OSError):
        start = read_owned(path, daemon_uids(), 4096)
        if start.startswith(b"#!") and b"podman" in start:
            return True
    return "podman" in os.path.basename(path)


def _open_to_condor(path: str) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    if status.st_uid == condor_uid():
        return bool(status.st_mode & stat.S_IWUSR)
    in_group = status.st_gid in condors_groups()
    return bool(status.st_mode & (stat.S_IWGRP if in_group else stat.S_IWOTH))


def containers(config: Config, samples: Sequence[Sample]) -> Iterator[Finding]:
    """`samples` are the hook's and our own: root can open a socket that is closed to condor."""
    command = config.knobs.get("DOCKER", "").split()
    podman = bool(command) and _is_podman(command[-1])
    setting, path = f"DOCKER = {' '.join(command)}", socket_path()
    if podman:
        text = (
            f"{setting} runs podman. The hook finds containers only by asking on {path}, so these "
            "jobs count as unmeasured unless podman answers user condor there"
        )
        yield Finding(NOTE, "docker", text, _WITHOUT_PODMAN)
    elif command and os.path.basename(command[0]) == "sudo" and not _open_to_condor(path):
        text = (
            f"{setting}, but the hook does not use sudo, and user condor cannot open {path}. "
            "So Docker jobs count as unmeasured"
        )
        yield Finding(NOTE, "docker", text, JOIN_DOCKERS_GROUP)
    if sample := next((s for s in samples if s.unmeasured and not s.no_job_io), None):
        unknown = Trouble(
            f"the I/O of {len(sample.unmeasured)} Docker jobs is unknown", CHECK_DOCKER
        )
        text, fix, _ = next((each for each in sample.problems if each.topic == DOCKER), unknown)
        yield Finding(PROBLEM, "docker", text, _WITHOUT_PODMAN if podman else fix)
