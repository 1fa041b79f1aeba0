"""What the slots without a job in HTCondor's own cgroups do: run a container, or transfer files."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass

from condor_io_hook.common.errors import Problem, Trouble
from condor_io_hook.common.threads import Worker
from condor_io_hook.condor.config import Config
from condor_io_hook.node.read import starters
from condor_io_hook.node.read.sampler import Sampler
from condor_io_hook.node.sample import Sample

PATIENCE_S = 1
FIRST_PATIENCE_S = 10  # a first sample without the containers would make the hook forget them
START_S = 60  # from the starter's "docker start"; a container not found by then is unmeasured
STRAY_S = 5  # a job that has run for so long without a cgroup will get none
DOCKER = "docker"  # the topic of its troubles
CHECK_DOCKER = "check that docker ps answers user condor, and that /proc is mounted without hidepid"
NO_CGROUPS = "jobs run without cgroups of their own"
TRANSFER_BYTES = 1 << 20  # by the daemons in one interval; less needs no look at every job


@dataclass
class _Starter:
    slot: str  # without the host
    found_late: bool  # its container may have run for long before we first read it
    job_runs: bool = False  # in a cgroup of HTCondor's
    inode: int | None = None  # of the cgroup in which its job last ran
    container: str | None = None  # the name, while the cgroup is unknown
    cgroup: str | None = None
    due: float | None = None  # when the container must have been found, in seconds since boot
    not_found: Problem | None = None  # why Docker's last answer showed no cgroup


def _look_for_next_container(pid: str, starter: _Starter) -> None:
    """A job that checkpoints itself gets a new one."""
    started = starters.container_started(pid)
    if started and starter.due and started + START_S > starter.due:
        starter.cgroup = starter.due = None


def _restarted(unsure: Iterable[_Starter], sample: Sample) -> tuple[str, ...]:
    """Note each job's cgroup, and return the slots whose job has had another one before."""
    jobs = {name.partition("@")[0]: (name, job.inode) for name, job in sample.jobs.items()}
    slots = []
    for starter in unsure:
        name, inode = jobs.get(starter.slot, ("", None))
        if name and starter.inode not in (None, inode):
            slots.append(name)
        # Until its job has run, the slot's cgroup may be a leftover of the job before.
        if name and (starter.job_runs or starter.cgroup or starter.inode is not None):
            starter.inode = inode
    return tuple(slots)


class SlotWork:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._starters: dict[str, _Starter] | None = None  # by process id
        self._host = ""  # what follows the @ in a slot's name
        self._worker: Worker[None] = Worker()
        self._problem: Problem | None = None
        self._daemons_bytes = 0.0
        self._paths: dict[str, str] = {}
        self._get_cgroups: bool | None = None  # whether jobs do; None until one has shown it

    def add_to(self, sample: Sample, sampler: Sampler, detailed: Container[str] | None) -> Sample:
        pids = None if sample.no_job_io else starters.children(self._config.startd_pid)
        if pids is None:
            return sample
        if not self._jobs_get_cgroups(sample, pids):
            return sample._replace(no_job_io=NO_CGROUPS)
        known = self._starters
        self._starters = self._starters_among(pids, known)
        everyone = self._daemons_are_busy(sample)
        inodes = {job.inode for job in sample.jobs.values()}
        unsure = {
            pid: starter
            for pid, starter in self._starters.items()
            if everyone or not starter.job_runs or starter.inode not in inodes
        }
        if not unsure and not self._paths:
            return sample._replace(transferring=())
        names = {name.partition("@")[0]: name for name in sample.jobs}
        for pid, starter in unsure.items():
            if starter.cgroup and starter.cgroup not in self._paths.values():
                _look_for_next_container(pid, starter)
            if not starter.cgroup:
                starter.job_runs = sampler.cgroups.is_populated(names.get(starter.slot, ""))
                starter.container = None if starter.job_runs else starters.container_of(pid)
                if starter.container and starter.due is None:
                    starter.due = (starters.container_started(pid) or sample.clock) + START_S
        patience_s = FIRST_PATIENCE_S if known is None else PATIENCE_S
        wanted = [starter for starter in unsure.values() if starter.container]
        self._find_containers(wanted, sample.clock, patience_s)
        host = self._host or self._likely_host(sample)
        rest = {f"{s.slot}@{host}": s for s in unsure.values() if not s.job_runs}
        sample = self._with_containers(sample, sampler, detailed, rest)
        missing = {slot: s for slot, s in rest.items() if s.container}
        lost = tuple(slot for slot, s in missing.items() if self._problem or s.found_late)
        causes = self._problem, *(missing[slot].not_found for slot in lost)
        why = next(filter(None, causes), Problem("Docker has not answered yet"))
        text = f"{why}, so the I/O of {len(lost)} Docker jobs is unknown"
        problem = Trouble(text, why.fix or CHECK_DOCKER, DOCKER)
        idle = (slot for slot, s in rest.items() if not s.container and slot not in self._paths)
        return sample._replace(
            transferring=tuple(idle),
            restarted=_restarted(unsure.values(), sample),
            lost_containers=lost,
            problems=(*sample.problems, problem) if lost else sample.problems,
        )

    @staticmethod
    def _starters_among(pids: list[str], known: dict[str, _Starter] | None) -> dict[str, _Starter]:
        found = {}
        for pid in pids:
            if known and pid in known:
                found[pid] = known[pid]
            elif slot := starters.slot_of(pid):
                found[pid] = _Starter(slot, found_late=known is None)
        return found

    def _jobs_get_cgroups(self, sample: Sample, pids: list[str]) -> bool:
        """HTCondor goes on without them where it may not make any, as without root.

        Before a container starts, its starter may run any wrapper of the site's. So what was taken
        for a job without a cgroup is weighed again once there is a container.
        """
        if any(parent.jobs or parent.unnamed for parent in sample.parents.values()):
            self._get_cgroups = True
        elif self._get_cgroups is None or (
            self._get_cgroups is False and any(map(starters.container_of, pids))
        ):
            in_docker = {pid for pid, each in (self._starters or {}).items() if each.cgroup}
            others = (pid for pid in pids if pid not in in_docker and starters.slot_of(pid))
            starts = (starters.job_started(pid) for pid in others if not starters.container_of(pid))
            has_stray = any(start and sample.clock - start >= STRAY_S for start in starts)
            self._get_cgroups = False if has_stray else None
        return self._get_cgroups is not False

    def learn_names(self, sample: Sample) -> None:
        """The startd's own word on its slots' names is better than our reading of its knobs."""
        self._host = next(iter(sample.claims), "").partition("@")[2] or self._host

    def _daemons_are_busy(self, sample: Sample) -> bool:
        """A job's cgroup outlasts it while its output is transferred."""
        if (daemons := sample.daemons) is None:
            return False
        signed = [(1, daemons.io), *((1, cgroup.io) for cgroup in daemons.jobs.values())]
        signed += [(-1, cgroup.io) for cgroup in daemons.others.values()]
        total = sum(sign * (c[2] + c[3]) for sign, io in signed for c in (io or {}).values())
        before, self._daemons_bytes = self._daemons_bytes, total
        return total - before >= TRANSFER_BYTES

    def _likely_host(self, sample: Sample) -> str:
        knobs = self._config.knobs
        name, host = knobs.get("STARTD_NAME", ""), knobs.get("FULL_HOSTNAME", "")
        by_knobs = name if "@" in name else "@".join(filter(None, (name, host)))
        return next((slot.partition("@")[2] for slot in sample.jobs), by_knobs)

    def _find_containers(self, wanted: list[_Starter], clock: float, patience_s: float) -> None:
        """Docker is asked once for each job. A question on its socket could otherwise start it."""
        if wanted and self._worker.begin(lambda: self._ask(wanted, clock)):
            self._worker.ends_within(patience_s)

    def _ask(self, wanted: list[_Starter], clock: float) -> None:
        from condor_io_hook.node.read.docker import NotFound, find_container

        try:
            for starter in wanted:
                try:
                    if name := starter.container:
                        starter.cgroup, starter.container = find_container(name), None
                except NotFound as answer:  # until it is due, it has yet to start
                    starter.not_found = answer
                    starter.found_late = starter.due is not None and clock >= starter.due
            self._problem = None
        except Problem as error:
            self._problem = error
            for starter in wanted:
                starter.found_late = True

    def _with_containers(
        self, sample: Sample, sampler: Sampler, detailed: Container[str] | None,
        rest: dict[str, _Starter],
    ) -> Sample:  # fmt: skip
        cgroups, earlier = sampler.cgroups, self._paths.values()
        for slot, starter in rest.items():  # under another name it would seem to be a new job
            starter.found_late |= slot not in self._paths and starter.cgroup in earlier
        self._paths = {
            slot: starter.cgroup
            for slot, starter in rest.items()
            if starter.cgroup and os.path.isdir(f"{cgroups.mount}/{starter.cgroup}")
        }
        if not (self._paths or earlier):
            return sample
        from condor_io_hook.node.read.containers import with_containers

        parse = sampler.parse_io_stat
        parents = with_containers(sample.parents, self._paths, earlier, cgroups, parse)
        details = {slot: d for slot, d in sample.details.items() if slot not in self._paths}
        for path, parent in parents.items():
            ours = [slot for slot in parent.jobs if slot in self._paths]
            parents[path] = parent._replace(found_late=tuple(s for s in ours if rest[s].found_late))
            for slot in ours:
                rest[slot].found_late = False
                if detailed is None or slot in detailed:
                    inode = parent.jobs[slot].inode
                    details[slot] = cgroups.detail(slot, inode, sampler.only_for_ads)
        return sample._replace(parents=parents, details=details)

    @property
    def container_cgroups(self) -> list[str]:
        return list(self._paths.values())
