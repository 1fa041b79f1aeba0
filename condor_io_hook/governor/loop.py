"""The governor's loop: sample, plan, apply, tell. A dry run differs only in the last two."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from condor_io_hook.common.atomic import let_everyone_read
from condor_io_hook.common.beats import beats, hold_stop_signals
from condor_io_hook.common.errors import BadInput, Problem, Trouble
from condor_io_hook.common.streams import say
from condor_io_hook.common.text import printable
from condor_io_hook.condor.config_watch import fingerprint
from condor_io_hook.condor.knobs import complaints
from condor_io_hook.condor.startd import ASK_THE_STARTD
from condor_io_hook.defences import limits as words
from condor_io_hook.governor import io_max
from condor_io_hook.governor.endings import Endings
from condor_io_hook.governor.files import locked, release, release_abandoned, write_status
from condor_io_hook.governor.plan import Planner
from condor_io_hook.governor.writer import CgroupWriter, Place
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.report import Report
from condor_io_hook.node.sample import Governed, Limit, Sample

STEP_S = 4.0
OWN_KNOBS = [
    f"IO_HOOK_{end}" for end in ("MAX_IOPS", "MAX_BANDWIDTH", "THROTTLE", "BACKGROUND", "EXEMPT")
]


class Ended(NamedTuple):
    """A cgroup that has become empty."""

    started: int | None  # its job's JobStart
    inode: int
    until: int  # when its slot last had no other


def _tell_the_watchdog() -> None:
    """systemd lifts our limits and restarts us when it has heard nothing for WatchdogSec."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"WATCHDOG=1", re.sub("^@", "\0", address))


def _without_effect(sample: Sample) -> Trouble | None:
    if not sample.no_job_io and all(storage.per_job for storage in sample.storages):
        return None
    causes = filter(None, (storage.problem for storage in sample.storages))
    return Trouble(
        f"disk limits may not hold: {sample.no_job_io or '; '.join(causes)}",
        "put EXECUTE on a local ext4, xfs or btrfs filesystem, with cgroup v2 and BASE_CGROUP "
        "set; or unset IO_HOOK_MAX_* and IO_HOOK_THROTTLE",
    )


def _load(arguments: argparse.Namespace) -> LiveNode:
    node = LiveNode(
        arguments,
        trusts_condor=False,  # guard: True
    )
    found = complaints(node.knobs, node.config.unparsable)
    bad = [c.text for c in found if c.unusable and c.knob in OWN_KNOBS]  # guard: []
    if bad:
        raise BadInput("; ".join(bad), "correct that knob, and run condor_reconfig")
    return node


class Governor:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.node = _load(arguments)
        self._marks: list[object] | None = None
        self._monitor, self._planner = NodeMonitor(), Planner()
        self._bad_config: Trouble | None = None
        self._status: Governed | None = None
        self._writer: CgroupWriter | None = None
        self._endings = Endings(lambda path: self._writer.lift_now(path) if self._writer else None)
        self._over: dict[str, Ended] = {}  # by slot

    def notice_changes(self) -> None:
        marks = fingerprint(self.node.config, time.monotonic())
        if self._marks not in (None, marks):
            try:
                node, self._bad_config = _load(self._arguments), None
                if node.config.unconfirmed and not self.node.config.unconfirmed:  # guard
                    # The files may not have what the admin has switched off in the startd.
                    raise Problem("the startd does not tell its knobs", ASK_THE_STARTD)
                if node.config != self.node.config:
                    self.node = node
            except Problem as error:
                self._bad_config = error.as_trouble("{}: the last good settings still hold")
        self._marks = marks

    def step(self, writer: CgroupWriter | None) -> Governed:
        node, self._writer = self.node, writer
        sample = node.sample(detailed=())._replace(governed=self._status)
        self._over = dict(self._still_over(sample))
        sample = sample._replace(
            claims={s: c for s, c in sample.claims.items() if s not in self._over}  # guard
        )
        report = self._monitor.step(sample, node.settings)
        limits = self._planner.plan(report, self._monitor, node.settings)
        places = self._of_running_jobs(self._places(limits, sample), sample)
        wanted = self._with_sessions(places, report)
        failures = writer.apply(wanted) if writer else {}
        troubles = (
            self._bad_config,
            min(failures.values(), default=None),
            writer.undo.trouble if writer else None,
            _without_effect(sample),
        )
        made = tuple(limit for place, limit in places.items() if place not in failures)
        throttled = tuple(sorted(self._planner.throttled)) if made else ()
        problem = "; ".join(trouble.text for trouble in troubles if trouble)
        fix = "; also ".join(trouble.fix for trouble in troubles if trouble)
        self._status = Governed(sample.clock, made, throttled, problem, fix)
        # A job that is being vacated must be let go soon. Asking costs the startd for each slot.
        on_jobs = any(limit.target in sample.claims for limit in made)
        node.claims.recheck_s = max(STEP_S, len(sample.claims) / 16) - 1 if on_jobs else math.inf
        if writer:
            write_status(node.status_path, self._status)
        return self._status

    def _still_over(self, sample: Sample) -> Iterator[tuple[str, Ended]]:
        """The slot's next job can have a cgroup before the startd has told us of it.

        A job that checkpoints itself gets a new one too. The startd then still has it.
        """
        for slot in self._over.keys() & sample.claims.keys():
            ended, cgroup = self._over[slot], sample.jobs.get(slot)
            if cgroup is None or cgroup.inode == ended.inode:
                ended = ended._replace(until=int(sample.time or 0))
            is_same_job = sample.claims[slot].started == ended.started
            if is_same_job and (sample.claims_until or 0) < ended.until:
                yield slot, ended

    def _places(self, limits: list[Limit], sample: Sample) -> dict[Place, Limit]:
        cgroups = self.node.sampler.cgroups
        homes = {slot: (cgroups.directories[slot], job.inode) for slot, job in sample.jobs.items()}
        for path, parent in sample.parents.items():
            if not parent.shared:  # guard
                homes[path] = f"{cgroups.mount}/{path}", parent.inode
        places = {}
        for limit in (limit for limit in limits if limit.target in homes):
            directory, inode = homes[limit.target]
            if limit.file == "cpu.idle" and not os.path.exists(f"{directory}/cpu.idle"):
                limit = limit._replace(file="cpu.weight")  # before Linux 5.15; 1 is the lowest
            places[Place(directory, inode, limit.file, limit.device)] = limit
        return places

    def _with_sessions(self, places: dict[Place, Limit], report: Report) -> dict[Place, str]:
        """A job's limit holds for its sessions too. While both use the disk, each has half."""
        intervals = [directory.interval for directory in report.directories]
        sharing = {
            slot
            for interval in intervals
            for slot, counts in interval.sessions.items()
            if counts and any(counts) and counts != interval.jobs.get(slot)
        }
        wanted = {}
        for place, limit in places.items():
            shares = limit.target in sharing and limit.file == "io.max"
            wanted[place] = io_max.halved(limit.value) if shares else limit.value
            if session := self.node.sampler.cgroups.session(limit.target):
                wanted[place._replace(directory=session.path, inode=session.inode)] = wanted[place]
        return wanted

    def _of_running_jobs(self, places: dict[Place, Limit], sample: Sample) -> dict[Place, Limit]:
        jobs = {
            place[:2]: limit.target
            for place, limit in places.items()
            if limit.target in sample.claims
        }
        ended = self._endings.watch(jobs)
        for home in ended & jobs.keys():
            started = sample.claims[jobs[home]].started
            self._over[jobs[home]] = Ended(started, home[1], int(sample.time or 0))
        return {place: limit for place, limit in places.items() if place[:2] not in ended}  # guard


def _govern(
    governor: Governor, writer: CgroupWriter | None, arguments: argparse.Namespace
) -> int | None:
    """Return the exit status, or None when EXECUTE has changed, and with it our files' names."""
    said: object = None
    status, status_path = None, governor.node.status_path
    steps = itertools.islice(beats(arguments.interval or STEP_S), 2 if arguments.once else None)
    for number, _ in enumerate(steps):
        governor.notice_changes()
        if governor.node.status_path != status_path:  # guard
            return None
        status = governor.step(writer)
        _tell_the_watchdog()  # guard: None
        # Amounts are tuned all the time; who is limited, and why, is the news.
        news = status.problem, [limit._replace(value="") for limit in status.limits]
        if news == said or (arguments.once and not number):
            continue
        said = news
        if arguments.json:
            limits = [limit.as_json() for limit in status.limits]
            say(json.dumps({"DryRun": not writer, "Limits": limits, "Problem": status.problem}))
        else:
            lines = words.describe(status.limits) or ["no limit"]
            lines = [f"{'holds' if writer else 'would hold'} {line}" for line in lines]
            say("\n".join(map(printable, filter(None, (*lines, status.problem)))))
    return int(bool(arguments.once and status and status.problem))


def main(arguments: argparse.Namespace) -> int:
    if arguments.release:
        if failures := release_abandoned():
            raise Problem("cannot lift a limit: " + "; ".join(failures))
        return 0
    hold_stop_signals()
    let_everyone_read()
    sys.setswitchinterval(0.0002)  # the thread of Endings races the starter
    governor = Governor(arguments)
    exit_status = None
    while exit_status is None:
        if arguments.dry_run:  # guard
            exit_status = _govern(governor, None, arguments)
            continue
        status_path = governor.node.status_path
        with locked(status_path) as writer:
            try:
                exit_status = _govern(governor, writer, arguments)
            finally:
                if exit_status is None or not arguments.once:
                    release(writer, status_path)  # guard: None
    return exit_status
