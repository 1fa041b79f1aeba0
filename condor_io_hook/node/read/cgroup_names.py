"""Whose each child of the jobs' parent cgroup is.

Whatever lies there is the jobs', unless we can tell that it is a daemon's or another startd's.
"""

from __future__ import annotations

import enum
import os
import re

from condor_io_hook.condor.job_cgroups import ANY_JOB
from condor_io_hook.condor.site import Site
from condor_io_hook.node.read import starters

_ANY_PREFIX = "[A-Za-z][A-Za-z0-9.-]*?"
_NUMBERS = r"\d+(?:_\d+)?"


class Whose(enum.Enum):
    JOB = enum.auto()
    SESSION = enum.auto()  # of condor_ssh_to_job
    UNNAMED = enum.auto()
    OTHER = enum.auto()


class CgroupNames:
    """The starter names a cgroup after the execute directory and the slot."""

    def __init__(self, site: Site, directories: list[str]) -> None:
        self._site = site
        self._uses_slices = False  # as HTCondor does since 24.8
        paths = "|".join(re.escape(d.rstrip("/").replace("/", "_")) for d in directories)
        prefix = "|".join(map(re.escape, site.slot_prefixes)) or _ANY_PREFIX
        if site.startd_name is None:
            host = ".+?"
        elif site.startd_name:
            host = re.escape(site.startd_name.partition("@")[0]) + "(?:[@.].+?)?"
        else:
            host = "[^@]+?"
        ending = rf"{_NUMBERS}@{host})(?:\.slice)?"
        self.in_our_directory = re.compile(rf"(?:condor)?(?:{paths})_+((?i:{prefix}){ending}", re.S)
        self._anywhere = re.compile(
            rf"(?:condor)?_[^@]*_((?i:{prefix}|{_ANY_PREFIX}){ending}", re.S
        )
        self._hosts: set[str] = set()  # what follows the @ in the names of our slots

    def sort(
        self, paths: dict[str, str], holds_daemons: bool, is_ours: bool
    ) -> dict[str, tuple[Whose, str]]:
        """Return for each name whose it is, and its slot or "". `paths` are by name.

        `is_ours` says that the parent is known to be this startd's.
        """
        slots = {name: self.in_our_directory.fullmatch(name) for name in paths}
        self._hosts.update(match[1].partition("@")[2] for match in slots.values() if match)
        found, taken = {}, set()
        # An upgrade of HTCondor, or a change of EXECUTE, can leave a slot's earlier cgroup behind.
        for name in sorted(slots, key=lambda n: (not slots[n], not n.endswith(".slice"), n)):
            match = slots[name]
            slot = match[1] if match else self._slot_in_another_directory(name) if is_ours else ""
            if not slot:
                is_other = holds_daemons or ANY_JOB.match(name) or self._is_a_daemons(name)
                found[name] = Whose.OTHER if is_other else Whose.UNNAMED, ""
                continue
            kind = Whose.SESSION if self._is_session(name, paths[name]) else Whose.JOB, slot
            found[name] = (Whose.UNNAMED if match else Whose.OTHER, "") if kind in taken else kind
            taken.add(kind)
        return found

    def _is_session(self, name: str, path: str) -> bool:
        """Where a job's name ends in .slice, its sessions are under the bare name."""
        if name.endswith(".slice"):
            self._uses_slices = True
            return False
        return name[0] == "_" and (self._uses_slices or os.path.isdir(f"{path}/sshd.slice"))

    def _slot_in_another_directory(self, name: str) -> str:
        """A job keeps its cgroup when EXECUTE is changed. Return "" for another startd's."""
        if not (match := self._anywhere.fullmatch(name)):
            return ""
        slot, _, host = match[1].partition("@")
        if (pids := starters.children(self._site.startd_pid)) is not None:
            is_ours = slot in map(starters.slot_of, pids)
        elif self._hosts:
            is_ours = host in self._hosts
        else:
            is_ours = self._site.startd_name is not None or "@" not in host
        return match[1] if is_ours else ""

    def _is_a_daemons(self, name: str) -> bool:
        return name.startswith("START") or name in (self._site.startd_cgroup or "").split("/")
